//! What clients ask of connection management.

use std::net::Ipv4Addr;

use viaduct_abi::ViNumber;

use super::ports::{padded, port_of};
use super::stopping::Ending;
use super::{Connection, MAX_CONNECTIONS, Manner, Peer, State};
use crate::agent::wire::cm::{Data, NO_DATA, reason};
use crate::agent::{Agent, Caller, DONE, LATER, Outcome};
use crate::protocol::{
    Answer, ConnectionId, MAX_DISCRIMINATOR_BYTES, Message, Refusal, RequestId, Start,
};
use crate::{Device, Page};

/// What a client asks for when it makes a request.
#[derive(Clone, Debug)]
pub(super) struct Errand {
    pub start: Start,
    pub host: Ipv4Addr,
    pub aim: Aim,
    /// The path MTU to offer. Unless it seeks a discriminator's listener, a request offers half as
    /// much each time that it is refused for that.
    pub log_mtu: u8,
}

/// Whom a request seeks on its host.
#[derive(Clone, Debug)]
pub(in crate::agent) enum Aim {
    Listener { own: Vec<u8>, sought: Vec<u8> },
    Peer { own: Vec<u8>, sought: Vec<u8> },
    Port(u16, Data),
}

impl Aim {
    pub fn port(port: u16, data: &[u8]) -> Result<Self, Refusal> {
        Ok(Self::Port(port, padded(data)?))
    }
}

impl<D: Device> Agent<D> {
    pub(in crate::agent) fn accept(
        &mut self,
        caller: Caller,
        id: ConnectionId,
        start: Start,
    ) -> Outcome {
        let spec = self.idle_vi(caller.page, start.vi)?;
        let peer = self
            .offer(caller.page, id, false)?
            .ok_or(Refusal::TimedOut)?;
        if let Some(refusal) = spec.service.mismatch(&peer.service) {
            return Err(refusal);
        }
        self.attach(id, caller, start, spec);
        self.start_vi(id, caller);
        LATER
    }

    pub(in crate::agent) fn reject(&mut self, page: Page, id: ConnectionId) -> Outcome {
        if self.offer(page, id, false)?.is_some() {
            self.turn_down(id, reason::BY_APPLICATION, NO_DATA);
        }
        DONE
    }

    /// A requester that was offered to this client, at a port or not; `None` if it has given up.
    pub(super) fn offer(
        &self,
        page: Page,
        id: ConnectionId,
        at_port: bool,
    ) -> Result<Option<Peer>, Refusal> {
        let Some(offer) = self.connections.all.get(&id) else {
            return Ok(None);
        };
        let is_own = offer.page == page && matches!(offer.manner, Manner::Port { .. }) == at_port;
        match offer.state {
            State::Offered if is_own => Ok(offer.peer),
            _ => Err(Refusal::Invalid),
        }
    }

    pub(in crate::agent) fn connect_vi(
        &mut self,
        caller: Caller,
        start: Start,
        host: Ipv4Addr,
        aim: Aim,
    ) -> Outcome {
        if let Aim::Listener { own, sought } | Aim::Peer { own, sought } = &aim {
            check_discriminator(own)?;
            check_discriminator(sought)?;
        }
        let log_mtu = self.card.mtu.ilog2() as u8;
        self.run_errand(
            caller,
            Errand {
                start,
                host,
                aim,
                log_mtu,
            },
        )
    }

    pub(super) fn run_errand(&mut self, caller: Caller, errand: Errand) -> Outcome {
        let spec = self.idle_vi(caller.page, errand.start.vi)?;
        let host = self.reachable(errand.host)?;
        if self.connections.count() >= MAX_CONNECTIONS {
            return Err(Refusal::Exhausted);
        }
        let connection = Connection {
            manner: match errand.aim {
                Aim::Port(remote, _) => Manner::Port {
                    local: port_of(errand.start.vi),
                    remote,
                },
                _ => Manner::Via,
            },
            transaction: self.connections.random.u64(..),
            log_mtu: errand.log_mtu,
            mac: self.connections.neighbours.find(host),
            ..Connection::new(State::Requesting(caller), caller.page, host)
        };
        let id = self.connections.add(connection);
        self.attach(id, caller, errand.start, spec);
        let connection = self.connections.get(id);
        let request = connection.request(&errand.aim, self.port_control.dscp);
        let request = connection.message(id, request);
        connection.errand = Some(errand);
        self.connections.seek(id);
        self.connections.send_until_answered(id, Some(request));
        LATER
    }

    /// The host that a client means by an address, if a packet could get there.
    pub(super) fn reachable(&self, address: Ipv4Addr) -> Result<Ipv4Addr, Refusal> {
        if address.is_loopback() {
            return Ok(self.card.address);
        } else if address.is_unspecified() || address.is_multicast() || address.is_broadcast() {
            return Err(Refusal::Unreachable);
        }
        let hop = self.connections.neighbours.next_hop(address);
        hop.map(|_| address).ok_or(Refusal::NoRoute)
    }

    pub(in crate::agent) fn cancel(&mut self, caller: Caller) -> Outcome {
        if self.connections.listeners.remove(caller..=caller).is_some() {
            self.reply(caller, Err(Refusal::TimedOut));
        } else if let Some(&id) = self.connections.by_maker.get(&caller)
            && let connection = self.connections.get(id)
            && connection.caller() == Some(caller)
        {
            connection.overdue = true;
            match &mut connection.state {
                State::Requesting(_) => self.abort(id, Refusal::TimedOut, reason::TIMEOUT),
                State::Ending(ending) => ending.withdraw(Refusal::TimedOut),
                _ => {}
            }
        }
        DONE
    }

    pub(in crate::agent) fn disconnect_vi(
        &mut self,
        caller: Caller,
        vi: ViNumber,
        drained: bool,
    ) -> Outcome {
        let vis = &mut self.client(caller.page).vis;
        let vi = vis.get_mut(&vi).ok_or(Refusal::Invalid)?;
        vi.wreck = None;
        let Some(id) = vi.connection else {
            return DONE;
        };
        match self.connections.get(id).state {
            State::Established if drained => self.end_in_turn(id, Ending::drained(), false),
            _ => self.leave(id),
        }
        let left = self.connections.all.get_mut(&id);
        match left.map(|left| &mut left.state) {
            Some(State::Ending(ending)) => {
                let reply = Message::Reply(caller.id, Ok(Answer::Done));
                ending.news.push(reply);
                LATER
            }
            _ => DONE,
        }
    }

    /// Ends every wait and every connection of a client that is closing.
    pub(in crate::agent) fn end_connections_of(&mut self, page: Page) {
        let [first, last] = [0, u64::MAX].map(|id| Caller {
            page,
            id: RequestId(id),
        });
        while let Some(caller) = self.connections.listeners.remove(first..=last) {
            self.reply(caller, Err(Refusal::Invalid));
        }
        self.close_ports_of(page);
        let keys = (page, ConnectionId(0))..=(page, ConnectionId(u32::MAX));
        let own = Vec::from_iter(self.connections.by_page.range(keys).map(|(_, id)| *id));
        for id in own {
            self.leave(id);
            if self.connections.all.contains_key(&id) {
                self.hurry(id);
            }
        }
    }
}

pub(super) fn check_discriminator(discriminator: &[u8]) -> Result<(), Refusal> {
    let fits = discriminator.len() <= MAX_DISCRIMINATOR_BYTES;
    fits.then_some(()).ok_or(Refusal::Invalid)
}
