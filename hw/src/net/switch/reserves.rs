//! Keeps a place for everyone in a queue that one sender has crowded.

use crate::prelude::*;

/// Remembers which senders have used their one place. A sender is a function, or the wire.
///
/// `free` follows `sender` in the same cycle, and shows a change from the next cycle on.
#[derive(LogicBlock, Default)]
pub struct Reserves {
    pub clock: Signal<In, Clock>,
    pub sender: Signal<In, Bits<4>>,
    pub free: Signal<Out, Bit>,
    pub take: Signal<In, Bit>,
    /// The place of `holder` is free again.
    pub give_back: Signal<In, Bit>,
    pub holder: Signal<In, Bits<4>>,
    taken: Reg<Bits<10>>,
    taking: Signal<Local, Bits<10>>,
    giving: Signal<Local, Bits<10>>,
}

impl Logic for Reserves {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, taken);
        self.free.next = !bit_cast::<1, _>(self.taken.q.val() >> self.sender.val()).any();
        self.taking.next = bit_cast::<10, 1>(self.take.val().into()) << self.sender.val();
        self.giving.next = bit_cast::<10, 1>(self.give_back.val().into()) << self.holder.val();
        self.taken.d.next = (self.taken.q.val() & !self.giving.val()) | self.taking.val();
    }
}
