//! What passes within the MAC, eight bytes at a time, and its sum.

use crate::net::crc::Whole;
use crate::prelude::*;

/// Two columns of the XGMII.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Lanes {
    pub data: Bits<64>,
    /// Which bytes are control characters.
    pub control: Bits<8>,
}

/// Part of a frame. A frame's words come in consecutive cycles.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Word {
    pub data: Bits<64>,
    /// Eight, except in a last word.
    pub bytes: Bits<4>,
    pub valid: Bit,
    pub first: Bit,
    pub last: Bit,
    /// Only with `last`.
    pub bad: Bit,
}

/// Sums a frame as the FCS does, with the zeros that must fill its last word. The sum shows a cycle
/// later, not yet inverted.
#[derive(LogicBlock, Default)]
pub struct FrameSum {
    pub clock: Signal<In, Clock>,
    pub word: Signal<In, Word>,
    pub sum: Signal<Out, Bits<32>>,
    matrix: XorMatrix<Whole<64>, 64, 32>,
    so_far: Signal<Local, Bits<32>>,
}

impl Logic for FrameSum {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, matrix);
        self.sum.next = self.matrix.q.val();
        self.so_far.next = self.matrix.q.val();
        if self.word.val().first {
            self.so_far.next = 0xFFFF_FFFF_u64.into();
        }
        self.matrix.enable.next = self.word.val().valid;
        self.matrix.d.next = self.word.val().data ^ bit_cast::<64, _>(self.so_far.val());
    }
}
