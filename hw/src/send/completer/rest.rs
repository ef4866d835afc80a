//! How long a VI waits after an RNR NAK.

use crate::prelude::*;
use crate::send::items::{Alarm, Wait};

/// A VI's wait for its peer to become ready. It lies in the VI's context.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Rest {
    pub resting: Bit,
    /// The VI has an alarm coming. That outlasts a connection, as alarms cannot be cancelled.
    pub alarmed: Bit,
    /// The length of the next wait's alarm is at least this.
    pub least: Bits<2>,
    /// What is left to wait once the alarm has rung.
    pub wait: Wait,
}

/// Works out what becomes of a [`Rest`], within the cycle.
///
/// Each wait without progress takes the next longer alarm, or one as long as the peer asks for.
#[derive(LogicBlock, Default)]
pub struct Rester {
    pub rest: Signal<In, Rest>,
    /// At most one of these three is set.
    pub begins: Signal<In, Bit>,
    pub rung: Signal<In, Bit>,
    pub progress: Signal<In, Bit>,
    /// With `begins`: what the peer asks for.
    pub asked: Signal<In, Wait>,
    pub changed: Signal<Out, Rest>,
    pub alarm: Signal<Out, Alarm>,
    /// An alarm that rings now ends the wait.
    pub over: Signal<Out, Bit>,
}

impl Logic for Rester {
    #[hdl_gen]
    fn update(&mut self) {
        self.over.next = self.rest.val().resting && self.rest.val().wait.repeats == 0;
        self.changed.next = self.rest.val();
        self.alarm.next.set = false;
        self.alarm.next.length = self.rest.val().wait.length;
        if self.begins.val() {
            self.alarm.next.set = !self.rest.val().alarmed;
            self.alarm.next.length = self.rest.val().least;
            if self.asked.val().length > self.rest.val().least {
                self.alarm.next.length = self.asked.val().length;
            }
            self.changed.next.resting = true;
            self.changed.next.alarmed = true;
            self.changed.next.wait.length = self.alarm.val().length;
            self.changed.next.wait.repeats = self.asked.val().repeats;
            // An earlier connection's alarm may ring at any moment, so it does not count.
            if self.rest.val().alarmed {
                self.changed.next.wait.repeats = self.asked.val().repeats + 1;
            }
            if !self.rest.val().least.all() {
                self.changed.next.least = self.rest.val().least + 1;
            }
        } else if self.rung.val() {
            self.alarm.next.set = self.rest.val().resting && !self.over.val();
            self.changed.next.resting = self.alarm.val().set;
            self.changed.next.alarmed = self.alarm.val().set;
            self.changed.next.wait.repeats = self.rest.val().wait.repeats - 1;
        }
        if self.progress.val() {
            self.changed.next.least = 0.into();
        }
    }
}
