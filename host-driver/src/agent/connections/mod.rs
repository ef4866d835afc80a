//! Connection management: the records of connections, and the states that they go through.
//!
//! ```text
//! requester:  Requesting ──REP──> Starting ─────────────────────┬─> Established
//! listener:   Offered ──accept──> Starting ──> Replying ──RTU───┘        │
//!                                                    Closing <── Stopping
//! ```
//!
//! Each end starts its VI before it sends the message that lets its peer go on, so no data can
//! find a VI that is not running. Each end stops its VI before it sends DREQ or DREP: the card
//! sends its last ACK before it answers, so a send that was delivered is never flushed.

mod calls;
mod ending;
mod incoming;
mod sending;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::Ipv4Addr;
use std::time::Duration;

use viaduct_abi::commands::{ViSetup, level, reserved};
use viaduct_abi::{Psn, ViNumber};

use super::commands::Command;
use super::wire::Station;
use super::wire::cm::{self, Body, End};
use super::wire::via::Greeting;
use super::{Agent, Caller, Then};
use crate::protocol::{Answer, ConnectionId, Message, Refusal, Service, Start, ViSpec};
use crate::{Device, Page};

/// A requester's host and communication ID, by which a repeated REQ is known.
type Origin = (Ipv4Addr, u32);

/// All the connections of a card.
#[derive(Debug)]
pub(super) struct Connections {
    own: Station,
    random: fastrand::Rng,
    last_id: u32,
    all: BTreeMap<ConnectionId, Connection>,
    by_vi: BTreeMap<ViNumber, ConnectionId>,
    by_origin: BTreeMap<Origin, ConnectionId>,
    /// The latest requests that are over, with the reason that a repeat of each is given.
    past: BTreeMap<Origin, u16>,
    past_order: VecDeque<Origin>,
    /// Who waits, and on which discriminator, oldest first.
    listeners: Vec<(Caller, Vec<u8>)>,
    /// The MAC addresses that ARP has found.
    neighbours: BTreeMap<Ipv4Addr, u64>,
    /// The requests that wait for ARP.
    unresolved: BTreeMap<Ipv4Addr, BTreeSet<ConnectionId>>,
    timers: BTreeSet<(Duration, ConnectionId)>,
}

#[derive(Debug)]
struct Connection {
    state: State,
    page: Page,
    /// Whether this end sent the REQ.
    requester: bool,
    transaction: u64,
    log_mtu: u8,
    /// The first PSN to expect.
    psn: Psn,
    /// `None` until it is accepted.
    local: Option<(Start, ViSpec)>,
    host: Ipv4Addr,
    /// `None` until ARP has found it.
    mac: Option<u64>,
    /// `None` until the REP has come.
    peer: Option<Peer>,
    repeat: Option<Repeat>,
}

#[derive(Clone, Copy, Debug)]
struct Peer {
    /// Its communication ID.
    id: u32,
    qpn: u32,
    /// The first PSN that it expects.
    psn: Psn,
    service: Service,
}

#[derive(Debug)]
enum State {
    /// The REQ is being repeated.
    Requesting(Caller),
    /// A listener has the request, and has yet to accept or reject it.
    Offered,
    /// The card is starting the VI.
    Starting(Caller),
    /// The VI runs, and the REP is being repeated.
    Replying(Caller),
    Established,
    /// The card is stopping the VI. Then the peer gets `farewell`, and the client gets `news`.
    Stopping {
        farewell: Option<cm::Message>,
        news: Vec<Message>,
    },
    /// The VI is free again, and the DREQ is being repeated.
    Closing,
}

/// A message that is sent again until it is answered.
#[derive(Debug)]
struct Repeat {
    message: cm::Message,
    due: Duration,
    wait: Duration,
    retries: u8,
}

impl Connections {
    pub fn new(own: Station, mut random: fastrand::Rng) -> Self {
        Self {
            own,
            last_id: random.u32(..),
            random,
            all: BTreeMap::new(),
            by_vi: BTreeMap::new(),
            by_origin: BTreeMap::new(),
            past: BTreeMap::new(),
            past_order: VecDeque::new(),
            listeners: Vec::new(),
            neighbours: BTreeMap::new(),
            unresolved: BTreeMap::new(),
            timers: BTreeSet::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.timers.first().map(|(due, _)| *due)
    }

    fn add(&mut self, connection: Connection) -> ConnectionId {
        loop {
            self.last_id = self.last_id.wrapping_add(1);
            let id = ConnectionId(self.last_id);
            // On the wire, 0 stands for an ID that is not known.
            if id.0 != 0 && !self.all.contains_key(&id) {
                self.all.insert(id, connection);
                return id;
            }
        }
    }

    /// For IDs from the agent's own records. Those from a client or the wire are looked up in `all`.
    fn get(&mut self, id: ConnectionId) -> &mut Connection {
        self.all.get_mut(&id).expect("the connection is on record")
    }
}

impl Connection {
    fn message(&self, id: ConnectionId, body: Body) -> cm::Message {
        cm::Message {
            transaction: self.transaction,
            sender: id.0,
            receiver: self.peer.map_or(0, |peer| peer.id),
            body,
        }
    }

    fn vi(&self) -> Option<ViNumber> {
        self.local.map(|(start, _)| start.vi)
    }

    /// This end, as a REQ or REP announces it.
    fn announce(&self, own: Vec<u8>, sought: Vec<u8>) -> End {
        let (start, ViSpec { service, .. }) = self.local.expect("the connection has a VI");
        End {
            qpn: start.vi.0.into(),
            psn: self.psn,
            greeting: Some(Greeting {
                service,
                own,
                sought,
            }),
        }
    }
}

impl<D: Device> Agent<D> {
    /// Gives an idle VI to a connection.
    fn attach(&mut self, id: ConnectionId, start: Start, spec: ViSpec) {
        let connection = self.connections.get(id);
        connection.local = Some((start, spec));
        let page = connection.page;
        self.connections.by_vi.insert(start.vi, id);
        if let Some(vi) = self.client(page).vis.get_mut(&start.vi) {
            vi.connection = Some(id);
        }
    }

    /// Makes a connection's VI, which the card is not running, idle again.
    fn detach(&mut self, id: ConnectionId) {
        let connection = self.connections.get(id);
        let page = connection.page;
        if let Some((start, _)) = connection.local.take() {
            self.connections.by_vi.remove(&start.vi);
            if let Some(vi) = self.client(page).vis.get_mut(&start.vi) {
                vi.connection = None;
            }
        }
    }

    /// Starts the VI of a connection that knows both its ends.
    fn start_vi(&mut self, id: ConnectionId, caller: Caller) {
        let connection = self.connections.get(id);
        connection.state = State::Starting(caller);
        let (start, spec) = connection.local.expect("the connection has a VI");
        let (peer, mac) = (connection.peer.zip(connection.mac)).expect("the peer has spoken");
        let setup = ViSetup {
            send_ring: spec.send.ring.iova.0,
            receive_ring: spec.receive.ring.iova.0,
            send_index: start.send_index,
            receive_index: start.receive_index,
            send_cq: spec.send.cq.map_or(reserved::NO_CQ, |cq| cq.0),
            receive_cq: spec.receive.cq.map_or(reserved::NO_CQ, |cq| cq.0),
            peer_mac: mac,
            tag: spec.tag.0,
            peer_ip: connection.host.to_bits(),
            peer_qpn: peer.qpn,
            log_send_depth: spec.send.ring.log_depth,
            log_receive_depth: spec.receive.ring.log_depth,
            send_psn: peer.psn.get(),
            page: connection.page.0,
            remote_write: spec.service.remote_write,
            remote_read: spec.service.remote_read,
            receive_psn: connection.psn.get(),
            log_mtu: connection.log_mtu,
            retry_limit: cm::TRANSPORT_RETRIES,
            max_transfer: spec.service.max_transfer,
            log_timeout: 0,
            level: level::DELIVERY,
            reserved: 0,
        };
        self.submit(Command::StartVi(start.vi.0, setup), Then::ViStarted(id));
    }

    pub(super) fn vi_started(&mut self, id: ConnectionId, accepted: bool) {
        let connection = self.connections.get(id);
        let (State::Starting(caller), Some(peer)) = (&connection.state, connection.peer) else {
            return;
        };
        let caller = *caller;
        if !accepted {
            self.abort(id, Refusal::Invalid, cm::reason::NO_RESOURCES);
        } else if connection.requester {
            connection.state = State::Established;
            self.send(id, Body::Ready);
            self.reply(caller, Ok(Answer::Connected(peer.service)));
        } else {
            connection.state = State::Replying(caller);
            let reply = Body::Reply(connection.announce(Vec::new(), Vec::new()));
            let reply = connection.message(id, reply);
            self.send_until_answered(id, reply);
        }
    }

    /// Completes an accept, upon the RTU or any other sign that the requester has the REP.
    fn confirm(&mut self, id: ConnectionId) {
        let connection = self.connections.get(id);
        if let State::Replying(caller) = connection.state {
            connection.state = State::Established;
            self.connections.stop_repeating(id);
            self.reply(caller, Ok(Answer::Done));
        }
    }
}
