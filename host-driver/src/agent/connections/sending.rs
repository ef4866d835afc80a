//! Getting a message to a peer: finding its MAC address, and repeating until it answers.

use std::net::Ipv4Addr;
use std::time::Duration;

use super::{Connections, Repeat, State};
use crate::Device;
use crate::agent::Agent;
use crate::agent::wire::arp::Arp;
use crate::agent::wire::cm::{self, Body, reason};
use crate::agent::wire::{Station, cm_frame};
use crate::protocol::{ConnectionId, Refusal};

/// The wait for an answer doubles from 262 µs to 268 ms, so a silent peer is given up after 1.9 s.
const FIRST_WAIT: Duration = Duration::from_nanos(4096 << 6);
const LONGEST_WAIT: Duration = Duration::from_nanos(4096 << cm::LOG_LONGEST_WAIT);
/// A VI that waits for its DREP is stopped after this many repeats of the DREQ, which take 8 ms.
const LINGERING_RETRIES: u8 = 4;
/// From this repeat of an unanswered REQ on, ARP is asked again too.
const DOUBTFUL_RETRIES: u8 = 3;
/// The ARP cache starts afresh at this size.
const MAX_NEIGHBOURS: usize = 1 << 16;

impl<D: Device> Agent<D> {
    pub(super) fn send_to(&mut self, to: Station, message: &cm::Message) {
        self.port.send(cm_frame(self.connections.own, to, message));
    }

    /// Sends a message once, if the peer's MAC address is known.
    pub(super) fn send_message(&mut self, id: ConnectionId, message: &cm::Message) {
        let connection = self.connections.get(id);
        if let Some(mac) = connection.mac {
            let ip = connection.host;
            self.send_to(Station { mac, ip }, message);
        }
    }

    pub(super) fn send(&mut self, id: ConnectionId, body: Body) {
        let message = self.connections.get(id).message(id, body);
        self.send_message(id, &message);
    }

    pub(super) fn send_until_answered(&mut self, id: ConnectionId, message: cm::Message) {
        let due = self.device.now() + FIRST_WAIT;
        self.connections.stop_repeating(id);
        self.connections.timers.insert((due, id));
        self.connections.get(id).repeat = Some(Repeat {
            message,
            due,
            wait: FIRST_WAIT,
            retries: 0,
            heard: false,
        });
        self.transmit(id);
    }

    /// Sends the message that is being repeated, and asks where it is to go if that is in doubt.
    pub(super) fn transmit(&mut self, id: ConnectionId) {
        let connection = self.connections.get(id);
        let Some(repeat) = &connection.repeat else {
            return;
        };
        let (host, message) = (connection.host, repeat.message.clone());
        let requesting = matches!(connection.state, State::Requesting(_));
        if connection.mac.is_none() || requesting && repeat.retries >= DOUBTFUL_RETRIES {
            let hop = self.connections.next_hop(host);
            let waiting = self.connections.unresolved.entry(hop).or_default();
            waiting.insert(id);
            let request = Arp::request(self.connections.own, hop);
            self.port.send(request.frame());
        }
        self.send_message(id, &message);
    }

    pub(super) fn arp_arrived(&mut self, arp: Arp) {
        let Station { mac, ip } = arp.sender;
        if arp.is_request {
            let reply = Arp::reply(self.connections.own, arp.sender);
            self.port.send(reply.frame());
        }
        self.connections.vouch_for(arp.sender);
        for id in self.connections.unresolved.remove(&ip).unwrap_or_default() {
            let connection = self.connections.get(id);
            if connection.mac.replace(mac) != Some(mac)
                && let Some(repeat) = &connection.repeat
            {
                let request = repeat.message.clone();
                self.send_until_answered(id, request);
            }
        }
    }

    pub(in crate::agent) fn run_timers(&mut self) {
        // On a real card the time is a register, which is slow to read.
        if self.connections.timers.is_empty() {
            return;
        }
        let now = self.device.now();
        while let Some(&(due, id)) = self.connections.timers.first()
            && due <= now
        {
            self.connections.timers.pop_first();
            let connection = self.connections.get(id);
            let allowed = match connection.state {
                State::Ending(_) => LINGERING_RETRIES,
                _ => cm::RETRIES,
            };
            match &mut connection.repeat {
                Some(repeat) if repeat.retries < allowed => {
                    repeat.retries += 1;
                    repeat.wait = LONGEST_WAIT.min(repeat.wait * 2);
                    repeat.due = now + repeat.wait;
                    let timer = (repeat.due, id);
                    self.connections.timers.insert(timer);
                    self.transmit(id);
                }
                _ => self.unanswered(id),
            }
        }
    }

    fn unanswered(&mut self, id: ConnectionId) {
        let host = self.connections.get(id).host;
        // The host may have moved to another card.
        for address in [host, self.connections.next_hop(host)] {
            self.connections.neighbours.remove(&address);
        }
        match self.connections.get(id).state {
            State::Ending(_) => self.hear_out(id, None),
            State::Closing => self.forget(id, reason::STALE),
            _ => self.abort(id, Refusal::Unreachable, reason::TIMEOUT),
        }
    }
}

impl Connections {
    /// Whom ARP seeks for a host. One to which there is no way has connected to this card itself,
    /// and is answered at the MAC address that it came from.
    fn next_hop(&self, host: Ipv4Addr) -> Ipv4Addr {
        self.route.next_hop(self.own.ip, host).unwrap_or(host)
    }

    /// The MAC address that leads to a host, if it is known. The card turns frames for its own
    /// address round.
    pub(super) fn neighbour(&self, host: Ipv4Addr) -> Option<u64> {
        match host == self.own.ip {
            true => Some(self.own.mac),
            false => self.neighbours.get(&self.next_hop(host)).copied(),
        }
    }

    /// Notes a host's MAC address, and says whether that agrees with what was known.
    ///
    /// The ICRC does not cover the address, and a VI cannot change its own, so one that comes as a
    /// surprise must be seen twice.
    pub(super) fn vouch_for(&mut self, Station { mac, ip }: Station) -> bool {
        if self.neighbours.len() == MAX_NEIGHBOURS {
            self.neighbours.clear();
        }
        let known = self.neighbours.insert(ip, mac);
        known.is_none_or(|known| known == mac)
    }

    pub(super) fn stop_repeating(&mut self, id: ConnectionId) {
        let connection = self.get(id);
        let host = connection.host;
        if let Some(repeat) = connection.repeat.take() {
            self.timers.remove(&(repeat.due, id));
        }
        let hop = self.next_hop(host);
        if let Some(waiting) = self.unresolved.get_mut(&hop)
            && waiting.remove(&id)
            && waiting.is_empty()
        {
            self.unresolved.remove(&hop);
        }
    }
}
