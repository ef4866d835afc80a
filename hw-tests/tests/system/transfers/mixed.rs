//! Random traffic of every kind, both ways on many VIs, over a very bad network.
//!
//! Each buffer is checked as soon as its message must have arrived, and is then wiped. In the end
//! all memory must be blank again, so a byte that lands twice, late or elsewhere shows.

use std::collections::VecDeque;
use std::ops::Range;

use fastrand::Rng;
use viaduct_abi::counters::counter;
use viaduct_sim::{Config, Faults, HostModel};
use vipl::raw::{Descriptor, Reliability, Segment, control, status};

use super::pair::{
    Buffer, End, GUARD, OPEN, OPERATIONS, Operation, PATIENCE, Pair, Posted, RELIABLE, link,
    random_bytes, success,
};

const VIS: usize = 16;
const MESSAGES: usize = 2000;
const LONGEST: usize = 256 << 10;
/// One message in this many has that length.
const LONG_EVERY: usize = 80;
/// The most messages under way on one VI in one direction.
const DEPTH: usize = 12;
const MAX_SEGMENTS: usize = 5;
const ARENA_BYTES: usize = 16 << 20;

/// The memory of one node, which is handed out once.
struct Arena {
    buffer: Buffer,
    used: usize,
}

/// The pieces of an arena that hold one message.
#[derive(Clone)]
struct Place {
    buffer: Buffer,
    pieces: Vec<Range<usize>>,
}

impl Arena {
    /// Cuts `length` bytes into `count` pieces at random, with gaps between them.
    fn take(&mut self, random: &mut Rng, length: usize, count: usize) -> Place {
        let mut ends: Vec<_> = (1..count).map(|_| random.usize(..=length)).collect();
        ends.extend([0, length]);
        ends.sort();
        let pieces = ends.windows(2).map(|ends| {
            let start = self.used + random.usize(1..64);
            self.used = start + ends[1] - ends[0];
            start..self.used
        });
        Place {
            pieces: pieces.collect(),
            buffer: self.buffer,
        }
    }
}

impl Place {
    fn segments(&self) -> Vec<Segment> {
        let segment = |piece: &Range<usize>| self.buffer.segment(piece.start, piece.len());
        self.pieces.iter().map(segment).collect()
    }

    fn write(&self, mut data: &[u8]) {
        for piece in &self.pieces {
            let part = data.split_off(..piece.len()).unwrap();
            self.buffer.write(piece.start, part);
        }
    }

    fn read(&self) -> Vec<u8> {
        let part = |piece: &Range<usize>| self.buffer.read(piece.start, piece.len());
        self.pieces.iter().flat_map(part).collect()
    }

    fn wipe(&self) {
        self.write(&vec![GUARD; self.read().len()]);
    }
}

struct Message {
    number: usize,
    operation: Operation,
    immediate: Option<u32>,
    data: Vec<u8>,
    source: Place,
    target: Place,
    /// A fenced message sends on what this Read fetches, and so is the one to wipe it.
    relayed: bool,
    /// The descriptors that have not been taken back.
    send: Option<Posted>,
    receive: Option<Posted>,
    arrived: bool,
}

/// One direction of one connection.
struct Stream<'a> {
    node: usize,
    level: Reliability,
    sender: &'a End,
    receiver: &'a End,
    messages: VecDeque<Message>,
}

impl Stream<'_> {
    /// Posts a random message. The last of a stream is a Send, which announces all before it.
    fn post(&mut self, arenas: &mut [Arena; 2], random: &mut Rng, number: usize, last: bool) {
        let operation = OPERATIONS[if last { 0 } else { random.usize(..3) }];
        let reads = operation == Operation::Read;
        let longest = [0, 16, 16, 300, 300, 300, 300, 2000, 2000, 13_000][random.usize(..10)];
        let long = number.is_multiple_of(LONG_EVERY);
        let length = if long {
            LONGEST
        } else {
            random.usize(..=longest)
        };
        // The far end of an RDMA operation is one range.
        let mut place = |random: &mut Rng, node: usize, length| {
            let listed = (node == self.node || operation == Operation::Send) && random.bool();
            let count = if listed {
                random.usize(2..=MAX_SEGMENTS)
            } else {
                1
            };
            arenas[node].take(random, length, count)
        };

        let from = self.node ^ usize::from(reads);
        let fenced = random.u8(..4) == 0;
        let fetching = |it: &&mut Message| it.operation == Operation::Read && !it.arrived;
        let read = self.messages.back_mut().filter(fetching);
        let (data, source) = match read.filter(|_| fenced && !reads && !long) {
            Some(read) => {
                read.relayed = true;
                (read.data.clone(), read.target.clone())
            }
            None => {
                let (data, source) = (random_bytes(random, length), place(random, from, length));
                source.write(&data);
                (data, source)
            }
        };
        let target = place(random, 1 - from, data.len());

        let (sources, targets) = (source.segments(), target.segments());
        let mut descriptor: Descriptor<{ MAX_SEGMENTS + 1 }> = match operation {
            Operation::Send => Descriptor::send(&sources),
            Operation::Write => {
                Descriptor::rdma_write(targets[0].address, targets[0].handle, &sources)
            }
            Operation::Read => {
                Descriptor::rdma_read(sources[0].address, sources[0].handle, &targets)
            }
        };
        let immediate = (!reads && random.bool()).then(|| random.u32(..));
        descriptor = immediate.map_or(descriptor, |it| descriptor.with_immediate(it));
        descriptor.control |= if fenced { control::FENCE } else { 0 };
        let receive = match operation {
            Operation::Send => Some(Descriptor::<MAX_SEGMENTS>::receive(&targets)),
            _ => immediate.map(|_| Descriptor::receive(&[])),
        };
        self.messages.push_back(Message {
            number,
            operation,
            immediate,
            data,
            source,
            target,
            relayed: false,
            receive: receive.map(|it| self.receiver.post_receive(it)),
            send: Some(self.sender.post_send(descriptor)),
            arrived: false,
        });
    }

    /// Takes back the descriptors that are Done, which the queues give in the order posted.
    fn reap(&mut self) {
        for index in 0..self.messages.len() {
            let message = &mut self.messages[index];
            let (number, operation) = (message.number, message.operation);
            let mut announced = false;
            if message.send.take_if(|it| it.is_done()).is_some() {
                let status = self.sender.sent().status;
                assert_eq!(status, success(operation), "message {number}");
                message.source.wipe();
                announced = operation == Operation::Read || self.level == Reliability::Reception;
            }
            if message.receive.take_if(|it| it.is_done()).is_some() {
                let got = self.receiver.received();
                let flag = message.immediate.map_or(0, |_| status::IMMEDIATE);
                let kind = match operation {
                    Operation::Send => status::OP_RECEIVE,
                    _ => status::OP_REMOTE_RDMA_WRITE,
                };
                assert_eq!(
                    (
                        got.status,
                        got.length as usize,
                        message.immediate.and(Some(got.immediate))
                    ),
                    (
                        status::DONE | kind | flag,
                        message.data.len(),
                        message.immediate
                    ),
                    "message {number}"
                );
                announced = true;
            }
            if announced {
                self.check_up_to(index);
            }
        }
        let is_over = |it: &Message| it.arrived && it.send.is_none() && it.receive.is_none();
        while self.messages.front().is_some_and(is_over) {
            self.messages.pop_front();
        }
    }

    /// Checks a message that has arrived, and the Sends and Writes before it, which it cannot pass.
    fn check_up_to(&mut self, last: usize) {
        for (index, message) in self.messages.iter_mut().enumerate().take(last + 1) {
            if message.arrived || index < last && message.operation == Operation::Read {
                continue;
            }
            let (number, operation) = (message.number, message.operation);
            let intact = message.target.read() == message.data;
            assert!(intact, "message {number}, a {operation:?}, is not intact");
            message.arrived = true;
            if !message.relayed {
                message.target.wipe();
            }
        }
    }
}

fn carry_traffic(pair: &Pair) {
    let random = &mut pair.random();
    let mut arenas = [pair.near_nic, pair.far_nic].map(|nic| Arena {
        buffer: Buffer::new(nic, ARENA_BYTES, &OPEN),
        used: 0,
    });
    let mut streams = Vec::new();
    for ((near, far), level) in pair.links.iter().zip(RELIABLE.into_iter().cycle()) {
        for (node, sender, receiver) in [(0, near, far), (1, far, near)] {
            streams.push(Stream {
                node,
                level,
                sender,
                receiver,
                messages: VecDeque::new(),
            });
        }
    }

    let deadline = pair.context.now_ns() + PATIENCE.unwrap().as_nanos() as u64;
    let mut number = 0;
    while number < MESSAGES || streams.iter().any(|it| !it.messages.is_empty()) {
        let stream = &mut streams[random.usize(..2 * VIS)];
        let busy = stream.messages.iter().filter(|it| it.send.is_some());
        let room = DEPTH
            .saturating_sub(busy.count())
            .min(MESSAGES.saturating_sub(number));
        for _ in 0..random.usize(..=room) {
            stream.post(&mut arenas, random, number, false);
            number += 1;
        }
        if number == MESSAGES {
            for stream in &mut streams {
                stream.post(&mut arenas, random, number, true);
                number += 1;
            }
        }
        pair.context.sleep_ns(random.u64(1..500));
        streams.iter_mut().for_each(Stream::reap);
        assert!(pair.context.now_ns() < deadline, "the traffic has stalled");
    }

    // A message that came twice would take one of these.
    let spare = |it: &Stream| it.receiver.post_receive::<2>(Descriptor::receive(&[]));
    let spares: Vec<_> = streams.iter().map(spare).collect();
    pair.context.sleep_ns(1_000_000);
    assert!(!spares.into_iter().any(Posted::is_done));
    assert!(arenas.iter().all(|arena| arena.buffer.is_untouched()));
}

fn assert_every_fault_was_met(pair: &Pair) {
    let links = pair.context.with_cluster(|it| it.network_counters());
    let counts = [
        links.lost,
        links.corrupted,
        links.duplicated,
        links.reordered,
    ];
    assert!(!counts.contains(&0), "{links:?}");
    let counters = [
        counter::RX_BAD_FCS,
        counter::RX_BAD_ICRC,
        counter::RX_BAD_HEADER,
        counter::RX_DUPLICATE,
        counter::RX_OUT_OF_ORDER,
        counter::RESENDS,
        counter::TIMEOUTS,
    ];
    let cards = [0, 1].map(|node| counters.map(|it| pair.context.counter(node, it)));
    assert!(!cards.concat().contains(&0), "{cards:?}");
    let (seed, cycles) = (pair.context.seed(), pair.context.card_cycles());
    println!("seed {seed}: {cycles} card-cycles, {links:?}, cards {cards:?}");
}

/// Runs `count` seeds, from that of `VIADUCT_SEED` on. The seed picks the host and the MTU too.
fn run_seeds(count: u64) {
    for seed in (0..count).map(|step| viaduct_hw_tests::seed().wrapping_add(step)) {
        let config = Config {
            seed: Some(seed),
            faults: Faults::each(0.05),
            host: [HostModel::HOSTILE, HostModel::REFERENCE][seed as usize % 2],
            mtu: [1024, 4096, 4096][seed as usize % 3],
            ..Config::default()
        };
        let links: Vec<_> = RELIABLE.map(link).into_iter().cycle().take(VIS).collect();
        Pair::run_with(config, &links, |pair| {
            carry_traffic(pair);
            assert_every_fault_was_met(pair);
        });
    }
}

#[test]
fn traffic_arrives_once_in_order_and_intact_on_2_seeds() {
    run_seeds(2);
}

#[test]
#[ignore = "it takes minutes; `make soak` runs it"]
fn traffic_arrives_once_in_order_and_intact_on_20_seeds() {
    run_seeds(20);
}
