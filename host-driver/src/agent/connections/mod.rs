//! Connection management: the records of connections, and the states that they go through.
//!
//! ```text
//! requester:  Requesting ──REP──> Starting ─────────────────────┬─> Established
//! listener:   Offered ──accept──> Starting ──> Replying ──RTU───┘        │
//! peer:       Requesting, and then either of those    Closing <─────── Ending
//! ```
//!
//! Each end starts its VI before it sends the message that lets its peer go on, so no data can
//! find a VI that is not running. `docs/wire.md` gives the messages.

mod calls;
mod ending;
mod faults;
mod history;
mod incoming;
mod peers;
mod sending;
mod starting;
mod stopping;

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::Duration;

use viaduct_abi::{Psn, ViNumber};

use super::wire::Station;
use super::wire::cm::{self, Body, End};
use super::wire::via::{Greeting, Receipt};
use super::{Caller, Route};
use crate::Page;
use crate::protocol::{ConnectionId, Denial, Phase, Service, Start, ViReport, ViSpec};
use history::History;
use stopping::Ending;

pub(super) use calls::Errand;

/// A peer's host and communication ID, by which a repeated message is known.
type Origin = (Ipv4Addr, u32);

/// All the connections of a card.
#[derive(Debug)]
pub(super) struct Connections {
    own: Station,
    route: Route,
    random: fastrand::Rng,
    last_id: u32,
    all: BTreeMap<ConnectionId, Connection>,
    by_vi: BTreeMap<ViNumber, ConnectionId>,
    /// Those whose REQ came from the other end.
    by_origin: BTreeMap<Origin, ConnectionId>,
    history: History,
    /// Who waits, and on which discriminator, oldest first.
    listeners: Vec<(Caller, Vec<u8>)>,
    /// The MAC address that each host last had.
    neighbours: BTreeMap<Ipv4Addr, u64>,
    /// The requests that wait for ARP, by the host or gateway that it seeks.
    unresolved: BTreeMap<Ipv4Addr, BTreeSet<ConnectionId>>,
    timers: BTreeSet<(Duration, ConnectionId)>,
    /// When unreliable VIs may warn again.
    muted: BTreeSet<(Duration, ViNumber)>,
}

#[derive(Debug)]
struct Connection {
    state: State,
    page: Page,
    /// Whether this end's REQ is the one that counts.
    requester: bool,
    /// Of a peer-to-peer request.
    peering: Option<Errand>,
    /// Its time ran out too late to call it off. Should it fail, it is not made again.
    overdue: bool,
    transaction: u64,
    log_mtu: u8,
    /// The first PSN to expect, once it has a VI.
    psn: Psn,
    /// What the VI's faults suggest that it refused, should it turn out to have stopped receiving.
    denial: Option<Denial>,
    /// What the peer is told at the end.
    receipt: Option<Receipt>,
    /// `None` until it is accepted.
    local: Option<(Start, ViSpec)>,
    host: Ipv4Addr,
    /// `None` until ARP has found it.
    mac: Option<u64>,
    /// `None` until the peer's REQ or REP has been taken up.
    peer: Option<Peer>,
    repeat: Option<Repeat>,
    /// The time by which its warnings so far would have been due, had they been spread out.
    warned_until: Duration,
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
    /// The VI is on its way to being stopped.
    Ending(Ending),
    /// The VI is free again, and the DREQ is being repeated.
    Closing,
}

/// A message that is sent again until it is answered.
#[derive(Debug)]
struct Repeat {
    message: cm::Message,
    due: Duration,
    wait: Duration,
    /// The repeats since the peer last asked for patience.
    retries: u8,
    /// Whether it ever has.
    heard: bool,
}

impl Connections {
    pub fn new(own: Station, route: Route, mut random: fastrand::Rng) -> Self {
        Self {
            own,
            route,
            last_id: random.u32(..),
            random,
            all: BTreeMap::new(),
            by_vi: BTreeMap::new(),
            by_origin: BTreeMap::new(),
            history: History::default(),
            listeners: Vec::new(),
            neighbours: BTreeMap::new(),
            unresolved: BTreeMap::new(),
            timers: BTreeSet::new(),
            muted: BTreeSet::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn deadline(&self) -> Option<Duration> {
        let repeat = self.timers.first().map(|(due, _)| *due);
        let unmute = self.muted.first().map(|(due, _)| *due);
        repeat.into_iter().chain(unmute).min()
    }

    /// Notes a VI's new attributes, in case it has a connection that has yet to start it.
    pub fn respecify(&mut self, vi: ViNumber, new: ViSpec) {
        if let Some(&id) = self.by_vi.get(&vi)
            && let Some((_, spec)) = &mut self.get(id).local
        {
            *spec = new;
        }
    }

    /// Fills in what a connection adds to the report on its VI.
    pub fn describe(&self, id: ConnectionId, report: &mut ViReport) {
        let connection = &self.all[&id];
        report.host = Some(connection.host);
        report.peer_vi = connection.peer.map(|peer| peer.qpn);
        report.flow_control |= connection
            .peer
            .is_some_and(|peer| peer.service.flow_control);
        let repeat = connection.repeat.as_ref();
        let (retries, heard) = repeat.map_or((0, false), |repeat| (repeat.retries, repeat.heard));
        report.phase = match connection.state {
            State::Requesting(_) if connection.mac.is_none() => Phase::Resolving(retries),
            State::Requesting(_) if !heard || retries > 1 => Phase::Requesting(retries),
            State::Requesting(_) if connection.peering.is_some() => Phase::AwaitingPeer,
            State::Requesting(_) | State::Offered => Phase::AwaitingAccept,
            State::Starting(_) | State::Replying(_) => Phase::Confirming,
            State::Established => Phase::Connected,
            State::Ending(_) | State::Closing => Phase::Disconnecting,
        };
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
    fn new(state: State, page: Page, host: Ipv4Addr) -> Self {
        Self {
            requester: matches!(state, State::Requesting(_)),
            state,
            page,
            peering: None,
            overdue: false,
            transaction: 0,
            log_mtu: 0,
            psn: Psn::default(),
            receipt: None,
            denial: None,
            local: None,
            host,
            mac: None,
            peer: None,
            repeat: None,
            warned_until: Duration::ZERO,
        }
    }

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

    /// Whether it has a VI whose packets are acknowledged.
    fn is_reliable(&self) -> bool {
        let reliable = |(_, spec): (_, ViSpec)| spec.service.reliability.is_reliable();
        self.local.is_some_and(reliable)
    }

    /// This end, as a REP announces it, or the REQ for an errand.
    fn announce(&self, errand: Option<&Errand>) -> End {
        let (start, ViSpec { service, .. }) = self.local.expect("the connection has a VI");
        let mut greeting = Greeting {
            service,
            peer_to_peer: false,
            own: Vec::new(),
            sought: Vec::new(),
        };
        if let Some(errand) = errand {
            greeting.peer_to_peer = errand.peer_to_peer;
            greeting.own.clone_from(&errand.own);
            greeting.sought.clone_from(&errand.sought);
        }
        End {
            qpn: start.vi.0.into(),
            psn: self.psn,
            greeting: Some(greeting),
        }
    }
}
