//! Keeps account of each pool's buffers, and decides what to read.

use super::lobby::{Job, Lobby, Reason};
use super::{Booking, Fetch, Fill, Low, Stock, Wish};
use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Step {
    Update,
    /// Finds what the pool now needs, and ends the job if that is nothing.
    Review,
    Warn,
    Size,
    Read,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Pool {
    running: Bit,
    /// Flips at each start, which voids the reads from before it.
    generation: Bit,
    function: Bits<4>,
    ring: Bits<64>,
    log_depth: Bits<4>,
    /// Counts of entries: those that VIs have kept, that have come onto the shelf, that reads have
    /// asked for, and that are known to be posted.
    taken: Bits<16>,
    filled: Bits<16>,
    asked: Bits<16>,
    producer: Bits<16>,
    /// `producer` less `taken`. Worked out anew, it would lie on the path that ends a job.
    free: Bits<16>,
    /// The latest read did not find all that was announced, so nothing is read ahead until the next doorbell.
    stalled: Bit,
    failed: Bit,
    /// 0 unless the pool is armed.
    mark: Bits<16>,
}

/// Takes a job every two cycles, and three more for each read that it starts.
///
/// What doorbells announce is read ahead, up to eight entries at a time and as far as the shelf has
/// room. An entry that none has announced is read only when a VI wants it. No job waits for a read
/// to end.
#[derive(LogicBlock, Default)]
pub(super) struct Ledger {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    pub launch: Signal<In, Bit>,
    pub settled: Signal<Out, Bit>,
    pub doorbells: Sink<PoolDoorbell>,
    pub nudges: Sink<Bits<6>>,
    pub wishes: Sink<Wish>,
    pub exhausted: Signal<In, Bit>,
    pub stock: Signal<Out, Stock>,
    /// Where the next buffer of the job's pool belongs on the shelf.
    pub place: Signal<Out, Bits<16>>,
    /// While `reviewing`: that pool has a buffer on the shelf, or could not be read.
    pub reviewing: Signal<Out, Bit>,
    pub stocked: Signal<Out, Bit>,
    pub fetches: Source<Fetch>,
    pub has_rows: Signal<In, Bit>,
    pub fills: Sink<Fill>,
    pub booking: Signal<Out, Booking>,
    pub reads: Signal<Out, Bits<6>>,
    pub lows: Source<Low>,
    pub debtors: Signal<In, Bits<9>>,
    pub idle: Signal<Out, Bit>,
    lobby: Lobby,
    pools: Table<Job, Pool>,
    step: Reg<Step>,
    commanded: Reg<Bit>,
    unbooked: Reg<Bits<6>>,
    /// A VI wants the pool's next entry, announced or not.
    wanted: DataReg<Bit>,
    in_debt: DataReg<Bit>,
    /// The read to start: where, and its entries less one.
    iova: DataReg<Bits<64>>,
    extra: DataReg<Bits<3>>,
    job: Signal<Local, Job>,
    fill: Signal<Local, Fill>,
    pool: Signal<Local, Pool>,
    /// One less than the ring's depth, and the entries of the ring that follow the next to read.
    mask: Signal<Local, Bits<16>>,
    rest: Signal<Local, Bits<16>>,
    gain: Signal<Local, Bits<16>>,
    /// The entries that are on the shelf or on their way to it.
    ahead: Signal<Local, Bits<6>>,
    /// The entries that are announced and not asked for, less one; negative if there are none.
    announced: Signal<Local, Bits<16>>,
}

impl Ledger {
    pub fn new(pools: usize) -> Self {
        Self {
            pools: Table::new(pools),
            ..Self::default()
        }
    }
}

impl Logic for Ledger {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, lobby);
        dff_setup!(self, clock, pools, step, commanded, unbooked);
        dff_setup!(self, clock, wanted, in_debt, iova, extra);
        Sink::<Fill>::link(&mut self.fills, &mut self.lobby.fills);
        Sink::<Wish>::link(&mut self.wishes, &mut self.lobby.wishes);
        Sink::<PoolDoorbell>::link(&mut self.doorbells, &mut self.lobby.doorbells);
        Sink::<Bits<6>>::link(&mut self.nudges, &mut self.lobby.nudges);
        self.lobby.command.next = self.launch.val()
            && (self.order.val().start_pool
                || self.order.val().stop_pool
                || self.order.val().arm_pool);
        self.lobby.subject.next = self.order.val().command.index.get_bits::<6>(0);
        Source::<Job>::join(&mut self.lobby.jobs, &mut self.pools.sink);
        self.pools.index.next = bit_cast::<16, _>(self.lobby.jobs.data.val().fill.pool);
        self.settled.next = !self.commanded.q.val();
        self.reads.next = self.unbooked.q.val();
        self.idle.next =
            self.pools.idle.val() && !self.lobby.jobs.valid.val() && self.unbooked.q.val() == 0;

        self.job.next = self.pools.job.val();
        self.fill.next = self.job.val().fill;
        self.pool.next = self.pools.q.val();
        self.mask.next = !(bits::<16>(0xFFFF) << self.pool.val().log_depth);
        self.rest.next = !self.pool.val().asked & self.mask.val();
        self.gain.next = self.job.val().producer - self.pool.val().producer;
        self.ahead.next =
            self.pool.val().asked.get_bits::<6>(0) - self.pool.val().taken.get_bits::<6>(0);
        self.announced.next = self.pool.val().producer + !self.pool.val().asked;
        self.place.next =
            (bit_cast::<16, _>(self.fill.val().pool) << 5) | (self.pool.val().taken & 31);
        self.reviewing.next = self.step.q.val() == Step::Review;
        self.stocked.next = self.pool.val().running
            && (self.pool.val().filled != self.pool.val().taken || self.pool.val().failed);

        self.lows.valid.next = self.step.q.val() == Step::Warn;
        self.lows.data.next.pool = self.fill.val().pool;
        self.lows.data.next.function = self.pool.val().function;
        self.fetches.valid.next = self.step.q.val() == Step::Read;
        self.fetches.data.next.run.function = self.pool.val().function;
        self.fetches.data.next.iova = self.iova.q.val();
        self.fetches.data.next.run.pool = self.fill.val().pool;
        self.fetches.data.next.run.generation = self.pool.val().generation;
        self.fetches.data.next.run.index = self.pool.val().asked;
        self.fetches.data.next.run.phase = !self
            .pool
            .val()
            .asked
            .get_bit(self.pool.val().log_depth.index());
        self.fetches.data.next.run.extra = self.extra.q.val();
        self.fetches.data.next.run.announced = !self.announced.val().get_bit(15);

        self.stock.next = Stock::Silent;
        self.booking.next = ZERO.val();
        self.booking.next.pool = self.fill.val().pool;
        self.pools.done.next = false;
        match self.step.q.val() {
            Step::Update => {
                if self.pools.active.val() {
                    self.step.d.next = Step::Review;
                    self.wanted.d.next = self.job.val().reason == Reason::Nudge;
                    self.in_debt.d.next =
                        bit_cast::<1, _>(self.debtors.val() >> self.pool.val().function).any();
                    if self.job.val().reason == Reason::Sweep {
                        self.pools.d.next = ZERO.val();
                    } else if self.job.val().reason == Reason::Fill {
                        self.booking.next.valid = true;
                        self.unbooked.d.next = self.unbooked.q.val() - 1;
                        // The reads that were under way behind one that fell short count for nothing.
                        if self.fill.val().generation == self.pool.val().generation
                            && self.fill.val().index == self.pool.val().filled
                        {
                            self.booking.next.exhausted = self.fill.val().short;
                            self.pools.d.next.stalled =
                                self.fill.val().short && self.fill.val().announced;
                            self.pools.d.next.failed = self.fill.val().failed;
                            self.pools.d.next.filled =
                                self.pool.val().filled + bit_cast::<16, _>(self.fill.val().found);
                            if self.fill.val().short {
                                self.pools.d.next.asked = self.pool.val().filled
                                    + bit_cast::<16, _>(self.fill.val().found);
                            }
                            if self.pool.val().producer == self.pool.val().filled {
                                self.pools.d.next.producer = self.pool.val().filled
                                    + bit_cast::<16, _>(self.fill.val().found);
                                self.pools.d.next.free =
                                    self.pool.val().free + bit_cast::<16, _>(self.fill.val().found);
                            }
                        }
                    } else if self.job.val().reason == Reason::Show {
                        if !self.pool.val().running {
                            self.stock.next = Stock::Empty;
                        } else if self.pool.val().filled != self.pool.val().taken {
                            self.stock.next = Stock::Buffer;
                        } else if !self.exhausted.val() {
                            self.stock.next = Stock::Unknown;
                            self.wanted.d.next = true;
                        } else if self.pool.val().failed {
                            self.stock.next = Stock::Unreadable;
                        } else {
                            self.stock.next = Stock::Empty;
                        }
                    } else if self.job.val().reason == Reason::Take {
                        self.pools.d.next.taken = self.pool.val().taken + 1;
                        self.pools.d.next.free = self.pool.val().free - 1;
                    } else if self.job.val().reason == Reason::Doorbell {
                        self.pools.d.next.stalled = false;
                        if !self.gain.val().get_bit(15) {
                            self.pools.d.next.producer = self.job.val().producer;
                            self.pools.d.next.free =
                                self.job.val().producer - self.pool.val().taken;
                        }
                    } else if self.job.val().reason == Reason::Command {
                        if self.order.val().arm_pool {
                            self.pools.d.next.mark = self.order.val().pool_setup.mark;
                        } else if self.order.val().stop_pool {
                            self.pools.d.next.running = false;
                            self.pools.d.next.mark = 0.into();
                        } else {
                            self.pools.d.next = ZERO.val();
                            self.pools.d.next.running = true;
                            self.pools.d.next.generation = !self.pool.val().generation;
                            self.pools.d.next.function = self.order.val().function;
                            self.pools.d.next.ring = self.order.val().pool_setup.ring;
                            self.pools.d.next.log_depth = self.order.val().pool_setup.log_depth;
                        }
                    }
                }
            }
            Step::Review => {
                self.extra.d.next = self.announced.val().get_bits::<3>(0);
                if self.announced.val().get_bit(15) {
                    self.extra.d.next = 0.into();
                } else if self.announced.val().get_bits::<12>(3).any() {
                    self.extra.d.next = 7.into();
                }
                if self.pool.val().free < self.pool.val().mark {
                    self.step.d.next = Step::Warn;
                } else if self.pool.val().running
                    && self.has_rows.val()
                    && !self.unbooked.q.val().get_bit(5)
                    && ((self.wanted.q.val() && self.ahead.val() == 0)
                        || (!self.announced.val().get_bit(15)
                            && !self.pool.val().stalled
                            && !self.in_debt.q.val()
                            && self.ahead.val() <= 24))
                {
                    self.step.d.next = Step::Size;
                } else {
                    self.step.d.next = Step::Update;
                    self.pools.done.next = true;
                    if self.job.val().reason == Reason::Command {
                        self.commanded.d.next = false;
                    }
                }
            }
            Step::Warn => {
                self.pools.d.next.mark = 0.into();
                if self.lows.ready.val() {
                    self.step.d.next = Step::Review;
                }
            }
            Step::Size => {
                self.iova.d.next = self.pool.val().ring
                    + (bit_cast::<64, _>(self.pool.val().asked & self.mask.val()) << 6);
                if self.rest.val() < bit_cast::<16, _>(self.extra.q.val()) {
                    self.extra.d.next = self.rest.val().get_bits::<3>(0);
                }
                self.step.d.next = Step::Read;
            }
            _ => {
                if self.fetches.ready.val() {
                    self.pools.d.next.asked =
                        self.pool.val().asked + bit_cast::<16, _>(self.extra.q.val()) + 1;
                    self.unbooked.d.next = self.unbooked.q.val() + 1;
                    self.step.d.next = Step::Review;
                }
            }
        }
        if self.lobby.command.val() {
            self.commanded.d.next = true;
        }
    }
}
