//! RQ: the card's requests to the host.

use crate::bundles::*;
use crate::prelude::*;

/// One beat of a memory request. Its first 16 bytes are left for the descriptor.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Beat {
    pub first: Bit,
    pub last: Bit,
    /// In the last beat, the last dword that is sent.
    pub end_dword: Bits<4>,
    /// The place of the request's last byte in its dword.
    pub end_byte: Bits<2>,
    pub write: Bit,
    pub function: Bits<4>,
    pub iova: Bits<64>,
    pub dwords: Bits<9>,
    pub tag: Bits<8>,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct RqDescriptor {
    address: Bits<64>,
    dwords: Bits<11>,
    /// 0 for a memory read and 1 for a memory write.
    request_type: Bits<4>,
    poisoned: Bit,
    /// The PCIe block fills in the bus number.
    requester: Bits<16>,
    tag: Bits<8>,
    /// Left 0, which keeps strict ordering.
    attributes: Bits<24>,
}

/// Each field has room for a second TLP, which only straddling would use.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct RqUser {
    first_enables: Bits<8>,
    last_enables: Bits<8>,
    address_offset: Bits<4>,
    starts: Bits<2>,
    start_segments: Bits<4>,
    ends: Bits<2>,
    end_dwords: Bits<8>,
}

/// Adds descriptors and byte enables to beats, and offers each on RQ one cycle later.
///
/// It takes a beat every cycle, and the feeder must leave no gap within a TLP. Bytes outside the
/// payload are sent as zero. No TLP is started while bus mastering is off.
#[derive(LogicBlock, Default)]
pub(crate) struct RqPort {
    pub clock: Signal<In, Clock>,
    pub rq: AxisOut<16, 137>,
    pub bus_master: Signal<In, Bit>,
    pub beats: Sink<Beat>,
    /// The bytes of the beat on offer, in their lanes.
    pub payload: Signal<In, Bits<512>>,
    pub idle: Signal<Out, Bit>,
    full: Reg<Bit>,
    data: DataReg<Bits<512>>,
    keep: DataReg<Bits<16>>,
    user: DataReg<RqUser>,
    take: Signal<Local, Bit>,
    descriptor: Signal<Local, RqDescriptor>,
    first_enables: Signal<Local, Bits<4>>,
    last_enables: Signal<Local, Bits<4>>,
    start_bit: Signal<Local, Bits<9>>,
    end_bit: Signal<Local, Bits<9>>,
    mask: Signal<Local, Bits<512>>,
    overlay: Signal<Local, Bits<128>>,
}

impl Logic for RqPort {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, full, data, keep, user);
        self.rq.tvalid.next = self.full.q.val();
        self.rq.tdata.next = self.data.q.val();
        self.rq.tkeep.next = self.keep.q.val();
        self.rq.tlast.next = self.user.q.val().ends.get_bit(0);
        self.rq.tuser.next = bit_cast::<137, 36>(self.user.q.val().into());
        self.idle.next = !self.full.q.val();

        self.beats.ready.next = (!self.full.q.val() || self.rq.tready.val())
            && (self.bus_master.val() || !self.beats.data.val().first);
        self.take.next = self.beats.valid.val() && self.beats.ready.val();
        self.full.d.next = self.take.val() || (self.full.q.val() && !self.rq.tready.val());

        self.descriptor.next = ZERO.val();
        self.descriptor.next.address = self.beats.data.val().iova & !bits::<64>(3);
        self.descriptor.next.dwords = bit_cast::<11, _>(self.beats.data.val().dwords);
        self.descriptor.next.request_type = bit_cast::<4, 1>(self.beats.data.val().write.into());
        self.descriptor.next.requester = bit_cast::<16, _>(self.beats.data.val().function);
        self.descriptor.next.tag = self.beats.data.val().tag;

        self.first_enables.next = bits::<4>(0xF) << self.beats.data.val().iova.get_bits::<2>(0);
        self.last_enables.next = !(bits::<4>(0xE) << self.beats.data.val().end_byte);
        if self.beats.data.val().dwords == 1 {
            self.first_enables.next = self.first_enables.val() & self.last_enables.val();
            self.last_enables.next = 0.into();
        }

        self.start_bit.next = bit_cast::<9, _>(self.beats.data.val().iova.get_bits::<2>(0)) << 3;
        self.end_bit.next = (bit_cast::<9, _>(self.beats.data.val().end_dword) << 5)
            | (bit_cast::<9, _>(self.beats.data.val().end_byte) << 3);
        self.mask.next = !bits::<512>(0);
        self.overlay.next = 0.into();
        if self.beats.valid.val() && self.beats.data.val().first {
            self.mask.next = (!bits::<512>(0) << 128) << self.start_bit.val();
            self.overlay.next = self.descriptor.val().into();
        }
        if self.beats.valid.val() && self.beats.data.val().last {
            self.mask.next = self.mask.val() & !(!bits::<512>(0xFF) << self.end_bit.val());
        }

        if self.take.val() {
            self.data.d.next =
                (self.payload.val() & self.mask.val()) | bit_cast::<512, _>(self.overlay.val());
            self.keep.d.next = 0xFFFF.into();
            self.user.d.next = ZERO.val();
            if self.beats.data.val().first {
                self.user.d.next.starts = 1.into();
                self.user.d.next.first_enables = bit_cast::<8, _>(self.first_enables.val());
                self.user.d.next.last_enables = bit_cast::<8, _>(self.last_enables.val());
            }
            if self.beats.data.val().last {
                self.keep.d.next = !(bits::<16>(0xFFFE) << self.beats.data.val().end_dword);
                self.user.d.next.ends = 1.into();
                self.user.d.next.end_dwords = bit_cast::<8, _>(self.beats.data.val().end_dword);
            }
        }
    }
}
