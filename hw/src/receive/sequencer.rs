//! Checks the order of request packets, and asks for the receive entries they need.

use viaduct_abi::commands::level;

use super::items::{Arrival, Chore, Errand, Rewind, Verdict};
use crate::bundles::formats::ViSnapshot;
use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Reason {
    Packet,
    Rewind,
    Token,
    Doorbell,
    Hint,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Job {
    reason: Reason,
    /// Only its VI means anything, unless the reason is a packet.
    incoming: Incoming,
    index: Bits<16>,
    /// Who rang a doorbell.
    function: Bits<4>,
    page: Bits<6>,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Context {
    running: Bit,
    unreliable: Bit,
    /// Flips at each rewind, so that the receiver can drop what was sequenced before it.
    epoch: Bit,
    function: Bits<4>,
    page: Bits<6>,
    peer_ip: Bits<32>,
    log_mtu: Bits<4>,
    /// The PSN that comes next.
    psn: Bits<24>,
    /// A gap has been reported, and has not been filled yet.
    gap_reported: Bit,
    /// A message has begun and not ended, and whether it is a Write or a Send.
    in_message: Bit,
    in_write: Bit,
    ring: Bits<64>,
    log_depth: Bits<4>,
    /// The receive entry of the next message. A message uses it up only with its last packet, so
    /// one that is cut short leaves it for the next.
    index: Bits<16>,
}

/// Gives each request packet a verdict, in order, in two cycles, and does not wait for entries.
///
/// So the ring reads of up to 40 packets overlap. It never waits for the receiver while it holds a
/// context. Doorbells and hints get the turns that nothing else wants, and a token passes only once
/// the read engine has every ring read from before it.
///
/// An unreliable VI asks for nothing again. It drops the rest of a message that has lost a packet,
/// and goes on with the next first packet, whatever lies between.
#[derive(LogicBlock, Default)]
pub struct Sequencer {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    pub launch: Signal<In, Bit>,
    pub snapshot: Signal<Out, Bits<192>>,
    pub requests: Sink<Incoming>,
    pub rewinds: Sink<Rewind>,
    pub arrivals: Source<Arrival>,
    pub doorbells: Sink<ReceiveDoorbell>,
    pub hints: Sink<Bits<16>>,
    /// `valid` is raised only with `ready`, which must stay high until an errand is given.
    pub errands: Source<Errand>,
    /// These two come from the lookahead.
    pub eager: Signal<In, Bit>,
    pub settled: Signal<In, Bit>,
    pub rx_no_connection: Signal<Out, Bit>,
    pub rx_duplicate: Signal<Out, Bit>,
    pub rx_out_of_order: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    contexts: Table<Job, Context>,
    waiting: Fifo<Arrival, 64>,
    token_waits: Reg<Bit>,
    /// The job is in its second cycle, and the registers below describe its packet.
    measured: Reg<Bit>,
    connected: DataReg<Bit>,
    /// How far its PSN is ahead of the expected one. The upper half of the range is behind.
    lead: DataReg<Bits<24>>,
    well_formed: DataReg<Bit>,
    /// The PSNs that it uses, less one.
    extra_psns: DataReg<Bits<24>>,
    found: DataReg<ViSnapshot>,
    job: Signal<Local, Job>,
    vi: Signal<Local, Context>,
    packet: Signal<Local, Packet>,
    arrival: Signal<Local, Arrival>,
    errand: Signal<Local, Errand>,
    has_room: Signal<Local, Bit>,
    mtu: Signal<Local, Bits<13>>,
    read_length_less_one: Signal<Local, Bits<32>>,
    writes: Signal<Local, Bit>,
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
        clock!(self, clock, waiting);
        dff_setup!(
            self,
            clock,
            contexts,
            token_waits,
            measured,
            connected,
            lead,
            well_formed
        );
        dff_setup!(self, clock, extra_psns, found);
        self.snapshot.next = self.found.q.val().into();
        Source::<Arrival>::link(&mut self.arrivals, &mut self.waiting.source);
        self.idle.next = self.contexts.idle.val() && self.waiting.count.val() == 0;

        self.has_room.next = self.waiting.count.val() < 40;
        self.job.next.reason = Reason::Packet;
        self.job.next.incoming = self.requests.data.val();
        self.job.next.index = self.rewinds.data.val().index;
        self.job.next.function = self.doorbells.data.val().function;
        self.job.next.page = self.doorbells.data.val().page;
        self.contexts.sink.valid.next = true;
        self.doorbells.ready.next = false;
        self.hints.ready.next = false;
        self.rewinds.ready.next = self.contexts.sink.ready.val();
        self.requests.ready.next = false;
        if self.rewinds.valid.val() {
            self.job.next.reason = Reason::Rewind;
            self.job.next.incoming.packet.vi = self.rewinds.data.val().vi;
        } else if self.token_waits.q.val() {
            self.job.next.reason = Reason::Token;
            self.job.next.incoming.packet.vi = self.order.val().vi;
            self.job.next.incoming.packet.length = 0.into();
            self.token_waits.d.next = !self.contexts.sink.ready.val();
        } else if self.requests.valid.val() && self.has_room.val() {
            self.requests.ready.next = self.contexts.sink.ready.val();
        } else if self.doorbells.valid.val() && self.eager.val() {
            self.job.next.reason = Reason::Doorbell;
            self.job.next.incoming.packet.vi = self.doorbells.data.val().vi;
            self.doorbells.ready.next = self.contexts.sink.ready.val();
        } else {
            self.job.next.reason = Reason::Hint;
            self.job.next.incoming.packet.vi = self.hints.data.val();
            self.contexts.sink.valid.next = self.hints.valid.val() && self.eager.val();
            self.hints.ready.next = self.contexts.sink.ready.val() && self.eager.val();
        }
        if self.launch.val() {
            self.token_waits.d.next = true;
        }
        self.contexts.sink.data.next = self.job.val();
        self.contexts.index.next = self.job.val().incoming.packet.vi;

        self.job.next = self.contexts.job.val();
        self.vi.next = self.contexts.q.val();
        self.packet.next = self.job.val().incoming.packet;
        self.writes.next = self.packet.val().operation == Operation::Write;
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
        self.arrival.next.offset = self.job.val().incoming.offset;
        self.arrival.next.epoch = self.vi.val().epoch;
        self.arrival.next.takes_entry = false;
        self.arrival.next.index = self.vi.val().index;
        self.arrival.next.ring = self.vi.val().ring;
        self.abandons.next = false;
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
                && (self.packet.val().operation == Operation::Raw
                    || self.job.val().incoming.source_ip == self.vi.val().peer_ip);
            self.lead.d.next = self.packet.val().psn - self.vi.val().psn;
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
                    || self.packet.val().remote_length <= 0x8000_0000_u64);
        } else {
            self.measured.d.next = false;
            if self.job.val().reason == Reason::Token {
                self.arrival.next.verdict = Verdict::Token;
                self.found.d.next = ZERO.val();
                self.found.d.next.received = self.vi.val().index;
                self.found.d.next.in_message = self.vi.val().in_message;
                self.found.d.next.in_write = self.vi.val().in_message && self.vi.val().in_write;
                self.found.d.next.gap = self.vi.val().gap_reported;
                if self.order.val().stop {
                    self.errand.next.chore = Chore::Forget;
                    self.contexts.d.next = ZERO.val();
                    self.contexts.d.next.running = self.order.val().start;
                    self.contexts.d.next.unreliable =
                        self.order.val().setup.level == level::UNRELIABLE.to_bits();
                    self.contexts.d.next.function = self.order.val().function;
                    self.contexts.d.next.page = self.order.val().setup.page;
                    self.contexts.d.next.peer_ip = self.order.val().setup.peer_ip;
                    self.contexts.d.next.log_mtu = self.order.val().setup.log_mtu;
                    self.contexts.d.next.psn = self.order.val().setup.receive_psn;
                    self.contexts.d.next.ring = self.order.val().setup.receive_ring;
                    self.contexts.d.next.log_depth = self.order.val().setup.log_receive_depth;
                    self.contexts.d.next.index = self.order.val().setup.receive_index;
                }
            } else if self.job.val().reason == Reason::Rewind {
                self.errand.next.chore = Chore::Forget;
                self.contexts.d.next.index = self.job.val().index;
                self.contexts.d.next.epoch = !self.vi.val().epoch;
                // A Send in progress has missed its receive too, and must not use one up.
                self.abandons.next = !self.vi.val().in_write;
            } else if self.job.val().reason != Reason::Packet {
                if self.vi.val().running
                    && (self.job.val().reason == Reason::Hint
                        || (self.job.val().page == self.vi.val().page
                            && self.job.val().function == self.vi.val().function))
                {
                    self.errand.next.chore = Chore::Refill;
                }
            } else if !self.connected.q.val() {
                self.rx_no_connection.next = true;
            } else if self.packet.val().operation == Operation::Raw {
                self.arrival.next.verdict = Verdict::Accept;
                self.arrival.next.takes_entry = true;
                self.errand.next.uses_entry = true;
            } else if self.lead.q.val().get_bit(23) {
                self.rx_duplicate.next = true;
                if !self.vi.val().unreliable {
                    self.arrival.next.verdict = Verdict::Duplicate;
                }
                if self.packet.val().operation != Operation::ReadRequest {
                    self.arrival.next.packet.psn = self.vi.val().psn - 1;
                }
            } else if self.vi.val().unreliable
                && !self.packet.val().first
                && (self.lead.q.val().any() || !self.vi.val().in_message)
            {
                self.rx_out_of_order.next = true;
                self.abandons.next = true;
            } else if self.lead.q.val().any() && !self.vi.val().unreliable {
                self.rx_out_of_order.next = true;
                self.contexts.d.next.gap_reported = true;
                self.arrival.next.packet.psn = self.vi.val().psn;
                self.arrival.next.verdict = Verdict::Gap;
            } else if !self.well_formed.q.val() {
                self.arrival.next.verdict = Verdict::Invalid;
                self.abandons.next = self.vi.val().unreliable;
            } else {
                self.abandons.next = self.packet.val().first;
                self.arrival.next.verdict = Verdict::Accept;
                self.arrival.next.takes_entry = (self.packet.val().operation == Operation::Send
                    && self.packet.val().first)
                    || (self.writes.val() && self.packet.val().has_immediate);
                self.errand.next.uses_entry = (self.packet.val().operation == Operation::Send
                    && self.packet.val().last)
                    || self.packet.val().has_immediate;
                self.contexts.d.next.psn = self.packet.val().psn + self.extra_psns.q.val() + 1;
                self.contexts.d.next.gap_reported = false;
                self.contexts.d.next.in_message = !self.packet.val().last;
                self.contexts.d.next.in_write = self.writes.val();
            }
        }
        if self.abandons.val() && self.arrival.val().verdict != Verdict::Accept {
            self.contexts.d.next.in_message = false;
        }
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
