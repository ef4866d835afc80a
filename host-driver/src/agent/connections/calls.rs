//! What clients ask of connection management.

use std::net::Ipv4Addr;

use viaduct_abi::{Psn, ViNumber};

use super::{Connection, State};
use crate::agent::wire::cm::{Body, reason};
use crate::agent::{Agent, Caller, LATER, Outcome};
use crate::protocol::{Answer, ConnectionId, MAX_DISCRIMINATOR_BYTES, Message, Refusal, Start};
use crate::{Device, Page};

/// Each listener is a blocked thread, so only a faulty client reaches this.
const MAX_LISTENERS: usize = 4096;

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
        if wanted.reliability != spec.service.reliability {
            return Err(Refusal::InvalidReliability);
        }
        if wanted.max_transfer != spec.service.max_transfer {
            return Err(Refusal::InvalidTransferSize);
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

    pub(in crate::agent) fn connect_vi(
        &mut self,
        caller: Caller,
        start: Start,
        own: Vec<u8>,
        host: Ipv4Addr,
        sought: Vec<u8>,
    ) -> Outcome {
        check_discriminator(&own)?;
        check_discriminator(&sought)?;
        let spec = self.idle_vi(caller.page, start.vi)?;
        if host.is_unspecified() || host.is_multicast() || host.is_broadcast() {
            return Err(Refusal::Unreachable);
        }
        let log_mtu = self.card.mtu.ilog2() as u8;
        let connection = Connection {
            state: State::Requesting(caller),
            page: caller.page,
            requester: true,
            transaction: self.connections.random.u64(..),
            log_mtu,
            psn: Psn::new(self.connections.random.u32(..)),
            local: None,
            host,
            mac: self.connections.neighbour(host),
            peer: None,
            repeat: None,
        };
        let id = self.connections.add(connection);
        self.attach(id, start, spec);
        let connection = self.connections.get(id);
        let end = connection.announce(own, sought);
        let request = connection.message(id, Body::Request { end, log_mtu });
        self.send_until_answered(id, request);
        LATER
    }

    pub(in crate::agent) fn cancel(&mut self, caller: Caller) -> Outcome {
        let Self { connections, .. } = self;
        let requests = |connection: &Connection| matches!(connection.state, State::Requesting(waiting) if waiting == caller);
        if let Some(index) = connections
            .listeners
            .iter()
            .position(|(waiting, _)| *waiting == caller)
        {
            connections.listeners.remove(index);
            self.reply(caller, Err(Refusal::TimedOut));
        } else if let Some((&id, _)) = connections.all.iter().find(|(_, each)| requests(each)) {
            self.abort(id, Refusal::TimedOut, reason::TIMEOUT);
        }
        Ok(Some(Answer::Done))
    }

    pub(in crate::agent) fn disconnect_vi(&mut self, caller: Caller, vi: ViNumber) -> Outcome {
        let vi = self
            .client(caller.page)
            .vis
            .get(&vi)
            .ok_or(Refusal::Invalid)?;
        let Some(id) = vi.connection else {
            return Ok(Some(Answer::Done));
        };
        self.leave(id);
        match self
            .connections
            .all
            .get_mut(&id)
            .map(|left| &mut left.state)
        {
            Some(State::Stopping { news, .. }) => {
                news.push(Message::Reply(caller.id, Ok(Answer::Done)));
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
        }
    }
}

fn check_discriminator(discriminator: &[u8]) -> Result<(), Refusal> {
    let fits = discriminator.len() <= MAX_DISCRIMINATOR_BYTES;
    fits.then_some(()).ok_or(Refusal::Invalid)
}
