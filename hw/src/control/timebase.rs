//! The card's one measure of time.

use crate::prelude::*;

/// Counts cycles since reset, with those that a simulator left out.
#[derive(LogicBlock, Default)]
pub(super) struct Timebase {
    pub clock: Signal<In, Clock>,
    /// Cycles left out before this one. They show in `now` from the next.
    pub skipped: Signal<In, Bits<32>>,
    pub now: Signal<Out, Bits<64>>,
    cycles: Reg<Bits<64>>,
}

impl Logic for Timebase {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, cycles);
        self.now.next = self.cycles.q.val();
        self.cycles.d.next = self.cycles.q.val() + bit_cast::<64, 32>(self.skipped.val()) + 1;
    }
}
