//! Reminds the completer of the VIs that wait for an ACK.

use crate::bundles::tuning;
use crate::prelude::*;

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Timer {
    vi: Bits<16>,
    deadline: Bits<32>,
}

/// Gives each VI back one tick after it was put in. A VI may be in once at a time.
///
/// All timers have one length, so they fall due in the order set and only the oldest is watched.
/// Longer time-outs count ticks.
#[derive(LogicBlock, Default)]
pub struct Timers {
    pub clock: Signal<In, Clock>,
    pub now: Signal<In, Bits<32>>,
    pub set: Signal<In, Bit>,
    pub vi: Signal<In, Bits<16>>,
    pub due: Source<Bits<16>>,
    /// Cycles that can safely pass unclocked; all ones if no timer runs.
    pub sleep: Signal<Out, Bits<32>>,
    pub idle: Signal<Out, Bit>,
    running: Fifo<Timer>,
    /// `left` was worked out for the timer that is now the oldest.
    watching: Reg<Bit>,
    /// Cycles until its deadline, in two's complement.
    left: DataReg<Bits<32>>,
    passed: Signal<Local, Bit>,
}

impl Timers {
    pub fn new(vis: usize) -> Self {
        Self {
            running: Fifo::new(vis),
            ..Self::default()
        }
    }
}

impl Logic for Timers {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, running);
        dff_setup!(self, clock, watching, left);
        self.running.sink.valid.next = self.set.val();
        self.running.sink.data.next.vi = self.vi.val();
        self.running.sink.data.next.deadline = self.now.val() + tuning::TICK_CYCLES.to_bits();

        self.left.d.next = self.running.source.data.val().deadline - self.now.val();
        self.passed.next = self.watching.q.val() && self.left.q.val().get_bit(31);
        self.due.valid.next = self.passed.val();
        self.due.data.next = self.running.source.data.val().vi;
        self.running.source.ready.next = self.passed.val() && self.due.ready.val();
        self.watching.d.next =
            self.running.source.valid.val() && !(self.passed.val() && self.due.ready.val());

        // A simulator wakes the card a little early, so that the timer fires in the same cycle
        // as if the clock had never stopped.
        self.sleep.next = 0xFFFF_FFFF_u64.into();
        self.idle.next = true;
        if self.watching.q.val() {
            self.sleep.next = self.left.q.val() - 16;
            self.idle.next = !self.passed.val() && self.left.q.val() >= 32;
        }
    }
}
