//! Receives that are posted for no message in particular, and the account of each.

use std::collections::{BTreeMap, VecDeque};

use viaduct_abi::commands::{PoolSetup, ViSetup};
use viaduct_abi::queues::WorkEntry;
use viaduct_abi::via::{DataSegment, status};
use viaduct_hw::bundles::{Operation, Order, PoolEvent};
use viaduct_hw_tests::Value;

use super::exchange::Exchange;
use super::rig::Rig;
use crate::neighbours::{Domain, Finished, Frame, Host, WorkQueue, noise};

/// Where a message has gone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Went {
    Own,
    /// Into the pool's buffer of this number.
    Pool(u16),
}

struct Buffer {
    entry: WorkEntry,
    segments: Vec<DataSegment>,
}

/// Fails the test if a buffer comes back twice, or to a VI that cannot have had it.
#[derive(Default)]
pub struct Stock {
    pub rings: BTreeMap<u8, WorkQueue>,
    /// The buffers that have not come back, by pool and number.
    out: BTreeMap<(u8, u16), Buffer>,
    own: BTreeMap<u16, VecDeque<Buffer>>,
    /// The VI and the receive of each completion, and the VI and the buffer of each return.
    pub filled: Vec<(u16, Went)>,
    pub returned: Vec<(u16, u16)>,
    pub lows: Vec<u8>,
}

impl Stock {
    /// The numbers of a pool's buffers that have not come back.
    pub fn out(&self, pool: u8) -> Vec<u16> {
        let buffers = self.out.range((pool, 0)..=(pool, u16::MAX));
        buffers.map(|((_, number), _)| *number).collect()
    }

    /// The VI's own receives that are not done.
    pub fn own(&self, vi: u16) -> usize {
        self.own.get(&vi).map_or(0, VecDeque::len)
    }

    pub fn forget(&mut self, vi: u16) {
        self.own.remove(&vi);
    }

    pub fn note_low(&mut self, completion: &Value) {
        assert!(!completion.flag("has_descriptor") && !completion.flag("fault"));
        let pool = completion.get("vi") as u8;
        assert!(completion.is("owner.function", Domain::of(keeper_of(pool)).function));
        self.lows.push(pool);
    }

    pub fn take_back(&mut self, completion: &Value, setup: &ViSetup) {
        assert!(!completion.flag("has_descriptor") && !completion.flag("fault"));
        assert!(completion.is("owner.cq", setup.receive_cq));
        assert!(completion.is("owner.page", setup.page));
        let (number, _) = self.remove(completion, setup);
        self.returned.push((completion.get("vi") as u16, number));
    }

    pub fn fill(&mut self, completion: &Value, setup: &ViSetup, payload: &[u8], host: &mut Host) {
        let vi = completion.get("vi") as u16;
        let (went, buffer) = if completion.is("pool_event", PoolEvent::Filled) {
            let (number, buffer) = self.remove(completion, setup);
            (Went::Pool(number), buffer)
        } else {
            let own = self.own.entry(vi).or_default().pop_front();
            (Went::Own, own.expect("a receive of the VI's own"))
        };
        assert!(completion.is("descriptor.address", buffer.entry.descriptor));
        assert!(completion.is("descriptor.handle", buffer.entry.descriptor_handle));
        assert!(host.gather(&buffer.segments).starts_with(payload));
        self.filled.push((vi, went));
    }

    fn remove(&mut self, completion: &Value, setup: &ViSetup) -> (u16, Buffer) {
        let number = completion.get("buffer") as u16;
        let buffer = self.out.remove(&(setup.pool, number));
        assert!(setup.has_pool);
        (number, buffer.expect("a buffer that has not come back"))
    }
}

/// Makes a VI take from `pool`.
pub fn pooled(pool: u8, has_queue: bool) -> impl Fn(&mut ViSetup) {
    move |setup| (setup.has_pool, setup.pool, setup.no_receive_queue) = (true, pool, !has_queue)
}

/// A VI that no test starts, in whose domain the pool's ring lies.
fn keeper_of(pool: u8) -> u16 {
    0x4005 + u16::from(pool)
}

impl Rig {
    pub fn start_pool(&mut self, pool: u8, log_depth: u8) {
        let ring = WorkQueue::new(&mut self.host, keeper_of(pool), log_depth, 0);
        let setup = PoolSetup {
            ring: self.host.iova(ring.handle),
            log_depth,
            mark: self.rng.u16(..),
            ..PoolSetup::default()
        };
        self.stock.rings.insert(pool, ring);
        self.command_pool("start_pool", pool, setup);
    }

    pub fn arm_pool(&mut self, pool: u8, mark: u16) {
        let setup = PoolSetup {
            mark,
            ..PoolSetup::default()
        };
        self.command_pool("arm_pool", pool, setup);
    }

    /// Any later read of its ring fails the test.
    pub fn stop_pool(&mut self, pool: u8) {
        self.run_until(|rig| rig.pool_doorbells.is_empty());
        self.command_pool("stop_pool", pool, PoolSetup::default());
        self.host.withdraw(Domain::of(keeper_of(pool)));
        self.stock.out.retain(|(of, _), _| *of != pool);
    }

    fn command_pool(&mut self, flag: &str, pool: u8, setup: PoolSetup) {
        let order = (Value::of(Order::default()).with(flag, true))
            .with("command.index", pool)
            .with("function", Domain::of(keeper_of(pool)).function)
            .with("pool_setup", setup.to_bytes());
        self.bench.set("order", order);
        self.bench.set("launch", true);
        self.obey();
    }

    /// Posts a buffer that has the number of its entry, and rings no doorbell.
    pub fn post_buffer(&mut self, pool: u8, lengths: &[u32], spoil: fn(&mut WorkEntry)) {
        let mut buffer = self.buffer(Domain::SHARED, lengths);
        let ring = self.stock.rings.get_mut(&pool).unwrap();
        let number = ring.producer;
        buffer.entry.immediate = number.into();
        spoil(&mut buffer.entry);
        ring.post(&mut self.host, buffer.entry);
        self.stock.out.insert((pool, number), buffer);
    }

    pub fn announce(&mut self, pool: u8, producer: u16) {
        let doorbell = self.pool_doorbells.item().with("pool", pool);
        self.pool_doorbells
            .push(doorbell.with("producer", producer));
    }

    /// Posts buffers, and rings for them.
    pub fn supply(&mut self, pool: u8, count: usize, lengths: &[u32]) {
        (0..count).for_each(|_| self.post_buffer(pool, lengths, |_| ()));
        self.announce(pool, self.stock.rings[&pool].producer);
    }

    /// Posts receives to the VI's own queue, and rings no doorbell.
    pub fn post_own(&mut self, vi: u16, count: usize, lengths: &[u32]) {
        for _ in 0..count {
            let buffer = self.buffer(Domain::of(vi), lengths);
            self.post(vi, buffer.entry);
            self.stock.own.entry(vi).or_default().push_back(buffer);
        }
    }

    fn buffer(&mut self, domain: Domain, lengths: &[u32]) -> Buffer {
        let segments = self.host.buffers(domain, lengths);
        let entry = self.host.describe(domain, &segments, false);
        Buffer { entry, segments }
    }

    /// The VI's next message: a Send into whichever receive is in stock.
    pub fn stock_send(&mut self, vi: u16, length: u32, immediate: Option<u32>) -> Exchange {
        let whole = Frame {
            immediate,
            payload: noise(&mut self.rng, length),
            ..Frame::new(vi, Operation::Send, self.vi(vi).psn)
        };
        let mut exchange = self.placing(&whole, &[]);
        exchange.effect.finished = Some(Finished {
            vi,
            status: status::DONE | status::OP_RECEIVE | immediate.map_or(0, |_| status::IMMEDIATE),
            length,
            immediate: immediate.unwrap_or(0),
            ..Finished::default()
        });
        exchange.effect.stocked = Some(whole.payload);
        exchange
    }

    /// Likewise, a Write with immediate data.
    pub fn stock_write(&mut self, vi: u16, length: u32, immediate: u32) -> Exchange {
        let mut exchange = self.write(vi, length, Some(immediate));
        exchange.entry = None;
        exchange.effect.finished.as_mut().unwrap().descriptor = None;
        exchange.effect.stocked = Some(Vec::new());
        exchange
    }

    /// Plays short Sends into the stock.
    pub fn play_sends(&mut self, vi: u16, count: usize) {
        for _ in 0..count {
            let send = self.stock_send(vi, 8, None);
            self.play(&send);
        }
    }

    /// Where the messages since the last call have gone, once all is done.
    pub fn destinations(&mut self) -> Vec<Went> {
        self.conclude();
        self.stock.filled.drain(..).map(|(_, went)| went).collect()
    }
}
