//! Takes in fragments.

use viaduct_abi::wire::roce;

use crate::bundles::*;
use crate::net::opcodes::{ByKind, Shape};
use crate::prelude::*;

/// A packet that is ready to leave.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Frame {
    pub outgoing: Outgoing,
    pub function: Bits<4>,
    pub shape: Shape,
    /// The bytes up to the end of the payload.
    pub data_bytes: Bits<13>,
    /// The bytes up to the end of the ICRC.
    pub frame_bytes: Bits<13>,
    /// The rows that it holds in the buffer, which follow those of the packet before it.
    pub rows: Bits<7>,
    /// Its payload is in those rows.
    pub fetched: Bit,
    /// It was cancelled or could not be read.
    pub dropped: Bit,
    /// It is the second offer of a raw frame, and is dropped unless that is a broadcast.
    pub echo: Bit,
    /// Its function has not been charged for it.
    pub unpaid: Bit,
}

/// Gives each packet its rows, and turns its fragments into reads.
///
/// The two streams take turns, a whole packet at a time. A packet is passed on in the cycle in
/// which its last fragment is taken, and a read is asked for in the cycle after its fragment.
#[derive(LogicBlock, Default)]
pub struct Intake {
    pub clock: Signal<In, Clock>,
    pub fragments: [Sink<Fragment>; 2],
    pub oldest_row: Signal<In, Bits<10>>,
    pub reads: Source<ReadRequest>,
    pub frames: Source<Frame>,
    /// No further packet gets rows.
    pub full: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    shapes: Rom<ByKind>,
    request: Stage<ReadRequest>,
    /// The stream that is being served.
    turn: Reg<Bit>,
    /// Some of a packet's fragments have come, but not the last.
    gathering: Reg<Bit>,
    gathered_bytes: Reg<Bits<13>>,
    free_row: Reg<Bits<10>>,
    room: Reg<Bit>,
    used_rows: Signal<Local, Bits<10>>,
    fragment: Signal<Local, Fragment>,
    packet: Signal<Local, Packet>,
    offered: Signal<Local, Bit>,
    other_offered: Signal<Local, Bit>,
    can_take: Signal<Local, Bit>,
    frame: Signal<Local, Frame>,
    rounded: Signal<Local, Bits<13>>,
}

impl Logic for Intake {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, request);
        dff_setup!(self, clock, turn, gathering, gathered_bytes, free_row, room);
        Source::<ReadRequest>::link(&mut self.reads, &mut self.request.source);
        self.idle.next = !self.gathering.q.val();
        self.full.next = !self.room.q.val();
        self.used_rows.next = self.free_row.q.val() - self.oldest_row.val();
        self.room.d.next = self.used_rows.val() < tuning::GRANTED_ROWS.to_bits();

        if self.turn.q.val() {
            self.fragment.next = self.fragments[1].data.val();
            self.offered.next = self.fragments[1].valid.val();
            self.other_offered.next = self.fragments[0].valid.val();
        } else {
            self.fragment.next = self.fragments[0].data.val();
            self.offered.next = self.fragments[0].valid.val();
            self.other_offered.next = self.fragments[1].valid.val();
        }
        self.packet.next = self.fragment.val().outgoing.packet;
        self.shapes.key.next.operation = self.packet.val().operation;
        self.shapes.key.next.unreliable = self.packet.val().unreliable;
        self.shapes.key.next.first = self.packet.val().first;
        self.shapes.key.next.last = self.packet.val().last;
        self.shapes.key.next.has_immediate = self.packet.val().has_immediate;

        self.frame.next.outgoing = self.fragment.val().outgoing;
        self.frame.next.function = self.fragment.val().function;
        self.frame.next.shape = self.shapes.value.val();
        self.frame.next.echo = false;
        self.frame.next.unpaid = false;
        self.frame.next.dropped = self.fragment.val().cancelled;
        // A cancelled packet's earlier reads still write to its rows, so it waits for them too.
        self.frame.next.fetched =
            self.gathering.q.val() || !self.fragment.val().last || self.fragment.val().length.any();
        self.frame.next.data_bytes =
            self.packet.val().length + bit_cast::<13, _>(self.shapes.value.val().header_bytes);
        self.frame.next.frame_bytes = self.packet.val().length;
        self.rounded.next = self.packet.val().length + 3;
        if self.shapes.value.val().known {
            self.frame.next.frame_bytes = ((self.rounded.val() >> 2) << 2)
                + bit_cast::<13, _>(self.shapes.value.val().header_bytes)
                + roce::ICRC_BYTES.to_bits();
        }
        self.frame.next.rows = 0.into();
        self.rounded.next = self.frame.val().data_bytes + 63;
        if self.frame.val().fetched {
            self.frame.next.rows = self.rounded.val().get_bits::<7>(6);
        }

        self.request.sink.data.next.function = self.fragment.val().function;
        self.request.sink.data.next.iova = self.fragment.val().iova;
        self.request.sink.data.next.length = self.fragment.val().length;
        self.request.sink.data.next.last = self.fragment.val().last;
        self.request.sink.data.next.offset = (bit_cast::<16, _>(self.free_row.q.val()) << 6)
            + bit_cast::<16, _>(self.shapes.value.val().header_bytes)
            + bit_cast::<16, _>(self.gathered_bytes.q.val());

        self.can_take.next = self.request.sink.ready.val()
            && self.frames.ready.val()
            && (self.room.q.val() || self.gathering.q.val());
        self.fragments[0].ready.next = self.can_take.val() && !self.turn.q.val();
        self.fragments[1].ready.next = self.can_take.val() && self.turn.q.val();
        self.frames.data.next = self.frame.val();
        self.frames.valid.next = self.offered.val()
            && self.fragment.val().last
            && self.request.sink.ready.val()
            && (self.room.q.val() || self.gathering.q.val());
        self.request.sink.valid.next =
            self.offered.val() && self.can_take.val() && self.frame.val().fetched;

        if self.offered.val() && self.can_take.val() {
            self.gathering.d.next = !self.fragment.val().last;
            self.gathered_bytes.d.next = self.gathered_bytes.q.val() + self.fragment.val().length;
            if self.fragment.val().last {
                self.gathered_bytes.d.next = 0.into();
                self.free_row.d.next =
                    self.free_row.q.val() + bit_cast::<10, _>(self.frame.val().rows);
                self.turn.d.next = self.turn.q.val() ^ self.other_offered.val();
            }
        } else if !self.offered.val() && !self.gathering.q.val() {
            self.turn.d.next = self.turn.q.val() ^ self.other_offered.val();
        }
    }
}
