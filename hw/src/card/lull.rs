//! Decides when a simulator may stop the card's clock.

use crate::prelude::*;

/// Raises `idle` after 16 undisturbed cycles.
///
/// Work that is passing between two blocks may show in neither's own `idle`, but not for so long.
#[derive(LogicBlock, Default)]
pub struct Lull {
    pub clock: Signal<In, Clock>,
    pub disturbed: Signal<In, Bit>,
    pub idle: Signal<Out, Bit>,
    calm_cycles: Reg<Bits<5>>,
}

impl Logic for Lull {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, calm_cycles);
        self.idle.next = self.calm_cycles.q.val().get_bit(4);
        if self.disturbed.val() {
            self.calm_cycles.d.next = 0.into();
        } else if !self.idle.val() {
            self.calm_cycles.d.next = self.calm_cycles.q.val() + 1;
        }
    }
}
