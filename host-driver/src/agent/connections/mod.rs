//! Connection management: the records of connections, and the states that they go through.
//!
//! ```text
//! requester:  Requesting ──REP──> Starting ─────────────────────┬─> Established
//! listener:   Offered ──accept──> Starting ──> Replying ──RTU───┘        │
//! peer:       Requesting, and then either of those    Closing <─────── Ending
//! direct:     Requesting ───────> Starting ──> Established
//! ```
//!
//! Each end starts its VI before it sends the message that lets its peer go on, so no data can
//! find a VI that is not running. `docs/wire.md` gives the messages.

mod calls;
mod direct;
mod ending;
mod faults;
mod history;
mod incoming;
mod listeners;
mod neighbours;
mod outage;
mod pacer;
mod peers;
mod ports;
mod probing;
mod record;
mod repeats;
mod sending;
mod starting;
mod stopping;
mod watch;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::Ipv4Addr;
use std::time::Duration;

use rustc_hash::FxHashMap;
use viaduct_abi::ViNumber;

use super::wire::Station;
use super::{Caller, Route};
use crate::Page;
use crate::protocol::{ConnectionId, Phase, ViReport, ViSpec};
use history::History;
use listeners::Listeners;
use neighbours::Neighbours;
use outage::RollCall;
use pacer::Pacer;
use peers::Seekers;
use ports::Ports;
use record::{Connection, Manner, Peer, State};
use sending::Rejections;
use watch::Watch;

pub(super) use calls::Aim;
use calls::Errand;

/// Requests beyond this many connections are refused, which bounds the agent's memory.
const MAX_CONNECTIONS: usize = 1 << 17;
/// Among so many requests, one that has to wait for a program is repeated only rarely.
const CROWD: usize = 16;

/// A peer's host and communication ID, by which a repeated message is known.
type Origin = (Ipv4Addr, u32);

/// All the connections of a card.
#[derive(Debug)]
pub(super) struct Connections {
    own: Station,
    random: fastrand::Rng,
    last_id: u32,
    /// In boxes, which keep the table small. The agent picks the keys, so a weak hash is safe.
    all: FxHashMap<ConnectionId, Box<Connection>>,
    by_vi: BTreeMap<ViNumber, ConnectionId>,
    by_page: BTreeSet<(Page, ConnectionId)>,
    /// Those that have a VI, by the call that gave it.
    by_maker: BTreeMap<Caller, ConnectionId>,
    /// Those whose REQ came from the other end.
    by_origin: BTreeMap<Origin, ConnectionId>,
    history: History,
    listeners: Listeners,
    ports: Ports,
    seekers: Seekers,
    neighbours: Neighbours,
    roll_call: RollCall,
    watch: Watch,
    pacers: [Pacer; repeats::LANES],
    rejections: Rejections,
    /// Those whose VIs wait for their turn to be stopped, and some that have had it early.
    leaving: VecDeque<ConnectionId>,
    /// The commands that serve to stop a VI, and that the card has yet to answer.
    stop_commands: usize,
    timers: BTreeSet<(Duration, ConnectionId)>,
    /// When unreliable VIs may warn again.
    muted: BTreeSet<(Duration, ViNumber)>,
}

impl Connections {
    pub fn new(
        own: Station,
        route: Route,
        peer_timeout: Option<Duration>,
        mut random: fastrand::Rng,
    ) -> Self {
        Self {
            own,
            history: History::new(random.get_seed()),
            watch: Watch::new(peer_timeout, !random.get_seed()),
            last_id: random.u32(..),
            random,
            all: FxHashMap::default(),
            by_vi: BTreeMap::new(),
            by_origin: BTreeMap::new(),
            by_page: BTreeSet::new(),
            by_maker: BTreeMap::new(),
            listeners: Listeners::default(),
            ports: Ports::default(),
            seekers: Seekers::new(),
            neighbours: Neighbours::new(own, route),
            roll_call: RollCall::default(),
            pacers: Default::default(),
            rejections: Rejections::default(),
            leaving: VecDeque::new(),
            stop_commands: 0,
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
        [
            repeat,
            unmute,
            self.rejections.deadline(),
            self.roll_call.deadline(),
        ]
        .into_iter()
        .flatten()
        .min()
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
        report.flow_control = connection.has_flow_control();
        let repeat = connection.repeat.as_ref();
        let (retries, heard) = repeat.map_or((0, false), |repeat| (repeat.retries, repeat.heard));
        report.phase = match connection.state {
            State::Requesting(_) if connection.mac.is_none() => Phase::Resolving(retries),
            State::Requesting(_) if connection.manner == Manner::Direct => Phase::Confirming,
            State::Requesting(_) if !heard || retries > 1 => Phase::Requesting(retries),
            State::Requesting(_) if connection.is_peering() => Phase::AwaitingPeer,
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
                self.by_page.insert((connection.page, id));
                self.all.insert(id, Box::new(connection));
                return id;
            }
        }
    }

    /// For IDs from the agent's own records. Those from a client or the wire are looked up in `all`.
    fn get(&mut self, id: ConnectionId) -> &mut Connection {
        self.all.get_mut(&id).expect("the connection is on record")
    }
}
