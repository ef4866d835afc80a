//! From 64 bits to 512.

use super::words::Word;
use crate::net::layout::Beat;
use crate::prelude::*;

/// Gathers words into beats. A beat shows for one cycle, the one after its last word came.
///
/// A first word discards whatever has been gathered.
#[derive(LogicBlock, Default)]
pub struct Widener {
    pub clock: Signal<In, Clock>,
    pub word: Signal<In, Word>,
    pub beat: Signal<Out, Beat>,
    pub valid: Signal<Out, Bit>,
    line: LineReg,
    gathered: Reg<Bits<3>>,
    bytes: Reg<Bits<7>>,
    last: Reg<Bit>,
    bad: Reg<Bit>,
    complete: Reg<Bit>,
    place: Signal<Local, Bits<3>>,
}

impl Logic for Widener {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, line);
        dff_setup!(self, clock, gathered, bytes, last, bad, complete);
        self.valid.next = self.complete.q.val();
        self.beat.next.data = self.line.q.val();
        self.beat.next.keep = !(bits::<64>(0xFFFF_FFFF_FFFF_FFFF_u64) << self.bytes.q.val());
        self.beat.next.last = self.last.q.val();
        self.beat.next.bad = self.bad.q.val();

        self.place.next = self.gathered.q.val();
        if self.word.val().first {
            self.place.next = 0.into();
        }
        self.line.word.next = self.place.val();
        self.line.data.next = self.word.val().data;
        self.line.truncate.next = false;
        self.line.halves.next = 0.into();
        self.complete.d.next = false;
        if self.word.val().valid {
            self.line.halves.next = 3.into();
            self.gathered.d.next = self.place.val() + 1;
            self.complete.d.next = self.word.val().last || self.place.val() == 7;
            self.bytes.d.next =
                (bit_cast::<7, _>(self.place.val()) << 3) + bit_cast::<7, _>(self.word.val().bytes);
            self.last.d.next = self.word.val().last;
            self.bad.d.next = self.word.val().bad;
        }
    }
}
