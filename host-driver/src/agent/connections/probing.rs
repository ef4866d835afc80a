//! Finding the connections whose other end has gone without a word.
//!
//! A VI that only waits to receive sends nothing that could time out. So the agent probes each
//! host, and answers the probes of others. `docs/failures.md` gives the rules and the times.

use std::net::Ipv4Addr;
use std::time::Duration;

use viaduct_abi::ViNumber;

use super::stopping::{Ending, Farewell};
use super::watch::{BURST, Duty, Evidence};
use super::{Connection, Manner, State};
use crate::Device;
use crate::agent::Agent;
use crate::agent::wire::arp::Arp;
use crate::agent::wire::cm::Datagram;
use crate::agent::wire::liveness::{Echo, Ends, Findings, Name, Probe};
use crate::agent::wire::{Station, datagram_frame};
use crate::protocol::{Cause, ConnectionId};

impl Connection {
    /// As this card's probes name it, while it has a VI and a peer.
    fn ends(&self, id: ConnectionId) -> Option<Ends> {
        let (vi, peer) = self.vi().zip(self.peer)?;
        let (prober, probed) = match self.manner {
            Manner::Direct => (
                Name::of_address(vi.0.into(), peer.psn),
                Name::of_address(peer.qpn, self.psn),
            ),
            _ => (Name::of_id(id.0), Name::of_id(peer.id)),
        };
        Some(Ends { prober, probed })
    }
}

impl<D: Device> Agent<D> {
    /// The device's time at which [`probe_peers`](Self::probe_peers) is next needed. Unlike the
    /// [`deadline`](Self::deadline), there is one for as long as there are peers.
    pub fn next_probe(&self) -> Option<Duration> {
        self.connections.watch.deadline()
    }

    /// Probes the hosts whose time has come, and breaks the connections to those that have stayed
    /// silent. It follows a [`poll`](Self::poll), and spare calls are harmless.
    pub fn probe_peers(&mut self) {
        if self.next_probe().is_none() {
            return;
        }
        let now = self.device.now();
        for count in 1..=BURST {
            match self.connections.watch.next_duty(now) {
                Some(Duty::Probe(to, probe, sought)) => {
                    self.send_datagram(to, &probe.to_bytes());
                    if let Some(hop) = sought {
                        let request = Arp::request(self.connections.own, hop);
                        self.port.send(request.frame());
                    }
                }
                Some(Duty::GiveUp(ids)) => self.sever(ids, true),
                None => break,
            }
            if count == BURST {
                self.connections.watch.pause(now);
            }
        }
        self.flush();
    }

    /// Whether probes that were sent after `time` have found every peer and connection in order. In
    /// a simulation where nothing has happened since, further ones would find the same.
    pub fn has_checked_peers_since(&self, time: Duration) -> bool {
        self.connections.watch.is_sure_since(time)
    }

    /// Has the host of a connection watched, whose VI is being started.
    pub(super) fn watch(&mut self, id: ConnectionId) {
        let connection = self.connections.get(id);
        let Some((ends, to)) = connection.ends(id).zip(connection.station()) else {
            return;
        };
        let is_direct = connection.manner == Manner::Direct;
        let is_agent = !is_direct && !connection.is_foreign();
        let is_mac_given = connection.is_mac_given;
        let evidence = match self.connections.neighbours.next_hop(to.ip) {
            // This agent sees to both ends of a handshake with itself.
            _ if to.ip == self.card.address && !is_direct => return,
            _ if to.ip == self.card.address || is_agent => Evidence::EchoOnly,
            Some(hop) if !is_mac_given => Evidence::Arp(hop),
            hop => Evidence::Assumed(hop),
        };
        (self.connections.watch).join((id, ends), to, evidence, || self.device.now());
    }

    /// Comes before a connection loses its VI.
    pub(super) fn unwatch(&mut self, id: ConnectionId) {
        let connection = self.connections.get(id);
        if let (host, Some(ends)) = (connection.host, connection.ends(id)) {
            self.connections.watch.leave(host, ends.prober);
        }
    }

    pub(super) fn probe_arrived(&mut self, from: Station, probe: &Probe) {
        let asked = probe.asked.iter().enumerate();
        let bits = asked.map(|(index, ends)| u16::from(!self.remembers(from.ip, *ends)) << index);
        let findings = Findings {
            digest: self.connections.watch.digest_for(from.ip),
            forgotten: bits.sum(),
        };
        self.send_datagram(from, &probe.answer(findings));
    }

    pub(super) fn echo_arrived(&mut self, from: Station, echo: &Echo) {
        let now = self.device.now();
        let verdict = self.connections.watch.hear_echo(from.ip, echo, now);
        self.sever(verdict.forgotten, false);
        if let Some((to, probe)) = verdict.next {
            self.send_datagram(to, &probe.to_bytes());
        }
    }

    pub(super) fn send_datagram(&mut self, to: Station, datagram: &Datagram) {
        (self.port).send(datagram_frame(self.connections.own, to, datagram));
    }

    /// Whether this end of a connection with `host` exists, or may yet come to.
    fn remembers(&self, host: Ipv4Addr, Ends { prober, probed }: Ends) -> bool {
        let connections = &self.connections;
        let peer_of = |id: &ConnectionId| {
            let connection = connections.all.get(id).filter(|it| it.host == host)?;
            connection.peer
        };
        if let Some(id) = probed.id() {
            return peer_of(&ConnectionId(id)).is_some_and(|peer| Some(peer.id) == prober.id());
        }
        let Some(((qpn, psn), (their_qpn, _))) = probed.address().zip(prober.address()) else {
            return false;
        };
        let Ok(vi) = u16::try_from(qpn).map(ViNumber) else {
            return false;
        };
        // With no handshake one end may connect long before the other. A VI's address holds until
        // it has stopped or been destroyed, and no other agent gives the same.
        let is_current = connections.history.first_sent(vi) == psn
            && self.clients.values().any(|it| it.vis.contains_key(&vi));
        let peer = connections.by_vi.get(&vi).and_then(peer_of);
        is_current || peer.is_some_and(|peer| peer.qpn == their_qpn)
    }

    /// Breaks those that are established. The others have timers of their own, or are ending.
    pub(super) fn sever(&mut self, ids: Vec<ConnectionId>, tells_peer: bool) {
        for id in ids {
            if matches!(self.connections.get(id).state, State::Established) {
                let farewell = match tells_peer {
                    true => Farewell::Request,
                    false => Farewell::Nothing,
                };
                self.end_in_turn(id, Ending::broken(Cause::Unreachable, farewell), false);
            }
        }
    }
}
