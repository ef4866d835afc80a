//! Watches one deadline.

use crate::prelude::*;

/// Says when `deadline` has passed, from the cycle after it is presented.
#[derive(LogicBlock, Default)]
pub struct Countdown {
    pub clock: Signal<In, Clock>,
    pub now: Signal<In, Bits<32>>,
    pub deadline: Signal<In, Bits<32>>,
    /// `deadline` means something. It must be low in the cycle before another deadline comes.
    pub running: Signal<In, Bit>,
    pub passed: Signal<Out, Bit>,
    /// Cycles that can safely pass unclocked; all ones if it does not run.
    pub sleep: Signal<Out, Bits<32>>,
    pub idle: Signal<Out, Bit>,
    /// `left` was worked out for this deadline.
    watching: Reg<Bit>,
    /// Cycles until it, in two's complement.
    left: DataReg<Bits<32>>,
}

impl Logic for Countdown {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, watching, left);
        self.left.d.next = self.deadline.val() - self.now.val();
        self.watching.d.next = self.running.val();
        self.passed.next = self.watching.q.val() && self.left.q.val().get_bit(31);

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
