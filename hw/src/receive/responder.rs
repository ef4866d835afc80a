//! Answers RDMA Reads, and sends the ACKs that cannot hurry and the results of atomics.

use viaduct_abi::queues::fault;
use viaduct_abi::wire::syndrome;

use super::items::{Answer, Reply};
use super::outbox::Turn;
use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum State {
    Idle,
    Size,
    LookUp,
    AwaitTranslation,
    /// The TPT has refused the rest of the Read.
    Fail,
    Emit,
}

/// What is left of a Read that has been put aside.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Bookmark {
    psn: Bits<24>,
    address: Bits<64>,
    length: Bits<32>,
}

/// Sends the replies that queue, at six cycles a packet, and puts one aside when its turn ends.
///
/// Each response passes the TPT, so a Read whose region goes away ends in a NAK. The last packet
/// of every reply reports its departure. For a token, that is a cancelled packet of VI 0.
#[derive(LogicBlock, Default)]
pub struct Responder {
    pub clock: Signal<In, Clock>,
    pub replies: Sink<Reply>,
    pub turn: Signal<In, Turn>,
    /// It is done with its reply, or puts it aside.
    pub finished: Signal<Out, Bit>,
    pub paused: Signal<Out, Bit>,
    /// The VI whose Read it is answering.
    pub reader: Signal<Out, Subject>,
    /// No ACK is waiting to hurry. A token waits for that, so that it passes none.
    pub hurried: Signal<In, Bit>,
    pub fragments: Source<Fragment>,
    pub completions: Source<Completion>,
    pub tpt: TptClient,
    state: Reg<State>,
    /// What is left of the reply.
    reply: DataReg<Reply>,
    bookmarks: LutRam<Bookmark, 16>,
    /// The reply was put aside in the cycle before, and its lane.
    marking: Reg<Bit>,
    lane: DataReg<Bits<4>>,
    cancelled: DataReg<Bit>,
    first: DataReg<Bit>,
    last: DataReg<Bit>,
    length: DataReg<Bits<13>>,
    iova: DataReg<Bits<64>>,
    mtu: Signal<Local, Bits<13>>,
    reads: Signal<Local, Bit>,
    packet: Signal<Local, Packet>,
}

impl Logic for Responder {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, state, reply, first, last, length, iova);
        dff_setup!(self, clock, marking, lane, cancelled);
        clock!(self, clock, bookmarks);
        self.replies.ready.next = self.state.q.val() == State::Idle;
        self.reads.next = self.reply.q.val().answer == Answer::Read
            || self.reply.q.val().answer == Answer::ReadAgain;
        self.reader.next.valid = self.state.q.val() != State::Idle && self.reads.val();
        self.reader.next.function = self.reply.q.val().header.function;
        self.reader.next.vi = self.reply.q.val().header.vi;
        self.mtu.next = bits::<13>(1) << self.reply.q.val().log_mtu;

        self.bookmarks.write.next = self.marking.q.val();
        self.bookmarks.write_address.next = bit_cast::<6, _>(self.lane.q.val());
        self.bookmarks.write_data.next.psn = self.reply.q.val().header.psn;
        self.bookmarks.write_data.next.address = self.reply.q.val().address;
        self.bookmarks.write_data.next.length = self.reply.q.val().length;
        self.bookmarks.read_address.next = bit_cast::<6, _>(self.turn.val().lane);

        self.tpt.lookup_valid.next = self.state.q.val() == State::LookUp;
        self.tpt.lookup.next.function = self.reply.q.val().header.function;
        self.tpt.lookup.next.tag = self.reply.q.val().tag;
        self.tpt.lookup.next.access = Access::RemoteRead;
        self.tpt.lookup.next.handle = self.reply.q.val().handle;
        self.tpt.lookup.next.address = self.reply.q.val().address;
        self.tpt.lookup.next.length = self.reply.q.val().length;

        self.completions.valid.next =
            self.state.q.val() == State::Fail && self.reply.q.val().answer == Answer::Read;
        self.completions.data.next = ZERO.val();
        self.completions.data.next.vi = self.reply.q.val().header.vi;
        self.completions.data.next.owner.function = self.reply.q.val().header.function;
        self.completions.data.next.fault = fault::RDMA_READ_PROTECTION.to_bits();

        self.packet.next = ZERO.val();
        self.packet.next.vi = self.reply.q.val().header.vi;
        self.packet.next.operation = Operation::Acknowledge;
        if self.reads.val() {
            self.packet.next.operation = Operation::ReadResponse;
        } else if self.reply.q.val().answer == Answer::Atomic {
            self.packet.next.operation = Operation::AtomicAcknowledge;
        }
        self.packet.next.atomic_value = (bit_cast::<64, _>(self.reply.q.val().handle) << 32)
            | bit_cast::<64, _>(self.reply.q.val().length);
        self.packet.next.first = self.first.q.val();
        self.packet.next.last = self.last.q.val();
        self.packet.next.psn = self.reply.q.val().header.psn;
        self.packet.next.syndrome = self.reply.q.val().header.syndrome;
        self.packet.next.msn = self.reply.q.val().header.msn;
        self.packet.next.length = self.length.q.val();
        self.fragments.valid.next = self.state.q.val() == State::Emit;
        self.fragments.data.next = ZERO.val();
        self.fragments.data.next.outgoing.packet = self.packet.val();
        self.fragments.data.next.outgoing.route = self.reply.q.val().header.route;
        if self.last.q.val() {
            self.fragments.data.next.outgoing.report = Report::Responder;
        }
        self.fragments.data.next.function = self.reply.q.val().header.function;
        self.fragments.data.next.iova = self.iova.q.val();
        self.fragments.data.next.length = self.length.q.val();
        if self.reply.q.val().flush && !self.cancelled.q.val() {
            self.fragments.data.next.length = 1.into();
        }
        self.fragments.data.next.last = true;
        self.fragments.data.next.cancelled = self.cancelled.q.val();
        self.finished.next =
            self.fragments.valid.val() && self.fragments.ready.val() && self.last.q.val();
        self.paused.next = self.fragments.valid.val()
            && self.fragments.ready.val()
            && !self.last.q.val()
            && self.turn.val().ends;
        self.marking.d.next = self.paused.val();

        match self.state.q.val() {
            State::Idle => {
                if self.replies.valid.val() {
                    self.first.d.next = !self.turn.val().resumes;
                    self.lane.d.next = self.turn.val().lane;
                    self.reply.d.next = self.replies.data.val();
                    if self.turn.val().resumes {
                        self.reply.d.next.header.psn = self.bookmarks.read_data.val().psn;
                        self.reply.d.next.address = self.bookmarks.read_data.val().address;
                        self.reply.d.next.length = self.bookmarks.read_data.val().length;
                    }
                    self.state.d.next = State::Size;
                }
            }
            State::Size => {
                self.last.d.next = true;
                self.length.d.next = 0.into();
                self.iova.d.next = self.reply.q.val().address;
                self.state.d.next = State::Emit;
                self.cancelled.d.next = self.turn.val().cancels;
                if self.reply.q.val().answer == Answer::Token {
                    self.cancelled.d.next = true;
                    self.reply.d.next.header.vi = 0.into();
                    if !self.hurried.val() {
                        self.state.d.next = State::Size;
                    }
                } else if self.reads.val()
                    && self.reply.q.val().length.any()
                    && !self.turn.val().cancels
                {
                    self.length.d.next = self.reply.q.val().length.get_bits::<13>(0);
                    if self.reply.q.val().length > bit_cast::<32, _>(self.mtu.val()) {
                        self.last.d.next = false;
                        self.length.d.next = self.mtu.val();
                    }
                    self.state.d.next = State::LookUp;
                }
            }
            State::LookUp => {
                if self.tpt.lookup_ready.val() {
                    self.state.d.next = State::AwaitTranslation;
                }
            }
            State::AwaitTranslation => {
                if self.tpt.answer_valid.val() {
                    self.iova.d.next = self.tpt.answer.val().iova;
                    self.state.d.next = State::Fail;
                    if self.tpt.answer.val().granted {
                        self.state.d.next = State::Emit;
                    }
                }
            }
            State::Fail => {
                self.reply.d.next.header.syndrome = syndrome::ACCESS_ERROR.to_bits();
                self.first.d.next = true;
                if self.completions.ready.val() || !self.completions.valid.val() {
                    self.reply.d.next.answer = Answer::Acknowledge;
                    self.state.d.next = State::Size;
                }
            }
            _ => {
                if self.fragments.ready.val() {
                    self.first.d.next = false;
                    self.reply.d.next.header.psn = self.reply.q.val().header.psn + 1;
                    self.reply.d.next.address =
                        self.reply.q.val().address + bit_cast::<64, _>(self.length.q.val());
                    self.reply.d.next.length =
                        self.reply.q.val().length - bit_cast::<32, _>(self.length.q.val());
                    self.state.d.next = State::Size;
                    if self.last.q.val() || self.turn.val().ends {
                        self.state.d.next = State::Idle;
                    }
                }
            }
        }
    }
}
