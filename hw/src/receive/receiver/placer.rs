//! Has the TPT check where a packet goes, and asks for the writes.

use crate::bundles::*;
use crate::prelude::*;
use crate::receive::items::{Arrival, Ending, Inbound};
use crate::segments::{Outcome, Piece, Walker};

/// Places or discards one packet's payload: six cycles for one that touches a single segment.
///
/// A Read or an atomic has none, so its range is only checked. Each payload's space is given back
/// exactly once.
#[derive(LogicBlock, Default)]
pub(super) struct Placer {
    pub clock: Signal<In, Clock>,
    pub arrival: Signal<In, Arrival>,
    pub vi: Signal<In, Inbound>,
    /// Either stays high until `over`, and both were low in the cycle before.
    pub place: Signal<In, Bit>,
    pub discard: Signal<In, Bit>,
    pub over: Signal<Out, Bit>,
    /// When placing is over: how it went, and the message's length with this packet.
    pub ending: Signal<Out, Ending>,
    pub length: Signal<Out, Bits<32>>,
    /// From then on: where an atomic's word lies, which is where `stores` go.
    pub target: Signal<Out, Bits<64>>,
    pub stores: Sink<Bits<64>>,
    pub writes: Source<WriteRequest>,
    pub released: Signal<In, Release>,
    /// The write engine has taken data that it has not yet sent.
    pub writing: Signal<Out, Bit>,
    pub tpt: TptClient,
    pub dma: ReadClient,
    walker: Walker,
    /// The first write that has not left, and the others. So `writing` needs no logic.
    unsent: Reg<Bit>,
    more_unsent: Tally,
    /// Where the rest of the payload lies in the receive buffer.
    source: DataReg<Bits<17>>,
    received: DataReg<Bits<32>>,
    packet: Signal<Local, Packet>,
    piece: Signal<Local, Piece>,
    is_read: Signal<Local, Bit>,
    is_write: Signal<Local, Bit>,
    is_atomic: Signal<Local, Bit>,
    /// The packet names its own range of memory.
    is_remote: Signal<Local, Bit>,
    /// Data enters the write engine, or leaves it.
    enters: Signal<Local, Bit>,
    leaves: Signal<Local, Bit>,
}

impl Logic for Placer {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, walker, more_unsent);
        dff_setup!(self, clock, unsent, source, received);
        TptClient::link(&mut self.tpt, &mut self.walker.tpt);
        ReadClient::link(&mut self.dma, &mut self.walker.dma);
        self.packet.next = self.arrival.val().packet;
        self.piece.next = self.walker.pieces.data.val();
        self.is_read.next = self.packet.val().operation == Operation::ReadRequest;
        self.is_write.next = self.packet.val().operation == Operation::Write;
        self.is_atomic.next = self.arrival.val().atomic;
        self.is_remote.next = self.is_read.val() || self.is_write.val() || self.is_atomic.val();
        self.target.next = self.piece.val().iova;
        self.length.next = self.received.q.val();
        self.writing.next = self.unsent.q.val();

        // Asking for the first byte of a Read or an atomic checks its whole range.
        self.walker.start.next = self.place.val();
        self.walker.transfer.next = ZERO.val();
        self.walker.transfer.next.function = self.vi.val().owner.function;
        self.walker.transfer.next.tag = self.vi.val().owner.tag;
        self.walker.transfer.next.access = Access::LocalWrite;
        self.walker.transfer.next.buffers = self.vi.val().buffers;
        self.walker.transfer.next.offset = self.vi.val().offset;
        self.walker.transfer.next.length = bit_cast::<15, _>(self.packet.val().length);
        self.walker.transfer.next.fills = self.is_remote.val();
        if self.is_write.val() {
            self.walker.transfer.next.access = Access::RemoteWrite;
        } else if self.is_read.val() {
            self.walker.transfer.next.access = Access::RemoteRead;
            self.walker.transfer.next.length =
                bit_cast::<15, 1>(self.packet.val().remote_length.any().into());
        } else if self.is_atomic.val() {
            self.walker.transfer.next.access = Access::RemoteAtomic;
            self.walker.transfer.next.length = 1.into();
        }
        self.walker.pieces.ready.next = self.writes.ready.val();
        self.stores.ready.next = self.writes.ready.val();

        self.writes.valid.next =
            self.walker.pieces.valid.val() || self.discard.val() || self.stores.valid.val();
        self.writes.data.next = ZERO.val();
        self.writes.data.next.function = self.vi.val().owner.function;
        self.writes.data.next.iova = self.piece.val().iova;
        self.writes.data.next.offset = self.source.q.val();
        self.writes.data.next.value = bit_cast::<96, _>(self.stores.data.val());
        if self.place.val() && !self.is_read.val() && !self.is_atomic.val() {
            self.writes.data.next.length = self.piece.val().length.get_bits::<13>(0);
        }
        if self.stores.valid.val() {
            self.writes.data.next.literal = true;
            self.writes.data.next.length = 8.into();
            self.writes.data.next.release = Release::Atomic;
        } else if self.packet.val().length.any() && (self.discard.val() || self.piece.val().last) {
            self.writes.data.next.release = Release::Request;
        }
        self.enters.next = self.writes.valid.val()
            && self.writes.ready.val()
            && self.writes.data.val().release != Release::Nothing;
        self.leaves.next =
            self.released.val() == Release::Request || self.released.val() == Release::Atomic;
        self.unsent.d.next = self.enters.val()
            || self.more_unsent.any.val()
            || (self.unsent.q.val() && !self.leaves.val());
        self.more_unsent.begins.next = self.enters.val() && self.unsent.q.val();
        self.more_unsent.ends.next =
            self.leaves.val() && (self.more_unsent.any.val() || self.enters.val());

        self.received.d.next = self.vi.val().offset + bit_cast::<32, _>(self.packet.val().length);
        if !self.place.val() && !self.discard.val() {
            self.source.d.next = self.arrival.val().offset;
        } else if self.walker.pieces.valid.val() && self.writes.ready.val() {
            self.source.d.next = self.source.q.val() + bit_cast::<17, _>(self.piece.val().length);
        }
        self.over.next = self.writes.ready.val()
            && (self.discard.val() || (self.walker.pieces.valid.val() && self.piece.val().last));

        self.ending.next = Ending::Good;
        if self.piece.val().outcome == Outcome::Refused {
            self.ending.next = Ending::ReceiveRefused;
            if self.is_remote.val() {
                self.ending.next = Ending::AccessRefused;
            }
        } else if self.piece.val().outcome == Outcome::WrongLength {
            self.ending.next = Ending::ReceiveTooShort;
            if self.is_write.val() {
                self.ending.next = Ending::WriteCorrupt;
            }
        } else if self.is_write.val()
            && self.packet.val().last
            && self.received.q.val() != self.vi.val().buffers.only.length
        {
            self.ending.next = Ending::WriteCorrupt;
        } else if self.is_atomic.val() && self.piece.val().iova.get_bits::<3>(0).any() {
            self.ending.next = Ending::Invalid;
        }
    }
}
