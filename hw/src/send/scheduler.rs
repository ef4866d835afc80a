//! Decides which VI's entries are fetched next.

use super::items::{Batch, Reposition, Supply};
use crate::bundles::formats::{ViSnapshot, WorkEntry};
use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Reason {
    Doorbell,
    Reposition,
    Turn,
    Token,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Job {
    reason: Reason,
    vi: Bits<16>,
    /// The producer index, or the new position.
    index: Bits<16>,
    function: Bits<4>,
    page: Bits<6>,
    pushed: Bit,
    paused: Bit,
    single: Bit,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Context {
    running: Bit,
    paused: Bit,
    /// Its next turn fetches one entry and pauses it.
    single: Bit,
    /// The VI is in the waiting line. That outlasts a connection, as nothing leaves the middle.
    in_line: Bit,
    function: Bits<4>,
    page: Bits<6>,
    ring: Bits<64>,
    log_depth: Bits<4>,
    producer: Bits<16>,
    /// The next entry to fetch.
    index: Bits<16>,
}

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum State {
    Begin,
    Count,
    Grant,
}

/// Keeps the VIs that have entries in a line, and fetches a batch for each in turn.
///
/// It fetches ahead of the requester, which drops what it cannot use and repositions the VI. A
/// doorbell or a reposition takes one cycle and a turn three, and each waits three cycles first.
/// It never waits for the stages after it, so they can always wait for it.
#[derive(LogicBlock, Default)]
pub struct Scheduler {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    pub launch: Signal<In, Bit>,
    pub snapshot: Signal<Out, Bits<192>>,
    pub doorbells: Sink<Doorbell>,
    pub pushed: Sink<WorkEntry>,
    pub repositions: Sink<Reposition>,
    pub fetches: Source<RowRequest>,
    /// The pushed entries that are used.
    pub pushes: Source<WorkEntry>,
    /// A batch for each fetch, push and token, in order. It cannot be stalled.
    pub batch: Signal<Out, Batch>,
    pub batch_valid: Signal<Out, Bit>,
    /// At least three more batches fit.
    pub room: Signal<In, Bit>,
    /// The line holds a VI other than that of the latest batch.
    pub others_wait: Signal<Out, Bit>,
    pub doorbells_ignored: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    jobs: Arbiter<Job, 4>,
    contexts: Table<Job, Context>,
    line: Fifo<Bits<16>>,
    fetch: Stage<RowRequest>,
    push: Stage<WorkEntry>,
    state: Reg<State>,
    token_waits: Reg<Bit>,
    turn_under_way: Reg<Bit>,
    latest_vi: Reg<Bits<16>>,
    slot: DataReg<Bits<16>>,
    backlog: DataReg<Bits<16>>,
    count: DataReg<Bits<4>>,
    found: DataReg<ViSnapshot>,
    job: Signal<Local, Job>,
    vi: Signal<Local, Context>,
    depth: Signal<Local, Bits<16>>,
    to_ring_end: Signal<Local, Bits<16>>,
    following: Signal<Local, Bits<16>>,
    may_take_turn: Signal<Local, Bit>,
    wants_turn: Signal<Local, Bit>,
}

impl Scheduler {
    pub fn new(vis: usize) -> Self {
        Self {
            contexts: Table::new(vis),
            line: Fifo::new(vis),
            ..Self::default()
        }
    }
}

impl Logic for Scheduler {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, jobs, line, fetch, push);
        dff_setup!(
            self,
            clock,
            contexts,
            state,
            token_waits,
            turn_under_way,
            latest_vi
        );
        dff_setup!(self, clock, slot, backlog, count, found);
        self.snapshot.next = self.found.q.val().into();
        Source::<Job>::join(&mut self.jobs.source, &mut self.contexts.sink);
        Source::<RowRequest>::link(&mut self.fetches, &mut self.fetch.source);
        Source::<WorkEntry>::link(&mut self.pushes, &mut self.push.source);
        self.contexts.index.next = self.jobs.source.data.val().vi;
        self.others_wait.next = self.line.count.val() > 1
            || (self.line.source.valid.val()
                && self.line.source.data.val() != self.latest_vi.q.val());
        self.idle.next = self.contexts.idle.val() && self.line.count.val() == 0;

        for i in 0..4 {
            self.jobs.sinks[i].data.next = ZERO.val();
        }
        self.jobs.sinks[0].valid.next = self.doorbells.valid.val();
        self.jobs.sinks[0].data.next.reason = Reason::Doorbell;
        self.jobs.sinks[0].data.next.vi = self.doorbells.data.val().vi;
        self.jobs.sinks[0].data.next.index = self.doorbells.data.val().producer;
        self.jobs.sinks[0].data.next.function = self.doorbells.data.val().function;
        self.jobs.sinks[0].data.next.page = self.doorbells.data.val().page;
        self.jobs.sinks[0].data.next.pushed = self.doorbells.data.val().pushed;
        self.doorbells.ready.next = self.jobs.sinks[0].ready.val();

        self.jobs.sinks[1].valid.next = self.repositions.valid.val();
        self.jobs.sinks[1].data.next.reason = Reason::Reposition;
        self.jobs.sinks[1].data.next.vi = self.repositions.data.val().vi;
        self.jobs.sinks[1].data.next.index = self.repositions.data.val().index;
        self.jobs.sinks[1].data.next.paused = self.repositions.data.val().paused;
        self.jobs.sinks[1].data.next.single = self.repositions.data.val().single;
        self.repositions.ready.next = self.jobs.sinks[1].ready.val();

        // A turn starts only when its fetch and its batch are sure to find room.
        self.may_take_turn.next =
            !self.turn_under_way.q.val() && self.fetch.sink.ready.val() && self.room.val();
        self.jobs.sinks[2].valid.next = self.line.source.valid.val() && self.may_take_turn.val();
        self.jobs.sinks[2].data.next.reason = Reason::Turn;
        self.jobs.sinks[2].data.next.vi = self.line.source.data.val();
        self.line.source.ready.next = self.jobs.sinks[2].ready.val();
        if self.jobs.sinks[2].ready.val() {
            self.turn_under_way.d.next = true;
        }

        self.jobs.sinks[3].valid.next = self.token_waits.q.val();
        self.jobs.sinks[3].data.next.reason = Reason::Token;
        self.jobs.sinks[3].data.next.vi = self.order.val().vi;
        self.token_waits.d.next =
            self.launch.val() || (self.token_waits.q.val() && !self.jobs.sinks[3].ready.val());

        self.job.next = self.contexts.job.val();
        self.vi.next = self.contexts.q.val();
        self.depth.next = bits::<16>(1) << self.vi.val().log_depth;
        self.to_ring_end.next = self.depth.val() - self.slot.q.val();
        self.following.next = self.vi.val().index + 1;

        self.batch_valid.next = false;
        self.batch.next.supply = Supply::Ring;
        self.batch.next.vi = self.job.val().vi;
        self.batch.next.index = self.vi.val().index;
        self.batch.next.count = 1.into();
        self.batch.next.phase = !self.vi.val().index.get_bit(self.vi.val().log_depth.index());
        self.fetch.sink.valid.next = false;
        self.fetch.sink.data.next.function = self.vi.val().function;
        self.fetch.sink.data.next.iova =
            self.vi.val().ring + (bit_cast::<64, _>(self.slot.q.val()) << 6);
        self.fetch.sink.data.next.rows = self.count.q.val();
        self.push.sink.valid.next = false;
        self.push.sink.data.next = self.pushed.data.val();
        self.pushed.ready.next = false;
        self.doorbells_ignored.next = false;
        self.contexts.done.next = true;
        self.wants_turn.next = false;

        if self.contexts.active.val() {
            match self.job.val().reason {
                Reason::Doorbell => {
                    self.pushed.ready.next = self.job.val().pushed;
                    if !self.vi.val().running
                        || self.job.val().page != self.vi.val().page
                        || self.job.val().function != self.vi.val().function
                    {
                        self.doorbells_ignored.next = true;
                    } else {
                        self.contexts.d.next.producer = self.job.val().index;
                        if self.job.val().pushed
                            && self.job.val().index == self.following.val()
                            && !self.vi.val().paused
                            && self.push.sink.ready.val()
                            && self.room.val()
                        {
                            self.contexts.d.next.index = self.job.val().index;
                            self.push.sink.valid.next = true;
                            self.batch_valid.next = true;
                        } else {
                            self.wants_turn.next = !self.vi.val().paused;
                        }
                    }
                    self.batch.next.supply = Supply::Push;
                }
                Reason::Reposition => {
                    self.contexts.d.next.index = self.job.val().index;
                    self.contexts.d.next.paused = self.job.val().paused;
                    self.contexts.d.next.single = self.job.val().single;
                    self.wants_turn.next = self.vi.val().running && !self.job.val().paused;
                }
                Reason::Turn => match self.state.q.val() {
                    State::Begin => {
                        self.contexts.done.next = false;
                        self.contexts.d.next.in_line = false;
                        self.slot.d.next = self.vi.val().index & (self.depth.val() - 1);
                        self.backlog.d.next = self.vi.val().producer - self.vi.val().index;
                        if !self.vi.val().running || self.vi.val().paused {
                            self.backlog.d.next = 0.into();
                        }
                        self.state.d.next = State::Count;
                    }
                    State::Count => {
                        self.contexts.done.next = false;
                        self.count.d.next = tuning::BATCH_ENTRIES.to_bits();
                        if self.to_ring_end.val() < tuning::BATCH_ENTRIES.to_bits() {
                            self.count.d.next = bit_cast::<4, _>(self.to_ring_end.val());
                        }
                        if self.backlog.q.val() < tuning::BATCH_ENTRIES.to_bits()
                            && self.backlog.q.val() < self.to_ring_end.val()
                        {
                            self.count.d.next = bit_cast::<4, _>(self.backlog.q.val());
                        }
                        if self.vi.val().single && self.backlog.q.val().any() {
                            self.count.d.next = 1.into();
                            self.contexts.d.next.paused = true;
                        }
                        self.state.d.next = State::Grant;
                    }
                    _ => {
                        self.contexts.d.next.index =
                            self.vi.val().index + bit_cast::<16, _>(self.count.q.val());
                        self.batch.next.count = self.count.q.val();
                        self.batch_valid.next = self.count.q.val().any();
                        self.fetch.sink.valid.next = self.count.q.val().any();
                        self.wants_turn.next = !self.vi.val().paused
                            && self.backlog.q.val() != bit_cast::<16, _>(self.count.q.val());
                        self.turn_under_way.d.next = false;
                        self.state.d.next = State::Begin;
                    }
                },
                Reason::Token => {
                    self.batch.next.supply = Supply::Token;
                    self.batch_valid.next = true;
                    self.found.d.next = ZERO.val();
                    self.found.d.next.posted = self.vi.val().producer;
                    if self.order.val().stop {
                        self.contexts.d.next.running = self.order.val().start;
                        self.contexts.d.next.paused = false;
                        self.contexts.d.next.single = false;
                        self.contexts.d.next.in_line =
                            self.vi.val().in_line && !self.order.val().fresh;
                        self.contexts.d.next.function = self.order.val().function;
                        self.contexts.d.next.page = self.order.val().setup.page;
                        self.contexts.d.next.ring = self.order.val().setup.send_ring;
                        self.contexts.d.next.log_depth = self.order.val().setup.log_send_depth;
                        self.contexts.d.next.producer = self.order.val().setup.send_index;
                        self.contexts.d.next.index = self.order.val().setup.send_index;
                    }
                }
            }
        }
        if self.batch_valid.val() {
            self.latest_vi.d.next = self.job.val().vi;
        }

        // The line has a place for every VI, so it is never full.
        self.line.sink.data.next = self.job.val().vi;
        self.line.sink.valid.next = self.wants_turn.val() && !self.vi.val().in_line;
        if self.wants_turn.val() {
            self.contexts.d.next.in_line = true;
        }
    }
}
