//! Frames from the wire that cannot pass at once.

use viaduct_abi::adapters::functions;
use viaduct_abi::wire::ethernet;

use crate::net::layout::{Beat, Origin};
use crate::prelude::*;

pub const BACKLOG_BEATS: usize = 128;

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Row {
    beat: Beat,
    first: Bit,
    /// With `first`.
    had_tag: Bit,
}

/// Queues the MAC's beats while they are `blocked`, and the frames whose VLAN tag must come off.
///
/// It passes a beat every cycle, three cycles after it came. The tag's place is closed by moving
/// the addresses up, which leaves the frame four bytes late in its beats. The merger mends that
/// with `following`, in the multiplexer that it has anyway.
#[derive(LogicBlock, Default)]
pub struct Backlog {
    pub clock: Signal<In, Clock>,
    /// Only a shared card takes tags off.
    pub shared: Signal<In, Bit>,
    pub arriving: Signal<In, Beat>,
    pub arriving_valid: Signal<In, Bit>,
    pub blocked: Signal<In, Bit>,
    /// The beat that arrives is not queued, and must be taken now.
    pub direct: Signal<Out, Bit>,
    /// A beat is at the front, though it may still wait for the one behind it.
    pub occupied: Signal<Out, Bit>,
    pub source: Source<Beat>,
    /// The first four bytes of the frame's next beat, and which of them count.
    pub following: Signal<Out, Bits<32>>,
    pub following_keep: Signal<Out, Bits<4>>,
    pub origin: Signal<Out, Origin>,
    /// The beats behind the front.
    pub count: Signal<Out, Bits<16>>,
    queue: Fifo<Row, BACKLOG_BEATS>,
    /// Some of a frame has arrived, but not its last beat.
    mid_frame: Reg<Bit>,
    full: Reg<Bit>,
    front: DataReg<Beat>,
    had_tag: Reg<Bit>,
    vlan: DataReg<Bits<12>>,
    tag_arrives: Signal<Local, Bit>,
    behind: Signal<Local, Row>,
    needs_next: Signal<Local, Bit>,
    /// The frame's last beat has no more than `following`.
    absorbs_next: Signal<Local, Bit>,
}

impl Logic for Backlog {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, queue);
        dff_setup!(self, clock, mid_frame, full, front, had_tag, vlan);
        self.count.next = self.queue.count.val();
        self.occupied.next = self.full.q.val();

        if self.arriving_valid.val() {
            self.mid_frame.d.next = !self.arriving.val().last;
        }
        self.tag_arrives.next = self.shared.val()
            && !self.mid_frame.q.val()
            && self.arriving.val().data.get_bits::<16>(96) == (ethernet::TYPE_VLAN >> 8).to_bits();
        self.direct.next = !self.blocked.val()
            && !self.queue.count.val().any()
            && !self.full.q.val()
            && !self.tag_arrives.val();
        self.queue.sink.valid.next = self.arriving_valid.val() && !self.direct.val();
        self.queue.sink.data.next.beat = self.arriving.val();
        self.queue.sink.data.next.first = !self.mid_frame.q.val();
        self.queue.sink.data.next.had_tag = self.tag_arrives.val();

        self.behind.next = self.queue.source.data.val();
        self.needs_next.next = self.had_tag.q.val() && !self.front.q.val().last;
        self.absorbs_next.next = self.needs_next.val()
            && self.behind.val().beat.last
            && !self.behind.val().beat.keep.get_bit(4);
        self.source.valid.next =
            self.full.q.val() && (!self.needs_next.val() || self.queue.source.valid.val());
        self.source.data.next = self.front.q.val();
        if self.absorbs_next.val() {
            self.source.data.next.last = true;
            self.source.data.next.bad = self.behind.val().beat.bad;
        }
        self.following.next = self.behind.val().beat.data.get_bits::<32>(0);
        self.following_keep.next = 0.into();
        if self.needs_next.val() {
            self.following_keep.next = self.behind.val().beat.keep.get_bits::<4>(0);
        }
        self.origin.next.sender = functions::COUNT.to_bits();
        self.origin.next.had_tag = self.full.q.val() && self.had_tag.q.val();
        self.origin.next.vlan = 0.into();
        if self.full.q.val() && self.had_tag.q.val() {
            self.origin.next.vlan = self.vlan.q.val();
        }

        self.queue.source.ready.next = !self.full.q.val() || self.source.ready.val();
        if self.queue.source.valid.val() && (!self.full.q.val() || self.source.ready.val()) {
            self.full.d.next = !(self.full.q.val() && self.absorbs_next.val());
            self.front.d.next = self.behind.val().beat;
            if self.behind.val().first {
                self.had_tag.d.next = self.behind.val().had_tag;
                self.vlan.d.next =
                    (bit_cast::<12, _>(self.behind.val().beat.data.get_bits::<4>(112)) << 8)
                        | bit_cast::<12, _>(self.behind.val().beat.data.get_bits::<8>(120));
            }
            if self.behind.val().had_tag {
                self.front.d.next.data = ((self.behind.val().beat.data >> 128) << 128)
                    | (bit_cast::<512, _>(self.behind.val().beat.data.get_bits::<96>(0)) << 32)
                    | bit_cast::<512, _>(self.following.val());
            }
        } else if self.source.valid.val() && self.source.ready.val() {
            self.full.d.next = false;
        }
    }
}
