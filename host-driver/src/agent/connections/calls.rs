//! What clients ask of connection management.

use std::net::Ipv4Addr;

use viaduct_abi::ViNumber;

use super::{Connection, State};
use crate::agent::wire::cm::{Body, reason};
use crate::agent::{Agent, Caller, LATER, Outcome};
use crate::protocol::{Answer, ConnectionId, MAX_DISCRIMINATOR_BYTES, Message, Refusal, Start};
use crate::{Device, Page};

/// Each listener is a blocked thread, so only a faulty client reaches this.
const MAX_LISTENERS: usize = 4096;

/// What a client asks for when it makes a request.
#[derive(Clone, Debug)]
pub(in crate::agent) struct Errand {
    pub peer_to_peer: bool,
    pub start: Start,
    pub own: Vec<u8>,
    pub host: Ipv4Addr,
    pub sought: Vec<u8>,
    /// The path MTU to offer. A peer offers half as much each time that it is refused for that.
    pub log_mtu: u8,
}

impl<D: Device> Agent<D> {
    pub(in crate::agent) fn listen(&mut self, caller: Caller, discriminator: Vec<u8>) -> Outcome {
        check_discriminator(&discriminator)?;
        if self.connections.listeners.len() == MAX_LISTENERS {
            return Err(Refusal::Exhausted);
        }
        self.connections.listeners.push((caller, discriminator));
        LATER
    }

    pub(in crate::agent) fn accept(
        &mut self,
        caller: Caller,
        id: ConnectionId,
        start: Start,
    ) -> Outcome {
        let spec = self.idle_vi(caller.page, start.vi)?;
        let peer = self.offer(caller.page, id)?.and_then(|offer| offer.peer);
        let wanted = peer.ok_or(Refusal::TimedOut)?.service;
        if let Some(refusal) = spec.service.mismatch(&wanted) {
            return Err(refusal);
        }
        self.attach(id, start, spec);
        self.start_vi(id, caller);
        LATER
    }

    pub(in crate::agent) fn reject(&mut self, page: Page, id: ConnectionId) -> Outcome {
        if self.offer(page, id)?.is_some() {
            self.abort(id, Refusal::Rejected, reason::BY_APPLICATION);
        }
        Ok(Some(Answer::Done))
    }

    /// A request that was offered to this client; `None` if its requester has given up.
    fn offer(&self, page: Page, id: ConnectionId) -> Result<Option<&Connection>, Refusal> {
        match self.connections.all.get(&id) {
            Some(other) if other.page != page || !matches!(other.state, State::Offered) => {
                Err(Refusal::Invalid)
            }
            offer => Ok(offer),
        }
    }

    pub(in crate::agent) fn connect_vi(&mut self, caller: Caller, mut errand: Errand) -> Outcome {
        if errand.host.is_loopback() {
            errand.host = self.card.address;
        }
        let Errand {
            start,
            host,
            log_mtu,
            ..
        } = errand;
        check_discriminator(&errand.own)?;
        check_discriminator(&errand.sought)?;
        let spec = self.idle_vi(caller.page, start.vi)?;
        if host.is_unspecified() || host.is_multicast() || host.is_broadcast() {
            return Err(Refusal::Unreachable);
        }
        let route = self.connections.route;
        (route.next_hop(self.card.address, host)).ok_or(Refusal::NoRoute)?;
        let connection = Connection {
            transaction: self.connections.random.u64(..),
            log_mtu,
            mac: self.connections.neighbour(host),
            ..Connection::new(State::Requesting(caller), caller.page, host)
        };
        let id = self.connections.add(connection);
        self.attach(id, start, spec);
        let connection = self.connections.get(id);
        let end = connection.announce(Some(&errand));
        let request = connection.message(id, Body::Request { end, log_mtu });
        connection.peering = errand.peer_to_peer.then_some(errand);
        self.send_until_answered(id, request);
        LATER
    }

    pub(in crate::agent) fn cancel(&mut self, caller: Caller) -> Outcome {
        let listeners = &mut self.connections.listeners;
        if let Some(index) = listeners.iter().position(|(waiting, _)| *waiting == caller) {
            listeners.remove(index);
            self.reply(caller, Err(Refusal::TimedOut));
            return Ok(Some(Answer::Done));
        }
        let mut all = self.connections.all.iter_mut();
        if let Some((&id, connection)) = all.find(|(_, each)| each.caller() == Some(caller)) {
            connection.overdue = true;
            match &mut connection.state {
                State::Requesting(_) => self.abort(id, Refusal::TimedOut, reason::TIMEOUT),
                State::Ending(ending) => ending.withdraw(Refusal::TimedOut),
                _ => {}
            }
        }
        Ok(Some(Answer::Done))
    }

    pub(in crate::agent) fn disconnect_vi(&mut self, caller: Caller, vi: ViNumber) -> Outcome {
        let vis = &mut self.client(caller.page).vis;
        let vi = vis.get_mut(&vi).ok_or(Refusal::Invalid)?;
        vi.wreck = None;
        let Some(id) = vi.connection else {
            return Ok(Some(Answer::Done));
        };
        self.leave(id);
        let left = self.connections.all.get_mut(&id);
        match left.map(|left| &mut left.state) {
            Some(State::Ending(ending)) => {
                let reply = Message::Reply(caller.id, Ok(Answer::Done));
                ending.news.push(reply);
                LATER
            }
            _ => Ok(Some(Answer::Done)),
        }
    }

    /// Ends every wait and every connection of a client that is closing.
    pub(in crate::agent) fn end_connections_of(&mut self, page: Page) {
        let listeners = &mut self.connections.listeners;
        let waiting: Vec<_> = listeners
            .extract_if(.., |(caller, _)| caller.page == page)
            .collect();
        for (caller, _) in waiting {
            self.reply(caller, Err(Refusal::Invalid));
        }
        let all = self.connections.all.iter();
        let own: Vec<_> = all
            .filter(|(_, each)| each.page == page)
            .map(|(id, _)| *id)
            .collect();
        for id in own {
            self.leave(id);
            if self.connections.all.contains_key(&id) {
                self.hurry(id);
            }
        }
    }
}

impl Connection {
    /// Who waits for it to be made.
    fn caller(&self) -> Option<Caller> {
        match self.state {
            State::Requesting(caller) | State::Starting(caller) | State::Replying(caller) => {
                Some(caller)
            }
            State::Ending(ref ending) => ending.retry,
            State::Offered | State::Established | State::Closing => None,
        }
    }
}

fn check_discriminator(discriminator: &[u8]) -> Result<(), Refusal> {
    let fits = discriminator.len() <= MAX_DISCRIMINATOR_BYTES;
    fits.then_some(()).ok_or(Refusal::Invalid)
}
