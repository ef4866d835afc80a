//! Decides which VI's entries are fetched next.

mod lines;

use self::lines::Lines;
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
    /// The one that has rung, or whose line the turn comes from.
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
    /// The VI is in a line. That outlasts a connection, as nothing leaves the middle.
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

/// Keeps each function's VIs that have entries in a line, and grants a batch to each in turn. The
/// functions whose lanes have room take turns too.
///
/// It fetches ahead of the requester, which drops what it cannot use and repositions the VI. A
/// doorbell or a reposition takes one cycle and a turn three, and each waits three cycles first.
/// A push or a token waits while entries arrive from a ring. It never waits for the requester, so
/// that can always wait for it.
#[derive(LogicBlock, Default)]
pub struct Scheduler {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    pub launch: Signal<In, Bit>,
    pub snapshot: Signal<Out, Bits<192>>,
    pub doorbells: Sink<Doorbell>,
    pub pushed: Sink<WorkEntry>,
    pub repositions: Sink<Reposition>,
    /// A batch for each fetch, push and token, in order. It cannot be stalled.
    pub batch: Signal<Out, Batch>,
    pub batch_valid: Signal<Out, Bit>,
    /// Where its entries lie in the ring.
    pub iova: Signal<Out, Bits<64>>,
    /// Its entry, if that was pushed.
    pub entry: Signal<Out, WorkEntry>,
    /// These four are those of the [`Dispatcher`](super::dispatcher::Dispatcher).
    pub room: Signal<In, Bits<9>>,
    pub push_room: Signal<In, Bits<9>>,
    pub can_fetch: Signal<In, Bit>,
    pub can_push: Signal<In, Bit>,
    /// The functions whose lines hold a VI other than that of their latest batch.
    pub others_wait: Signal<Out, Bits<9>>,
    pub doorbells_ignored: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    jobs: Arbiter<Job, 4>,
    contexts: Table<Job, Context>,
    lines: Lines,
    state: Reg<State>,
    token_waits: Reg<Bit>,
    turn_under_way: Reg<Bit>,
    slot: DataReg<Bits<16>>,
    backlog: DataReg<Bits<16>>,
    count: DataReg<Bits<4>>,
    found: DataReg<ViSnapshot>,
    job: Signal<Local, Job>,
    vi: Signal<Local, Context>,
    depth: Signal<Local, Bits<16>>,
    to_ring_end: Signal<Local, Bits<16>>,
    following: Signal<Local, Bits<16>>,
    lane: Signal<Local, Bits<4>>,
    wants_turn: Signal<Local, Bit>,
}

impl Scheduler {
    pub fn new(vis: usize) -> Self {
        Self {
            contexts: Table::new(vis),
            lines: Lines::new(vis),
            ..Self::default()
        }
    }
}

impl Logic for Scheduler {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, jobs, lines);
        dff_setup!(self, clock, contexts, state, token_waits, turn_under_way);
        dff_setup!(self, clock, slot, backlog, count, found);
        self.snapshot.next = self.found.q.val().into();
        Source::<Job>::join(&mut self.jobs.source, &mut self.contexts.sink);
        self.contexts.index.next = self.jobs.source.data.val().vi;
        self.others_wait.next = self.lines.others_wait.val();
        self.idle.next = self.contexts.idle.val() && self.lines.idle.val();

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
        self.lines.room.next = self.room.val();
        self.jobs.sinks[2].valid.next =
            self.lines.offers.val() && self.can_fetch.val() && !self.turn_under_way.q.val();
        self.jobs.sinks[2].data.next.reason = Reason::Turn;
        self.jobs.sinks[2].data.next.vi = self.lines.first.val();
        self.jobs.sinks[2].data.next.function = self.lines.offered.val();
        self.lines.begins.next = self.jobs.sinks[2].ready.val();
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
        self.lane.next = self.vi.val().function;
        if self.job.val().reason == Reason::Token {
            self.lane.next = self.order.val().function;
        }
        self.lines.vi.next = self.job.val().vi;
        self.lines.lane.next = self.lane.val();
        self.lines.leaves.next = false;
        self.depth.next = bits::<16>(1) << self.vi.val().log_depth;
        self.to_ring_end.next = self.depth.val() - self.slot.q.val();
        self.following.next = self.vi.val().index + 1;

        self.batch_valid.next = false;
        self.batch.next.supply = Supply::Ring;
        self.batch.next.function = self.lane.val();
        self.batch.next.changes = self.lines.changes.val();
        self.batch.next.vi = self.job.val().vi;
        self.batch.next.index = self.vi.val().index;
        self.batch.next.count = 1.into();
        self.batch.next.phase = !self.vi.val().index.get_bit(self.vi.val().log_depth.index());
        self.iova.next = self.vi.val().ring + (bit_cast::<64, _>(self.slot.q.val()) << 6);
        self.entry.next = self.pushed.data.val();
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
                            && bit_cast::<1, 9>(self.push_room.val() >> self.job.val().function)
                                == 1
                        {
                            self.pushed.ready.next = self.can_push.val();
                            self.contexts.done.next = self.can_push.val();
                            self.batch_valid.next = self.can_push.val();
                            if self.can_push.val() {
                                self.contexts.d.next.index = self.job.val().index;
                            }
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
                        self.lines.leaves.next = true;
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
                        // A VI that has passed to another function first moves to that one's line.
                        if self.job.val().function != self.vi.val().function {
                            self.count.d.next = 0.into();
                        } else if self.vi.val().single && self.backlog.q.val().any() {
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
                        self.wants_turn.next = !self.vi.val().paused
                            && self.backlog.q.val() != bit_cast::<16, _>(self.count.q.val());
                        self.turn_under_way.d.next = false;
                        self.state.d.next = State::Begin;
                    }
                },
                Reason::Token => {
                    self.batch.next.supply = Supply::Token;
                    self.batch.next.changes = true;
                    self.batch_valid.next = self.can_push.val();
                    self.contexts.done.next = self.can_push.val();
                    self.found.d.next = ZERO.val();
                    self.found.d.next.posted = self.vi.val().producer;
                    if self.order.val().stop && self.can_push.val() {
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
        self.lines.granted.next = self.batch_valid.val();
        self.lines.joins.next = self.wants_turn.val() && !self.vi.val().in_line;
        if self.wants_turn.val() {
            self.contexts.d.next.in_line = true;
        }
    }
}
