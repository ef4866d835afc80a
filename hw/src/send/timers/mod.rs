//! Reminds the completer of the VIs that wait: for an ACK, or for their peer to become ready.

mod alarms;
mod countdown;

use self::alarms::Alarms;
use self::countdown::Countdown;
use super::items::Alarm;
use crate::bundles::tuning;
use crate::prelude::*;

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Timer {
    vi: Bits<16>,
    deadline: Bits<32>,
}

/// Gives each VI back one tick after it was put in, and rings its alarm. A VI may have one tick
/// and one alarm coming at a time, and neither can be cancelled.
///
/// All ticks have one length, so they fall due in the order set and only the oldest is watched.
/// Longer time-outs count ticks. Their time stands still while the port is paused, as no answer
/// can come to a packet that has not left.
#[derive(LogicBlock, Default)]
pub struct Timers {
    pub clock: Signal<In, Clock>,
    pub now: Signal<In, Bits<32>>,
    /// No cycle may be left out while this is high.
    pub paused: Signal<In, Bit>,
    /// Whose tick `set` starts, and whose `alarm` is.
    pub vi: Signal<In, Bits<16>>,
    pub set: Signal<In, Bit>,
    pub alarm: Signal<In, Alarm>,
    pub due: Source<Bits<16>>,
    /// Its offer may be withdrawn.
    pub rung: Source<Bits<16>>,
    /// Cycles that can safely pass unclocked; all ones if no timer runs.
    pub sleep: Signal<Out, Bits<32>>,
    pub idle: Signal<Out, Bit>,
    ticks: Fifo<Timer>,
    countdown: Countdown,
    alarms: Alarms,
    paused_cycles: Reg<Bits<32>>,
    /// `now` without those, a cycle later.
    unpaused: DataReg<Bits<32>>,
}

impl Timers {
    pub fn new(vis: usize) -> Self {
        Self {
            ticks: Fifo::new(vis),
            alarms: Alarms::new(vis),
            ..Self::default()
        }
    }
}

impl Logic for Timers {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, ticks, countdown, alarms);
        dff_setup!(self, clock, paused_cycles, unpaused);
        if self.paused.val() {
            self.paused_cycles.d.next = self.paused_cycles.q.val() + 1;
        }
        self.unpaused.d.next = self.now.val() - self.paused_cycles.q.val();
        self.ticks.sink.valid.next = self.set.val();
        self.ticks.sink.data.next.vi = self.vi.val();
        self.ticks.sink.data.next.deadline = self.unpaused.q.val() + tuning::TICK_CYCLES.to_bits();

        self.countdown.now.next = self.unpaused.q.val();
        self.countdown.deadline.next = self.ticks.source.data.val().deadline;
        self.due.valid.next = self.countdown.passed.val();
        self.due.data.next = self.ticks.source.data.val().vi;
        self.ticks.source.ready.next = self.countdown.passed.val() && self.due.ready.val();
        self.countdown.running.next =
            self.ticks.source.valid.val() && !self.ticks.source.ready.val();

        self.alarms.now.next = self.now.val();
        self.alarms.vi.next = self.vi.val();
        self.alarms.alarm.next = self.alarm.val();
        Source::<Bits<16>>::link(&mut self.rung, &mut self.alarms.rung);

        self.idle.next = self.countdown.idle.val() && self.alarms.idle.val();
        self.sleep.next = self.countdown.sleep.val();
        if self.alarms.sleep.val() < self.countdown.sleep.val() {
            self.sleep.next = self.alarms.sleep.val();
        }
    }
}
