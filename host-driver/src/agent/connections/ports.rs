//! Listening on a port, as Linux's `rdma_cm` does.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddrV4;
use std::ops::Range;

use viaduct_abi::ViNumber;
use viaduct_abi::queues::limit;

use super::incoming::Knock;
use super::{CROWD, MAX_CONNECTIONS, Manner, Peer};
use crate::agent::wire::cm::{
    Body, Data, End, LOG_ACK_TIMEOUT, LOG_FOREIGN_ACK_TIMEOUT, NO_DATA, reason,
};
use crate::agent::{Agent, Caller, DONE, LATER, Outcome};
use crate::protocol::{
    Answer, ConnectionId, Message, PortPeer, Refusal, Reliability, Service, Start,
};
use crate::{Device, Page};

/// What a listener gets that asks for port 0. Requesters have the ports above.
const FREE_PORTS: Range<u16> = 0x8000..0xA000;
const MAX_OPEN_PORTS: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Ports {
    open: BTreeMap<u16, Listener>,
    /// The port of each request that its listener has not answered. Its requester may have gone.
    offers: BTreeMap<ConnectionId, u16>,
    /// Free ports go out in rotation, so that a late request does not find a stranger.
    rotation: Range<u16>,
}

#[derive(Debug)]
struct Listener {
    page: Page,
    backlog: u32,
    waiting: BTreeSet<ConnectionId>,
}

impl Ports {
    fn free_port(&mut self) -> u16 {
        loop {
            match self.rotation.find(|port| !self.open.contains_key(port)) {
                Some(port) => return port,
                None => self.rotation = FREE_PORTS,
            }
        }
    }

    /// Frees a request's place in its backlog, if it is this client's.
    fn answered(&mut self, page: Page, id: ConnectionId) {
        let listener = self
            .offers
            .get(&id)
            .and_then(|port| self.open.get_mut(port));
        if let Some(listener) = listener.filter(|listener| listener.page == page) {
            listener.waiting.remove(&id);
            self.offers.remove(&id);
        }
    }
}

impl<D: Device> Agent<D> {
    pub(in crate::agent) fn open_port(&mut self, page: Page, port: u16, backlog: u32) -> Outcome {
        let ports = &mut self.connections.ports;
        if backlog == 0 {
            return Err(Refusal::Invalid);
        } else if ports.open.contains_key(&port) {
            return Err(Refusal::InUse);
        } else if ports.open.len() == MAX_OPEN_PORTS {
            return Err(Refusal::Exhausted);
        }
        let port = if port == 0 { ports.free_port() } else { port };
        let waiting = BTreeSet::new();
        ports.open.insert(
            port,
            Listener {
                page,
                backlog,
                waiting,
            },
        );
        Ok(Some(Answer::Port(port)))
    }

    pub(in crate::agent) fn close_port(&mut self, page: Page, port: u16) -> Outcome {
        let listener = self.connections.ports.open.get(&port);
        listener
            .filter(|it| it.page == page)
            .ok_or(Refusal::Invalid)?;
        self.shut(port);
        DONE
    }

    pub(super) fn close_ports_of(&mut self, page: Page) {
        let open = self.connections.ports.open.iter();
        let own = open.filter_map(|(port, listener)| (listener.page == page).then_some(*port));
        for port in Vec::from_iter(own) {
            self.shut(port);
        }
    }

    fn shut(&mut self, port: u16) {
        let listener = self.connections.ports.open.remove(&port);
        for id in listener.into_iter().flat_map(|listener| listener.waiting) {
            self.connections.ports.offers.remove(&id);
            if self.connections.all.contains_key(&id) {
                self.turn_down(id, reason::NO_LISTENER, NO_DATA);
            }
        }
    }

    pub(in crate::agent) fn accept_port(
        &mut self,
        caller: Caller,
        id: ConnectionId,
        start: Start,
        data: &[u8],
    ) -> Outcome {
        let data = padded(data)?;
        let spec = self.idle_vi(caller.page, start.vi)?;
        let peer = self.offer(caller.page, id, true)?;
        let is_reliable = spec.service.reliability.is_reliable();
        if peer.is_some_and(|peer| peer.service.reliability.is_reliable() != is_reliable) {
            return Err(Refusal::InvalidReliability);
        }
        self.connections.ports.answered(caller.page, id);
        peer.ok_or(Refusal::TimedOut)?;
        self.connections.get(id).data = data;
        self.attach(id, caller, start, spec);
        self.start_vi(id, caller);
        LATER
    }

    pub(in crate::agent) fn reject_port(
        &mut self,
        page: Page,
        id: ConnectionId,
        data: &[u8],
    ) -> Outcome {
        let data = padded(data)?;
        if self.offer(page, id, true)?.is_some() {
            self.turn_down(id, reason::BY_APPLICATION, data);
        }
        self.connections.ports.answered(page, id);
        DONE
    }

    /// Takes a new request for the listener at `local`.
    pub(super) fn port_knocked(
        &mut self,
        knock: &Knock,
        local: SocketAddrV4,
        remote: u16,
    ) -> Result<(), u16> {
        let ports = &self.connections.ports;
        let listener = ports
            .open
            .get(&local.port())
            .filter(|_| *local.ip() == self.card.address);
        let listener = listener.ok_or(reason::NO_LISTENER)?;
        let (page, ahead) = (listener.page, listener.waiting.len());
        if ahead >= listener.backlog as usize || ports.offers.len() >= MAX_CONNECTIONS {
            return Err(reason::NO_RESOURCES);
        }
        let end = &knock.request.end;
        let peer = Peer::at_port(knock.message.sender, end, knock.request.is_reliable);
        let id = self.record_offer(page, knock, peer)?;
        let ports = &mut self.connections.ports;
        ports.offers.insert(id, local.port());
        ports
            .open
            .entry(local.port())
            .and_modify(|it| _ = it.waiting.insert(id));
        let connection = self.connections.get(id);
        connection.manner = Manner::Port {
            local: local.port(),
            remote,
        };
        let peer = PortPeer {
            local,
            remote: SocketAddrV4::new(knock.from.ip, remote),
            service: peer.service,
            data: end.data.into(),
        };
        self.tell(page, Message::Requested(id, peer));
        // The listener is slow. An MRA frees the requester's turn, and spares it a repeat.
        if ahead + 1 >= CROWD {
            self.send(id, Body::Patience);
        }
        Ok(())
    }
}

/// The port that a requester gives as its own. It only tells connections apart.
pub(super) fn port_of(vi: ViNumber) -> u16 {
    FREE_PORTS.end + vi.0 % (u16::MAX - FREE_PORTS.end + 1)
}

impl Peer {
    /// The other end of a connection by port, which may be any RoCE device.
    pub(super) fn at_port(id: u32, end: &End, is_reliable: bool) -> Self {
        let peer = Self::new(id, end, inferred_service(end, is_reliable));
        match end.is_marked {
            true => peer,
            false => Self {
                is_foreign: true,
                log_timeout: LOG_FOREIGN_ACK_TIMEOUT - LOG_ACK_TIMEOUT,
                ..peer
            },
        }
    }
}

/// What stands in for the attributes of a peer that tells none.
fn inferred_service(end: &End, is_reliable: bool) -> Service {
    let serves = is_reliable && end.reads_served > 0;
    Service {
        reliability: match is_reliable {
            true => Reliability::Delivery,
            false => Reliability::Unreliable,
        },
        max_transfer: limit::MESSAGE_BYTES,
        remote_write: true,
        remote_read: serves,
        remote_atomic: serves,
        flow_control: is_reliable && end.flow_control,
    }
}

/// A caller's data, as it goes on the wire.
pub(super) fn padded(given: &[u8]) -> Result<Data, Refusal> {
    let mut data = NO_DATA;
    let room = data.get_mut(..given.len()).ok_or(Refusal::Invalid)?;
    room.copy_from_slice(given);
    Ok(data)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_vi_of_a_u50_has_a_port_of_its_own_that_no_listener_is_given() {
        let ports: BTreeSet<_> = (0..20_480).map(|vi| port_of(ViNumber(vi))).collect();
        assert_eq!(ports.len(), 20_480);
        assert!(ports.iter().all(|port| !FREE_PORTS.contains(port)));
    }
}
