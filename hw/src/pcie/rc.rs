//! RC: the host's answers to the card's reads.

use crate::bundles::*;
use crate::prelude::*;

/// Up to 16 consecutive dwords of one completion.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Chunk {
    /// The dwords in the lanes in which they came, so they wrap round from lane 15 to lane 0.
    pub data: Bits<512>,
    /// The bytes of `data` that belong to the chunk.
    pub enables: Bits<64>,
    /// The first dword's place in its 4 KB page of host memory, in dwords.
    pub address: Bits<10>,
    /// `address` less the first dword's lane, modulo 16.
    pub skew: Bits<4>,
    pub tag: Bits<8>,
    /// The requester ID, without its bus number.
    pub function: Bits<8>,
    /// The read has failed, and nothing but `tag`, `function` and `done` can be trusted.
    pub failed: Bit,
    /// Nothing more will come for this tag.
    pub done: Bit,
}

/// Where TLPs start and end in a beat. Each field is a list, with its earliest entry lowest.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Framing {
    pub starts: Bits<4>,
    /// Two bits each. A segment is 16 bytes.
    pub start_segments: Bits<8>,
    pub ends: Bits<4>,
    /// Four bits each.
    pub end_dwords: Bits<16>,
}

/// Cuts straddled completions into chunks, and gives one every cycle. Chunks cannot be stalled.
///
/// Payload follows a descriptor of three dwords, so a chunk is the top of one beat and the bottom
/// of the next. It appears one cycle after that next beat, or two after its own if it needs no
/// other. A completion without data gives one empty chunk, and one for a tag that is not in flight
/// gives none. `rc.tready` depends on registers alone.
#[derive(LogicBlock, Default)]
pub(crate) struct RcPort {
    pub clock: Signal<In, Clock>,
    pub rc: AxisIn<16, 161>,
    pub chunk: Signal<Out, Chunk>,
    pub chunk_valid: Signal<Out, Bit>,
    /// Names a completion's tag one cycle ahead of its first chunk, in time to read a RAM.
    pub opening: Signal<Out, Bit>,
    pub opening_tag: Signal<Out, Bits<8>>,
    pub idle: Signal<Out, Bit>,
    beat: DataReg<Bits<512>>,
    beat_enables: DataReg<Bits<64>>,
    /// The PCIe block found the beat's data corrupt.
    beat_discontinued: DataReg<Bit>,
    /// The starts and ends in `beat` that have not been dealt with.
    framing: Reg<Framing>,
    /// A completion has given a chunk and has more.
    continuing: Reg<Bit>,
    continued_segment: DataReg<Bits<2>>,
    request_done: DataReg<Bit>,
    stray: DataReg<Bit>,
    given: DataReg<Chunk>,
    giving: Reg<Bit>,
    busy: Signal<Local, Bit>,
    segment: Signal<Local, Bits<2>>,
    first_lane: Signal<Local, Bits<4>>,
    descriptor: Signal<Local, Bits<96>>,
    arriving: Signal<Local, Framing>,
    ends_here: Signal<Local, Bit>,
    ends_next: Signal<Local, Bit>,
    later_starts: Signal<Local, Bits<4>>,
    step: Signal<Local, Bit>,
    done: Signal<Local, Bit>,
    upper_bits: Signal<Local, Bits<512>>,
    upper_bytes: Signal<Local, Bits<64>>,
    end_byte: Signal<Local, Bits<6>>,
    past_end: Signal<Local, Bits<64>>,
    enables: Signal<Local, Bits<64>>,
}

impl Logic for RcPort {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, beat, beat_enables, beat_discontinued, framing);
        dff_setup!(self, clock, continuing, continued_segment, request_done);
        dff_setup!(self, clock, stray, given, giving);
        self.chunk.next = self.given.q.val();
        self.chunk_valid.next = self.giving.q.val() && !self.stray.q.val();

        self.busy.next = self.continuing.q.val() || self.framing.q.val().starts.get_bit(0);
        self.idle.next = !self.busy.val();
        if self.continuing.q.val() {
            self.segment.next = self.continued_segment.q.val();
            self.later_starts.next = self.framing.q.val().starts;
        } else {
            self.segment.next = self.framing.q.val().start_segments.get_bits::<2>(0);
            self.later_starts.next = self.framing.q.val().starts >> 1;
        }
        self.first_lane.next = (bit_cast::<4, _>(self.segment.val()) << 2) | 3;
        self.ends_here.next = self.framing.q.val().ends.get_bit(0);
        self.rc.tready.next = !self.ends_here.val() || !self.later_starts.val().get_bit(0);
        self.step.next = self.busy.val() && (self.ends_here.val() || self.rc.tvalid.val());
        self.giving.d.next = self.step.val();

        self.arriving.next.starts = self.rc.tuser.val().get_bits::<4>(64);
        self.arriving.next.start_segments = self.rc.tuser.val().get_bits::<8>(68);
        self.arriving.next.ends = self.rc.tuser.val().get_bits::<4>(76);
        self.arriving.next.end_dwords = self.rc.tuser.val().get_bits::<16>(80);
        self.ends_next.next = self.busy.val()
            && !self.ends_here.val()
            && self.arriving.val().ends.get_bit(0)
            && self.arriving.val().end_dwords.get_bits::<4>(0) < self.first_lane.val();

        self.descriptor.next = self
            .beat
            .q
            .val()
            .get_bits::<96>(self.framing.q.val().start_segments.get_bits::<2>(0).index() * 128);
        self.opening.next = self.busy.val() && !self.continuing.q.val();
        self.opening_tag.next = self.descriptor.val().get_bits::<8>(64);

        self.done.next = self.request_done.q.val();
        self.upper_bytes.next = !bits::<64>(0xFFF) << (bit_cast::<6, _>(self.segment.val()) << 4);
        self.end_byte.next = bit_cast::<6, _>(self.arriving.val().end_dwords) << 2;
        if self.ends_here.val() {
            self.end_byte.next = bit_cast::<6, _>(self.framing.q.val().end_dwords) << 2;
        }
        self.past_end.next = !bits::<64>(0xF) << self.end_byte.val();
        self.enables.next = self.beat_enables.q.val() & self.upper_bytes.val();
        if self.ends_here.val() {
            self.enables.next = self.enables.val() & !self.past_end.val();
        } else {
            if !self.arriving.val().ends.get_bit(0) {
                self.past_end.next = 0.into();
            }
            self.enables.next = self.enables.val()
                | (self.rc.tuser.val().get_bits::<64>(0)
                    & !(self.upper_bytes.val() | self.past_end.val()));
        }

        self.upper_bits.next =
            (!bits::<512>(0) << 96) << (bit_cast::<9, _>(self.segment.val()) << 7);
        if self.step.val() {
            self.given.d.next.data = (self.beat.q.val() & self.upper_bits.val())
                | (self.rc.tdata.val() & !self.upper_bits.val());
            self.given.d.next.enables = self.enables.val();
            if self.continuing.q.val() {
                self.given.d.next.address = self.given.q.val().address + 16;
            } else {
                self.given.d.next.address = self.descriptor.val().get_bits::<10>(2);
                self.given.d.next.skew =
                    self.descriptor.val().get_bits::<4>(2) - self.first_lane.val();
                self.given.d.next.tag = self.opening_tag.val();
                self.given.d.next.function = self.descriptor.val().get_bits::<8>(48);
                // The error code, then the status and the poisoned bit. Code 6 is an unknown tag.
                self.given.d.next.failed = self.descriptor.val().get_bits::<4>(12).any()
                    || self.descriptor.val().get_bits::<4>(43).any();
                self.stray.d.next = self.descriptor.val().get_bits::<4>(12) == 6;
                self.done.next = self.descriptor.val().get_bit(30);
                self.request_done.d.next = self.done.val();
                self.framing.d.next.starts = self.later_starts.val();
                self.framing.d.next.start_segments = self.framing.q.val().start_segments >> 2;
            }
            if self.beat_discontinued.q.val()
                || (!self.ends_here.val() && self.rc.tuser.val().get_bit(96))
            {
                self.given.d.next.failed = true;
            }
            self.given.d.next.done =
                self.done.val() && (self.ends_here.val() || self.ends_next.val());
            self.continuing.d.next = !self.ends_here.val() && !self.ends_next.val();
            self.continued_segment.d.next = self.segment.val();
            self.framing.d.next.ends = self.framing.q.val().ends >> 1;
            self.framing.d.next.end_dwords = self.framing.q.val().end_dwords >> 4;
        }

        if self.rc.tvalid.val() && self.rc.tready.val() {
            self.beat.d.next = self.rc.tdata.val();
            self.beat_enables.d.next = self.rc.tuser.val().get_bits::<64>(0);
            self.beat_discontinued.d.next = self.rc.tuser.val().get_bit(96);
            self.framing.d.next = self.arriving.val();
            if self.ends_next.val() {
                self.framing.d.next.ends = self.arriving.val().ends >> 1;
                self.framing.d.next.end_dwords = self.arriving.val().end_dwords >> 4;
            }
        }
    }
}
