//! Small memory that reset clears.

use crate::prelude::*;

/// A [`LutRam`] of `ROWS` rows, at most 16, each of which reads as zero until it is written.
#[derive(LogicBlock, Default)]
pub struct ZeroedRam<T: Synth, const ROWS: usize> {
    pub clock: Signal<In, Clock>,
    pub write: Signal<In, Bit>,
    pub write_address: Signal<In, Bits<4>>,
    pub write_data: Signal<In, T>,
    pub read_address: Signal<In, Bits<4>>,
    pub read_data: Signal<Out, T>,
    ram: LutRam<T, 16>,
    written: Reg<Bits<ROWS>>,
}

impl<T: Synth, const ROWS: usize> Logic for ZeroedRam<T, ROWS> {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, ram);
        dff_setup!(self, clock, written);
        self.ram.write.next = self.write.val();
        self.ram.write_address.next = bit_cast::<6, _>(self.write_address.val());
        self.ram.write_data.next = self.write_data.val();
        self.ram.read_address.next = bit_cast::<6, _>(self.read_address.val());
        if self.write.val() {
            self.written.d.next =
                self.written.q.val() | (bits::<ROWS>(1) << self.write_address.val());
        }
        self.read_data.next = ZERO.val();
        if bit_cast::<1, _>(self.written.q.val() >> self.read_address.val()).any() {
            self.read_data.next = self.ram.read_data.val();
        }
    }
}
