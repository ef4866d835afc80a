//! Sends reads and writes to the host.

use super::read::TaggedRead;
use super::receive_buffer::ReceiveBuffer;
use super::splitter::Piece;
use super::write_queue::WriteNote;
use crate::bundles::*;
use crate::pcie::{Beat, RqPort};
use crate::prelude::*;

/// Takes reads and writes in turn, by TLP, and puts a beat on RQ in every cycle.
///
/// A TLP starts on RQ two cycles after it is chosen, and they leave in the order chosen. A write
/// stays on offer until its last beat has been read from the receive buffer. Its release follows
/// one cycle later, when no read can get ahead of it any more.
#[derive(LogicBlock, Default)]
pub(super) struct Mover {
    pub clock: Signal<In, Clock>,
    pub bus_master: Signal<In, Bit>,
    pub reads: Sink<TaggedRead>,
    pub writes: Sink<Piece>,
    pub note: Signal<In, WriteNote>,
    pub fill: Signal<In, RowWrite>,
    pub released: Signal<Out, Release>,
    pub rq: AxisOut<16, 137>,
    /// A read is on offer on RQ from the next cycle on.
    pub read_leaves: Signal<Out, Bit>,
    /// No TLP is on offer on RQ, or half way.
    pub rq_idle: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    buffer: ReceiveBuffer,
    port: RqPort,
    read_turn: Reg<Bit>,
    /// The write on offer has given a beat, and the two registers below describe its next.
    continuing: Reg<Bit>,
    next_offset: DataReg<Bits<17>>,
    next_reach: DataReg<Bits<9>>,
    full: Reg<Bit>,
    beat: DataReg<Beat>,
    literal: DataReg<Bit>,
    value: DataReg<Bits<96>>,
    releasing: Reg<Release>,
    advance: Signal<Local, Bit>,
    may_read: Signal<Local, Bit>,
    reading: Signal<Local, Bit>,
    writing: Signal<Local, Bit>,
    piece: Signal<Local, Piece>,
    /// The byte of the receive buffer that would lie in the beat's first lane.
    offset: Signal<Local, Bits<17>>,
    /// The write's last dword, counted from the start of the beat.
    reach: Signal<Local, Bits<9>>,
    last: Signal<Local, Bit>,
}

impl Logic for Mover {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, buffer, port);
        dff_setup!(self, clock, read_turn, continuing, next_offset, next_reach);
        dff_setup!(self, clock, full, beat, literal, value, releasing);
        AxisOut::<16, 137>::link(&mut self.rq, &mut self.port.rq);
        self.released.next = self.releasing.q.val();
        self.idle.next = !self.full.q.val() && self.port.idle.val();
        self.rq_idle.next = self.port.idle.val();
        self.read_leaves.next =
            self.full.q.val() && self.port.beats.ready.val() && !self.beat.q.val().write;
        self.buffer.fill.next = self.fill.val();

        self.port.bus_master.next = self.bus_master.val();
        self.port.beats.valid.next = self.full.q.val();
        self.port.beats.data.next = self.beat.q.val();
        self.port.payload.next = self.buffer.data.val();
        if self.literal.q.val() {
            self.port.payload.next = (self.buffer.data.val() & (!bits::<512>(0) << 224))
                | (bit_cast::<512, _>(self.value.q.val()) << 128);
        }

        // The descriptor takes the first four dwords of the first beat.
        if self.continuing.q.val() {
            self.offset.next = self.next_offset.q.val();
            self.reach.next = self.next_reach.q.val();
            self.last.next = !(self.next_reach.q.val() >> 4).any();
        } else {
            self.offset.next = self.writes.data.val().offset
                - (bit_cast::<17, _>(self.writes.data.val().iova.get_bits::<2>(0)) | 16);
            self.reach.next = self.writes.data.val().dwords + 3;
            self.last.next = self.writes.data.val().dwords <= 12;
        }

        self.advance.next = !self.full.q.val() || self.port.beats.ready.val();
        self.may_read.next = self.read_turn.q.val() || !self.writes.valid.val();
        self.reading.next = self.reads.valid.val() && self.may_read.val();
        self.writing.next = self.writes.valid.val() && !self.reading.val();
        self.reads.ready.next = self.advance.val() && self.may_read.val();
        self.writes.ready.next = self.advance.val() && !self.reading.val() && self.last.val();
        self.buffer.read.next = self.advance.val() && self.writes.valid.val();
        self.buffer.offset.next = self.offset.val();

        self.piece.next = self.writes.data.val();
        if self.reading.val() {
            self.piece.next = self.reads.data.val().piece;
        }
        if self.advance.val() {
            self.full.d.next = self.reading.val() || (self.writing.val() && !self.note.val().empty);
            self.beat.d.next.first = !self.continuing.q.val();
            self.beat.d.next.function = self.piece.val().function;
            self.beat.d.next.iova = self.piece.val().iova;
            self.beat.d.next.dwords = self.piece.val().dwords;
            self.beat.d.next.end_byte = self.piece.val().end_byte;
            self.beat.d.next.write = !self.reading.val();
            self.literal.d.next = self.note.val().literal;
            self.value.d.next = self.note.val().value;
            if self.reading.val() {
                self.beat.d.next.last = true;
                self.beat.d.next.end_dword = 3.into();
                self.beat.d.next.tag = self.reads.data.val().tag;
                self.read_turn.d.next = false;
            } else {
                self.beat.d.next.last = self.last.val();
                self.beat.d.next.end_dword = self.reach.val().get_bits::<4>(0);
                self.beat.d.next.tag = 0.into();
            }
        }

        self.releasing.d.next = ZERO.val();
        if self.advance.val() && self.writing.val() {
            self.read_turn.d.next = self.last.val();
            self.continuing.d.next = !self.last.val();
            self.next_offset.d.next = self.offset.val() + 64;
            self.next_reach.d.next = self.reach.val() - 16;
            if self.last.val() && self.writes.data.val().closing {
                self.releasing.d.next = self.note.val().release;
            }
        }
    }
}
