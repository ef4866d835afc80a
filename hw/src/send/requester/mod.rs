//! Turns send entries into request packets, as far as each VI's window allows.

mod inspector;
mod packetizer;
mod quantum;
mod window;

use viaduct_abi::commands::level;
use viaduct_abi::via::control;

use self::packetizer::{Connection, Packetizer};
use self::quantum::Quantum;
use self::window::{Throttle, Window};
use super::items::{Conduct, Cursor, Feedback, Issued, Record, Reposition, Step, Visit, Work};
use crate::bundles::formats::ViSnapshot;
use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Job {
    /// It concerns the entry on offer, and `feedback` gives only its VI.
    work: Bit,
    feedback: Feedback,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Context {
    running: Bit,
    /// An entry has failed, so nothing after it may be sent.
    halted: Bit,
    /// It has given way while it waits for its peer, and its next feedback wakes it.
    parked: Bit,
    /// The peer was not ready, and has taken nothing since. The VI sends one packet and parks.
    on_trial: Bit,
    connection: Connection,
    /// The next packet to send.
    cursor: Cursor,
    window: Window,
    read_limit: Bits<5>,
}

/// Sends one packet of the entry on offer at a time, and takes feedback between packets.
///
/// It keeps the entry for as long as no other VI of its lane waits. Otherwise, once the VI has had its quantum
/// or cannot send, it drops the entry and has the scheduler fetch it again later, so one VI's
/// stall holds up no other. Entries that are not the VI's next are dropped.
///
/// For the sake of another lane it drops nothing, and only gives the entry back between packets.
///
/// An atomic waits for the one before it, as the peer keeps only one result to repeat. It and a
/// Read request also wait while the peer has as many to answer as it serves.
///
/// An inline packet takes six cycles, and one with a single segment nine. Feedback fits into the
/// gap between two packets, unless it comes just then.
#[derive(LogicBlock, Default)]
pub struct Requester {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    pub snapshot: Signal<Out, Bits<192>>,
    pub work: Sink<Work>,
    /// Announces `work` by a cycle, in which its VI's context is read.
    pub coming: Signal<In, Bit>,
    pub coming_vi: Signal<In, Bits<16>>,
    pub contended: Signal<In, Bit>,
    pub visit: Signal<In, Visit>,
    pub conduct: Signal<Out, Conduct>,
    /// Some lane has stalled, and is passed over for now.
    pub resting: Signal<In, Bit>,
    pub shared: Signal<In, Bit>,
    pub feedback: Sink<Feedback>,
    pub repositions: Source<Reposition>,
    pub issued: Source<Issued>,
    /// See [`Throttle`].
    pub allowance: Signal<In, Bits<10>>,
    /// The data of a finished Read or atomic may not have reached the host yet.
    pub placing: Signal<In, Bit>,
    pub fragments: Source<Fragment>,
    pub tpt: TptClient,
    pub dma: ReadClient,
    pub step: Signal<Out, Step>,
    pub idle: Signal<Out, Bit>,
    contexts: Table<Job, Context>,
    packetizer: Packetizer,
    throttle: Throttle,
    quantum: Quantum,
    reposition: Stage<Reposition>,
    issue: Stage<Issued>,
    /// The entry on offer has a job in the table.
    admitted: Reg<Bit>,
    sending: Reg<Bit>,
    /// The job has started no packet. That is known too late to give its row back in the same cycle.
    returning: Reg<Bit>,
    /// Cycles for which entries have waited and none has moved. When they are all ones, a VI gives
    /// way even to nobody, so that the card can fall idle.
    waited: Reg<Bits<10>>,
    found: DataReg<ViSnapshot>,
    job: Signal<Local, Job>,
    wants_job: Signal<Local, Bit>,
    vi: Signal<Local, Context>,
    record: Signal<Local, Record>,
    fence: Signal<Local, Bits<16>>,
    blocked: Signal<Local, Bit>,
    rests: Signal<Local, Bit>,
    within_interval: Signal<Local, Bits<25>>,
    turn_over: Signal<Local, Bit>,
}

impl Requester {
    pub fn new(vis: usize) -> Self {
        Self {
            contexts: Table::new(vis),
            ..Self::default()
        }
    }
}

impl Logic for Requester {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(
            self, clock, packetizer, throttle, quantum, reposition, issue
        );
        dff_setup!(self, clock, contexts, admitted, sending);
        dff_setup!(self, clock, returning, waited, found);
        self.snapshot.next = self.found.q.val().into();
        Source::<Reposition>::link(&mut self.repositions, &mut self.reposition.source);
        Source::<Issued>::link(&mut self.issued, &mut self.issue.source);
        Source::<Fragment>::link(&mut self.fragments, &mut self.packetizer.fragments);
        TptClient::link(&mut self.tpt, &mut self.packetizer.tpt);
        ReadClient::link(&mut self.dma, &mut self.packetizer.dma);
        self.idle.next = self.contexts.idle.val();

        // Feedback goes first, so none from an old connection is left when a token starts a new one.
        self.job.next.work = !self.feedback.valid.val();
        self.job.next.feedback = self.feedback.data.val();
        if !self.feedback.valid.val() {
            self.job.next.feedback.vi = self.coming_vi.val();
            if self.work.valid.val() {
                self.job.next.feedback.vi = self.work.data.val().vi;
            }
        }
        self.wants_job.next =
            self.coming.val() || (self.work.valid.val() && !self.admitted.q.val());
        self.contexts.sink.data.next = self.job.val();
        self.contexts.index.next = self.job.val().feedback.vi;
        self.contexts.sink.valid.next = self.feedback.valid.val() || self.wants_job.val();
        self.feedback.ready.next = self.contexts.sink.ready.val();
        if self.contexts.sink.ready.val() && self.wants_job.val() && !self.feedback.valid.val() {
            self.admitted.d.next = true;
        }

        self.job.next = self.contexts.job.val();
        self.vi.next = self.contexts.q.val();
        self.record.next = self.packetizer.record.val();
        self.fence.next = self.work.data.val().entry.control & control::FENCE.to_bits();
        self.throttle.window.next = self.vi.val().window;
        self.throttle.allowance.next = self.allowance.val();
        self.throttle.read_limit.next = self.vi.val().read_limit;
        self.throttle.contended.next = self.contended.val();
        self.throttle.feedback.next = self.job.val().feedback;
        self.throttle.record.next = self.record.val();
        self.throttle.asks.next = self.packetizer.asks.val();
        self.blocked.next = self.throttle.closed.val()
            || (self.work.data.val().entry.atomic.any() && self.vi.val().window.atomic)
            || (self.vi.val().window.reads_full
                && (self.work.data.val().entry.atomic.any()
                    || self.work.data.val().entry.control.get_bits::<2>(0)
                        == control::OP_RDMA_READ.to_bits()))
            || (self.fence.val().any()
                && self.vi.val().cursor.offset == 0
                && (self.vi.val().window.in_flight.any() || self.placing.val()));
        self.quantum.lane.next = self.visit.val().lane;
        self.quantum.offered.next = self.work.valid.val();
        self.quantum.vi.next = self.work.data.val().vi;
        self.quantum.sends.next = self.packetizer.finished.val() && !self.work.data.val().token;
        self.quantum.weight.next = self.record.val().weight;
        self.quantum.gives_way.next = false;
        // A turn ends with a packet that asks for an ACK, or its time-out would run in the line.
        self.within_interval.next =
            self.vi.val().cursor.offset & (tuning::ACK_INTERVAL_BYTES.to_bits::<25>() - 1);
        self.turn_over.next = self.quantum.used_up.val() && self.within_interval.val() == 0;
        self.rests.next = self.job.val().feedback.rest && self.vi.val().running;

        self.packetizer.start.next = false;
        self.packetizer.work.next = self.work.data.val();
        self.packetizer.connection.next = self.vi.val().connection;
        self.packetizer.cursor.next = self.vi.val().cursor;
        // The shaper may hold a function after any packet, for longer than a time-out.
        self.packetizer.pressed.next = self.throttle.pressed.val() || self.shared.val();
        self.reposition.sink.valid.next = false;
        self.reposition.sink.data.next.vi = self.job.val().feedback.vi;
        self.reposition.sink.data.next.index = self.vi.val().cursor.index;
        self.reposition.sink.data.next.paused = false;
        self.reposition.sink.data.next.single = self.vi.val().on_trial;
        self.issue.sink.valid.next = self.packetizer.finished.val();
        self.issue.sink.data.next.token = self.work.data.val().token;
        self.issue.sink.data.next.vi = self.work.data.val().vi;
        self.issue.sink.data.next.epoch = self.vi.val().cursor.epoch;
        self.issue.sink.data.next.record = self.record.val();
        self.work.ready.next = false;
        self.contexts.done.next = false;
        self.step.next = ZERO.val();
        self.conduct.next = ZERO.val();
        self.conduct.next.walks = self.packetizer.walks.val();

        if self.contexts.active.val() && !self.job.val().work {
            if self.job.val().feedback.slow {
                self.contexts.done.next = true;
                self.contexts.d.next.window = self.throttle.after_congestion.val();
            } else if self.reposition.sink.ready.val() {
                self.contexts.done.next = true;
                self.reposition.sink.valid.next = self.vi.val().running
                    && (self.vi.val().parked || self.job.val().feedback.resend);
                self.contexts.d.next.parked = self.rests.val();
                self.step.next.parks = self.rests.val() && !self.vi.val().parked;
                self.step.next.unparks = self.vi.val().parked && !self.rests.val();
                self.reposition.sink.data.next.paused = self.rests.val();
                self.reposition.sink.data.next.single =
                    self.vi.val().on_trial && self.job.val().feedback.resend;
                self.contexts.d.next.on_trial =
                    self.rests.val() || (self.vi.val().on_trial && self.job.val().feedback.resend);
                self.contexts.d.next.window = self.throttle.after_feedback.val();
                if self.job.val().feedback.resend {
                    self.contexts.d.next.cursor = self.job.val().feedback.cursor;
                    self.contexts.d.next.halted = false;
                    self.reposition.sink.data.next.index = self.job.val().feedback.cursor.index;
                }
            }
        } else if self.returning.q.val() {
            self.contexts.done.next = true;
            self.returning.d.next = false;
        } else if self.contexts.active.val() && !self.sending.q.val() {
            if self.work.data.val().token {
                self.packetizer.start.next = self.issue.sink.ready.val();
            } else if !self.vi.val().running
                || self.vi.val().halted
                || self.vi.val().parked
                || self.work.data.val().index != self.vi.val().cursor.index
            {
                self.work.ready.next = true;
                // A wild doorbell may have announced thousands more, which need not be fetched.
                self.reposition.sink.valid.next = self.vi.val().halted;
                self.reposition.sink.data.next.paused = true;
            } else if ((self.contended.val() || self.waited.q.val().all())
                && (self.blocked.val() || self.turn_over.val()))
                || (self.visit.val().barred && self.visit.val().flushing)
            {
                if self.reposition.sink.ready.val() {
                    self.work.ready.next = true;
                    self.quantum.gives_way.next = true;
                    self.reposition.sink.valid.next = true;
                    if self.blocked.val() && self.vi.val().window.in_flight.any() {
                        self.contexts.d.next.parked = true;
                        self.step.next.parks = true;
                        self.reposition.sink.data.next.paused = true;
                    }
                }
            } else {
                self.step.next.blocked = self.blocked.val();
                self.packetizer.start.next =
                    !self.blocked.val() && !self.visit.val().barred && self.issue.sink.ready.val();
                self.conduct.next.stalls = self.blocked.val();
                self.conduct.next.yields =
                    self.visit.val().barred || (self.blocked.val() && self.visit.val().crowded);
            }
            // Unless a packet starts, the row goes back, so that feedback can get in.
            self.sending.d.next = self.packetizer.start.val();
            self.returning.d.next = !self.packetizer.start.val();
            self.admitted.d.next = self.packetizer.start.val();
            self.conduct.next.starts = self.packetizer.start.val();
            self.step.next.starts = self.packetizer.start.val();
        } else if self.packetizer.finished.val() {
            self.contexts.done.next = true;
            self.admitted.d.next = false;
            self.sending.d.next = false;
            if !self.work.data.val().token {
                self.conduct.next.yields = self.visit.val().over;
                self.conduct.next.stalls = self.record.val().errors.any();
                self.contexts.d.next.window = self.throttle.after_packet.val();
                // The scheduler has paused it already.
                self.contexts.d.next.parked = self.vi.val().on_trial;
                self.step.next.parks = self.vi.val().on_trial;
                self.work.ready.next = self.vi.val().on_trial;
                self.contexts.d.next.halted = self.record.val().errors.any()
                    && (self.record.val().missing || !self.vi.val().connection.unreliable);
                self.contexts.d.next.cursor.psn =
                    self.vi.val().cursor.psn + bit_cast::<24, _>(self.packetizer.psns.val());
                if self.record.val().probe {
                    self.contexts.d.next.cursor.probed = true;
                } else {
                    self.contexts.d.next.cursor.offset =
                        self.vi.val().cursor.offset + bit_cast::<25, _>(self.record.val().length);
                }
                if self.record.val().last {
                    self.work.ready.next = true;
                    self.contexts.d.next.cursor.index = self.vi.val().cursor.index + 1;
                    self.contexts.d.next.cursor.offset = 0.into();
                    self.contexts.d.next.cursor.probed = false;
                }
            } else {
                self.work.ready.next = true;
                self.found.d.next = ZERO.val();
                self.found.d.next.sent = self.vi.val().cursor.index;
                self.found.d.next.send_psn = self.vi.val().cursor.psn;
                self.found.d.next.window_kib = bit_cast::<8, _>(self.vi.val().window.size >> 10);
                self.found.d.next.halted = self.vi.val().halted;
                if self.vi.val().parked && self.vi.val().window.in_flight.any() {
                    self.found.d.next.parked = true;
                    self.found.d.next.fenced =
                        !self.throttle.closed.val() && !self.vi.val().window.reads_full;
                }
                if self.order.val().stop {
                    self.step.next.unparks = self.vi.val().parked && !self.order.val().fresh;
                    self.contexts.d.next = ZERO.val();
                    self.contexts.d.next.running = self.order.val().start;
                    self.contexts.d.next.window.size = tuning::WINDOW_BYTES.to_bits();
                    self.contexts.d.next.cursor.index = self.order.val().setup.send_index;
                    self.contexts.d.next.cursor.psn = self.order.val().setup.send_psn;
                    self.contexts.d.next.read_limit = self.order.val().setup.read_limit;
                    self.contexts.d.next.connection.function = self.order.val().function;
                    self.contexts.d.next.connection.raw = self.order.val().raw;
                    self.contexts.d.next.connection.unreliable =
                        self.order.val().setup.level == level::UNRELIABLE.to_bits();
                    self.contexts.d.next.connection.route.mac = self.order.val().setup.peer_mac;
                    self.contexts.d.next.connection.route.ip = self.order.val().setup.peer_ip;
                    self.contexts.d.next.connection.route.qpn = self.order.val().setup.peer_qpn;
                    self.contexts.d.next.connection.log_mtu = self.order.val().setup.log_mtu;
                    self.contexts.d.next.connection.max_transfer =
                        self.order.val().setup.max_transfer.get_bits::<25>(0);
                }
                if self.order.val().update {
                    self.contexts.d.next.connection.tag = self.order.val().setup.tag;
                }
            }
        }
        if self.work.ready.val() || self.sending.q.val() {
            self.waited.d.next = 0.into();
        } else if (self.work.valid.val() || self.resting.val()) && !self.waited.q.val().all() {
            self.waited.d.next = self.waited.q.val() + 1;
        }
    }
}
