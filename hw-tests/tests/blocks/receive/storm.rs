//! Peers that share a starved pool over a bad network, while their VIs stop and start.

use std::collections::VecDeque;

use viaduct_abi::commands::level;
use viaduct_abi::via::DataSegment;
use viaduct_abi::wire::syndrome;
use viaduct_hw::bundles::Operation;

use super::exchange::Exchange;
use super::rig::Rig;
use super::stock::pooled;
use crate::neighbours::{Frame, Pace, Token, psn_after, snapshot};

const POOL: u8 = 9;
const LOG_POOL_DEPTH: u8 = 4;
const ROOM: [&[u32]; 2] = [&[700], &[300, 1, 399]];
/// Cycles that a peer waits for an answer, and after an RNR NAK.
const TIMEOUT: u64 = 1500;
const PAUSE: u64 = 100;

fn precedes(psn: u32, other: u32) -> bool {
    (1..1 << 23).contains(&(other.wrapping_sub(psn) & 0xFF_FFFF))
}

/// A go-back-N requester, with one atomic in flight at most.
#[derive(Default)]
struct Peer {
    vi: u16,
    unanswered: VecDeque<Frame>,
    /// How many of those it has sent since it last went back, and when it next may or must.
    sent: usize,
    resume: u64,
    deadline: u64,
    /// The PSN that ends each message that needs a receive.
    ends: Vec<u32>,
}

impl Peer {
    fn connect(rig: &mut Rig, vi: u16) -> Self {
        let level = [level::DELIVERY, level::RECEPTION, level::UNRELIABLE][usize::from(vi % 3)];
        let (has_queue, has_pool) = (vi.is_multiple_of(2), vi < 8);
        rig.start(vi, |setup| {
            pooled(POOL, has_queue || !has_pool)(setup);
            (setup.has_pool, setup.level, setup.log_receive_depth) = (has_pool, level, 1);
            (setup.flow_control, setup.remote_atomic) = (level != level::UNRELIABLE, true);
        });
        Self {
            vi,
            ..Self::default()
        }
    }

    fn post(&mut self, rig: &mut Rig, counter: DataSegment) {
        let (vi, length, mark) = (self.vi, rig.rng.u32(..=700), rig.rng.u32(1..));
        let reliable = rig.vi(vi).setup.level != level::UNRELIABLE;
        let adding = self.unanswered.iter().any(|it| it.atomic.is_some());
        let exchange = match rig.rng.u8(..8) {
            0 => rig.stock_write(vi, length, mark),
            1 if reliable => rig.write(vi, length, None),
            2 if reliable => rig.read(vi, length % 256),
            3 | 4 if reliable && !adding => rig.fetch_add(vi, counter, 1, 0),
            _ => rig.stock_send(vi, length, Some(mark)),
        };
        if exchange.effect.finished.is_some() {
            self.ends.extend(exchange.packets.last().map(|it| it.psn));
        }
        self.unanswered.extend(exchange.packets.clone());
        rig.expect(&Exchange {
            replies: Vec::new(),
            ..exchange
        });
    }

    fn transmit(&mut self, rig: &mut Rig) {
        let now = rig.bench.cycle();
        if now > self.deadline {
            (self.sent, self.deadline) = (0, now + TIMEOUT);
        }
        let Some(packet) = self
            .unanswered
            .get(self.sent)
            .filter(|_| now >= self.resume)
        else {
            return;
        };
        let copies = [0, 2, 1][rig.rng.usize(..20).min(2)];
        rig.deliver(&vec![packet.clone(); copies]);
        match packet.unreliable {
            true => drop(self.unanswered.pop_front()),
            false => self.sent += 1,
        }
    }

    /// Returns the result of an atomic that the reply finishes.
    fn hear(&mut self, reply: &Frame, now: u64) -> Option<u64> {
        let syndrome = reply.aeth.unwrap().syndrome;
        let end = psn_after(reply.psn, (syndrome == syndrome::ACK).into());
        let mut result = None;
        while let Some(oldest) = self.unanswered.front().filter(|it| precedes(it.psn, end)) {
            let responded = oldest.psn == reply.psn && reply.operation != Operation::Acknowledge;
            if !responded && !matches!(oldest.operation, Operation::Send | Operation::Write) {
                break;
            }
            result = reply.original.filter(|_| responded);
            self.unanswered.pop_front();
            (self.sent, self.deadline) = (self.sent.saturating_sub(1), now + TIMEOUT);
        }
        assert!([syndrome::ACK, syndrome::NOT_READY, syndrome::SEQUENCE_ERROR].contains(&syndrome));
        if syndrome != syndrome::ACK && self.sent > 0 {
            (self.sent, self.resume) = (0, now + PAUSE);
        }
        result
    }

    /// Stops the VI, whose snapshot must cover just the messages that have completed.
    fn disconnect(&self, rig: &mut Rig) {
        rig.command(&Token::Stop { vi: self.vi });
        let psn = snapshot(&rig.bench).receive_psn;
        let vi = rig.vi(self.vi);
        if vi.setup.level != level::UNRELIABLE {
            let unfinished = vi.effects.iter().filter(|it| it.finished.is_some()).count();
            let uncovered = self.ends.iter().filter(|end| !precedes(**end, psn)).count();
            assert_eq!(unfinished, uncovered);
        }
        rig.stop(self.vi);
    }
}

struct Storm {
    rig: Rig,
    peers: Vec<Peer>,
    counter: DataSegment,
    results: Vec<u64>,
    refusals: usize,
}

impl Storm {
    /// One peer's turn, in which each queue that has room gets a receive with the chance `supply`.
    fn step(&mut self, posting: bool, supply: f64) {
        let rig = &mut self.rig;
        let place = rig.rng.usize(..self.peers.len());
        let (peer, room) = (&mut self.peers[place], ROOM[rig.rng.usize(..8) / 7]);
        if posting && peer.unanswered.len() < 6 {
            peer.post(rig, self.counter);
        }
        (0..rig.rng.u8(1..6)).for_each(|_| peer.transmit(rig));
        if rig.stock.out(POOL).len() < 1 << LOG_POOL_DEPTH && rig.rng.f64() < supply {
            match rig.rng.u8(..8) {
                0 => rig.post_buffer(POOL, room, |_| ()),
                _ => rig.supply(POOL, 1, room),
            }
        }
        if rig.stock.own(peer.vi) < 2 && rig.rng.f64() < supply {
            rig.post_own(peer.vi, 1, room);
            rig.rng.bool().then(|| rig.ring(peer.vi));
        }
        rig.run(4);
        rig.run_until(|rig| rig.engine.incoming.is_empty());
        self.listen();
    }

    /// Holds some functions, and now and then has the host answer late while packets queue.
    fn hinder(&mut self, turn: usize) {
        let rig = &mut self.rig;
        rig.bench.set("held", rig.rng.u16(..512) & rig.rng.u16(..));
        if turn % 100 == 50 {
            let reader = rig.rng.u8(..4);
            rig.ring_reader.held = reader == 0;
            rig.pool_reader.held = reader == 1;
            rig.segment_reader.held = reader > 1;
            for _ in 0..6 {
                for peer in &mut self.peers {
                    peer.transmit(rig);
                }
            }
            rig.run(7500);
            rig.ring_reader.held = false;
            rig.pool_reader.held = false;
            rig.segment_reader.held = false;
        }
    }

    fn listen(&mut self) {
        let now = self.rig.bench.cycle();
        for reply in self.rig.overheard.replace(Vec::new()).unwrap() {
            self.refusals += usize::from(reply.aeth.unwrap().syndrome == syndrome::NOT_READY);
            let peer = self.peers.iter_mut().find(|it| it.vi == reply.vi);
            if self.rig.rng.u8(..20) != 0 {
                self.results.extend(peer.unwrap().hear(&reply, now));
            }
        }
    }

    /// Stops a VI and starts it again, unless that would lose the result of an atomic.
    fn reconnect(&mut self, place: usize) {
        if self.peers[place]
            .unanswered
            .iter()
            .all(|it| it.atomic.is_none())
        {
            self.peers[place].disconnect(&mut self.rig);
            self.listen();
            self.peers[place] = Peer::connect(&mut self.rig, self.peers[place].vi);
        }
    }
}

fn weather(pace: Pace, shared: bool) {
    let mut rig = Rig::new(pace);
    rig.bench.set("sharing.shared", shared);
    (rig.ignores_warnings, rig.tolerates_loss) = (true, true);
    rig.overheard = Some(Vec::new());
    rig.start_pool(POOL, LOG_POOL_DEPTH);
    let mut storm = Storm {
        peers: (2..11).map(|vi| Peer::connect(&mut rig, vi)).collect(),
        counter: rig.word(0),
        results: Vec::new(),
        refusals: 0,
        rig,
    };
    for turn in 0..3000 {
        storm.step(true, [0.05, 0.6][turn / 300 % 2]);
        if shared {
            storm.hinder(turn);
        }
        if turn % 40 == 0 {
            let place = storm.rig.rng.usize(..storm.peers.len());
            storm.reconnect(place);
        }
    }
    storm.rig.bench.set("held", 0_u16);
    let limit = storm.rig.bench.cycle() + 200_000;
    while storm.peers.iter().any(|it| !it.unanswered.is_empty()) {
        assert!(storm.rig.bench.cycle() < limit, "a peer is stuck");
        storm.step(false, 0.6);
    }
    storm.rig.conclude();
    (0..storm.peers.len()).for_each(|place| storm.reconnect(place));

    let (rig, results) = (&mut storm.rig, &mut storm.results);
    results.sort_unstable();
    assert!(results.iter().copied().eq(0..rig.value(storm.counter)));
    assert!(results.len() > 20 && storm.refusals > 20 && !rig.stock.returned.is_empty());
    // What has not come back must still be in the ring.
    let (left, producer) = (rig.stock.out(POOL), rig.stock.rings[&POOL].producer);
    let taken = rig.events.count("pool_buffers") as u16;
    assert!(left.into_iter().eq(taken..producer) && taken > 100);
    assert_eq!(rig.shed > 0, shared);
}

#[test]
fn every_buffer_comes_back_once_and_every_atomic_runs_once_whatever_happens() {
    weather(Pace::Brisk, false);
    weather(Pace::Erratic, false);
}

#[test]
fn the_same_holds_on_a_shared_card_whose_hosts_are_slow_and_whose_functions_are_held() {
    weather(Pace::Brisk, true);
    weather(Pace::Erratic, true);
}
