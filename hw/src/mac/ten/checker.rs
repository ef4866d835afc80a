//! Checks the FCS, and strips it.

use super::words::{FrameSum, Word};
use crate::net::crc::residue;
use crate::prelude::*;

/// The sum of a correct frame, by the bytes in its last word.
#[derive(Default)]
struct Residues;

impl Mapping for Residues {
    type Key = Bits<3>;
    type Value = Bits<32>;

    fn entries() -> impl Iterator<Item = (Bits<3>, Bits<32>)> {
        (0..8_usize).map(|bytes| (bytes.to_bits(), residue(8 - bytes).to_bits()))
    }
}

/// Passes words on two cycles later, without each frame's last four bytes. A frame that has no
/// more than those vanishes.
#[derive(LogicBlock, Default)]
pub struct Checker {
    pub clock: Signal<In, Clock>,
    pub word: Signal<In, Word>,
    pub checked: Signal<Out, Word>,
    pub idle: Signal<Out, Bit>,
    crc: FrameSum,
    residues: Rom<Residues>,
    /// The word that `crc` has just taken, and the sum that is right if it is a last one.
    summed: Reg<Word>,
    expected: DataReg<Bits<32>>,
    held: Reg<Word>,
    bad: Signal<Local, Bit>,
    /// The frame proper ends in the word before `summed`.
    only_fcs: Signal<Local, Bit>,
}

impl Logic for Checker {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, crc);
        dff_setup!(self, clock, summed, expected, held);
        self.idle.next = !self.summed.q.val().valid && !self.held.q.val().valid;

        self.crc.word.next = self.word.val();
        self.residues.key.next = self.word.val().bytes.get_bits::<3>(0);
        self.expected.d.next = self.residues.value.val();
        self.summed.d.next = self.word.val();

        self.bad.next = self.summed.q.val().bad || self.crc.sum.val() != self.expected.q.val();
        self.only_fcs.next = self.summed.q.val().valid && self.summed.q.val().bytes <= 4;
        self.held.d.next = self.summed.q.val();
        if self.only_fcs.val() {
            self.held.d.next.valid = false;
        } else if self.summed.q.val().last {
            self.held.d.next.bytes = self.summed.q.val().bytes - 4;
            self.held.d.next.bad = self.bad.val();
        }

        self.checked.next = self.held.q.val();
        if self.only_fcs.val() && !self.summed.q.val().first {
            self.checked.next.bytes = self.summed.q.val().bytes + 4;
            self.checked.next.last = true;
            self.checked.next.bad = self.bad.val();
        }
    }
}
