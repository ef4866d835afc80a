//! Keeps the stall counters right when a simulator leaves cycles out.

use viaduct_abi::counters::{counter, offset};

use crate::prelude::*;

/// Adds up the cycles that were left out while a VI waited for its window.
///
/// That is the only stall that an idle card can have, so those cycles are all that `STALL_WINDOW`
/// and `BUSY_CYCLES` lack. On a board `skipped` is zero, and so is `value`.
#[derive(LogicBlock)]
pub(in crate::control) struct Slumber {
    pub clock: Signal<In, Clock>,
    pub skipped: Signal<In, Bits<32>>,
    /// What `STALL_WINDOW` gains in this cycle.
    pub window_events: Signal<In, Bits<8>>,
    pub address: Signal<In, Bits<19>>,
    /// The read gives zero.
    pub hidden: Signal<In, Bit>,
    /// What the register that `address` named a cycle ago lacks.
    pub value: Signal<Out, Bits<64>>,
    window_address: Constant<Bits<19>>,
    busy_address: Constant<Bits<19>>,
    cycles: Reg<Bits<64>>,
    wanted: Reg<Bit>,
}

impl Default for Slumber {
    fn default() -> Self {
        Self {
            clock: Signal::default(),
            skipped: Signal::default(),
            window_events: Signal::default(),
            address: Signal::default(),
            hidden: Signal::default(),
            value: Signal::default(),
            window_address: Constant::new(offset(counter::STALL_WINDOW).to_bits()),
            busy_address: Constant::new(offset(counter::BUSY_CYCLES).to_bits()),
            cycles: Reg::default(),
            wanted: Reg::default(),
        }
    }
}

impl Logic for Slumber {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, cycles, wanted);
        if self.window_events.val().any() {
            self.cycles.d.next = self.cycles.q.val() + bit_cast::<64, 32>(self.skipped.val());
        }
        self.wanted.d.next = !self.hidden.val()
            && (self.address.val() == self.window_address.val()
                || self.address.val() == self.busy_address.val());
        self.value.next = 0.into();
        if self.wanted.q.val() {
            self.value.next = self.cycles.q.val();
        }
    }
}
