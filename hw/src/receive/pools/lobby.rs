//! Puts the ledger's jobs in order.

use super::{Fill, Wish};
use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub(super) enum Reason {
    /// Gives a pool its first value after reset.
    Sweep,
    Fill,
    Show,
    Take,
    Command,
    Doorbell,
    Nudge,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Job {
    pub reason: Reason,
    /// Only its pool means anything, unless the reason is a fill.
    pub fill: Fill,
    pub producer: Bits<16>,
}

/// Offers the most urgent job within the cycle: they rank as their reasons are listed.
#[derive(LogicBlock, Default)]
pub(super) struct Lobby {
    pub clock: Signal<In, Clock>,
    pub fills: Sink<Fill>,
    pub wishes: Sink<Wish>,
    /// A pulse: the order is for pool `subject`.
    pub command: Signal<In, Bit>,
    pub subject: Signal<In, Bits<6>>,
    pub doorbells: Sink<PoolDoorbell>,
    pub nudges: Sink<Bits<6>>,
    /// The job on offer may change until it is taken.
    pub jobs: Source<Job>,
    swept: Reg<Bits<7>>,
    command_waits: Reg<Bit>,
}

impl Logic for Lobby {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, swept, command_waits);
        self.jobs.valid.next = true;
        self.jobs.data.next.reason = Reason::Fill;
        self.jobs.data.next.fill = self.fills.data.val();
        self.jobs.data.next.producer = self.doorbells.data.val().producer;
        self.fills.ready.next = false;
        self.wishes.ready.next = false;
        self.doorbells.ready.next = false;
        self.nudges.ready.next = false;
        if !self.swept.q.val().get_bit(6) {
            self.jobs.data.next.reason = Reason::Sweep;
            self.jobs.data.next.fill.pool = self.swept.q.val().get_bits::<6>(0);
            if self.jobs.ready.val() {
                self.swept.d.next = self.swept.q.val() + 1;
            }
        } else if self.fills.valid.val() {
            self.fills.ready.next = self.jobs.ready.val();
        } else if self.wishes.valid.val() {
            self.jobs.data.next.reason = Reason::Show;
            if self.wishes.data.val().taken {
                self.jobs.data.next.reason = Reason::Take;
            }
            self.jobs.data.next.fill.pool = self.wishes.data.val().pool;
            self.wishes.ready.next = self.jobs.ready.val();
        } else if self.command_waits.q.val() {
            self.jobs.data.next.reason = Reason::Command;
            self.jobs.data.next.fill.pool = self.subject.val();
            self.command_waits.d.next = !self.jobs.ready.val();
        } else if self.doorbells.valid.val() {
            self.jobs.data.next.reason = Reason::Doorbell;
            self.jobs.data.next.fill.pool = self.doorbells.data.val().pool;
            self.doorbells.ready.next = self.jobs.ready.val();
        } else {
            self.jobs.valid.next = self.nudges.valid.val();
            self.jobs.data.next.reason = Reason::Nudge;
            self.jobs.data.next.fill.pool = self.nudges.data.val();
            self.nudges.ready.next = self.jobs.ready.val();
        }
        if self.command.val() {
            self.command_waits.d.next = true;
        }
    }
}
