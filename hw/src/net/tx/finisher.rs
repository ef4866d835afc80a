//! Puts the VLAN tag and the ICRC into a frame's beats.

use viaduct_abi::wire::ethernet;

use crate::net::layout::Beat;
use crate::net::switch::router::Course;
use crate::prelude::*;

/// What a beat waits for before it may leave. Its places and sizes allow for the tag.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Seal {
    /// Zero in a beat that has none of it.
    pub icrc: Bits<32>,
    pub icrc_word: Bits<5>,
    pub bytes: Bits<7>,
    pub first: Bit,
    pub last: Bit,
    pub with_tag: Bit,
    /// The tag pushes the frame's end into a further beat.
    pub spills: Bit,
    pub course: Course,
}

/// A beat of a finished frame.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Sealed {
    pub beat: Beat,
    pub bytes: Bits<7>,
    pub course: Course,
}

/// Passes each beat in the cycle in which it comes, and holds one that spills for a second turn.
#[derive(LogicBlock, Default)]
pub struct Finisher {
    pub clock: Signal<In, Clock>,
    pub seals: Sink<Seal>,
    /// The beat of the seal on offer.
    pub data: Signal<In, Bits<512>>,
    pub source: Source<Sealed>,
    /// The bytes that the tag has pushed out of the beat before.
    carried: DataReg<Bits<32>>,
    /// The further beat is on offer.
    spilling: Reg<Bit>,
    seal: Signal<Local, Seal>,
    held: Signal<Local, Bit>,
    bytes: Signal<Local, Bits<7>>,
    icrc_word: Signal<Local, Bits<5>>,
    tag: Signal<Local, Bits<32>>,
    lanes: Signal<Local, Bits<512>>,
    /// These start two bytes before the beat: the ICRC in every word, and in its own word only.
    icrcs: Signal<Local, Bits<544>>,
    icrc_lanes: Signal<Local, Bits<544>>,
}

impl Logic for Finisher {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, carried, spilling);
        self.seal.next = self.seals.data.val();
        self.held.next = self.seal.val().spills && !self.spilling.q.val();
        self.source.valid.next = self.seals.valid.val();
        self.seals.ready.next = self.source.ready.val() && !self.held.val();
        if self.seals.valid.val() && self.source.ready.val() {
            self.spilling.d.next = self.held.val();
            self.carried.d.next = self.data.val().get_bits::<32>(480);
        }

        self.bytes.next = self.seal.val().bytes;
        self.icrc_word.next = self.seal.val().icrc_word;
        if self.spilling.q.val() {
            self.bytes.next = self.seal.val().bytes & 7;
            self.icrc_word.next = self.seal.val().icrc_word & 15;
        } else if self.seal.val().spills {
            self.bytes.next = 64.into();
        }

        self.tag.next = (bit_cast::<32, _>(self.seal.val().course.vlan.get_bits::<8>(0)) << 24)
            | (bit_cast::<32, _>(self.seal.val().course.vlan.get_bits::<4>(8)) << 16)
            | (bit_cast::<32, _>(self.seal.val().course.priority) << 21)
            | (ethernet::TYPE_VLAN >> 8).to_bits::<32>();
        self.lanes.next = self.data.val();
        if self.seal.val().with_tag {
            self.lanes.next = (self.data.val() << 32) | bit_cast::<512, _>(self.carried.q.val());
            if self.seal.val().first && !self.spilling.q.val() {
                self.lanes.next = ((self.lanes.val() >> 128) << 128)
                    | (bit_cast::<512, _>(self.tag.val()) << 96)
                    | bit_cast::<512, _>(self.data.val().get_bits::<96>(0));
            }
        }

        // Unlike a shifter, this leaves each lane few enough inputs for one LUT.
        self.icrcs.next = bit_cast::<544, _>(self.seal.val().icrc);
        self.icrcs.next = self.icrcs.val() | (self.icrcs.val() << 32);
        self.icrcs.next = self.icrcs.val() | (self.icrcs.val() << 64);
        self.icrcs.next = self.icrcs.val() | (self.icrcs.val() << 128);
        self.icrcs.next = self.icrcs.val() | (self.icrcs.val() << 256);
        self.icrcs.next = self.icrcs.val() | (self.icrcs.val() << 512);
        self.icrc_lanes.next = self.icrcs.val()
            & (bits::<544>(0xFFFF_FFFF_u64) << (bit_cast::<10, _>(self.icrc_word.val()) << 5));

        self.source.data.next.beat.data =
            self.lanes.val() | self.icrc_lanes.val().get_bits::<512>(16);
        self.source.data.next.beat.keep =
            !(bits::<64>(0xFFFF_FFFF_FFFF_FFFF_u64) << self.bytes.val());
        self.source.data.next.beat.last = self.seal.val().last && !self.held.val();
        self.source.data.next.beat.bad = false;
        self.source.data.next.bytes = self.bytes.val();
        self.source.data.next.course = self.seal.val().course;
    }
}
