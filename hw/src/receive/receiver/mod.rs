//! Carries out request packets: places Sends and Writes, runs atomics, and admits Reads.

mod atomics;
mod examiner;
mod matcher;
mod peephole;
mod placer;
mod planner;
mod reporter;

use viaduct_abi::adapters::functions;
use viaduct_abi::commands::level;

use self::atomics::Atomics;
use self::examiner::Examiner;
use self::matcher::Matcher;
use self::peephole::Peephole;
use self::placer::Placer;
use self::planner::Planner;
use self::reporter::Reporter;
use super::items::{Arrival, Ending, Feedback, Inbound, Offer, Receive, Reply, Verdict};
use super::warden::Wait;
use crate::bundles::formats::{ViSetup, ViSnapshot};
use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum State {
    Begin,
    Place,
    /// Gives back the space of a payload that is not placed.
    Discard,
    Operate,
    Finish,
}

/// Takes one packet at a time, in order: eight cycles for one that touches a single segment.
///
/// A packet's writes reach the write engine before its completion is offered or its ACK is sent.
/// A Read, an atomic, or a reply at Reliable Reception goes on only when all earlier writes have
/// left that engine, and an atomic also waits for its VI's earlier replies to leave. After a fault
/// a reliable VI drops all packets, and an unreliable one the rest of that message.
///
/// A VI holds a pool's buffer until it completes that. If its next message or its stop comes
/// first, the buffer is returned then.
///
/// It sheds those packets of a debtor that might wait for the host, and rewinds their VIs.
#[derive(LogicBlock, Default)]
pub struct Receiver {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    pub snapshot: Signal<Out, Bits<192>>,
    pub arrivals: Sink<Arrival>,
    /// The arrivals that queue for that.
    pub backlog: Signal<In, Bits<6>>,
    pub receives: Sink<Receive>,
    pub offers: Sink<Offer>,
    /// The buffer of the offer that is being taken leaves its pool.
    pub keep: Signal<Out, Bit>,
    pub feedback: Source<Feedback>,
    pub writes: Source<WriteRequest>,
    pub released: Signal<In, Release>,
    pub completions: Source<Completion>,
    pub replies: Source<Reply>,
    /// For one cycle, in which no reply is on offer: the peer that `replies` names is due a CNP.
    pub notifies: Signal<Out, Bit>,
    /// The packet's function and lane, from a cycle before its reply.
    pub served: Signal<Out, Bits<4>>,
    pub lane: Signal<Out, Bits<4>>,
    /// Likewise the VI's ticket, and the one that it has after that.
    pub ticket: Signal<Out, Bits<16>>,
    pub next_ticket: Signal<In, Bits<16>>,
    /// The reply that drew `ticket` has not left.
    pub unanswered: Signal<In, Bit>,
    pub tpt: TptClient,
    pub dma: ReadClient,
    pub debtors: Signal<In, Bits<9>>,
    pub awaits: Signal<Out, Wait>,
    pub rx_shed: Signal<Out, Bit>,
    pub rx_no_receive: Signal<Out, Bit>,
    pub atomic_done: Signal<Out, Bit>,
    /// Its packet waits for a receive entry.
    pub lacks_entry: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    contexts: Table<Arrival, Inbound>,
    matcher: Matcher,
    examiner: Examiner,
    placer: Placer,
    atomics: Atomics,
    peephole: Peephole,
    planner: Planner,
    reporter: Reporter,
    state: Reg<State>,
    ending: DataReg<Ending>,
    found: DataReg<ViSnapshot>,
    /// The placer is reading a list of segments.
    reading: Reg<Bit>,
    /// The job is past its first cycle.
    under_way: Reg<Bit>,
    next_job: Signal<Local, Arrival>,
    job: Signal<Local, Arrival>,
    packet: Signal<Local, Packet>,
    vi: Signal<Local, Inbound>,
    setup: Signal<Local, ViSetup>,
    accepted: Signal<Local, Bit>,
    is_read: Signal<Local, Bit>,
    is_token: Signal<Local, Bit>,
    unreliable: Signal<Local, Bit>,
    beginning: Signal<Local, Bit>,
    next_ending: Signal<Local, Ending>,
    /// The packet has been carried out, as of this cycle.
    advances: Signal<Local, Bit>,
}

impl Receiver {
    pub fn new(vis: usize) -> Self {
        Self {
            contexts: Table::new(vis),
            atomics: Atomics::new(vis),
            ..Self::default()
        }
    }
}

impl Logic for Receiver {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, matcher, placer, atomics, peephole);
        clock!(self, clock, planner, reporter);
        dff_setup!(self, clock, contexts, state, ending, found, reading);
        dff_setup!(self, clock, under_way);
        self.snapshot.next = self.found.q.val().into();
        self.next_job.next = self.arrivals.data.val();
        self.next_job.next.unwelcome =
            bit_cast::<1, _>(self.debtors.val() >> self.arrivals.data.val().function).any()
                && self.arrivals.data.val().verdict == Verdict::Accept
                && (self.arrivals.data.val().needs_receive
                    || self.arrivals.data.val().atomic
                    || self.arrivals.data.val().packet.operation == Operation::Send);
        self.contexts.sink.data.next = self.next_job.val();
        self.contexts.sink.valid.next = self.arrivals.valid.val();
        self.arrivals.ready.next = self.contexts.sink.ready.val();
        self.contexts.index.next = self.arrivals.data.val().packet.vi;
        self.idle.next = self.contexts.idle.val() && self.reporter.idle.val();

        self.job.next = self.contexts.job.val();
        self.packet.next = self.job.val().packet;
        self.vi.next = self.contexts.q.val();
        self.setup.next = self.order.val().setup;
        self.accepted.next = self.job.val().verdict == Verdict::Accept;
        self.is_read.next = self.packet.val().operation == Operation::ReadRequest;
        self.is_token.next = self.job.val().verdict == Verdict::Token;
        self.unreliable.next = self.vi.val().level == level::UNRELIABLE.to_bits();
        self.beginning.next = self.state.q.val() == State::Begin && self.contexts.active.val();
        self.served.next = self.job.val().function;
        self.lane.next = self.job.val().lane;
        self.ticket.next = self.vi.val().ticket;

        Source::<Feedback>::link(&mut self.feedback, &mut self.reporter.feedback);
        Source::<Completion>::link(&mut self.completions, &mut self.reporter.completions);
        Source::<Reply>::link(&mut self.replies, &mut self.reporter.replies);
        self.reporter.arrival.next = self.job.val();
        self.reporter.vi.next = self.vi.val();
        self.reporter.ending.next = self.ending.q.val();
        self.reporter.plan.next = self.planner.plan.val();
        self.reporter.original.next = self.atomics.original.val();
        self.reporter.writing.next = self.placer.writing.val();
        self.reporter.report.next = self.state.q.val() == State::Finish;
        self.reporter.give_back.next = self.beginning.val()
            && self.vi.val().holds_buffer
            && (self.job.val().abandons
                || (self.is_token.val() && self.order.val().stop && !self.order.val().fresh));

        Sink::<Receive>::link(&mut self.receives, &mut self.matcher.receives);
        Sink::<Offer>::link(&mut self.offers, &mut self.matcher.offers);
        self.matcher.arrival.next = self.job.val();
        self.matcher.index.next = self.vi.val().index;
        self.matcher.live.next =
            self.vi.val().running && !self.examiner.stale.val() && !self.job.val().unwelcome;
        self.matcher.wanted.next = self.beginning.val() && !self.reporter.give_back.val();
        self.matcher.backlog.next = self.backlog.val();
        self.keep.next = self.matcher.keep.val();
        self.lacks_entry.next = self.matcher.wanted.val() && !self.matcher.matched.val();
        self.examiner.arrival.next = self.job.val();
        self.examiner.vi.next = self.vi.val();
        self.examiner.entry.next = self.matcher.entry.val();

        Source::<WriteRequest>::link(&mut self.writes, &mut self.placer.writes);
        TptClient::link(&mut self.tpt, &mut self.placer.tpt);
        self.placer.arrival.next = self.job.val();
        self.placer.vi.next = self.vi.val();
        self.placer.released.next = self.released.val();
        self.placer.place.next = self.state.q.val() == State::Place;
        self.placer.discard.next = self.state.q.val() == State::Discard;

        Source::<Bits<64>>::join(&mut self.atomics.stores, &mut self.placer.stores);
        self.atomics.packet.next = self.packet.val();
        self.atomics.start.next = self.state.q.val() == State::Operate;
        self.atomics.duplicate.next = !self.accepted.val();
        self.atomics.clear.next = !self.placer.writing.val() && !self.unanswered.val();
        self.atomics.impatient.next =
            bit_cast::<1, _>(self.debtors.val() >> self.job.val().function).any();
        self.atomic_done.next = self.atomics.carried_out.val();

        ReadClient::join(&mut self.placer.dma, &mut self.peephole.walker);
        ReadClient::link(&mut self.dma, &mut self.peephole.dma);
        self.peephole.look.next = self.matcher.look.val() || self.atomics.look.val();
        self.peephole.pcie_function.next = self.vi.val().owner.function;
        self.peephole.way.next = self.matcher.way.val();
        self.peephole.length.next = self.matcher.length.val();
        self.peephole.iova.next = self.matcher.iova.val();
        if self.atomics.look.val() {
            self.peephole.iova.next = self.placer.target.val();
            self.peephole.length.next = 8.into();
        }
        self.matcher.seen.next = self.peephole.seen.val();
        self.matcher.row.next = self.peephole.row.val();
        self.atomics.seen.next = self.peephole.seen.val();
        self.atomics.row.next = self.peephole.row.val();

        if self.placer.dma.request_valid.val() || self.placer.dma.done_valid.val() {
            self.reading.d.next = self.placer.dma.request_valid.val();
        }
        self.awaits.next = Wait::Nothing;
        if self.reading.q.val() || self.matcher.look.val() || self.state.q.val() == State::Operate {
            self.awaits.next = Wait::Host;
        } else if self.beginning.val() && self.job.val().takes_entry && !self.receives.valid.val() {
            self.awaits.next = Wait::Entry;
        } else if self.beginning.val() && self.job.val().claims && !self.offers.valid.val() {
            self.awaits.next = Wait::Offer;
        }

        self.rx_shed.next = false;
        self.rx_no_receive.next = false;
        self.contexts.done.next = false;
        self.advances.next = false;
        self.next_ending.next = self.ending.q.val();
        match self.state.q.val() {
            State::Begin => {
                self.next_ending.next = self.examiner.ending.val();
                if self.reporter.given_back.val() {
                    self.contexts.d.next.holds_buffer = false;
                }
                if self.matcher.keep.val() {
                    self.contexts.d.next.holds_buffer = true;
                    self.contexts.d.next.buffer = self.matcher.buffer.val();
                }
                if self.matcher.matched.val() {
                    if self.examiner.ending.val() == Ending::Good && self.accepted.val() {
                        self.state.d.next = State::Place;
                    } else if self.packet.val().length.any() {
                        self.state.d.next = State::Discard;
                    } else if self.examiner.ending.val() == Ending::Good
                        && self.job.val().atomic
                        && self.job.val().verdict == Verdict::Duplicate
                    {
                        self.state.d.next = State::Operate;
                    } else {
                        self.state.d.next = State::Finish;
                    }
                }
                // These do not wait for the match, which comes late in its cycle. Nothing uses them
                // before it, and what that cycle writes stays.
                // What comes from before a rewind must not disturb the message that waits.
                if self.job.val().needs_receive && !self.examiner.stale.val() {
                    self.contexts.d.next.buffers.descriptor = self.matcher.entry.val().descriptor;
                }
                if self.accepted.val() && self.packet.val().first && !self.examiner.stale.val() {
                    self.contexts.d.next.offset = 0.into();
                    self.contexts.d.next.buffers.count = self.matcher.entry.val().count;
                    self.contexts.d.next.buffers.only = self.matcher.entry.val().only;
                    if self.is_read.val()
                        || self.job.val().atomic
                        || self.packet.val().operation == Operation::Write
                    {
                        self.contexts.d.next.buffers.count = 1.into();
                        self.contexts.d.next.buffers.only.address =
                            self.packet.val().remote_address;
                        self.contexts.d.next.buffers.only.handle = self.packet.val().remote_handle;
                        self.contexts.d.next.buffers.only.length = self.packet.val().remote_length;
                        if self.job.val().atomic {
                            self.contexts.d.next.buffers.only.length = 8.into();
                        }
                    }
                }
            }
            State::Place => {
                if self.placer.over.val() {
                    self.next_ending.next = self.placer.ending.val();
                    self.state.d.next = State::Finish;
                    if self.placer.ending.val() == Ending::Good && self.job.val().atomic {
                        self.state.d.next = State::Operate;
                    } else if self.placer.ending.val() == Ending::Good {
                        self.contexts.d.next.offset = self.placer.length.val();
                        self.advances.next = true;
                    }
                }
            }
            State::Discard => {
                if self.placer.over.val() {
                    self.state.d.next = State::Finish;
                }
            }
            State::Operate => {
                if self.atomics.over.val() {
                    self.next_ending.next = self.atomics.ending.val();
                    self.state.d.next = State::Finish;
                    if self.atomics.ending.val() == Ending::Good && self.accepted.val() {
                        self.contexts.d.next.has_result = true;
                        self.advances.next = true;
                    }
                }
            }
            _ => {
                if self.reporter.reported.val() {
                    self.contexts.done.next = true;
                    self.state.d.next = State::Begin;
                    self.rx_no_receive.next = self.ending.q.val() == Ending::NoReceive
                        || self.ending.q.val() == Ending::Postponed
                        || (self.examiner.stale.val()
                            && self.job.val().needs_receive
                            && !self.vi.val().flow_control
                            && (self.unreliable.val() || !self.vi.val().running));
                    self.rx_shed.next = self.ending.q.val() == Ending::Shed;
                    self.contexts.d.next.running =
                        self.vi.val().running && !self.reporter.fails.val();
                    self.contexts.d.next.warned = self.vi.val().warned || self.reporter.warns.val();
                    self.contexts.d.next.epoch = self.vi.val().epoch ^ self.reporter.rewinds.val();
                    // A ticket counts in the lane of the VI's function, which some tokens pass by.
                    if self.planner.plan.val().answers
                        && self.job.val().lane != functions::COUNT.to_bits()
                    {
                        self.contexts.d.next.ticket = self.next_ticket.val();
                    }
                    if self.reporter.completes.val() && self.vi.val().holds_buffer {
                        self.contexts.d.next.holds_buffer = false;
                    } else if self.reporter.completes.val() {
                        self.contexts.d.next.index = self.vi.val().index + 1;
                    }
                    // A reliable packet that does not go well is tried again, or is fatal.
                    if self.accepted.val() && self.unreliable.val() {
                        self.contexts.d.next.ending = self.ending.q.val();
                        if self.ending.q.val() == Ending::NoReceive
                            || self.ending.q.val() == Ending::Shed
                        {
                            self.contexts.d.next.ending = Ending::Dropped;
                        }
                    }
                    if self.is_token.val() {
                        self.contexts.d.next.warned = false;
                        self.found.d.next = ZERO.val();
                        self.found.d.next.received = self.vi.val().index;
                        self.found.d.next.receiving = self.vi.val().running;
                        self.found.d.next.receive_psn = self.vi.val().psn;
                    }
                    if self.is_token.val() && self.order.val().stop {
                        self.contexts.d.next = ZERO.val();
                        self.contexts.d.next.running = self.order.val().start;
                        self.contexts.d.next.level = self.setup.val().level;
                        self.contexts.d.next.flow_control = self.setup.val().flow_control
                            && self.setup.val().level != level::UNRELIABLE.to_bits();
                        self.contexts.d.next.has_pool = self.setup.val().has_pool;
                        self.contexts.d.next.psn = self.setup.val().receive_psn;
                        self.contexts.d.next.index = self.setup.val().receive_index;
                        self.contexts.d.next.owner.function = self.order.val().function;
                        self.contexts.d.next.owner.page = self.setup.val().page;
                        self.contexts.d.next.owner.cq = self.setup.val().receive_cq;
                        self.contexts.d.next.route.mac = self.setup.val().peer_mac;
                        self.contexts.d.next.route.ip = self.setup.val().peer_ip;
                        self.contexts.d.next.route.qpn = self.setup.val().peer_qpn;
                        self.contexts.d.next.log_mtu = self.setup.val().log_mtu;
                    }
                    if self.is_token.val() && self.order.val().update {
                        self.contexts.d.next.owner.tag = self.setup.val().tag;
                        self.contexts.d.next.remote_write = self.setup.val().remote_write;
                        self.contexts.d.next.remote_read = self.setup.val().remote_read;
                        self.contexts.d.next.remote_atomic = self.setup.val().remote_atomic;
                    }
                }
            }
        }
        self.under_way.d.next = self.contexts.active.val() && !self.contexts.done.val();
        self.notifies.next = self.contexts.active.val()
            && !self.under_way.q.val()
            && self.job.val().notifies
            && self.vi.val().running;
        self.planner.arrival.next = self.job.val();
        self.planner.level.next = self.vi.val().level;
        self.planner.ending.next = self.next_ending.val();
        self.ending.d.next = self.next_ending.val();
        if self.advances.val() {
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
