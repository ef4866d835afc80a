//! Adds the ICRC.

use super::crc::{Crc, Rewind};
use super::framer::Mark;
use super::layout::Beat;
use crate::bundles::*;
use crate::prelude::*;

/// A beat of a finished frame.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Sealed {
    pub beat: Beat,
    pub bytes: Bits<7>,
    /// The frame is addressed to this card, and is to turn round within the core.
    pub looped: Bit,
}

/// What a beat waits for before it may leave.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Seal {
    /// Zero in a beat that has none of it.
    icrc: Bits<32>,
    icrc_word: Bits<5>,
    bytes: Bits<7>,
    last: Bit,
    looped: Bit,
}

/// Holds beats while their ICRC is worked out, and while the port is busy.
///
/// It passes a beat every cycle, five cycles after it came. `room` falls with 16 beats waiting,
/// which leaves space for those under way and outlasts the time that the framer needs to resume.
/// So a frame has no gap, however the source is stalled.
#[derive(LogicBlock, Default)]
pub struct Sealer {
    pub clock: Signal<In, Clock>,
    pub station: Signal<In, Station>,
    /// No frame is marked as `looped`. A frame that is passing keeps its mark.
    pub no_shortcut: Signal<In, Bit>,
    pub data: Signal<In, Bits<512>>,
    pub mark: Signal<In, Mark>,
    pub room: Signal<Out, Bit>,
    pub source: Source<Sealed>,
    pub idle: Signal<Out, Bit>,
    beats: Fifo<Bits<512>, 32>,
    seals: Fifo<Seal, 32>,
    crc: Crc,
    /// Between them, these wind the sum back over the 2 to 62 zero bytes that end its last beat.
    fine: XorMatrix<Rewind<2, 4>, 128, 32>,
    coarse: XorMatrix<Rewind<0, 16>, 128, 32>,
    destination: ByteSwap<Bits<48>, Bits<48>>,
    /// The marks of the beats whose sums are in `crc`, `fine` and `coarse`.
    summed: Reg<Mark>,
    half_wound: Reg<Mark>,
    wound: Reg<Mark>,
    /// The whole words of zeros, beside `summed` and `half_wound`.
    zero_words: DataReg<Bits<4>>,
    zero_quarters: DataReg<Bits<2>>,
    /// Beside `half_wound` and `wound`.
    looped: DataReg<Bits<2>>,
    turns_round: Signal<Local, Bit>,
    seal: Signal<Local, Seal>,
    /// Starts two bytes before the beat.
    icrc_lanes: Signal<Local, Bits<544>>,
}

impl Logic for Sealer {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, beats, seals, crc, fine, coarse, destination);
        dff_setup!(self, clock, summed, half_wound, wound);
        dff_setup!(self, clock, zero_words, zero_quarters, looped);
        self.room.next = self.beats.count.val() < 16;
        self.idle.next = !self.beats.count.val().any();

        self.beats.sink.data.next = self.data.val();
        self.beats.sink.valid.next = self.mark.val().valid;
        self.crc.data.next = self.data.val();
        self.crc.valid.next = self.mark.val().valid;
        self.crc.first.next = self.mark.val().first;
        self.destination.d.next = self.data.val().get_bits::<48>(0);
        self.destination.enable.next = self.mark.val().valid && self.mark.val().first;
        self.summed.d.next = self.mark.val();
        self.zero_words.d.next = bits::<4>(0) - self.mark.val().icrc_word.get_bits::<4>(0);

        // A beat that has only the ICRC's second half leaves it as the beat before made it.
        self.fine.enable.next = self.summed.q.val().valid
            && self.summed.q.val().has_icrc
            && self.summed.q.val().icrc_word.any();
        self.fine.d.next = bit_cast::<128, _>(self.crc.sum.val())
            << (bit_cast::<7, _>(self.zero_words.q.val().get_bits::<2>(0)) << 5);
        self.half_wound.d.next = self.summed.q.val();
        self.zero_quarters.d.next = self.zero_words.q.val().get_bits::<2>(2);
        self.turns_round.next = self.looped.q.val().get_bit(0);
        if self.summed.q.val().valid && self.summed.q.val().first {
            self.turns_round.next =
                self.destination.q.val() == self.station.val().mac && !self.no_shortcut.val();
        }
        self.looped.d.next =
            (self.looped.q.val() << 1) | bit_cast::<2, 1>(self.turns_round.val().into());

        self.coarse.enable.next = self.half_wound.q.val().valid
            && self.half_wound.q.val().has_icrc
            && self.half_wound.q.val().icrc_word.any();
        self.coarse.d.next = bit_cast::<128, _>(self.fine.q.val())
            << (bit_cast::<7, _>(self.zero_quarters.q.val()) << 5);
        self.wound.d.next = self.half_wound.q.val();

        self.seals.sink.valid.next = self.wound.q.val().valid;
        self.seals.sink.data.next.icrc = 0.into();
        if self.wound.q.val().has_icrc {
            self.seals.sink.data.next.icrc = !self.coarse.q.val();
        }
        self.seals.sink.data.next.icrc_word = self.wound.q.val().icrc_word;
        self.seals.sink.data.next.bytes = self.wound.q.val().bytes;
        self.seals.sink.data.next.last = self.wound.q.val().last;
        self.seals.sink.data.next.looped = self.looped.q.val().get_bit(1);

        self.seal.next = self.seals.source.data.val();
        self.icrc_lanes.next = bit_cast::<544, _>(self.seal.val().icrc)
            << (bit_cast::<10, _>(self.seal.val().icrc_word) << 5);
        self.source.valid.next = self.seals.source.valid.val();
        self.source.data.next.beat.data =
            self.beats.source.data.val() | self.icrc_lanes.val().get_bits::<512>(16);
        self.source.data.next.beat.keep =
            !(bits::<64>(0xFFFF_FFFF_FFFF_FFFF_u64) << self.seal.val().bytes);
        self.source.data.next.beat.last = self.seal.val().last;
        self.source.data.next.beat.bad = false;
        self.source.data.next.bytes = self.seal.val().bytes;
        self.source.data.next.looped = self.seal.val().looped;
        self.seals.source.ready.next = self.source.ready.val();
        self.beats.source.ready.next = self.source.ready.val() && self.seals.source.valid.val();
    }
}
