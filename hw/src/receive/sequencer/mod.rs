//! Checks the order of request packets, and asks for the receive entries they need.

mod context;
mod usher;

use viaduct_abi::adapters::functions;
use viaduct_abi::commands::level;

use self::context::Context;
use self::usher::{Job, Reason, Usher};
use super::items::{Arrival, Cause, Chore, Errand, Feedback, Hint, Verdict};
use crate::bundles::formats::{ViSetup, ViSnapshot};
use crate::bundles::*;
use crate::prelude::*;

/// Gives each request packet a verdict, in order, in two cycles, and does not wait for entries.
///
/// So the ring reads of up to 40 packets overlap. It never waits for the receiver while it holds a
/// context. Doorbells and hints get the turns that nothing else wants, and a token passes only once
/// the read engine has every ring read from before it.
///
/// An unreliable VI asks for nothing again. It drops the rest of a message that has lost a packet,
/// and goes on with the next first packet, whatever lies between.
///
/// A VI that waits for a receive drops what follows the refused packet. That packet's retries are
/// refused again at once, until there is word of a receive. Each sets off a read that nothing
/// waits for, so that there is word even if no doorbell comes.
///
/// A packet that has met congestion earns its peer a CNP, whatever its verdict, unless the VI has
/// just sent one.
///
/// It sheds a debtor's packets as if they were lost, and reads nothing ahead for it.
#[derive(LogicBlock, Default)]
pub struct Sequencer {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    pub launch: Signal<In, Bit>,
    pub now: Signal<In, Bits<32>>,
    pub snapshot: Signal<Out, Bits<192>>,
    pub requests: Sink<Incoming>,
    pub feedback: Sink<Feedback>,
    pub arrivals: Source<Arrival>,
    /// The arrivals that have not been taken.
    pub backlog: Signal<Out, Bits<6>>,
    pub doorbells: Sink<ReceiveDoorbell>,
    pub hints: Sink<Hint>,
    /// `valid` is raised only with `ready`, which must stay high until an errand is given.
    pub errands: Source<Errand>,
    /// The lookahead could start to read ahead.
    pub eager: Signal<In, Bit>,
    /// The lookahead and the pools are ready for a token to pass.
    pub settled: Signal<In, Bit>,
    /// These four go to the pools.
    pub pool: Signal<Out, Bits<6>>,
    pub claim: Signal<Out, Bit>,
    pub nudge: Signal<Out, Bit>,
    pub stocked: Signal<In, Bit>,
    pub shared: Signal<In, Bit>,
    pub debtors: Signal<In, Bits<9>>,
    /// The functions that have no room for more replies, and so for no reliable packets.
    pub crowded: Signal<In, Bits<9>>,
    pub rx_shed: Signal<Out, Bit>,
    pub rx_no_connection: Signal<Out, Bit>,
    pub rx_duplicate: Signal<Out, Bit>,
    pub rx_out_of_order: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    usher: Usher,
    contexts: Table<Job, Context>,
    waiting: Fifo<Arrival, 64>,
    /// The job is in its second cycle, and the registers below describe its packet.
    measured: Reg<Bit>,
    connected: DataReg<Bit>,
    /// Since `notified_at`.
    silence: DataReg<Bits<12>>,
    measured_at: DataReg<Bits<12>>,
    in_debt: DataReg<Bit>,
    no_room: DataReg<Bit>,
    /// How far its PSN is ahead of the expected one. The upper half of the range is behind.
    lead: DataReg<Bits<24>>,
    well_formed: DataReg<Bit>,
    /// Its VI waits for a receive, and there is no word of one.
    hopeless: DataReg<Bit>,
    /// The PSNs that it uses, less one.
    extra_psns: DataReg<Bits<24>>,
    found: DataReg<ViSnapshot>,
    job: Signal<Local, Job>,
    vi: Signal<Local, Context>,
    packet: Signal<Local, Packet>,
    arrival: Signal<Local, Arrival>,
    errand: Signal<Local, Errand>,
    setup: Signal<Local, ViSetup>,
    mtu: Signal<Local, Bits<13>>,
    read_length_less_one: Signal<Local, Bits<32>>,
    writes: Signal<Local, Bit>,
    needs_receive: Signal<Local, Bit>,
    /// The packet may start a message, wherever the one before it has got to.
    starts_afresh: Signal<Local, Bit>,
    /// The message in progress, if there is one, will never end.
    abandons: Signal<Local, Bit>,
}

impl Sequencer {
    pub fn new(vis: usize) -> Self {
        Self {
            contexts: Table::new(vis),
            ..Self::default()
        }
    }
}

impl Logic for Sequencer {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, usher, waiting);
        dff_setup!(self, clock, contexts, measured, connected, lead);
        dff_setup!(self, clock, well_formed, hopeless, extra_psns, found);
        dff_setup!(self, clock, in_debt, no_room, silence, measured_at);
        self.snapshot.next = self.found.q.val().into();
        Source::<Arrival>::link(&mut self.arrivals, &mut self.waiting.source);
        self.idle.next = self.contexts.idle.val() && self.waiting.count.val() == 0;

        self.backlog.next = self.waiting.count.val().get_bits::<6>(0);

        Sink::<Feedback>::link(&mut self.feedback, &mut self.usher.feedback);
        Sink::<Incoming>::link(&mut self.requests, &mut self.usher.requests);
        Sink::<ReceiveDoorbell>::link(&mut self.doorbells, &mut self.usher.doorbells);
        Sink::<Hint>::link(&mut self.hints, &mut self.usher.hints);
        self.usher.launch.next = self.launch.val();
        self.usher.subject.next = self.order.val().vi;
        self.usher.has_room.next = self.waiting.count.val() < 40;
        self.usher.eager.next = self.eager.val();
        Source::<Job>::join(&mut self.usher.jobs, &mut self.contexts.sink);
        self.contexts.index.next = self.usher.jobs.data.val().incoming.packet.vi;

        self.setup.next = self.order.val().setup;
        self.job.next = self.contexts.job.val();
        self.vi.next = self.contexts.q.val();
        self.packet.next = self.job.val().incoming.packet;
        self.writes.next = self.packet.val().operation == Operation::Write;
        self.needs_receive.next = self.packet.val().operation == Operation::Raw
            || (self.packet.val().operation == Operation::Send && self.packet.val().first)
            || (self.writes.val() && self.packet.val().has_immediate);
        self.starts_afresh.next = self.vi.val().unreliable && self.packet.val().first;
        self.mtu.next = bits::<13>(1) << self.vi.val().log_mtu;
        self.read_length_less_one.next = self.packet.val().remote_length - 1;
        self.errand.next = ZERO.val();
        self.errand.next.chore = Chore::Message;
        self.errand.next.vi = self.packet.val().vi;
        self.errand.next.function = self.vi.val().function;
        self.errand.next.ring = self.vi.val().ring;
        self.errand.next.log_depth = self.vi.val().log_depth;
        self.errand.next.index = self.vi.val().index;

        self.arrival.next.verdict = Verdict::Ignore;
        self.arrival.next.packet = self.packet.val();
        self.arrival.next.function = self.vi.val().function;
        if self.job.val().reason == Reason::Token {
            self.arrival.next.function = self.order.val().function;
        }
        self.arrival.next.lane = 0.into();
        if self.shared.val() {
            self.arrival.next.lane = self.arrival.val().function;
            // Each response passes the TPT, so only a change to a VI need follow those that wait.
            if self.job.val().reason == Reason::Token
                && !self.order.val().stop
                && !self.order.val().update
            {
                self.arrival.next.lane = functions::COUNT.to_bits();
            }
        }
        self.arrival.next.unwelcome = false;
        self.arrival.next.notifies = false;
        self.arrival.next.offset = self.job.val().incoming.offset;
        self.arrival.next.epoch = self.vi.val().epoch;
        self.arrival.next.atomic = self.packet.val().operation == Operation::FetchAdd
            || self.packet.val().operation == Operation::CompareSwap;
        self.arrival.next.index = self.vi.val().index;
        self.arrival.next.ring = self.vi.val().ring;
        self.arrival.next.log_depth = self.vi.val().log_depth;
        self.abandons.next = false;
        self.pool.next = self.vi.val().pool;
        self.nudge.next = false;
        self.rx_shed.next = false;
        self.rx_no_connection.next = false;
        self.rx_duplicate.next = false;
        self.rx_out_of_order.next = false;
        self.contexts.done.next = self.measured.q.val();

        if !self.measured.q.val() {
            self.measured.d.next = self.contexts.active.val()
                && self.errands.ready.val()
                && (self.settled.val() || self.job.val().reason != Reason::Token);
            self.connected.d.next = self.vi.val().running
                && self.packet.val().unreliable == self.vi.val().unreliable
                && self.job.val().incoming.function == self.vi.val().function
                && (self.packet.val().operation == Operation::Raw) == self.vi.val().raw
                && (self.vi.val().raw
                    || self.job.val().incoming.source_ip == self.vi.val().peer_ip);
            if self.job.val().incoming.marked {
                self.measured_at.d.next = self.now.val().get_bits::<12>(8);
                self.silence.d.next = self.now.val().get_bits::<12>(8) - self.vi.val().notified_at;
            }
            self.in_debt.d.next =
                bit_cast::<1, _>(self.debtors.val() >> self.vi.val().function).any();
            self.no_room.d.next = !self.vi.val().unreliable
                && bit_cast::<1, _>(self.crowded.val() >> self.vi.val().function).any();
            self.lead.d.next = self.packet.val().psn - self.vi.val().psn;
            self.hopeless.d.next = self.vi.val().waiting
                && !self.vi.val().woken
                && !(self.vi.val().has_pool && self.stocked.val());
            self.extra_psns.d.next = 0.into();
            if self.packet.val().operation == Operation::ReadRequest
                && self.packet.val().remote_length.any()
            {
                self.extra_psns.d.next =
                    bit_cast::<24, _>(self.read_length_less_one.val() >> self.vi.val().log_mtu);
            }
            self.well_formed.d.next = self.packet.val().operation != Operation::Unsupported
                && (self.packet.val().first != self.vi.val().in_message
                    || self.starts_afresh.val())
                && (self.packet.val().first || self.writes.val() == self.vi.val().in_write)
                && (self.packet.val().first || self.packet.val().length.any())
                && (self.packet.val().length == self.mtu.val()
                    || (self.packet.val().last && self.packet.val().length < self.mtu.val()))
                && (self.packet.val().operation != Operation::ReadRequest
                    || self.packet.val().remote_length <= 0x8000_0000_u64)
                && !(self.arrival.val().atomic
                    && self.packet.val().remote_address.get_bits::<3>(0).any());
        } else {
            self.measured.d.next = false;
            if self.job.val().reason == Reason::Packet
                && self.job.val().incoming.marked
                && self.connected.q.val()
                && !self.vi.val().raw
                && self.silence.q.val() > tuning::CNP_SPACING.to_bits()
            {
                self.arrival.next.notifies = true;
                self.contexts.d.next.notified_at = self.measured_at.q.val();
            }
            if self.job.val().reason == Reason::Token {
                self.arrival.next.verdict = Verdict::Token;
                self.found.d.next = ZERO.val();
                self.found.d.next.in_message = self.vi.val().in_message;
                self.found.d.next.in_write = self.vi.val().in_message && self.vi.val().in_write;
                self.found.d.next.gap = self.vi.val().gap_reported;
                if self.order.val().stop {
                    self.errand.next.chore = Chore::Forget;
                    self.contexts.d.next = ZERO.val();
                    self.contexts.d.next.running = self.order.val().start;
                    self.contexts.d.next.unreliable =
                        self.setup.val().level == level::UNRELIABLE.to_bits();
                    self.contexts.d.next.raw = self.order.val().raw;
                    self.contexts.d.next.function = self.order.val().function;
                    self.contexts.d.next.single_nak = self.setup.val().single_nak;
                    // Long ago, so that the first mark is answered.
                    self.contexts.d.next.notified_at = self.now.val().get_bits::<12>(8) ^ 0x800;
                    self.contexts.d.next.page = self.setup.val().page;
                    self.contexts.d.next.peer_ip = self.setup.val().peer_ip;
                    self.contexts.d.next.log_mtu = self.setup.val().log_mtu;
                    self.contexts.d.next.psn = self.setup.val().receive_psn;
                    self.contexts.d.next.ring = self.setup.val().receive_ring;
                    self.contexts.d.next.log_depth = self.setup.val().log_receive_depth;
                    self.contexts.d.next.index = self.setup.val().receive_index;
                    self.contexts.d.next.has_queue = !self.setup.val().no_receive_queue;
                    self.contexts.d.next.has_pool = self.setup.val().has_pool;
                    self.contexts.d.next.pool = self.setup.val().pool;
                }
            } else if self.job.val().reason == Reason::Feedback
                && self.job.val().cause == Cause::Used
            {
                self.errand.next.uses_entry = true;
            } else if self.job.val().reason == Reason::Feedback {
                self.errand.next.chore = Chore::Forget;
                self.contexts.d.next.index = self.job.val().index;
                self.contexts.d.next.epoch = !self.vi.val().epoch;
                if self.job.val().cause != Cause::Missed {
                    self.contexts.d.next.psn = self.packet.val().psn;
                    self.contexts.d.next.in_message = !self.packet.val().first;
                    self.contexts.d.next.in_write = self.job.val().writes;
                    self.contexts.d.next.gap_reported = false;
                    self.contexts.d.next.waiting = self.job.val().cause == Cause::Refused;
                    self.contexts.d.next.woken = false;
                } else {
                    // A Send in progress has missed its receive too, and must not use one up.
                    self.abandons.next = !self.vi.val().in_write;
                }
            } else if self.job.val().reason != Reason::Packet {
                if self.vi.val().running
                    && self.vi.val().has_queue
                    && (self.job.val().reason == Reason::Hint
                        || (self.job.val().page == self.vi.val().page
                            && self.job.val().function == self.vi.val().function))
                {
                    if !self.in_debt.q.val() {
                        self.errand.next.chore = Chore::Refill;
                    }
                    if self.job.val().reason == Reason::Doorbell || self.job.val().posted {
                        self.contexts.d.next.woken = true;
                    }
                }
            } else if self.packet.val().operation == Operation::ReadResponse {
                // It is here only for its mark.
                self.arrival.next.verdict = Verdict::Ignore;
            } else if !self.connected.q.val() {
                self.rx_no_connection.next = true;
            } else if self.in_debt.q.val() || self.no_room.q.val() {
                self.rx_shed.next = true;
            } else if self.vi.val().raw {
                self.arrival.next.verdict = Verdict::Accept;
            } else if self.lead.q.val().get_bit(23) {
                self.rx_duplicate.next = true;
                if !self.vi.val().unreliable {
                    self.arrival.next.verdict = Verdict::Duplicate;
                }
                if self.packet.val().operation != Operation::ReadRequest
                    && !self.arrival.val().atomic
                {
                    self.arrival.next.packet.psn = self.vi.val().psn - 1;
                }
            } else if self.vi.val().unreliable
                && !self.packet.val().first
                && (self.lead.q.val().any() || !self.vi.val().in_message)
            {
                self.rx_out_of_order.next = true;
                self.abandons.next = true;
            } else if self.lead.q.val().any() && self.vi.val().waiting {
                self.arrival.next.verdict = Verdict::Ignore;
            } else if self.lead.q.val().any() && !self.vi.val().unreliable {
                self.rx_out_of_order.next = true;
                self.contexts.d.next.gap_reported = true;
                self.arrival.next.packet.psn = self.vi.val().psn;
                if !(self.vi.val().single_nak && self.vi.val().gap_reported) {
                    self.arrival.next.verdict = Verdict::Gap;
                }
            } else if !self.well_formed.q.val() {
                self.arrival.next.verdict = Verdict::Invalid;
                self.abandons.next = self.vi.val().unreliable;
            } else if self.hopeless.q.val() && self.needs_receive.val() {
                self.arrival.next.verdict = Verdict::Postpone;
                self.nudge.next = self.vi.val().has_pool;
                if self.vi.val().has_queue {
                    self.errand.next.chore = Chore::Probe;
                }
            } else {
                self.abandons.next = self.starts_afresh.val();
                self.arrival.next.verdict = Verdict::Accept;
                self.contexts.d.next.waiting = false;
                self.contexts.d.next.psn = self.packet.val().psn + self.extra_psns.q.val() + 1;
                self.contexts.d.next.gap_reported = false;
                self.contexts.d.next.in_message = !self.packet.val().last;
                self.contexts.d.next.in_write = self.writes.val();
            }
        }

        self.arrival.next.needs_receive = false;
        if self.arrival.val().verdict == Verdict::Accept {
            self.arrival.next.needs_receive = self.needs_receive.val();
            self.errand.next.uses_entry = self.vi.val().has_queue
                && !self.vi.val().has_pool
                && self.packet.val().last
                && (self.needs_receive.val() || self.packet.val().operation == Operation::Send);
        } else if self.abandons.val() {
            self.contexts.d.next.in_message = false;
        }
        self.arrival.next.takes_entry = self.arrival.val().needs_receive && self.vi.val().has_queue;
        self.arrival.next.claims = self.arrival.val().needs_receive && self.vi.val().has_pool;
        self.claim.next = self.arrival.val().claims;
        self.arrival.next.abandons = self.abandons.val();
        self.arrival.next.cuts_write =
            self.abandons.val() && self.vi.val().in_message && self.vi.val().in_write;
        if self.errand.val().uses_entry {
            self.contexts.d.next.index = self.vi.val().index + 1;
        }
        self.errands.data.next = self.errand.val();
        self.errands.data.next.takes_entry = self.arrival.val().takes_entry;
        self.errands.valid.next = self.arrival.val().takes_entry
            || self.errand.val().uses_entry
            || self.errand.val().chore != Chore::Message;
        self.waiting.sink.data.next = self.arrival.val();
        self.waiting.sink.valid.next = self.measured.q.val()
            && (self.job.val().reason == Reason::Packet || self.job.val().reason == Reason::Token);
    }
}
