//! Works out a frame's ICRC and its course.

use viaduct_abi::wire::ethernet;

use super::finisher::{Finisher, Seal, Sealed};
use super::framer::Mark;
use crate::bundles::*;
use crate::net::crc::{Crc, Rewind};
use crate::net::switch::router::{Router, Sender, Way};
use crate::prelude::*;

/// Holds beats while their ICRC is worked out, and while the port is busy.
///
/// It passes a beat every cycle, five cycles after it came. `room` falls with 16 beats waiting,
/// which leaves space for those under way and outlasts the time that the framer needs to resume.
/// So a frame has no gap, however the source is stalled. A beat that its VLAN tag adds takes the
/// cycle that the framer leaves between two frames.
#[derive(LogicBlock, Default)]
pub struct Sealer {
    pub clock: Signal<In, Clock>,
    pub sharing: Signal<In, Sharing>,
    pub setting: Signal<In, Setting>,
    /// A frame that is passing keeps its course when this changes.
    pub no_shortcut: Signal<In, Bit>,
    pub sender: Signal<In, Sender>,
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
    router: Router,
    finisher: Finisher,
    /// The marks of the beats whose sums are in `crc`, `fine` and `coarse`.
    summed: Reg<Mark>,
    half_wound: Reg<Mark>,
    wound: Reg<Mark>,
    /// The whole words of zeros, beside `summed` and `half_wound`.
    zero_words: DataReg<Bits<4>>,
    zero_quarters: DataReg<Bits<2>>,
    with_tag: Signal<Local, Bit>,
}

impl Logic for Sealer {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(
            self, clock, beats, seals, crc, fine, coarse, router, finisher
        );
        dff_setup!(self, clock, summed, half_wound, wound);
        dff_setup!(self, clock, zero_words, zero_quarters);
        self.room.next = self.beats.count.val() < 16;
        self.idle.next = !self.beats.count.val().any();

        self.beats.sink.data.next = self.data.val();
        self.beats.sink.valid.next = self.mark.val().valid;
        self.crc.data.next = self.data.val();
        self.crc.valid.next = self.mark.val().valid;
        self.crc.first.next = self.mark.val().first;
        self.router.sharing.next = self.sharing.val();
        self.router.setting.next = self.setting.val();
        self.router.no_shortcut.next = self.no_shortcut.val();
        self.router.start.next = self.mark.val().valid && self.mark.val().first;
        self.router.data.next = self.data.val();
        self.router.sender.next = self.sender.val();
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
        self.with_tag.next =
            self.router.course.val().way == Way::Wire && self.router.course.val().vlan.any();
        self.seals.sink.data.next.icrc_word = self.wound.q.val().icrc_word + self.with_tag.val();
        self.seals.sink.data.next.bytes = self.wound.q.val().bytes;
        self.seals.sink.data.next.spills = false;
        if self.with_tag.val() && self.wound.q.val().last {
            self.seals.sink.data.next.bytes =
                self.wound.q.val().bytes + ethernet::TAG_BYTES.to_bits();
            self.seals.sink.data.next.spills =
                self.wound.q.val().bytes > (64 - ethernet::TAG_BYTES).to_bits();
        }
        self.seals.sink.data.next.first = self.wound.q.val().first;
        self.seals.sink.data.next.last = self.wound.q.val().last;
        self.seals.sink.data.next.with_tag = self.with_tag.val();
        self.seals.sink.data.next.course = self.router.course.val();

        Source::<Seal>::join(&mut self.seals.source, &mut self.finisher.seals);
        self.finisher.data.next = self.beats.source.data.val();
        self.beats.source.ready.next =
            self.finisher.seals.ready.val() && self.seals.source.valid.val();
        Source::<Sealed>::link(&mut self.source, &mut self.finisher.source);
    }
}
