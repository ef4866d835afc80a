//! The send path among its neighbours, with a scoreboard.

use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;

use viaduct_abi::commands::{ViSetup, level, reserved};
use viaduct_abi::queues::fault;
use viaduct_abi::via::status;
use viaduct_hw::bundles::{Operation, Release, tuning};
use viaduct_hw::send::SendPath;
use viaduct_hw_tests::{Bench, Driver, Model, Value};

use super::peer::{Peer, remote_bytes};
use super::work::{READ, Work};
use crate::neighbours::*;

/// The VIs that a crowded test uses. The tables hold the most that a board may have.
pub const VIS: u16 = 16;
/// With no frame or completion for this long, the path is waiting for something else.
const QUIET_CYCLES: u64 = 300;

static MODEL: LazyLock<Model> = LazyLock::new(|| Model::new(|| SendPath::new(1 << 14)));

pub struct Vi {
    pub setup: ViSetup,
    pub queue: WorkQueue,
    pub peer: Peer,
    /// Posted and not yet completed.
    pub posted: VecDeque<Work>,
    /// Whether the VI may still complete anything.
    working: bool,
    stopped: bool,
}

/// Checks every completion: its order, and that its data has arrived if it has no error.
pub struct Rig {
    pub bench: Bench,
    pub host: Host,
    pub vis: BTreeMap<u16, Vi>,
    pub doorbells: Driver,
    pub ring_dma: ReadPort,
    pub segment_dma: ReadPort,
    pub transmit: TransmitBuffer,
    pub engine: WriteEngine,
    pub events: Events,
    /// Says whether the network loses a frame, in either direction.
    pub loses: Box<dyn FnMut(&Frame) -> bool>,
    /// Every frame that has left, lost or not.
    pub sent: Vec<Frame>,
    /// What `now` was as each of them left.
    pub sent_at: Vec<u32>,
    pub finished: Vec<Finished>,
    pub now: u32,
    pub answers: Delay<Frame>,
    pushed: Driver,
    tpts: [TptPort; 2],
    last_activity: u64,
}

impl Rig {
    /// A path whose VIs are dealt out to all functions.
    pub fn new(pace: Pace) -> Self {
        let mut bench = Bench::of(&MODEL);
        Self {
            host: Host::new(),
            vis: BTreeMap::new(),
            doorbells: bench.driver("doorbells", pace.stall()),
            pushed: bench.driver("pushed", 0.0),
            ring_dma: ReadPort::new(&mut bench, "ring_dma", pace),
            segment_dma: ReadPort::new(&mut bench, "segment_dma", pace),
            tpts: ["gather_tpt", "response_tpt"].map(|name| TptPort::new(&mut bench, name, pace)),
            transmit: TransmitBuffer::new(&mut bench, pace),
            engine: WriteEngine::new(&mut bench, "responses", Release::Response, pace),
            events: Events::new(&[
                "drained",
                "doorbells_ignored",
                "pushes",
                "resends",
                "timeouts",
                "rnr_naks",
                "notified.valid",
                "rx_no_connection",
            ]),
            loses: Box::new(|_| false),
            sent: Vec::new(),
            sent_at: Vec::new(),
            finished: Vec::new(),
            now: u32::MAX - tuning::TICK_CYCLES - 500,
            answers: pace.delay(4, 60),
            last_activity: 0,
            bench,
        }
    }

    /// A path whose VIs all belong to function 0, and so share one lane.
    pub fn unshared(pace: Pace) -> Self {
        let rig = Self::new(pace);
        Domain::assign(|_| 0);
        rig
    }

    /// Starts a VI, with a setup that `adjust` may change.
    pub fn start(&mut self, vi: u16, adjust: impl FnOnce(&mut ViSetup)) {
        let mut setup = connection(vi);
        adjust(&mut setup);
        let queue = WorkQueue::new(&mut self.host, vi, setup.log_send_depth, setup.send_index);
        setup.send_ring = self.host.iova(queue.handle);
        let fresh = !self.vis.contains_key(&vi);
        self.command(&Token::Start { vi, setup, fresh });
        let state = Vi {
            setup,
            queue,
            peer: Peer::new(&setup),
            posted: VecDeque::new(),
            working: true,
            stopped: false,
        };
        self.vis.insert(vi, state);
    }

    /// Stops a VI. Any later DMA, frame or completion of it fails the test.
    pub fn stop(&mut self, vi: u16) {
        self.command(&Token::Stop { vi });
        self.host.withdraw(Domain::of(vi));
        (self.vi(vi).working, self.vi(vi).stopped) = (false, true);
    }

    /// Sends a token, and waits for it and for the writes that were taken before it came out.
    pub fn command(&mut self, token: &Token) {
        let before = self.events.count("drained");
        token.launch(&mut self.bench);
        self.tick();
        self.bench.set("launch", false);
        self.run_until(|rig| rig.events.count("drained") > before);
        let taken = self.engine.taken;
        self.run_until(|rig| rig.engine.done >= taken);
        assert_eq!(self.events.count("drained"), before + 1);
    }

    pub fn vi(&mut self, vi: u16) -> &mut Vi {
        self.vis.get_mut(&vi).unwrap()
    }

    pub fn work(&mut self, vi: u16, control: u16, lengths: &[u32]) -> Work {
        Work::new(&mut self.host, vi, control, lengths)
    }

    /// Writes an entry to its ring, once that has room, and rings no doorbell.
    pub fn enqueue(&mut self, mut work: Work) {
        let vi = work.vi;
        self.run_through_timeouts(|rig| rig.vis[&vi].posted.len() < rig.vis[&vi].queue.depth());
        let state = self.vis.get_mut(&vi).unwrap();
        work.entry = state.queue.post(&mut self.host, work.entry);
        state.posted.push_back(work);
    }

    /// The doorbell that announces all of a VI's entries.
    pub fn doorbell(&self, vi: u16) -> Value {
        (self.doorbells.item().with("vi", vi))
            .with("function", Domain::of(vi).function)
            .with("page", self.vis[&vi].setup.page)
            .with("producer", self.vis[&vi].queue.producer)
    }

    /// Rings a doorbell, and pushes its VI's latest entry if it says so.
    pub fn ring(&mut self, doorbell: Value) {
        if doorbell.flag("pushed") {
            let latest = self.vis[&(doorbell.get("vi") as u16)]
                .posted
                .back()
                .unwrap();
            self.pushed.push(latest.entry.to_bytes());
        }
        self.doorbells.push(doorbell);
        self.last_activity = self.bench.cycle();
    }

    pub fn submit(&mut self, work: Work, pushed: bool) {
        let vi = work.vi;
        self.enqueue(work);
        self.ring(self.doorbell(vi).with("pushed", pushed));
    }

    pub fn post(&mut self, vi: u16, control: u16, lengths: &[u32]) -> Work {
        let work = self.work(vi, control, lengths);
        self.submit(work.clone(), false);
        work
    }

    /// Hands the path a frame from its VI's peer.
    pub fn deliver(&mut self, frame: &Frame) {
        self.engine
            .deliver(frame, self.vis[&frame.vi].setup.peer_ip);
        self.last_activity = self.bench.cycle();
    }

    pub fn tick(&mut self) {
        self.bench.set("now", self.now);
        self.events.sample(&self.bench);
        self.bench.tick();
        self.now = self.now.wrapping_add(1);
        let cycle = self.bench.cycle();
        self.tpts
            .iter_mut()
            .for_each(|tpt| tpt.step(cycle, &self.host));
        self.ring_dma.step(cycle, &mut self.host);
        self.segment_dma.step(cycle, &mut self.host);
        if let Some((frame, route)) = self.transmit.step(&mut self.bench, &mut self.host) {
            self.carry(frame, &route);
        }
        if let Some(answer) = self.answers.pop(cycle) {
            self.deliver(&answer);
        }
        if let Some(completion) = self.engine.step(&mut self.bench, &mut self.host) {
            self.score(&completion);
        }
        if !self.engine.is_empty() {
            self.last_activity = cycle;
        }
    }

    pub fn run(&mut self, cycles: u64) {
        (0..cycles).for_each(|_| self.tick());
    }

    #[track_caller]
    pub fn run_until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        let limit = self.bench.cycle() + 100_000;
        while !done(self) {
            assert!(
                self.bench.cycle() < limit,
                "stuck after {:?}",
                self.sent.last()
            );
            self.tick();
        }
    }

    /// Runs until nothing more happens by itself, short of a time-out.
    pub fn settle(&mut self) {
        self.last_activity = self.bench.cycle();
        self.run_until(|rig| rig.is_quiet());
    }

    /// Like `run_until`, but lets time leap whenever nothing happens.
    #[track_caller]
    pub fn run_through_timeouts(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        self.run_until(|rig| {
            if rig.is_quiet() && rig.bench.cycle() % 64 == 0 {
                rig.now = rig.now.wrapping_add(tuning::TICK_CYCLES);
            }
            done(rig)
        });
    }

    /// Like `run_until`, but leaves out the cycles that the path says it can, as the simulator does.
    #[track_caller]
    pub fn sleep_until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        let mut calm_cycles = 0;
        self.run_until(|rig| {
            calm_cycles = if rig.is_idle() { calm_cycles + 1 } else { 0 };
            let sleep = rig.bench.get("sleep") as u32;
            if calm_cycles > 16 && sleep != u32::MAX {
                (rig.now, calm_cycles) = (rig.now.wrapping_add(sleep), 0);
            }
            done(rig)
        });
    }

    /// Runs until every VI has completed its work or failed, and every payload is released.
    #[track_caller]
    pub fn conclude(&mut self) {
        self.run_through_timeouts(|rig| {
            let mut vis = rig.vis.values();
            vis.all(|vi| vi.posted.is_empty() || !vi.working) && rig.engine.is_empty()
        });
    }

    /// Like `conclude`, but nothing may fail, and the path must fall idle.
    #[track_caller]
    pub fn succeed(&mut self) {
        self.conclude();
        assert_eq!(self.failures(), []);
        self.run_until(|rig| rig.is_idle());
        for vi in self.vis.values().filter(|vi| vi.working) {
            assert_eq!(vi.peer.messages, [], "messages that nobody posted");
        }
    }

    /// The `Status` and fault of each completion that has an error.
    pub fn failures(&self) -> Vec<(u32, u8)> {
        let all = self.finished.iter().map(|it| (it.status, it.fault));
        all.filter(|(status, fault)| status & status::ERROR_MASK != 0 || *fault != fault::NONE)
            .collect()
    }

    fn is_idle(&self) -> bool {
        self.bench.flag("idle")
            && self.transmit.is_empty()
            && self.answers.is_empty()
            && self.engine.is_empty()
    }

    fn is_quiet(&self) -> bool {
        self.bench.cycle() > self.last_activity + QUIET_CYCLES
    }

    fn carry(&mut self, frame: Frame, route: &Value) {
        self.last_activity = self.bench.cycle();
        let vi = self.vis.get_mut(&frame.vi).unwrap();
        assert!(!vi.stopped, "after its token: {frame:?}");
        assert_eq!(
            frame.operation == Operation::Raw,
            frame.vi == reserved::RAW_VI
        );
        assert_eq!(frame.unreliable, vi.setup.level == level::UNRELIABLE);
        if frame.operation == Operation::Raw {
            vi.peer.messages.push_back(Frame {
                payload: frame.payload.clone(),
                immediate: frame.immediate,
                ..Frame::new(frame.vi, Operation::Send, 0)
            });
        } else if !(self.loses)(&frame) {
            assert_eq!(*route, route_of(&vi.setup));
            for answer in vi.peer.answer(&frame) {
                if !(self.loses)(&answer) {
                    self.answers.push(self.bench.cycle(), answer);
                }
            }
        }
        self.sent.push(frame);
        self.sent_at.push(self.now);
    }

    fn score(&mut self, completion: &Value) {
        let vi = self.vis.get_mut(&(completion.get("vi") as u16)).unwrap();
        let finished = Finished::new(completion, &vi.setup, false);
        assert!(vi.working, "after a fault or a token: {finished:?}");
        vi.working = finished.fault == fault::NONE;
        self.finished.push(finished);
        let Some(descriptor) = finished.descriptor else {
            return;
        };

        let work = vi.posted.pop_front().expect("a descriptor to complete");
        let entry = work.entry;
        assert_eq!(descriptor, (entry.descriptor, entry.descriptor_handle));
        let errors = finished.status & status::ERROR_MASK;
        assert_eq!(finished.status, work.status(errors));
        if errors == 0 && work.operation() == READ {
            let expected = remote_bytes(entry.remote_address, entry.length);
            assert!(self.host.gather(&work.segments) == expected, "{entry:?}");
        } else if errors == 0 {
            assert_eq!(
                vi.peer.messages.pop_front(),
                Some(work.message(&mut self.host))
            );
        }
    }
}
