//! The receive path among its neighbours, with a scoreboard.

use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;

use fastrand::Rng;
use viaduct_abi::commands::{ViSetup, level};
use viaduct_abi::queues::{WorkEntry, fault};
use viaduct_abi::via::status;
use viaduct_hw::bundles::{Operation, PoolEvent, Release};
use viaduct_hw::receive::ReceivePath;
use viaduct_hw_tests::{Bench, Driver, Model, Monitor, Value, rng};

use super::exchange::{Effect, Exchange};
use super::stock::Stock;
use crate::neighbours::*;

/// The VIs that a crowded test uses. The tables hold the most that a board may have.
pub const VIS: u16 = 8;

static MODEL: LazyLock<Model> = LazyLock::new(|| Model::new(|| ReceivePath::new(1 << 14, 64)));

pub struct Vi {
    pub setup: ViSetup,
    pub queue: WorkQueue,
    /// The PSN of the peer's next request, and the number of its requests so far.
    pub psn: u32,
    pub msn: u32,
    /// What the path must still do, in order.
    pub replies: VecDeque<Frame>,
    pub effects: VecDeque<Effect>,
}

/// Fails the test at any reply or completion that is not the next one expected of its VI.
pub struct Rig {
    pub bench: Bench,
    pub host: Host,
    pub rng: Rng,
    pub transmit: TransmitBuffer,
    pub engine: WriteEngine,
    pub acknowledgements: Monitor,
    pub doorbells: Driver,
    pub ring_reader: ReadPort,
    pub pool_doorbells: Driver,
    pub pool_reader: ReadPort,
    pub segment_reader: ReadPort,
    pub stock: Stock,
    pub events: Events,
    /// The chance that a packet in mid-message asks for an ACK.
    pub ack_chance: f64,
    /// A fault that has no descriptor need not be expected.
    pub ignores_warnings: bool,
    /// Nor need an unreliable VI's message arrive. Its immediate data tells it from the others.
    pub tolerates_loss: bool,
    /// If this is set, replies go here and are not scored.
    pub overheard: Option<Vec<Frame>>,
    /// The VI and the cycle of each CNP.
    pub cnps: Vec<(u16, u64)>,
    /// The packets that the path has shed.
    pub shed: u64,
    /// The functions of the frames that have been delivered, and of which the path has not heard.
    unannounced: VecDeque<u8>,
    vis: BTreeMap<u16, Vi>,
    faults: Monitor,
    tpts: [TptPort; 2],
}

impl Rig {
    pub fn new(pace: Pace) -> Self {
        let mut bench = Bench::of(&MODEL);
        Self {
            host: Host::new(),
            rng: rng(),
            transmit: TransmitBuffer::new(&mut bench, pace),
            engine: WriteEngine::new(&mut bench, "requests", Release::Request, pace),
            acknowledgements: bench.monitor("acknowledgements", pace.stall()).steady(),
            doorbells: bench.driver("doorbells", pace.stall()),
            ring_reader: ReadPort::new(&mut bench, "ring_dma", pace),
            pool_doorbells: bench.driver("pool_doorbells", pace.stall()),
            pool_reader: ReadPort::new(&mut bench, "pool_dma", pace),
            stock: Stock::default(),
            events: Events::new(&[
                "drained",
                "rx_no_connection",
                "rx_duplicate",
                "rx_out_of_order",
                "rx_no_receive",
                "pool_buffers",
                "atomics",
                "tx_cnps",
            ]),
            ack_chance: 0.0,
            ignores_warnings: false,
            tolerates_loss: false,
            overheard: None,
            cnps: Vec::new(),
            shed: 0,
            unannounced: VecDeque::new(),
            vis: BTreeMap::new(),
            faults: bench.monitor("faults", pace.stall()).steady(),
            segment_reader: ReadPort::new(&mut bench, "segment_dma", pace),
            tpts: ["scatter_tpt", "read_tpt"].map(|name| TptPort::new(&mut bench, name, pace)),
            bench,
        }
    }

    /// Starts a VI, with a setup that `adjust` may change.
    pub fn start(&mut self, vi: u16, adjust: impl FnOnce(&mut ViSetup)) {
        let mut setup = connection(vi);
        adjust(&mut setup);
        let queue = WorkQueue::new(
            &mut self.host,
            vi,
            setup.log_receive_depth,
            setup.receive_index,
        );
        setup.receive_ring = self.host.iova(queue.handle);
        let fresh = !self.vis.contains_key(&vi);
        self.command(&Token::Start { vi, setup, fresh });
        let state = Vi {
            setup,
            queue,
            psn: setup.receive_psn,
            msn: 0,
            replies: VecDeque::new(),
            effects: VecDeque::new(),
        };
        self.vis.insert(vi, state);
    }

    /// Stops a VI. Any later DMA, reply or completion of it fails the test.
    pub fn stop(&mut self, vi: u16) {
        self.command(&Token::Stop { vi });
        self.host.withdraw(Domain::of(vi));
        self.vi(vi).replies.clear();
        self.vi(vi).effects.clear();
        self.stock.forget(vi);
    }

    /// Sends a token, and waits for it and for the writes that were taken before it came out.
    pub fn command(&mut self, token: &Token) {
        token.launch(&mut self.bench);
        self.obey();
    }

    /// Likewise, for the order that is being launched.
    pub fn obey(&mut self) {
        let before = self.events.count("drained");
        self.tick();
        self.bench.set("launch", false);
        self.run_until(|rig| rig.events.count("drained") > before);
        let taken = self.engine.taken;
        self.run_until(|rig| rig.engine.done >= taken);
        assert_eq!(self.events.count("drained"), before + 1);
    }

    pub fn launch(&mut self, token: &Token) {
        token.launch(&mut self.bench);
        self.tick();
        self.bench.set("launch", false);
    }

    pub fn vi(&mut self, vi: u16) -> &mut Vi {
        self.vis.get_mut(&vi).unwrap()
    }

    /// Posts an exchange's receive, once the ring has room, and expects its replies and effect.
    pub fn expect(&mut self, exchange: &Exchange) {
        let vi = exchange.vi;
        if let Some(entry) = exchange.entry {
            self.run_until(|rig| {
                let effects = rig.vis[&vi].effects.iter();
                effects.filter(|it| it.finished.is_some()).count() < rig.vis[&vi].queue.depth()
            });
            self.post(vi, entry);
        }
        self.vi(vi).replies.extend(exchange.replies.clone());
        self.vi(vi).effects.push_back(exchange.effect.clone());
    }

    pub fn post(&mut self, vi: u16, entry: WorkEntry) {
        let queue = &mut self.vis.get_mut(&vi).unwrap().queue;
        queue.post(&mut self.host, entry);
    }

    /// Hands the path frames from their VIs' peers.
    pub fn deliver(&mut self, frames: &[Frame]) {
        for frame in frames {
            let source_ip = match frame.operation {
                Operation::Raw => self.rng.u32(..),
                _ => self.vis[&frame.vi].setup.peer_ip,
            };
            self.engine.deliver(frame, source_ip);
            self.unannounced.push_back(Domain::of(frame.vi).function);
        }
    }

    pub fn play(&mut self, exchange: &Exchange) {
        self.expect(exchange);
        self.deliver(&exchange.packets);
    }

    pub fn tick(&mut self) {
        self.events.sample(&self.bench);
        self.shed += self.bench.get("rx_shed");
        let function = self.unannounced.pop_front();
        self.bench.set("received.valid", function.is_some());
        self.bench.set("received.function", function.unwrap_or(0));
        self.bench.set("now", self.bench.cycle());
        self.bench.tick();
        let cycle = self.bench.cycle();
        self.tpts
            .iter_mut()
            .for_each(|tpt| tpt.step(cycle, &self.host));
        self.ring_reader.step(cycle, &mut self.host);
        self.pool_reader.step(cycle, &mut self.host);
        self.segment_reader.step(cycle, &mut self.host);
        if let Some(ack) = self.acknowledgements.pop() {
            let word = |field| ack.get(field) as u32;
            let frame = Frame::acknowledge(
                word("vi") as u16,
                word("psn"),
                word("syndrome") as u8,
                word("msn"),
            );
            assert!(ack.is("function", Domain::of(frame.vi).function));
            if ack.flag("notifies") {
                assert_eq!(ack.field("route"), route_of(&self.vis[&frame.vi].setup));
                self.cnps.push((frame.vi, cycle));
            } else {
                self.score_reply(&frame, &ack.field("route"), false);
            }
        }
        if let Some((frame, route)) = self.transmit.step(&mut self.bench, &mut self.host) {
            self.score_reply(&frame, &route, true);
        }
        let completion = self.engine.step(&mut self.bench, &mut self.host);
        for completion in completion.into_iter().chain(self.faults.pop()) {
            self.score_completion(&completion);
        }
    }

    pub fn run(&mut self, cycles: u64) {
        (0..cycles).for_each(|_| self.tick());
    }

    #[track_caller]
    pub fn run_until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        let limit = self.bench.cycle() + 100_000;
        while !done(self) {
            assert!(self.bench.cycle() < limit, "the path is stuck");
            self.tick();
        }
    }

    /// Runs until the path is idle and has released every payload. By then it must have done all
    /// that is expected.
    #[track_caller]
    pub fn conclude(&mut self) {
        let mut idle_cycles = 0;
        self.run_until(|rig| {
            let idle = rig.bench.flag("idle") && rig.engine.is_empty() && rig.transmit.is_empty();
            idle_cycles = if idle { idle_cycles + 1 } else { 0 };
            idle_cycles > 8
        });
        for vi in self.vis.values_mut() {
            assert_eq!(vi.replies, [], "missing replies");
            if self.tolerates_loss && vi.setup.level == level::UNRELIABLE {
                vi.effects.clear();
            }
            for effect in vi.effects.drain(..) {
                assert_eq!(effect.finished, None, "a missing completion");
                check_contents(&mut self.host, &effect);
            }
        }
    }

    /// A reply that has queued may pass an ACK that hurried. Nothing passes a Read response.
    fn score_reply(&mut self, frame: &Frame, route: &Value, queued: bool) {
        let vi = self.vis.get_mut(&frame.vi).unwrap();
        assert_eq!(*route, route_of(&vi.setup));
        if let Some(overheard) = &mut self.overheard {
            return overheard.push(frame.clone());
        }
        let passable =
            |other: &&Frame| queued && *other != frame && other.operation == Operation::Acknowledge;
        let place = vi.replies.iter().take_while(passable).count();
        let oldest = vi.replies.front().cloned();
        assert_eq!(
            Some(frame),
            vi.replies.remove(place).as_ref(),
            "the oldest is {oldest:?}"
        );
    }

    fn score_completion(&mut self, completion: &Value) {
        if completion.is("pool_event", PoolEvent::Low) {
            return self.stock.note_low(completion);
        }
        let vi = self.vis.get_mut(&(completion.get("vi") as u16)).unwrap();
        if completion.is("pool_event", PoolEvent::Returned) {
            return self.stock.take_back(completion, &vi.setup);
        }
        let mut finished = Finished::new(completion, &vi.setup, true);
        if self.ignores_warnings && finished.descriptor.is_none() {
            return;
        }
        if self.tolerates_loss && finished.fault == fault::RDMA_WRITE_ABORTED {
            finished.fault = fault::NONE;
        }
        if finished.status & status::ERROR_MASK != 0 {
            finished.length = 0;
        }
        if finished.status & status::IMMEDIATE == 0 {
            finished.immediate = 0;
        }
        while let Some(effect) = vi.effects.pop_front() {
            let lost = effect
                .finished
                .is_none_or(|due| due.immediate != finished.immediate);
            if lost && self.tolerates_loss && vi.setup.level == level::UNRELIABLE {
                continue;
            }
            if let Some(payload) = &effect.stocked {
                self.stock
                    .fill(completion, &vi.setup, payload, &mut self.host);
                finished.descriptor = None;
            } else if effect.finished.is_some() {
                assert!(completion.is("pool_event", PoolEvent::Nothing));
            }
            assert_eq!(finished, effect.finished.unwrap_or(finished));
            check_contents(&mut self.host, &effect);
            if effect.finished.is_some() {
                return;
            }
        }
        panic!("not expected: {finished:?}");
    }
}

fn check_contents(host: &mut Host, effect: &Effect) {
    let found = host.gather(&effect.regions);
    let difference = found
        .iter()
        .zip(&effect.contents)
        .position(|(found, due)| found != due);
    assert_eq!(difference, None, "a wrong byte in {:x?}", effect.regions);
}
