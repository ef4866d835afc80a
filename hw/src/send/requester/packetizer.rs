//! Makes the next packet of a send entry.

use viaduct_abi::queues::{atomic, limit};
use viaduct_abi::via::{control, status};

use super::inspector::Inspector;
use crate::bundles::*;
use crate::prelude::*;
use crate::segments::{Outcome, Piece, Walker};
use crate::send::items::{Cursor, Record, Work};

/// What only a command changes.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Connection {
    pub function: Bits<4>,
    pub tag: Bits<16>,
    pub route: Route,
    pub unreliable: Bit,
    /// Its Sends are whole frames.
    pub raw: Bit,
    pub log_mtu: Bits<4>,
    pub max_transfer: Bits<25>,
}

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum State {
    Idle,
    Size,
    /// The payload's pieces pass from the walker to the network. The last one finishes the packet.
    /// An atomic, or a Read into one segment, has one piece, which is checked and not fetched.
    Gather,
    /// A Read request for listed segments asks for no more than its first piece can take.
    Target,
    CountResponses,
    Probe,
    /// The packet needs nothing from host memory.
    Emit,
    Finish,
}

/// Checks an entry, cuts one packet from it, and describes that for the completer.
///
/// The inputs must hold still from `start` until `finished`, which is three cycles later for an
/// inline payload and six for one segment, if nothing stalls. For a token it sends a cancelled
/// packet of VI 0, whose departure shows that all earlier packets have left.
#[derive(LogicBlock, Default)]
pub struct Packetizer {
    pub clock: Signal<In, Clock>,
    pub start: Signal<In, Bit>,
    pub work: Signal<In, Work>,
    pub connection: Signal<In, Connection>,
    pub cursor: Signal<In, Cursor>,
    /// In the cycle after `start`: the packet must ask for an ACK.
    pub pressed: Signal<In, Bit>,
    /// High for one cycle, with `record`, `psns` and `asks`.
    pub finished: Signal<Out, Bit>,
    pub record: Signal<Out, Record>,
    /// The PSNs used up.
    pub psns: Signal<Out, Bits<7>>,
    /// The record will retire with no further packet sent.
    pub asks: Signal<Out, Bit>,
    /// It waits for the walker to find a piece among listed segments.
    pub walks: Signal<Out, Bit>,
    pub fragments: Source<Fragment>,
    pub tpt: TptClient,
    pub dma: ReadClient,
    inspector: Inspector,
    walker: Walker,
    state: Reg<State>,
    remaining: DataReg<Bits<25>>,
    /// The most that this packet may carry or ask for.
    most: DataReg<Bits<15>>,
    remote_address: DataReg<Bits<64>>,
    length: DataReg<Bits<15>>,
    last: DataReg<Bit>,
    /// It asks for an ACK even in the middle of a message.
    wants_ack: DataReg<Bit>,
    errors: DataReg<Bits<9>>,
    psn_count: DataReg<Bits<7>>,
    probing: DataReg<Bit>,
    operation: Signal<Local, Bits<2>>,
    reads: Signal<Local, Bit>,
    immediate_flag: Signal<Local, Bits<16>>,
    within_chunk: Signal<Local, Bits<15>>,
    within_interval: Signal<Local, Bits<15>>,
    length_less_one: Signal<Local, Bits<15>>,
    piece: Signal<Local, Piece>,
    piece_errors: Signal<Local, Bits<9>>,
    /// What `length` becomes at the end of `Size`.
    fitted: Signal<Local, Bits<15>>,
    overflows: Signal<Local, Bit>,
    gathered: Signal<Local, Bit>,
    final_errors: Signal<Local, Bits<9>>,
    packet: Signal<Local, Packet>,
}

impl Logic for Packetizer {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, inspector, walker);
        dff_setup!(
            self,
            clock,
            state,
            remaining,
            most,
            remote_address,
            length,
            last
        );
        dff_setup!(self, clock, wants_ack, errors, psn_count, probing);
        TptClient::link(&mut self.tpt, &mut self.walker.tpt);
        ReadClient::link(&mut self.dma, &mut self.walker.dma);
        self.operation.next = self.work.val().entry.control.get_bits::<2>(0);
        if self.work.val().entry.atomic.any() {
            self.operation.next = control::OP_RDMA_READ.to_bits();
        }
        self.reads.next = self.operation.val() == control::OP_RDMA_READ.to_bits();
        self.immediate_flag.next = self.work.val().entry.control & control::IMMEDIATE.to_bits();
        self.inspector.entry.next = self.work.val().entry;
        self.inspector.raw.next = self.connection.val().raw;
        self.inspector.unreliable.next = self.connection.val().unreliable;
        self.inspector.max_transfer.next = self.connection.val().max_transfer;

        self.overflows.next = self.remaining.q.val() > bit_cast::<25, _>(self.most.q.val());
        self.fitted.next = self.remaining.q.val().get_bits::<15>(0);
        if self.overflows.val() {
            self.fitted.next = self.most.q.val();
        }

        self.walker.start.next = false;
        self.walker.transfer.next.function = self.connection.val().function;
        self.walker.transfer.next.tag = self.connection.val().tag;
        self.walker.transfer.next.access = Access::LocalRead;
        if self.reads.val() {
            self.walker.transfer.next.access = Access::LocalWrite;
        }
        self.walker.transfer.next.buffers.count = self.work.val().entry.segments.get_bits::<8>(0);
        self.walker.transfer.next.buffers.only = self.work.val().entry.data.into();
        if self.work.val().entry.atomic.any() {
            self.walker.transfer.next.buffers.only.address = self.work.val().entry.result_address;
            self.walker.transfer.next.buffers.only.handle = self.work.val().entry.result_handle;
            self.walker.transfer.next.buffers.only.length = limit::ATOMIC_BYTES.to_bits();
        }
        self.walker.transfer.next.buffers.descriptor.address = self.work.val().entry.descriptor;
        self.walker.transfer.next.buffers.descriptor.handle =
            self.work.val().entry.descriptor_handle;
        self.walker.transfer.next.buffers.after_address =
            self.operation.val() != control::OP_SEND_RECEIVE.to_bits();
        self.walker.transfer.next.offset = bit_cast::<32, _>(self.cursor.val().offset);
        self.walker.transfer.next.length = self.fitted.val();
        self.walker.transfer.next.fills = true;
        self.walker.transfer.next.total = self.work.val().entry.length;
        self.walker.transfer.next.one_piece = self.reads.val();
        self.walker.pieces.ready.next = self.state.q.val() == State::Target
            || (self.state.q.val() == State::Gather && self.fragments.ready.val());
        self.piece.next = self.walker.pieces.data.val();
        self.piece_errors.next = 0.into();
        if self.piece.val().outcome == Outcome::Refused {
            self.piece_errors.next = status::PROTECTION_ERROR.to_bits();
        } else if self.piece.val().outcome == Outcome::WrongLength {
            self.piece_errors.next = status::LENGTH_ERROR.to_bits();
        }

        self.packet.next = ZERO.val();
        self.packet.next.vi = self.work.val().vi;
        self.packet.next.unreliable = self.connection.val().unreliable;
        self.packet.next.psn = self.cursor.val().psn;
        self.packet.next.remote_address = self.remote_address.q.val();
        self.packet.next.remote_handle = self.work.val().entry.remote_handle;
        self.packet.next.immediate = self.work.val().entry.immediate;
        if self.reads.val() {
            self.packet.next.operation = Operation::ReadRequest;
            if self.work.val().entry.atomic == atomic::FETCH_ADD.to_bits::<2>() {
                self.packet.next.operation = Operation::FetchAdd;
            } else if self.work.val().entry.atomic == atomic::COMPARE_SWAP.to_bits::<2>() {
                self.packet.next.operation = Operation::CompareSwap;
            }
            self.packet.next.first = true;
            self.packet.next.last = true;
            self.packet.next.ack_request = true;
            self.packet.next.remote_length = bit_cast::<32, _>(self.length.q.val());
        } else {
            if self.connection.val().raw {
                self.packet.next.operation = Operation::Raw;
            } else if self.operation.val() == control::OP_RDMA_WRITE.to_bits() {
                self.packet.next.operation = Operation::Write;
            }
            self.packet.next.first = self.cursor.val().offset == 0;
            self.packet.next.last = self.last.q.val();
            self.packet.next.has_immediate =
                self.last.q.val() && self.immediate_flag.val().any() && !self.connection.val().raw;
            self.packet.next.ack_request =
                !self.connection.val().unreliable && (self.last.q.val() || self.wants_ack.q.val());
            self.packet.next.remote_length = self.work.val().entry.length;
            self.packet.next.length = self.length.q.val().get_bits::<13>(0);
        }

        self.fragments.valid.next = self.state.q.val() == State::Emit
            || (self.state.q.val() == State::Gather && self.walker.pieces.valid.val());
        self.fragments.data.next = ZERO.val();
        self.fragments.data.next.outgoing.packet = self.packet.val();
        self.fragments.data.next.outgoing.route = self.connection.val().route;
        self.fragments.data.next.outgoing.inline = self.work.val().entry.inline;
        self.fragments.data.next.outgoing.data = self.work.val().entry.data;
        if self.connection.val().unreliable {
            self.fragments.data.next.outgoing.report = Report::Completer;
        }
        self.fragments.data.next.function = self.connection.val().function;
        self.fragments.data.next.iova = self.piece.val().iova;
        self.fragments.data.next.last = true;
        if self.state.q.val() == State::Gather {
            if !self.reads.val() {
                self.fragments.data.next.length = self.piece.val().length.get_bits::<13>(0);
            }
            self.fragments.data.next.last = self.piece.val().last;
            self.fragments.data.next.cancelled = self.piece.val().outcome != Outcome::Good;
        }
        if self.work.val().token {
            self.fragments.data.next.outgoing.packet.vi = 0.into();
            self.fragments.data.next.outgoing.packet.operation = Operation::Send;
            self.fragments.data.next.outgoing.packet.length = 0.into();
            self.fragments.data.next.outgoing.inline = false;
            self.fragments.data.next.outgoing.report = Report::Completer;
            self.fragments.data.next.cancelled = true;
        }

        self.gathered.next = self.state.q.val() == State::Gather
            && self.walker.pieces.valid.val()
            && self.fragments.ready.val()
            && self.piece.val().last;
        self.finished.next = self.state.q.val() == State::Finish || self.gathered.val();
        self.final_errors.next = self.errors.q.val();
        if self.state.q.val() == State::Gather {
            self.final_errors.next = self.piece_errors.val();
        }
        self.walks.next = (self.state.q.val() == State::Gather
            || self.state.q.val() == State::Target)
            && self.work.val().entry.segments > 1
            && !self.walker.pieces.valid.val();
        self.psns.next = self.psn_count.q.val();
        self.asks.next = self.packet.val().ack_request || self.connection.val().unreliable;
        self.record.next.operation = self.operation.val();
        self.record.next.atomic = self.work.val().entry.atomic.any();
        self.record.next.errors = self.final_errors.val();
        self.record.next.missing = self.work.val().missing;
        self.record.next.last = self.last.q.val() || self.final_errors.val().any();
        self.record.next.probe = self.probing.q.val();
        self.record.next.length = self.length.q.val();
        self.record.next.weight = self.length.q.val();
        if self.length.q.val() < tuning::MIN_PACKET_WEIGHT.to_bits() {
            self.record.next.weight = tuning::MIN_PACKET_WEIGHT.to_bits();
        }
        self.record.next.descriptor.address = self.work.val().entry.descriptor;
        self.record.next.descriptor.handle = self.work.val().entry.descriptor_handle;
        self.record.next.address = self.piece.val().address;
        self.record.next.handle = self.piece.val().handle;

        self.within_chunk.next = self.cursor.val().offset.get_bits::<15>(0)
            & (tuning::READ_CHUNK_BYTES.to_bits::<15>() - 1);
        self.within_interval.next = (self.cursor.val().offset.get_bits::<15>(0)
            + self.most.q.val())
            & (tuning::ACK_INTERVAL_BYTES.to_bits::<15>() - 1);
        self.length_less_one.next = self.length.q.val() - 1;
        if (self.state.q.val() == State::Gather || self.state.q.val() == State::CountResponses)
            && self.reads.val()
            && self.length.q.val().any()
        {
            self.psn_count.d.next =
                bit_cast::<7, _>(self.length_less_one.val() >> self.connection.val().log_mtu) + 1;
        }

        match self.state.q.val() {
            State::Idle => {
                // `start` comes late in the cycle, so these do not wait for it.
                self.remaining.d.next =
                    self.work.val().entry.length.get_bits::<25>(0) - self.cursor.val().offset;
                self.remote_address.d.next = self.work.val().entry.remote_address
                    + bit_cast::<64, _>(self.cursor.val().offset);
                // Chunks end at fixed offsets, so a resumed Read asks for the tail of the
                // request that the peer has seen.
                if self.reads.val() {
                    self.most.d.next =
                        tuning::READ_CHUNK_BYTES.to_bits::<15>() - self.within_chunk.val();
                } else if self.connection.val().raw {
                    self.most.d.next = limit::RAW_SEND_BYTES.to_bits();
                } else {
                    self.most.d.next = bits::<15>(1) << self.connection.val().log_mtu;
                }
                self.psn_count.d.next = 1.into();
                self.probing.d.next = self.reads.val()
                    && !self.cursor.val().probed
                    && self.work.val().entry.length.any()
                    && (self.work.val().entry.length > tuning::READ_CHUNK_BYTES.to_bits()
                        || self.work.val().entry.segments > 1);
                if self.start.val() {
                    self.state.d.next = State::Size;
                }
            }
            State::Size => {
                self.last.d.next = !self.overflows.val();
                self.length.d.next = self.fitted.val();
                self.wants_ack.d.next = self.within_interval.val() == 0 || self.pressed.val();
                self.errors.d.next = self.inspector.errors.val();
                if self.work.val().token {
                    self.state.d.next = State::Emit;
                } else if self.work.val().missing {
                    self.errors.d.next = status::FORMAT_ERROR.to_bits();
                    self.state.d.next = State::Finish;
                } else if self.inspector.errors.val().any() {
                    self.state.d.next = State::Finish;
                } else if self.work.val().entry.inline {
                    self.state.d.next = State::Emit;
                } else if self.probing.q.val() {
                    self.remaining.d.next = self.remaining.q.val() - 1;
                    self.state.d.next = State::Probe;
                } else if self.reads.val() && self.work.val().entry.segments > 1 {
                    self.walker.start.next = true;
                    self.state.d.next = State::Target;
                } else {
                    self.walker.start.next = true;
                    self.state.d.next = State::Gather;
                }
            }
            State::Gather => {
                if self.gathered.val() {
                    self.state.d.next = State::Idle;
                }
            }
            State::Target => {
                if self.walker.pieces.valid.val() {
                    self.errors.d.next = self.piece_errors.val();
                    self.length.d.next = self.piece.val().length;
                    self.last.d.next =
                        self.last.q.val() && self.piece.val().length == self.length.q.val();
                    self.state.d.next = State::Finish;
                    if self.piece.val().outcome == Outcome::Good {
                        self.state.d.next = State::CountResponses;
                    }
                }
            }
            State::CountResponses => self.state.d.next = State::Emit,
            State::Probe => {
                self.remote_address.d.next =
                    self.remote_address.q.val() + bit_cast::<64, _>(self.remaining.q.val());
                self.length.d.next = 1.into();
                self.last.d.next = false;
                self.state.d.next = State::Emit;
            }
            State::Emit => {
                if self.fragments.ready.val() {
                    self.state.d.next = State::Finish;
                }
            }
            _ => self.state.d.next = State::Idle,
        }
    }
}
