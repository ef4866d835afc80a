//! The agent's state machine, between two mock cards and a wire that a test can disturb.

mod adapters;
mod adoption;
mod batches;
mod bundles;
mod card;
mod changes;
mod connections;
mod crowd;
mod direct;
mod disorder;
mod endings;
mod floods;
mod foreign;
mod fuzz;
mod heap;
mod ip;
mod loopback;
mod outage;
mod pair;
mod peers;
mod pools;
mod ports;
mod rarities;
mod resources;
mod rights;
mod routes;
mod scale;
mod shared;
mod silence;

use std::net::Ipv4Addr;

use viaduct_abi::{Iova, MemoryHandle, ViNumber};

use super::wire::Frame;
use super::wire::cm::Body;
use super::wire::tests::BODY;
use super::{Agent, Config, PEER_TIMEOUT, Route};
use crate::Page;
use crate::protocol::*;
use card::MockCard;
use pair::Pair;

const SERVICE: Service = Service {
    reliability: Reliability::Delivery,
    max_transfer: 65536,
    remote_write: true,
    remote_read: false,
    remote_atomic: false,
    flow_control: false,
};

fn address(node: usize) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 0, node as u8 + 1)
}

fn config(node: usize) -> Config {
    Config {
        mac: 0x0200_0000_0001 + node as u64,
        address: address(node),
        route: Route::default(),
        mtu: 4096,
        class: Default::default(),
        peer_timeout: Some(PEER_TIMEOUT),
        hosts: vec![("node0".into(), address(0)), ("node1".into(), address(1))],
        seed: 1,
    }
}

/// A node and a page on it.
type User = (usize, Page);

struct Rig {
    agents: [Agent<MockCard>; 2],
    /// The kind of each frame sent.
    wire: Vec<&'static str>,
    /// Each frame sent, and the node that it was for.
    frames: Vec<(usize, Vec<u8>)>,
    /// How many copies arrive of the frame with a given number.
    copies: Box<dyn FnMut(usize) -> usize>,
    /// With this, a frame is lost, damaged, repeated or held back, each with a chance of 5%.
    weather: Option<fastrand::Rng>,
    /// The frames that are held back.
    held: Vec<(usize, Vec<u8>)>,
    /// Just before the frame with the first number, the one with the second arrives again.
    echo: Option<(usize, usize)>,
    inbox: Vec<(User, Message)>,
    requests: u64,
}

impl Rig {
    fn new() -> Self {
        Self::with([config(0), config(1)])
    }

    fn with(configs: [Config; 2]) -> Self {
        let mut rig = Self {
            agents: configs.map(|config| Agent::new(MockCard::new(), config).unwrap()),
            wire: Vec::new(),
            frames: Vec::new(),
            weather: None,
            held: Vec::new(),
            echo: None,
            copies: Box::new(|_| 1),
            inbox: Vec::new(),
            requests: 0,
        };
        rig.settle();
        rig
    }

    fn card(&mut self, node: usize) -> &mut MockCard {
        self.agents[node].device()
    }

    /// Runs until nothing more can happen without time passing.
    fn settle(&mut self) {
        let mut busy = true;
        while std::mem::take(&mut busy) {
            for node in 0..2 {
                self.agents[node].poll();
                while let Some((page, message)) = self.agents[node].take_message() {
                    self.inbox.push(((node, page), message));
                }
                while let Some(frame) = self.card(node).transmit() {
                    self.carry(&frame);
                    busy = true;
                }
                busy |= self.card(node).answer();
            }
        }
    }

    fn carry(&mut self, bytes: &[u8]) {
        let heard = (0..2).find_map(|node| Some((node, Frame::parse(bytes, address(node))?)));
        let copies = (self.copies)(self.wire.len());
        self.wire.push(match &heard {
            None => "lost",
            Some((_, Frame::Arp(_))) => "ARP",
            Some((_, Frame::Probe(..))) => "probe",
            Some((_, Frame::Echo(..))) => "echo",
            Some((_, Frame::Refusal(..))) => "unsupported",
            Some((_, Frame::Cm(_, message))) => match message.body {
                Body::Request(_) => "REQ",
                Body::Patience => "MRA",
                Body::Reject(..) => "REJ",
                Body::Reply(_) => "REP",
                Body::Ready => "RTU",
                Body::Disconnect { .. } => "DREQ",
                Body::Disconnected { .. } => "DREP",
            },
        });
        if let Some((node, _)) = heard {
            if let Some((_, old)) = self.echo.take_if(|(due, _)| *due == self.frames.len()) {
                let (node, bytes) = self.frames[old].clone();
                self.deliver(node, bytes);
            }
            self.frames.push((node, bytes.to_vec()));
            (0..copies).for_each(|_| self.deliver(node, bytes.to_vec()));
        }
    }

    fn deliver(&mut self, node: usize, mut bytes: Vec<u8>) {
        let Some(random) = &mut self.weather else {
            return self.card(node).deliver(&bytes);
        };
        let [lost, damaged, repeated, late] = [(); 4].map(|()| random.u8(..20) == 0);
        let overdue = self.held.extract_if(.., |_| random.u8(..4) == 0);
        let mut arrivals: Vec<_> = overdue.collect();
        if repeated {
            self.held.push((node, bytes.clone()));
        }
        if damaged {
            // Any byte of a RoCE frame, the source MAC address too. ARP has only its FCS.
            let byte = random.usize(..bytes.len());
            bytes[byte] ^= 1 << random.u8(..8);
        }
        match (lost || damaged && bytes.len() == 60, late) {
            (true, _) => {}
            (false, true) => self.held.push((node, bytes)),
            (false, false) => arrivals.insert(0, (node, bytes)),
        }
        for (node, bytes) in arrivals {
            self.card(node).deliver(&bytes);
        }
    }

    /// Delivers a frame once more.
    fn replay(&mut self, frame: usize) {
        let (node, bytes) = self.frames[frame].clone();
        self.card(node).deliver(&bytes);
        self.settle();
    }

    /// Moves to the next deadline. Returns whether there was one.
    fn advance(&mut self) -> bool {
        let deadline = self.agents.iter().filter_map(Agent::deadline).min();
        if let Some(deadline) = deadline {
            (0..2).for_each(|node| self.card(node).now = deadline);
            self.settle();
        }
        deadline.is_some()
    }

    fn user(&mut self, node: usize) -> User {
        (node, self.agents[node].connect().unwrap())
    }

    /// Sends a request, but lets nothing else happen yet.
    fn send(&mut self, (node, page): User, call: Call) -> RequestId {
        self.requests += 1;
        let id = RequestId(self.requests);
        self.agents[node].request(page, Request { id, call });
        id
    }

    fn begin(&mut self, user: User, call: Call) -> RequestId {
        let id = self.send(user, call);
        self.settle();
        id
    }

    fn reply(&self, id: RequestId) -> Option<Result<Answer, Refusal>> {
        self.inbox.iter().find_map(|(_, message)| match message {
            Message::Reply(to, result) if *to == id => Some(result.clone()),
            _ => None,
        })
    }

    fn finish(&mut self, id: RequestId) -> Result<Answer, Refusal> {
        // A request that waits for its peer is repeated for ever.
        let mut timers = 0..1000;
        while self.reply(id).is_none() && timers.next().is_some() && self.advance() {}
        self.reply(id).expect("the request is answered")
    }

    fn call(&mut self, user: User, call: Call) -> Result<Answer, Refusal> {
        let id = self.begin(user, call);
        self.finish(id)
    }

    /// Why each of a client's VIs broke.
    fn notices(&self, user: User) -> Vec<Cause> {
        let own = self.inbox.iter().filter(|(to, _)| *to == user);
        let causes = own.filter_map(|(_, message)| match message {
            Message::Broken(_, cause) => Some(*cause),
            _ => None,
        });
        causes.collect()
    }

    /// A new tag, and a new reservation of 64 KiB.
    fn tag_and_space(&mut self, user: User) -> (Tag, Iova) {
        match (
            self.call(user, Call::CreateTag),
            self.call(user, Call::Reserve(1 << 16)),
        ) {
            (Ok(Answer::Tag(tag)), Ok(Answer::Reserved(iova))) => (tag, iova),
            other => panic!("{other:?}"),
        }
    }

    fn vis(&mut self, user: User, bundle: BundleSpec) -> Vec<ViNumber> {
        let id = self.begin(user, Call::CreateVis(bundle));
        assert_eq!(self.finish(id), Ok(Answer::Done));
        let numbers = self.inbox.iter().flat_map(|(_, message)| match message {
            Message::Created(of, numbers) if *of == id => &numbers[..],
            _ => &[],
        });
        numbers.copied().map(ViNumber).collect()
    }

    fn vi(&mut self, user: User, service: Service) -> ViNumber {
        let (tag, iova) = self.tag_and_space(user);
        match self.call(
            user,
            Call::CreateVi(ViSpec {
                service,
                ..vi_spec(tag, iova)
            }),
        ) {
            Ok(Answer::Vi(vi)) => vi,
            other => panic!("{other:?}"),
        }
    }
}

fn vi_spec(tag: Tag, Iova(start): Iova) -> ViSpec {
    let [send, receive] = [0, 1024].map(|offset| QueueSpec {
        ring: RingSpec {
            iova: Iova(start + offset),
            log_depth: 4,
        },
        cq: None,
    });
    ViSpec {
        send,
        receive: receive.into(),
        tag,
        service: SERVICE,
    }
}

fn start(vi: ViNumber) -> Start {
    Start {
        vi,
        send_index: 3,
        receive_index: 5,
    }
}

fn connect(vi: ViNumber, host: Ipv4Addr) -> Call {
    Call::Connect {
        start: start(vi),
        own: b"me".to_vec(),
        host,
        sought: b"\0you".to_vec(),
    }
}

fn peer(vi: ViNumber, own: &[u8], node: usize, sought: &[u8]) -> Call {
    Call::ConnectPeer {
        start: start(vi),
        own: own.to_vec(),
        host: address(node),
        sought: sought.to_vec(),
    }
}

fn listen() -> Call {
    Call::Listen(b"\0you".to_vec())
}

fn region(tag: Tag, iova: Iova) -> RegionSpec {
    RegionSpec {
        address: 0x7000_0000,
        length: 1 << 16,
        iova,
        tag,
        writable: true,
        remote_write: false,
        remote_read: false,
        remote_atomic: false,
    }
}

fn register(rig: &mut Rig, user: User, spec: RegionSpec) -> MemoryHandle {
    match rig.call(user, Call::Register(spec)) {
        Ok(Answer::Region(handle)) => handle,
        other => panic!("{other:?}"),
    }
}

fn set_region(handle: MemoryHandle, tag: Tag, remote_write: bool) -> Call {
    Call::SetRegion {
        handle,
        tag,
        remote_write,
        remote_read: false,
        remote_atomic: false,
    }
}
