//! Finding the MAC address that leads to a host.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::Duration;

use super::repeats::FIRST_WAIT;
use crate::Device;
use crate::agent::wire::Station;
use crate::agent::wire::arp::Arp;
use crate::agent::{Agent, Route};
use crate::protocol::ConnectionId;

/// Beyond this many, each new address takes the place of another.
const MAX_KNOWN: usize = 1 << 16;

#[derive(Debug)]
pub(super) struct Neighbours {
    own: Station,
    route: Route,
    /// The MAC address that each host last had.
    known: BTreeMap<Ipv4Addr, u64>,
    /// By the host or gateway that ARP seeks.
    searches: BTreeMap<Ipv4Addr, Search>,
}

#[derive(Debug, Default)]
struct Search {
    waiting: BTreeSet<ConnectionId>,
    /// Until then, one request serves all who wait.
    quiet_until: Duration,
}

impl Neighbours {
    pub fn new(own: Station, route: Route) -> Self {
        Self {
            own,
            route,
            known: BTreeMap::new(),
            searches: BTreeMap::new(),
        }
    }

    /// The host itself or the gateway, if there is a way to it.
    pub fn next_hop(&self, host: Ipv4Addr) -> Option<Ipv4Addr> {
        self.route.next_hop(self.own.ip, host)
    }

    /// Whom ARP seeks for a host. One to which there is no way has connected to this card itself,
    /// and is answered at the MAC address that it came from.
    pub fn sought(&self, host: Ipv4Addr) -> Ipv4Addr {
        self.next_hop(host).unwrap_or(host)
    }

    /// The MAC address that leads to a host, if it is known. The card turns frames for its own
    /// address round.
    pub fn find(&self, host: Ipv4Addr) -> Option<u64> {
        match host == self.own.ip {
            true => Some(self.own.mac),
            false => self.known.get(&self.sought(host)).copied(),
        }
    }

    /// Notes a host's MAC address, and says whether that agrees with what was known.
    ///
    /// The ICRC does not cover the address, and a VI cannot change its own, so one that comes as a
    /// surprise must be seen twice.
    pub fn vouch_for(&mut self, Station { mac, ip }: Station) -> bool {
        if self.known.len() == MAX_KNOWN && !self.known.contains_key(&ip) {
            self.known.pop_last();
        }
        self.known.insert(ip, mac).is_none_or(|known| known == mac)
    }

    /// A silent host may have moved to another card.
    pub fn forget(&mut self, host: Ipv4Addr) {
        for address in [host, self.sought(host)] {
            self.known.remove(&address);
        }
    }

    /// Says that a connection waits for ARP no more.
    pub fn call_off(&mut self, host: Ipv4Addr, id: ConnectionId) {
        let sought = self.sought(host);
        if let Some(search) = self.searches.get_mut(&sought)
            && search.waiting.remove(&id)
            && search.waiting.is_empty()
        {
            self.searches.remove(&sought);
        }
    }
}

impl<D: Device> Agent<D> {
    /// Asks where the message that a connection repeats is to go.
    pub(super) fn resolve(&mut self, id: ConnectionId, now: Duration) {
        let host = self.connections.get(id).host;
        let neighbours = &mut self.connections.neighbours;
        let sought = neighbours.sought(host);
        let search = neighbours.searches.entry(sought).or_default();
        search.waiting.insert(id);
        if search.quiet_until <= now {
            search.quiet_until = now + FIRST_WAIT;
            self.port.send(Arp::request(neighbours.own, sought).frame());
        }
    }

    pub(super) fn arp_arrived(&mut self, arp: Arp) {
        let Station { mac, ip } = arp.sender;
        self.connections.roll_call.hear(ip);
        self.connections.watch.hear_arp(&arp, || self.device.now());
        let neighbours = &mut self.connections.neighbours;
        if arp.is_request {
            self.port
                .send(Arp::reply(neighbours.own, arp.sender).frame());
        }
        neighbours.vouch_for(arp.sender);
        for id in neighbours.searches.remove(&ip).unwrap_or_default().waiting {
            if self.connections.get(id).mac.replace(mac) != Some(mac) {
                self.connections.send_anew(id);
            }
        }
    }
}
