//! The transmit buffer, and the receive buffer with the write engine that empties it.

use std::collections::VecDeque;

use fastrand::Rng;
use viaduct_abi::commands::ViSetup;
use viaduct_hw::bundles::{Departure, Operation, Release, Route};
use viaduct_hw_tests::{Bench, Driver, Monitor, Value, rng};

use super::{Delay, Domain, Frame, Host, Pace};

const RECEIVE_BUFFER_BYTES: u64 = 1 << 17;

/// The `Route` to a VI's peer.
pub fn route_of(setup: &ViSetup) -> Value {
    let route = Value::of(Route::default()).with("mac", setup.peer_mac);
    route.with("ip", setup.peer_ip).with("qpn", setup.peer_qpn)
}

/// Joins fragments into packets, which leave in order. It reads each payload at once, the earliest
/// that the card could.
pub struct TransmitBuffer {
    pub fragments: Monitor,
    /// The `Outgoing` of the packet that is incomplete, and its payload so far.
    partial: Option<(Value, Vec<u8>)>,
    /// Each with its function. A cancelled packet has no payload.
    waiting: Delay<(Value, u64, Option<Vec<u8>>)>,
    /// No packet leaves while this is set.
    pub held: bool,
    /// The IOVAs that ACKs have read before they left.
    pub flushes: Vec<u64>,
}

impl TransmitBuffer {
    pub fn new(bench: &mut Bench, pace: Pace) -> Self {
        Self {
            fragments: bench.monitor("fragments", pace.stall()),
            partial: None,
            waiting: pace.delay(4, 60),
            flushes: Vec::new(),
            held: false,
        }
    }

    /// The frame that leaves in this cycle, and its route.
    pub fn step(&mut self, bench: &mut Bench, host: &mut Host) -> Option<(Frame, Value)> {
        if let Some(fragment) = self.fragments.pop() {
            self.take(bench.cycle(), &fragment, host);
        }
        let departure = Value::of(Departure::default());
        let leaving = (!self.held).then(|| self.waiting.pop(bench.cycle()));
        let Some((outgoing, function, payload)) = leaving.flatten() else {
            bench.set("departure", departure);
            return None;
        };
        let departure = (departure.with("report", outgoing.field("report")))
            .with("vi", outgoing.get("packet.vi"))
            .with("psn", outgoing.get("packet.psn"))
            .with("function", function);
        bench.set("departure", departure);
        let frame = Frame::from_outgoing(&outgoing, payload?);
        Some((frame, outgoing.field("route")))
    }

    /// The whole packets that have not left.
    pub fn len(&self) -> usize {
        self.waiting.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.partial.is_none()
    }

    fn take(&mut self, cycle: u64, fragment: &Value, host: &mut Host) {
        let outgoing = fragment.field("outgoing");
        let (begun, mut payload) = self.partial.take().unwrap_or((outgoing.clone(), vec![]));
        assert_eq!(begun, outgoing, "a packet's fragments differ");
        let (last, cancelled) = (fragment.flag("last"), fragment.flag("cancelled"));
        let mut acks = [Operation::Acknowledge, Operation::AtomicAcknowledge].into_iter();
        if fragment.flag("length") && acks.any(|ack| outgoing.is("packet.operation", ack)) {
            assert_eq!(host.dma(fragment).map(|bytes| bytes.len()), Some(1));
            self.flushes.push(fragment.get("iova"));
        } else if fragment.flag("length") {
            assert!(!cancelled && !outgoing.flag("inline"), "{fragment:?}");
            payload.extend_from_slice(host.dma(fragment).expect("a readable payload"));
        } else {
            assert!(last && (cancelled || payload.is_empty()), "{fragment:?}");
        }
        if outgoing.flag("inline") {
            payload = outgoing.bytes("data")[..outgoing.get("packet.length") as usize].to_vec();
        }
        match last {
            true => self.waiting.push(
                cycle,
                (
                    outgoing,
                    fragment.get("function"),
                    (!cancelled).then_some(payload),
                ),
            ),
            false => self.partial = Some((outgoing, payload)),
        }
    }
}

/// What a `Completion` tells the application and the agent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Finished {
    pub vi: u16,
    /// Its address and handle. With none, the three fields below are 0.
    pub descriptor: Option<(u64, u32)>,
    pub status: u32,
    pub length: u32,
    pub immediate: u32,
    pub fault: u8,
}

impl Finished {
    /// Also checks that the completion is of the right kind, and goes to its VI's owner.
    pub fn new(completion: &Value, setup: &ViSetup, receive: bool) -> Self {
        let word = |field| completion.get(field) as u32;
        let mut finished = Self {
            vi: word("vi") as u16,
            fault: word("fault") as u8,
            ..Self::default()
        };
        assert!(completion.is("owner.function", Domain::of(finished.vi).function));
        if completion.flag("has_descriptor") {
            let cq = if receive {
                setup.receive_cq
            } else {
                setup.send_cq
            };
            let owner = (word("owner.page"), word("owner.tag"), word("owner.cq"));
            assert_eq!(owner, (setup.page.into(), setup.tag.into(), cq.into()));
            assert_eq!(completion.flag("receive"), receive);
            finished.descriptor = Some((
                completion.get("descriptor.address"),
                word("descriptor.handle"),
            ));
            finished.status = word("status");
            if receive {
                (finished.length, finished.immediate) = (word("length"), word("immediate"));
            }
        }
        finished
    }
}

enum Job {
    Write(Value),
    Complete(Value),
}

/// Holds the payloads of one queue of incoming packets, and writes them to the host when asked.
///
/// Completions queue behind the writes that were taken before them. A write that is not from the
/// oldest payload, or a release with none held, fails the test.
pub struct WriteEngine {
    pub incoming: Driver,
    pub completions: Monitor,
    writes: Monitor,
    release: Release,
    jobs: Delay<Job>,
    /// Where each payload starts in the receive buffer, and its bytes.
    payloads: VecDeque<(u64, Vec<u8>)>,
    free: u64,
    rng: Rng,
    /// The writes and completions taken so far, and those of them that have reached the host.
    pub taken: usize,
    pub done: usize,
    /// No job is done while this is set.
    pub held: bool,
}

impl WriteEngine {
    pub fn new(bench: &mut Bench, queue: &str, release: Release, pace: Pace) -> Self {
        Self {
            incoming: bench.driver(queue, pace.stall()),
            completions: bench.monitor("completions", pace.stall()).steady(),
            writes: bench.monitor("writes", pace.stall()).steady(),
            release,
            jobs: pace.delay(4, 60),
            payloads: VecDeque::new(),
            free: RECEIVE_BUFFER_BYTES - 300,
            rng: rng(),
            taken: 0,
            done: 0,
            held: false,
        }
    }

    /// Offers a packet to the block. The fields of headers that it lacks are random.
    pub fn deliver(&mut self, frame: &Frame, source_ip: u32) {
        let item = self.incoming.item().randomized(&mut self.rng);
        let packet = frame.fill(item.field("packet"));
        let item = item.with("packet", packet).with("source_ip", source_ip);
        let item = item.with("function", Domain::of(frame.vi).function);
        let item = item.with("marked", frame.marked);
        self.incoming.push(item.with("offset", self.free));
        let payload = frame.buffered();
        if !payload.is_empty() {
            let taken = payload.len() as u64 + self.rng.u64(58..122);
            self.payloads.push_back((self.free, payload));
            self.free = (self.free + taken) % RECEIVE_BUFFER_BYTES;
        }
    }

    /// The completion that reaches the host in this cycle.
    pub fn step(&mut self, bench: &mut Bench, host: &mut Host) -> Option<Value> {
        let cycle = bench.cycle();
        // A write that is taken in the same cycle as a completion is not before it.
        if let Some(completion) = self.completions.pop() {
            self.jobs.push(cycle, Job::Complete(completion));
            self.taken += 1;
        }
        if let Some(write) = self.writes.pop() {
            self.jobs.push(cycle, Job::Write(write));
            self.taken += 1;
        }
        bench.set("released", Release::Nothing);
        if self.held {
            return None;
        }
        let job = self.jobs.pop(cycle)?;
        self.done += 1;
        let write = match job {
            Job::Complete(completion) => return Some(completion),
            Job::Write(write) => write,
        };
        if write.flag("literal") && write.flag("length") {
            let (start, length) = (write.get("iova") % 64, write.get("length"));
            assert!(
                (start | length) % 4 == 0 && start + length <= 64,
                "{write:?}"
            );
            let target = host.dma(&write).expect("a writable word");
            target.copy_from_slice(&write.bytes("value")[..length as usize]);
        } else if write.flag("length") {
            let (start, payload) = self.payloads.front().expect("a payload to write");
            let skip = (write.get("offset").wrapping_sub(*start) % RECEIVE_BUFFER_BYTES) as usize;
            let target = host.dma(&write).expect("a writable buffer");
            target.copy_from_slice(&payload[skip..skip + target.len()]);
        }
        if write.is("release", Release::Atomic) {
            bench.set("released", Release::Atomic);
        } else if !write.is("release", Release::Nothing) {
            assert!(write.is("release", self.release));
            self.payloads.pop_front().expect("a payload to release");
            bench.set("released", self.release);
        }
        None
    }

    /// Whether every packet has been taken, every payload released and every job done.
    pub fn is_empty(&self) -> bool {
        self.incoming.is_empty() && self.payloads.is_empty() && self.jobs.is_empty()
    }
}
