//! From 512 bits to 64.

use super::words::Word;
use super::xgmii;
use crate::net::layout::Beat;
use crate::prelude::*;

/// Cuts beats into words, and pads each frame to 60 bytes with zeros.
///
/// A word is on offer a cycle after its beat came. The next beat is taken with this one's last
/// word. A last word has at least one byte, and zeros beyond its bytes.
#[derive(LogicBlock, Default)]
pub struct Narrower {
    pub clock: Signal<In, Clock>,
    pub sink: Sink<Beat>,
    pub word: Signal<Out, Word>,
    pub take: Signal<In, Bit>,
    beat: DataReg<Beat>,
    full: Reg<Bit>,
    /// The beat is not its frame's first.
    continues: Reg<Bit>,
    place: Reg<Bits<3>>,
    /// The beat's lanes, padding included. Then those of this word and the next lane.
    padded: Signal<Local, Bits<72>>,
    lanes: Signal<Local, Bits<9>>,
    keep: Signal<Local, Bits<8>>,
    mask: Signal<Local, Bits<64>>,
    spent: Signal<Local, Bit>,
}

impl Logic for Narrower {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, beat, full, continues, place);
        self.padded.next = bit_cast::<72, _>(self.beat.q.val().keep);
        if !self.continues.q.val() {
            self.padded.next = self.padded.val() | xgmii::PADDED_LANES.to_bits();
        }
        self.lanes.next = self
            .padded
            .val()
            .get_bits::<9>(self.place.q.val().index() * 8);
        self.keep.next = self
            .beat
            .q
            .val()
            .keep
            .get_bits::<8>(self.place.q.val().index() * 8);
        self.mask.next = ZERO.val();
        self.word.next.bytes = 1.into();
        for lane in 0..8 {
            self.mask.next = self.mask.val() >> 8;
            if self.keep.val().get_bit(lane) {
                self.mask.next = self.mask.val() | 0xFF00_0000_0000_0000_u64;
            }
            if self.lanes.val().get_bit(lane) {
                self.word.next.bytes = (lane + 1).to_bits();
            }
        }
        self.word.next.data = self
            .beat
            .q
            .val()
            .data
            .get_bits::<64>(self.place.q.val().index() * 64)
            & self.mask.val();
        self.word.next.valid = self.full.q.val();
        self.word.next.first = !self.continues.q.val() && !self.place.q.val().any();
        self.word.next.last = self.beat.q.val().last && !self.lanes.val().get_bit(8);
        self.word.next.bad =
            self.beat.q.val().last && self.beat.q.val().bad && !self.lanes.val().get_bit(8);

        self.spent.next = self.full.q.val() && self.take.val() && !self.lanes.val().get_bit(8);
        if self.spent.val() {
            self.place.d.next = 0.into();
            self.continues.d.next = !self.beat.q.val().last;
        } else if self.full.q.val() && self.take.val() {
            self.place.d.next = self.place.q.val() + 1;
        }
        self.sink.ready.next = !self.full.q.val() || self.spent.val();
        if self.sink.ready.val() {
            self.full.d.next = self.sink.valid.val();
            if self.sink.valid.val() {
                self.beat.d.next = self.sink.data.val();
            }
        }
    }
}
