//! Random traffic through pools, with flow control and atomics, on VIs that are disconnected in the
//! midst of it, over a very bad network.
//!
//! Every byte is checked and then wiped, every atomic must have been carried out exactly once, and
//! in the end each pool must still have all its buffers.

mod ledger;
mod node;
mod stream;

use fastrand::Rng;
use viaduct_abi::counters::counter;
use viaduct_boards::{AS02MC04, Board, U50};
use viaduct_sim::{Config, Context, Faults, HostModel};
use vipl::raw::Vi;

use super::pair::{PATIENCE, Pair, RELIABLE};
use node::Node;
use stream::{Kind, Stream};

const LINKS: usize = 6;
const MESSAGES: usize = 900;
/// One message in about this many ends its connection. So do some that are caught half-way.
const DISCONNECT_EVERY: usize = 100;

struct Run<'a> {
    context: &'a Context,
    random: Rng,
    nodes: [Node<'a>; 2],
    /// Indexed by link, and then by the node that sends.
    streams: Vec<[Stream; 2]>,
}

impl<'a> Run<'a> {
    fn new(pair: &'a Pair) -> Self {
        let mut nodes = [pair.near_nic, pair.far_nic].map(Node::new);
        for link in 0..LINKS {
            let (level, has_queue) = (RELIABLE[link % 2], link % 3 != 0);
            (nodes.iter_mut()).for_each(|node| node.add_vi(level, has_queue));
        }
        let streams = (0..LINKS).map(|link| [0, 1].map(|from| Stream::new(link, from, &mut nodes)));
        let mut run = Self {
            context: pair.context,
            random: pair.random(),
            streams: streams.collect(),
            nodes,
        };
        (0..LINKS).for_each(|link| run.connect(link));
        run
    }

    fn vis(&self, link: usize) -> [Vi; 2] {
        self.nodes.each_ref().map(|node| node.vis[link].clone())
    }

    /// With a handshake or without.
    fn connect(&mut self, link: usize) {
        let vis = self.vis(link);
        if self.random.bool() {
            let addresses = vis.each_ref().map(|vi| vi.address().unwrap());
            (0..2).for_each(|at| vis[at].connect_direct(&addresses[1 - at]).unwrap());
            return;
        }
        let name = self.random.u64(..).to_le_bytes();
        for (vi, peer) in vis.iter().zip(self.nodes.iter().rev()) {
            let host = peer.nic.attributes().address;
            vi.peer_request(&name, host, &name, PATIENCE).unwrap();
        }
        vis.iter().for_each(|vi| _ = vi.peer_wait().unwrap());
    }

    /// Disconnects either end and then the other, and settles all that the link has carried.
    fn disconnect(&mut self, link: usize) {
        let mut vis = self.vis(link);
        self.random.shuffle(&mut vis);
        for vi in vis {
            vi.disconnect().unwrap();
            self.context.sleep_ns(self.random.u64(1..3000));
        }
        (self.streams[link].iter_mut()).for_each(|stream| stream.is_ending = true);
        self.reap();
        for from in 0..2 {
            let fresh = Stream::new(link, from, &mut self.nodes);
            std::mem::replace(&mut self.streams[link][from], fresh).settle(&mut self.nodes);
        }
    }

    fn reap(&mut self) {
        for stream in self.streams.iter_mut().flatten() {
            stream.reap(&self.nodes);
        }
        for to in 0..2 {
            while let Some(arrival) = self.nodes[to].arrival() {
                self.streams[arrival.link][1 - to].arrive(&arrival);
            }
        }
    }

    /// Lets a little time pass. With `is_restocking`, some buffers are posted again.
    fn step(&mut self, is_restocking: bool) {
        self.context.sleep_ns(self.random.u64(1..2000));
        self.reap();
        for node in self.nodes.iter_mut().filter(|_| is_restocking) {
            node.restock(&mut self.random);
        }
    }

    fn drain(&mut self, is_restocking: bool) {
        let deadline = self.context.now_ns() + 1_000_000_000;
        while !self.streams.iter().flatten().all(Stream::is_quiet) {
            self.step(is_restocking);
            assert!(self.context.now_ns() < deadline, "the traffic has stalled");
        }
    }

    fn carry_traffic(&mut self) {
        let mut posted = 0;
        let deadline = self.context.now_ns() + 6 * PATIENCE.unwrap().as_nanos() as u64;
        while posted < MESSAGES {
            let link = self.random.usize(..LINKS);
            let stream = &mut self.streams[link][self.random.usize(..2)];
            let count = self.random.usize(..=stream.room());
            for _ in 0..count {
                let kind = self.random.choice(Kind::MIX).unwrap();
                stream.post(kind, &mut self.nodes, &mut self.random);
            }
            posted += count;
            self.step(true);
            let is_ripe = |it: &Stream| it.is_in_mid_message(&self.nodes);
            let ripe = self.streams.iter().position(|it| it.iter().any(is_ripe));
            let doomed = (ripe.filter(|_| self.random.u8(..6) == 0))
                .or_else(|| (self.random.usize(..DISCONNECT_EVERY) < count).then_some(link));
            if let Some(link) = doomed {
                self.disconnect(link);
                self.connect(link);
            }
            assert!(self.context.now_ns() < deadline, "the traffic has stalled");
        }
        self.drain(true);
    }

    /// Link 0 has no receive queue. It must find each buffer that the pools were given, and no more.
    fn empty_the_pools(&mut self) {
        for to in 0..2 {
            self.nodes[to].fill_pool();
            while self.nodes[to].pooled() > 0 {
                self.streams[0][1 - to].post(Kind::Send, &mut self.nodes, &mut self.random);
                self.drain(false);
            }
            self.streams[0][1 - to].post(Kind::Send, &mut self.nodes, &mut self.random);
            self.context.sleep_ns(300_000);
            self.reap();
            assert!(!self.streams[0][1 - to].is_quiet());
            self.nodes[to].fill_pool();
            self.drain(false);
        }
    }

    /// How many buffers the cards have taken from their pools for messages that never ended.
    fn given_back(&self) -> u64 {
        let taken = |node| self.context.counter(node, counter::POOL_BUFFERS);
        (0..2)
            .map(|at| taken(at) - self.nodes[at].filled_from_pool)
            .sum()
    }

    fn assert_every_hazard_was_met(&self) {
        let links = self.context.with_cluster(|it| it.network_counters());
        let total = |counter| self.context.counter(0, counter) + self.context.counter(1, counter);
        let counts = [
            ("lost", links.lost),
            ("corrupted", links.corrupted),
            ("duplicated", links.duplicated),
            ("reordered", links.reordered),
            ("resent", total(counter::RESENDS)),
            ("RNR NAKs", total(counter::RNR_NAKS)),
        ];
        let (seed, cycles) = (self.context.seed(), self.context.card_cycles());
        println!("seed {seed}: {cycles} card-cycles, {counts:?}");
        assert!(counts.iter().all(|(_, count)| *count > 0));
    }
}

/// Runs `count` seeds, from that of `VIADUCT_SEED` on. The seed picks the host and the MTU too.
fn run_seeds(board: Board, count: u64) {
    let mut given_back = 0;
    for seed in (0..count).map(|step| viaduct_hw_tests::seed().wrapping_add(step)) {
        let config = Config {
            board,
            seed: Some(seed),
            faults: Faults::each(0.05),
            host: [HostModel::HOSTILE, HostModel::REFERENCE][seed as usize % 2],
            mtu: [4096, 1024, 1024][seed as usize % 3],
            ..Config::default()
        };
        given_back += Pair::run_with(config, &[], |pair| {
            let mut run = Run::new(pair);
            run.carry_traffic();
            run.empty_the_pools();
            (0..LINKS).for_each(|link| run.disconnect(link));
            (run.streams.drain(..).flatten()).for_each(|stream| stream.settle(&mut run.nodes));
            run.context.sleep_ns(1_000_000);
            run.nodes.iter_mut().for_each(Node::audit);
            run.assert_every_hazard_was_met();
            run.given_back()
        });
    }
    assert!(given_back > 0, "no VI was caught in mid-message");
}

#[test]
fn no_byte_atomic_or_buffer_is_lost_or_repeated_on_2_seeds() {
    run_seeds(U50, 2);
}

#[test]
#[ignore = "it takes minutes; `make soak` runs it"]
fn no_byte_atomic_or_buffer_is_lost_or_repeated_on_30_seeds() {
    run_seeds(U50, 30);
}

#[test]
#[ignore = "at 10 Gb/s, each byte takes ten times as many cycles"]
fn no_byte_atomic_or_buffer_is_lost_or_repeated_on_the_as02mc04() {
    run_seeds(AS02MC04, 4);
}
