//! Counts what is under way.

use crate::prelude::*;

/// Says whether fewer things have ended than begun, of which there may be up to 255.
#[derive(LogicBlock, Default)]
pub struct Tally {
    pub clock: Signal<In, Clock>,
    pub begins: Signal<In, Bit>,
    pub ends: Signal<In, Bit>,
    /// Follows the inputs by a cycle.
    pub any: Signal<Out, Bit>,
    count: Reg<Bits<8>>,
}

impl Logic for Tally {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, count);
        self.any.next = self.count.q.val().any();
        if self.begins.val() && !self.ends.val() {
            self.count.d.next = self.count.q.val() + 1;
        } else if self.ends.val() && !self.begins.val() {
            self.count.d.next = self.count.q.val() - 1;
        }
    }
}
