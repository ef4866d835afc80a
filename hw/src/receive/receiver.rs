//! Carries out request packets: places Sends and Writes, and admits Reads.

use viaduct_abi::commands::level;

use super::examiner::Examiner;
use super::items::{Arrival, Ending, Inbound, Receive, Reply, Rewind, Verdict};
use super::reporter::Reporter;
use crate::bundles::formats::ViSnapshot;
use crate::bundles::*;
use crate::prelude::*;
use crate::segments::{Outcome, Piece, Walker};

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum State {
    Begin,
    Place,
    /// Gives back the space of a payload that is not placed.
    Discard,
    Finish,
}

/// Takes one packet at a time, in order: eight cycles for one that touches a single segment.
///
/// A packet's writes reach the write engine before its completion is offered or its ACK is sent,
/// and a Read, or a reply at Reliable Reception, is passed on only when all earlier writes have
/// left that engine. After a fault a reliable VI drops all packets, and an unreliable one the rest
/// of that message.
#[derive(LogicBlock, Default)]
pub struct Receiver {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    pub snapshot: Signal<Out, Bits<192>>,
    pub arrivals: Sink<Arrival>,
    pub receives: Sink<Receive>,
    pub rewinds: Source<Rewind>,
    pub writes: Source<WriteRequest>,
    pub released: Signal<In, Release>,
    pub completions: Source<Completion>,
    pub replies: Source<Reply>,
    /// The VI's ticket, from a cycle before its reply, and the one that it has after that.
    pub ticket: Signal<Out, Bits<16>>,
    pub next_ticket: Signal<In, Bits<16>>,
    pub tpt: TptClient,
    pub dma: ReadClient,
    pub rx_no_receive: Signal<Out, Bit>,
    /// Its packet waits for a receive entry.
    pub lacks_entry: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    contexts: Table<Arrival, Inbound>,
    examiner: Examiner,
    walker: Walker,
    reporter: Reporter,
    /// Payloads that the write engine has taken and not yet sent.
    unsent: Tally,
    state: Reg<State>,
    ending: DataReg<Ending>,
    /// Where the rest of the payload lies in the receive buffer.
    source: DataReg<Bits<17>>,
    /// The message's length so far, with this packet.
    received: DataReg<Bits<32>>,
    found: DataReg<ViSnapshot>,
    job: Signal<Local, Arrival>,
    packet: Signal<Local, Packet>,
    vi: Signal<Local, Inbound>,
    entry: Signal<Local, Receive>,
    piece: Signal<Local, Piece>,
    is_read: Signal<Local, Bit>,
    is_write: Signal<Local, Bit>,
    follows_writes: Signal<Local, Bit>,
}

impl Receiver {
    pub fn new(vis: usize) -> Self {
        Self {
            contexts: Table::new(vis),
            ..Self::default()
        }
    }
}

impl Logic for Receiver {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, walker, reporter, unsent);
        dff_setup!(
            self, clock, contexts, state, ending, source, received, found
        );
        self.snapshot.next = self.found.q.val().into();
        Sink::<Arrival>::link(&mut self.arrivals, &mut self.contexts.sink);
        Source::<Rewind>::link(&mut self.rewinds, &mut self.reporter.rewinds);
        Source::<Completion>::link(&mut self.completions, &mut self.reporter.completions);
        Source::<Reply>::link(&mut self.replies, &mut self.reporter.replies);
        TptClient::link(&mut self.tpt, &mut self.walker.tpt);
        ReadClient::link(&mut self.dma, &mut self.walker.dma);
        self.contexts.index.next = self.arrivals.data.val().packet.vi;
        self.idle.next = self.contexts.idle.val() && self.reporter.idle.val();

        self.job.next = self.contexts.job.val();
        self.packet.next = self.job.val().packet;
        self.vi.next = self.contexts.q.val();
        self.entry.next = self.receives.data.val();
        self.piece.next = self.walker.pieces.data.val();
        self.is_read.next = self.packet.val().operation == Operation::ReadRequest;
        self.is_write.next = self.packet.val().operation == Operation::Write;
        self.ticket.next = self.vi.val().ticket;

        // A Read places nothing, but asking for its first byte checks its whole range.
        self.walker.start.next = self.state.q.val() == State::Place;
        self.walker.transfer.next = ZERO.val();
        self.walker.transfer.next.function = self.vi.val().owner.function;
        self.walker.transfer.next.tag = self.vi.val().owner.tag;
        self.walker.transfer.next.access = Access::LocalWrite;
        self.walker.transfer.next.buffers = self.vi.val().buffers;
        self.walker.transfer.next.offset = self.vi.val().offset;
        self.walker.transfer.next.length = bit_cast::<15, _>(self.packet.val().length);
        self.walker.transfer.next.fills = self.is_read.val() || self.is_write.val();
        if self.is_write.val() {
            self.walker.transfer.next.access = Access::RemoteWrite;
        } else if self.is_read.val() {
            self.walker.transfer.next.access = Access::RemoteRead;
            self.walker.transfer.next.length =
                bit_cast::<15, 1>(self.packet.val().remote_length.any().into());
        }
        self.walker.pieces.ready.next = self.writes.ready.val();

        self.writes.valid.next =
            self.walker.pieces.valid.val() || self.state.q.val() == State::Discard;
        self.writes.data.next = ZERO.val();
        self.writes.data.next.function = self.vi.val().owner.function;
        self.writes.data.next.iova = self.piece.val().iova;
        self.writes.data.next.offset = self.source.q.val();
        if self.state.q.val() == State::Place && !self.is_read.val() {
            self.writes.data.next.length = self.piece.val().length.get_bits::<13>(0);
        }
        self.unsent.begins.next = false;
        if self.packet.val().length.any()
            && (self.state.q.val() == State::Discard || self.piece.val().last)
        {
            self.writes.data.next.release = Release::Request;
            self.unsent.begins.next = self.writes.valid.val() && self.writes.ready.val();
        }
        self.unsent.ends.next = self.released.val() == Release::Request;

        self.reporter.arrival.next = self.job.val();
        self.reporter.vi.next = self.vi.val();
        self.reporter.ending.next = self.ending.q.val();
        self.follows_writes.next = self.is_read.val()
            || (self.vi.val().level == level::RECEPTION.to_bits() && self.reporter.answers.val());
        self.reporter.report.next = self.state.q.val() == State::Finish
            && !(self.follows_writes.val() && self.unsent.any.val());
        self.rx_no_receive.next = false;
        self.receives.ready.next = false;
        self.contexts.done.next = false;

        self.lacks_entry.next = self.state.q.val() == State::Begin
            && self.contexts.active.val()
            && self.job.val().takes_entry
            && !self.receives.valid.val();

        self.examiner.arrival.next = self.job.val();
        self.examiner.vi.next = self.vi.val();
        self.examiner.entry.next = self.entry.val();

        match self.state.q.val() {
            State::Begin => {
                self.source.d.next = self.job.val().offset;
                self.ending.d.next = self.examiner.ending.val();
                if self.contexts.active.val()
                    && (self.receives.valid.val() || !self.job.val().takes_entry)
                {
                    self.receives.ready.next = self.job.val().takes_entry;
                    if self.examiner.ending.val() == Ending::Good
                        && self.job.val().verdict == Verdict::Accept
                    {
                        self.state.d.next = State::Place;
                    } else if self.packet.val().length.any() {
                        self.state.d.next = State::Discard;
                    } else {
                        self.state.d.next = State::Finish;
                    }
                    if self.job.val().takes_entry {
                        self.contexts.d.next.buffers.descriptor = self.entry.val().descriptor;
                    }
                    if self.job.val().verdict == Verdict::Accept && self.packet.val().first {
                        self.contexts.d.next.offset = 0.into();
                        self.contexts.d.next.buffers.count = self.entry.val().count;
                        self.contexts.d.next.buffers.only = self.entry.val().only;
                        if self.is_read.val() || self.is_write.val() {
                            self.contexts.d.next.buffers.count = 1.into();
                            self.contexts.d.next.buffers.only.address =
                                self.packet.val().remote_address;
                            self.contexts.d.next.buffers.only.handle =
                                self.packet.val().remote_handle;
                            self.contexts.d.next.buffers.only.length =
                                self.packet.val().remote_length;
                        }
                    }
                }
            }
            State::Place => {
                self.received.d.next =
                    self.vi.val().offset + bit_cast::<32, _>(self.packet.val().length);
                if self.walker.pieces.valid.val() && self.writes.ready.val() {
                    self.source.d.next =
                        self.source.q.val() + bit_cast::<17, _>(self.piece.val().length);
                    if self.piece.val().last {
                        self.state.d.next = State::Finish;
                        if self.piece.val().outcome == Outcome::Refused {
                            self.ending.d.next = Ending::ReceiveRefused;
                            if self.is_read.val() || self.is_write.val() {
                                self.ending.d.next = Ending::AccessRefused;
                            }
                        } else if self.piece.val().outcome == Outcome::WrongLength {
                            self.ending.d.next = Ending::ReceiveTooShort;
                            if self.is_write.val() {
                                self.ending.d.next = Ending::WriteCorrupt;
                            }
                        } else if self.is_write.val()
                            && self.packet.val().last
                            && self.received.q.val() != self.vi.val().buffers.only.length
                        {
                            self.ending.d.next = Ending::WriteCorrupt;
                        } else {
                            self.contexts.d.next.offset = self.received.q.val();
                            self.contexts.d.next.psn = self.packet.val().psn;
                            if !self.is_read.val() {
                                self.contexts.d.next.psn = self.packet.val().psn + 1;
                            }
                            if self.packet.val().last {
                                self.contexts.d.next.msn = self.vi.val().msn + 1;
                            }
                        }
                    }
                }
            }
            State::Discard => {
                if self.writes.ready.val() {
                    self.state.d.next = State::Finish;
                }
            }
            State::Finish => {
                if self.reporter.reported.val() {
                    self.contexts.done.next = true;
                    self.state.d.next = State::Begin;
                    self.contexts.d.next.running =
                        self.vi.val().running && !self.reporter.fails.val();
                    if self.reporter.answers.val() {
                        self.contexts.d.next.ticket = self.next_ticket.val();
                    }
                    self.contexts.d.next.warned = self.vi.val().warned || self.reporter.warns.val();
                    if self.job.val().verdict == Verdict::Accept {
                        self.contexts.d.next.ending = self.ending.q.val();
                    }
                    if self.ending.q.val() == Ending::NoReceive {
                        self.contexts.d.next.epoch = !self.vi.val().epoch;
                        self.contexts.d.next.ending = Ending::Dropped;
                    }
                    self.rx_no_receive.next =
                        self.ending.q.val() == Ending::NoReceive || self.examiner.stale.val();
                    if self.job.val().verdict == Verdict::Token {
                        self.contexts.d.next.warned = false;
                        self.found.d.next = ZERO.val();
                        self.found.d.next.receiving = self.vi.val().running;
                        self.found.d.next.receive_psn = self.vi.val().psn;
                    }
                    if self.job.val().verdict == Verdict::Token && self.order.val().stop {
                        self.contexts.d.next = ZERO.val();
                        self.contexts.d.next.running = self.order.val().start;
                        self.contexts.d.next.level = self.order.val().setup.level;
                        self.contexts.d.next.psn = self.order.val().setup.receive_psn;
                        self.contexts.d.next.owner.function = self.order.val().function;
                        self.contexts.d.next.owner.page = self.order.val().setup.page;
                        self.contexts.d.next.owner.cq = self.order.val().setup.receive_cq;
                        self.contexts.d.next.route.mac = self.order.val().setup.peer_mac;
                        self.contexts.d.next.route.ip = self.order.val().setup.peer_ip;
                        self.contexts.d.next.route.qpn = self.order.val().setup.peer_qpn;
                        self.contexts.d.next.log_mtu = self.order.val().setup.log_mtu;
                    }
                    if self.job.val().verdict == Verdict::Token && self.order.val().update {
                        self.contexts.d.next.owner.tag = self.order.val().setup.tag;
                        self.contexts.d.next.remote_write = self.order.val().setup.remote_write;
                        self.contexts.d.next.remote_read = self.order.val().setup.remote_read;
                    }
                }
            }
        }
    }
}
