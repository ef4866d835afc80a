//! What CQ and RC share on their way from 256 bits to 512.

use crate::prelude::*;

/// A narrow beat.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Half {
    pub data: Bits<256>,
    /// A bit for each byte of payload.
    pub enables: Bits<32>,
    /// The PCIe block found the data corrupt.
    pub discontinued: Bit,
    /// No TLP goes on in the next.
    pub closes: Bit,
}

/// Makes a wide beat of two halves, or of one that `closes`, so that no TLP waits for a later one.
#[derive(LogicBlock, Default)]
pub(super) struct Joiner {
    pub clock: Signal<In, Clock>,
    pub halves: Sink<Half>,
    /// The half on offer is taken, as the lower of its beat or as the upper.
    pub takes_lower: Signal<Out, Bit>,
    pub takes_upper: Signal<Out, Bit>,
    pub data: Signal<Out, Bits<512>>,
    pub enables: Signal<Out, Bits<64>>,
    pub discontinued: Signal<Out, Bit>,
    pub valid: Signal<Out, Bit>,
    pub ready: Signal<In, Bit>,
    pub idle: Signal<Out, Bit>,
    lower: DataReg<Half>,
    upper: DataReg<Half>,
    half_full: Reg<Bit>,
    full: Reg<Bit>,
    take: Signal<Local, Bit>,
}

impl Logic for Joiner {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, lower, upper, half_full, full);
        self.valid.next = self.full.q.val();
        self.data.next = (bit_cast::<512, 256>(self.upper.q.val().data) << 256)
            | bit_cast::<512, 256>(self.lower.q.val().data);
        self.enables.next = (bit_cast::<64, 32>(self.upper.q.val().enables) << 32)
            | bit_cast::<64, 32>(self.lower.q.val().enables);
        self.discontinued.next = self.lower.q.val().discontinued || self.upper.q.val().discontinued;
        self.idle.next = !self.full.q.val() && !self.half_full.q.val();

        self.halves.ready.next = !self.full.q.val() || self.ready.val();
        self.take.next = self.halves.valid.val() && self.halves.ready.val();
        self.takes_lower.next = self.take.val() && !self.half_full.q.val();
        self.takes_upper.next = self.take.val() && self.half_full.q.val();

        self.full.d.next = self.full.q.val() && !self.ready.val();
        if self.takes_lower.val() {
            self.lower.d.next = self.halves.data.val();
            // Any data will do beside a lone half, and this needs no logic.
            self.upper.d.next = self.halves.data.val();
            self.upper.d.next.enables = 0.into();
            self.half_full.d.next = !self.halves.data.val().closes;
            self.full.d.next = self.halves.data.val().closes;
        } else if self.takes_upper.val() {
            self.upper.d.next = self.halves.data.val();
            self.half_full.d.next = false;
            self.full.d.next = true;
        }
    }
}
