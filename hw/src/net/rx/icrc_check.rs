//! Checks the ICRC of an incoming frame.

use viaduct_abi::wire::header;

use crate::net::crc::{Crc, Residues};
use crate::prelude::*;

/// Sums a frame as far as its UDP length says, and ignores any filler or trailer after that.
///
/// It takes a beat every cycle. `good` is valid two cycles after the frame's last beat, provided
/// that the length is a multiple of 4 and that the frame is long enough for it.
#[derive(LogicBlock, Default)]
pub struct IcrcCheck {
    pub clock: Signal<In, Clock>,
    pub valid: Signal<In, Bit>,
    pub data: Signal<In, Bits<512>>,
    /// The number of beats that the frame had before this one.
    pub position: Signal<In, Bits<7>>,
    pub udp_length: Signal<In, Bits<16>>,
    pub good: Signal<Out, Bit>,
    crc: Crc,
    residues: Rom<Residues>,
    covered: Reg<Bit>,
    first: DataReg<Bit>,
    trimmed: DataReg<Bits<512>>,
    end_word: DataReg<Bits<4>>,
    expected: DataReg<Bits<32>>,
    /// The byte after the ICRC.
    end_byte: Signal<Local, Bits<13>>,
    beyond: Signal<Local, Bits<512>>,
}

impl Logic for IcrcCheck {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, crc);
        dff_setup!(self, clock, covered, first, trimmed, end_word, expected);

        self.end_byte.next = self.udp_length.val().get_bits::<13>(0) + header::UDP.to_bits();
        self.covered.d.next =
            self.valid.val() && self.position.val() <= self.end_byte.val().get_bits::<7>(6);
        self.beyond.next = ZERO.val();
        if self.valid.val() {
            if self.position.val() == self.end_byte.val().get_bits::<7>(6) {
                self.beyond.next = (!self.beyond.val() << 16)
                    << (bit_cast::<9, _>(self.end_byte.val().get_bits::<4>(2)) << 5);
            }
            self.trimmed.d.next = self.data.val() & !self.beyond.val();
            self.first.d.next = self.position.val() == 0;
            self.end_word.d.next = self.end_byte.val().get_bits::<4>(2);
        }

        self.crc.valid.next = self.covered.q.val();
        self.crc.first.next = self.first.q.val();
        self.crc.data.next = self.trimmed.q.val();
        self.residues.key.next = self.end_word.q.val();
        self.expected.d.next = self.residues.value.val();

        self.good.next = self.crc.sum.val() == self.expected.q.val();
    }
}
