//! Connection messages, ARP and IP into the agent.

use std::net::SocketAddrV4;

use viaduct_abi::commands::level;
use viaduct_abi::queues::{fault, kind};
use viaduct_abi::wire::{Deth, Ethernet, Ipv4, ethernet, header};
use viaduct_fuzz::spoil::{self, one_in, pick};
use viaduct_fuzz::{Fuzzer, frame};

use super::*;
use crate::agent::port::FRAME_BYTES;

const STEPS: usize = 300;
const CM_CLASS: u8 = 7;
const PORT: u16 = 7;
const STRANGER: Ipv4Addr = Ipv4Addr::new(10, 0, 9, 9);

// Where things lie in a frame, as `docs/wire.md` has them.
const DATAGRAM: usize = header::EXTENSION + Deth::BYTES;
const ATTRIBUTE: usize = DATAGRAM + 17;
const BODY: usize = DATAGRAM + 24;
/// The offsets in a body at which some message has fields, and how many bytes those take.
const FIELDS: [(usize, usize); 8] = [
    (0, 8),
    (8, 20),
    (28, 24),
    (36, 20),
    (43, 9),
    (56, 40),
    (140, 12),
    (140, 56),
];

#[test]
fn fuzz_connections() {
    let fuzzer = Fuzzer {
        name: "fuzz_connections",
        target: "--lib",
        cases: 150,
        parts: 1,
        reaches: &[
            "mutant is ARP",
            "mutant is Request",
            "mutant is Reply",
            "mutant is Disconnect",
            "mutant is Probe",
            "mutant is Echo",
            "mutant is unsupported",
            "mutant is ignored",
            "sent an echo reply",
            "sent REJ 8",
            "sent REJ 9",
            "sent REJ 10",
            "sent REJ 12",
            "sent REJ 26",
            "answered Connected",
            "answered Accepted",
            "answered Declined",
            "told Broken",
            "passed to the host",
        ],
        case,
    };
    fuzzer.run();
}

struct Case<'a> {
    bench: Bench<'a>,
    random: &'a mut Rng,
    users: [User; 2],
    vis: [Vec<ViNumber>; 2],
    /// By node, the requests that it may accept, and whether each came to a port.
    offers: [Vec<(ConnectionId, bool)>; 2],
    /// By node, frames that it has been sent.
    corpus: [Vec<Vec<u8>>; 2],
    /// The communication IDs of the bystanders' connection.
    secrets: Vec<[u8; 4]>,
    requests: u64,
}

fn case(random: &mut Rng, tally: &Tally) {
    let rig = Rig::with([0, 1].map(|node| Config {
        seed: random.u64(..),
        mtu: pick(random, &[1024, 4096, 4096, 4096]),
        ..config(node)
    }));
    // A request for a larger MTU than the listener's is refused.
    let is_unfit = rig.agents[0].card().mtu > rig.agents[1].card().mtu;
    let mut bench = Bench::new(if is_unfit { Rig::new() } else { rig }, tally);
    let (before, rig) = (bench.usage(), &mut bench.rig);
    let (mut corpus, mut secrets) = ([Vec::new(), Vec::new()], Vec::new());
    for (node, bytes) in &rig.frames {
        corpus[*node].push(bytes.clone());
        secrets.extend(bytes.get(BODY..).and_then(|body| body.first_chunk()));
    }
    let users = [0, 1].map(|node| rig.user(node));
    let vis = users.map(|user| {
        rig.agents[user.0].keep_frames();
        let (port, backlog) = (PORT, 3);
        rig.call(user, Call::OpenPort { port, backlog }).unwrap();
        let unreliable = Service {
            reliability: Reliability::Unreliable,
            ..SERVICE
        };
        Vec::from([SERVICE, SERVICE, SERVICE, unreliable].map(|it| rig.vi(user, it)))
    });
    rig.inbox.clear();
    let mut case = Case {
        bench,
        random,
        users,
        vis,
        offers: Default::default(),
        corpus,
        secrets,
        requests: 1 << 20,
    };
    for _ in 0..STEPS {
        case.step();
        case.settle();
        case.check();
    }
    case.bench.finish(&users, before);
}

impl Case<'_> {
    fn step(&mut self) {
        let (node, random) = (self.random.usize(..2), &mut *self.random);
        let (vi, far) = (pick(random, &self.vis[node]), address(1 - node));
        let (rig, data) = (&mut self.bench.rig, any_bytes(random, 8));
        let offer = self.offers[node].pop_if(|_| random.bool());
        let call = match (random.u8(..20), offer) {
            (0..16, Some((connection, false))) => Call::Accept(connection, start(vi)),
            (_, Some((connection, false))) => Call::Reject(connection),
            (0..14, Some((connection, true))) => Call::AcceptPort {
                connection,
                start: start(vi),
                data,
            },
            (_, Some((connection, true))) => Call::RejectPort(connection, data),
            (0, _) => listen(),
            (1 | 2, _) => connect(vi, far),
            (3, _) => peer(vi, b"", 1 - node, b""),
            (4 | 5, _) => Call::ConnectPort {
                start: start(vi),
                to: SocketAddrV4::new(far, PORT),
                data,
            },
            (6..10, _) => Call::Disconnect(vi),
            (10, _) => Call::Cancel(RequestId(self.requests - random.u64(..5))),
            (11, _) => return rig.card(node).report(vi.0, kind::FAULT, fault::DESCRIPTOR),
            (12, _) => {
                // With a send unfinished, a disconnect waits for the peer's receipt.
                let state = rig.card(node).states.get_mut(&vi.0);
                return state.into_iter().for_each(|state| state.posted += 1);
            }
            (13 | 14, _) => {
                // Repeats come far more often than probes, so sometimes many fall due at once.
                let skips = one_in(random, 3);
                let times = |it: &Agent<_>| [it.next_probe(), it.deadline().filter(|_| !skips)];
                let deadline = rig.agents.iter().flat_map(times).flatten().min();
                let now = deadline.unwrap_or_default().max(rig.card(0).now);
                return (0..2).for_each(|node| rig.card(node).now = now);
            }
            (15, _) => {
                let request = ping(random, node);
                return self.deliver_mutant(node, &request);
            }
            _ => {
                let recent = self.corpus[node].len().saturating_sub(4);
                let from = pick(random, &[0, recent]);
                let old = pick(random, &self.corpus[node][from..]);
                return self.deliver_mutant(node, &old);
            }
        };
        self.requests += 1;
        (self.bench).ask(self.users[node], RequestId(self.requests), call);
    }

    /// Runs until nothing more can happen without time passing, and spoils frames meanwhile.
    fn settle(&mut self) {
        let (mut is_busy, mut frames) = (true, 0);
        while std::mem::take(&mut is_busy) {
            for node in 0..2 {
                let rig = &mut self.bench.rig;
                rig.agents[node].poll();
                rig.agents[node].probe_peers();
                while let Some((page, message)) = rig.agents[node].take_message() {
                    rig.inbox.push(((node, page), message));
                }
                while let Some(frame) = rig.agents[node].take_frame() {
                    let is_cm = matches!(Frame::parse(&frame, address(node)), Some(Frame::Cm(..)));
                    // The mock lets in fragments for RoCE's port, which the card drops.
                    let is_whole = is_cm && frame::ip(&frame).fragment_offset == 0;
                    assert!(!is_whole, "the host gets a connection message");
                    self.bench.tally.count("passed to the host");
                }
                is_busy |= rig.card(node).answer();
                while let Some(frame) = self.bench.rig.card(node).transmit() {
                    (is_busy, frames) = (true, frames + 1);
                    assert!(frames < 1000, "the agents answer one another without end");
                    self.inspect(node, &frame);
                    self.carry(1 - node, frame);
                }
            }
        }
    }

    fn carry(&mut self, to: usize, frame: Vec<u8>) {
        // Only the fuzzed connections' messages are lost.
        let is_cm = matches!(Frame::parse(&frame, address(to)), Some(Frame::Cm(..)));
        let is_fuzzed = is_cm && !self.is_bystanders(&frame);
        if one_in(self.random, 4) {
            self.deliver_mutant(to, &frame);
            if is_fuzzed && self.random.bool() {
                return;
            }
        }
        self.bench.rig.card(to).deliver(&frame);
        self.corpus[to].push(frame);
    }

    /// Whether a message speaks for their connection, or draws an answer that does.
    fn is_bystanders(&self, frame: &[u8]) -> bool {
        match frame.get(BODY..).unwrap_or_default().as_chunks().0 {
            // A probe or an echo may list it anywhere.
            words if frame.get(DATAGRAM + 1) != Some(&CM_CLASS) => {
                words.iter().any(|word| self.secrets.contains(word))
            }
            [[0, 0, 0, 0], id, ..] | [id, ..] => self.secrets.contains(id),
            [] => false,
        }
    }

    fn deliver_mutant(&mut self, node: usize, original: &[u8]) {
        let mut bytes = match frame::transport(original) {
            Some(_) => self.spoil_message(node, frame::open(original)),
            None => spoil_other(self.random, original.to_vec()),
        };
        bytes.resize(bytes.len().clamp(Ethernet::BYTES, FRAME_BYTES), 0);
        (self.bench.tally).count(match Frame::parse(&bytes, address(node)) {
            Some(Frame::Cm(_, message)) => format!("mutant is {}", variant(&message.body)),
            Some(Frame::Arp(_)) => "mutant is ARP".into(),
            Some(Frame::Refusal(..)) => "mutant is unsupported".into(),
            Some(other) => format!("mutant is {}", variant(&other)),
            None => "mutant is ignored".into(),
        });
        self.bench.rig.card(node).deliver(&bytes);
    }

    fn spoil_message(&mut self, node: usize, mut open: Vec<u8>) -> Vec<u8> {
        let random = &mut *self.random;
        for _ in 0..pick(random, &[0, 1, 1, 1, 2, 3]) {
            match random.u8(..16) {
                0 | 1 => open[ATTRIBUTE] = random.u8(0x10..0x1B),
                2 => spoil::field(random, &mut open[DATAGRAM..DATAGRAM + 4]),
                3 => spoil::field(random, &mut open[..BODY]),
                4 => spoil::field(random, &mut open[BODY..]),
                5 | 6 => {
                    // It takes the IDs of another message, and so reaches that one's connection.
                    let recent = self.corpus[node].len().saturating_sub(6);
                    let other = pick(random, &self.corpus[node][recent..]);
                    if let Some(ids) = other.get(BODY..BODY + 8) {
                        open[BODY..BODY + 8].copy_from_slice(ids);
                    }
                }
                7 => open[BODY + 4..BODY + 8].fill(0),
                8 => {
                    // The reason of a REJ.
                    open[BODY + 10] = 0;
                    open[BODY + 11] = random.u8(..33);
                }
                _ => {
                    let (offset, bytes) = pick(random, &FIELDS);
                    spoil::field(random, &mut open[BODY + offset..][..bytes]);
                }
            }
        }
        // An agent tells a new request from a repeated one by its sender's ID.
        if open[ATTRIBUTE] == 0x10 && random.bool() {
            random.fill(&mut open[BODY..BODY + 4]);
        }
        if one_in(random, 30) {
            let length = random.usize(header::EXTENSION..open.len() + 40);
            open.resize(length, 0);
            frame::measure(&mut open);
        }
        // Nothing is authenticated, so only a stranger's messages must leave the bystanders alone.
        if self.is_bystanders(&open) {
            frame::edit_ip(&mut open, |ip| ip.source = STRANGER.to_bits());
        }
        frame::seal(open)
    }

    /// An agent sends only whole frames, under its own addresses.
    fn inspect(&self, node: usize, bytes: &[u8]) {
        let (link, _) = Ethernet::split(bytes).unwrap();
        assert_eq!(link.source, config(node).mac);
        assert!(bytes.len() >= ethernet::MIN_FRAME_BYTES as usize);
        if link.ether_type != ethernet::TYPE_IPV4 {
            return;
        }
        let ip = frame::ip(bytes);
        assert_eq!((ip, ip.source), (ip.with_checksum(), address(node).into()));
        if frame::transport(bytes).is_none() {
            let reply = &bytes[header::UDP..header::IPV4 + usize::from(ip.total_length)];
            assert_eq!((ip.protocol, reply[0], checksum(reply)), (1, 0, 0));
            return self.bench.tally.count("sent an echo reply");
        }
        assert!(frame::is_whole(bytes));
        if let Some(Frame::Cm(_, message)) = Frame::parse(bytes, ip.destination.into())
            && let Body::Reject(_, reason, _) = message.body
        {
            self.bench.tally.count(format!("sent REJ {reason}"));
        }
    }

    /// Whatever a peer says, a VI runs with what its own client gave it.
    fn check(&mut self) {
        for ((node, _), message) in self.bench.news() {
            self.offers[node].extend(match message {
                Message::Reply(_, Ok(Answer::Incoming { connection, .. })) => {
                    Some((connection, false))
                }
                Message::Requested(connection, _) => Some((connection, true)),
                _ => None,
            });
        }
        for (node, page) in self.users {
            let largest = self.bench.rig.agents[node].card().mtu.ilog2() as u8;
            for setup in self.bench.running(node) {
                let rights = (setup.remote_write, setup.remote_read, setup.remote_atomic);
                assert_eq!(rights, (true, false, false));
                assert_eq!((setup.page, setup.max_transfer), (page.0, 65536));
                assert!((8..=largest).contains(&setup.log_mtu), "{setup:?}");
                let is_unreliable = setup.level == level::UNRELIABLE;
                assert!(!(is_unreliable && setup.flow_control), "{setup:?}");
            }
        }
    }
}

/// ARP, or an echo request, whose checksums are mostly right.
fn spoil_other(random: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    let is_ip = bytes[12..14] == ethernet::TYPE_IPV4.to_be_bytes();
    for _ in 0..random.u8(..3) {
        spoil::field(random, &mut bytes[..42]);
    }
    if is_ip && !one_in(random, 8) {
        frame::edit_ip(&mut bytes, |_| {});
        let end = header::IPV4 + usize::from(frame::ip(&bytes).total_length);
        if let Some(request @ [_, _, _, _, ..]) = bytes.get_mut(header::UDP..end) {
            request[2..4].fill(0);
            let sum = checksum(request);
            request[2..4].copy_from_slice(&sum.to_be_bytes());
        }
    }
    if one_in(random, 10) {
        spoil::bytes(random, &mut bytes);
    }
    bytes
}

/// An echo request to `node`, without its checksums.
fn ping(random: &mut Rng, node: usize) -> Vec<u8> {
    let most = pick(random, &[40, FRAME_BYTES - 42]);
    let request = [vec![8, 0, 0, 0, 0, 1, 0, 1], any_bytes(random, most)].concat();
    let link = Ethernet {
        destination: config(node).mac,
        source: config(1 - node).mac,
        ether_type: ethernet::TYPE_IPV4,
    };
    let ip = Ipv4 {
        version: 4,
        header_words: 5,
        total_length: (Ipv4::BYTES + request.len()) as u16,
        protocol: 1,
        source: address(1 - node).into(),
        destination: address(node).into(),
        ..Ipv4::default()
    };
    [&link.to_bytes()[..], &ip.to_bytes(), &request].concat()
}

/// That of RFC 1071.
fn checksum(bytes: &[u8]) -> u16 {
    let placed = |(index, byte): (usize, &u8)| u32::from(*byte) << (8 * (1 - index % 2));
    let mut sum: u32 = bytes.iter().enumerate().map(placed).sum();
    while sum > 0xFFFF {
        sum = (sum & 0xFFFF) + (sum >> 16);
    }
    !sum as u16
}
