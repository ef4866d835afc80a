//! What the wire tells connection management. Any message may be late, repeated or made up.

use super::{Connection, Peer, State};
use crate::Device;
use crate::agent::Agent;
use crate::agent::wire::cm::{self, Body, End, Refused, reason};
use crate::agent::wire::{Frame, Station};
use crate::protocol::{Answer, Cause, ConnectionId, Refusal};

/// The smallest path MTU, as a power of two.
const MIN_LOG_MTU: u32 = 8;
/// Requests beyond this many connections are refused, which bounds the agent's memory.
const MAX_CONNECTIONS: usize = 1 << 17;

impl<D: Device> Agent<D> {
    pub(in crate::agent) fn frame_arrived(&mut self, bytes: &[u8]) {
        match Frame::parse(bytes, self.card.address) {
            Some(Frame::Arp(arp)) => self.arp_arrived(arp),
            Some(Frame::Cm(from, message)) => self.message_arrived(from, &message),
            None => {}
        }
    }

    fn message_arrived(&mut self, from: Station, message: &cm::Message) {
        match (&message.body, self.connections.addressee(from, message)) {
            (Body::Request { end, log_mtu }, None) => {
                if let Err(reason) = self.offer_request(from, message, end, *log_mtu) {
                    self.connections.remember((from.ip, message.sender), reason);
                    self.send_to(
                        from,
                        &message.answer(Body::Reject(Refused::Request, reason)),
                    );
                }
            }
            (Body::Request { .. }, Some(id)) => match self.connections.get(id).state {
                State::Offered | State::Starting(_) => self.send(id, Body::Patience),
                State::Replying(_) => self.transmit(id),
                _ => {}
            },
            (Body::Patience, Some(id)) => {
                let connection = self.connections.get(id);
                if let (State::Requesting(_), Some(repeat)) =
                    (&connection.state, &mut connection.repeat)
                {
                    repeat.retries = 0;
                }
            }
            (Body::Reply(end), Some(id)) => self.reply_arrived(id, from, message.sender, end),
            (Body::Reply(_), None) => {
                self.send_to(
                    from,
                    &message.answer(Body::Reject(Refused::Reply, reason::STALE)),
                );
            }
            (Body::Ready, Some(id)) => self.confirm(id),
            (Body::Reject(_, reason), Some(id)) => self.rejected(id, *reason),
            (Body::Disconnect(qpn), id) => self.disconnect_arrived(id, from, message, *qpn),
            (Body::Disconnected, Some(id)) => {
                if let State::Closing = self.connections.get(id).state {
                    self.forget(id, reason::STALE);
                }
            }
            (_, None) => {}
        }
    }

    /// Hands a new request to the listener that has waited longest for it, or says why not.
    fn offer_request(
        &mut self,
        from: Station,
        message: &cm::Message,
        end: &End,
        log_mtu: u8,
    ) -> Result<(), u16> {
        let connections = &mut self.connections;
        let origin = (from.ip, message.sender);
        if let Some(reason) = connections.past.get(&origin) {
            return Err(*reason);
        }
        let greeting = end.greeting.as_ref().ok_or(reason::NO_LISTENER)?;
        let mut listeners = connections.listeners.iter();
        let listener = listeners.position(|(_, awaited)| *awaited == greeting.sought);
        let listener = listener.ok_or(reason::NO_LISTENER)?;
        if !(MIN_LOG_MTU..=self.card.mtu.ilog2()).contains(&log_mtu.into()) {
            return Err(reason::BAD_MTU);
        }
        if connections.count() >= MAX_CONNECTIONS {
            return Err(reason::NO_RESOURCES);
        }
        let (caller, _) = connections.listeners.remove(listener);
        let id = connections.add(Connection {
            state: State::Offered,
            page: caller.page,
            requester: false,
            transaction: message.transaction,
            log_mtu,
            // With one PSN for both directions, it does not matter which the peer thinks it named.
            psn: end.psn,
            local: None,
            host: from.ip,
            mac: Some(from.mac),
            peer: Peer::of(message.sender, end),
            repeat: None,
        });
        connections.by_origin.insert(origin, id);
        let incoming = Answer::Incoming {
            connection: id,
            host: from.ip,
            discriminator: greeting.own.clone(),
            service: greeting.service,
        };
        self.reply(caller, Ok(incoming));
        Ok(())
    }

    fn reply_arrived(&mut self, id: ConnectionId, from: Station, sender: u32, end: &End) {
        let connection = self.connections.get(id);
        match connection.state {
            State::Requesting(caller) => {
                connection.mac = Some(from.mac);
                connection.peer = Peer::of(sender, end);
                if connection.peer.is_some() {
                    self.connections.stop_repeating(id);
                    self.start_vi(id, caller);
                } else {
                    self.abort(id, Refusal::Rejected, reason::BY_APPLICATION);
                }
            }
            State::Established if connection.requester => self.send(id, Body::Ready),
            _ => {}
        }
    }

    fn rejected(&mut self, id: ConnectionId, reason: u16) {
        let connection = self.connections.get(id);
        let refusal = match reason {
            _ if !connection.requester => Refusal::TimedOut,
            reason::NO_LISTENER => Refusal::NoMatch,
            reason::NO_RESOURCES => Refusal::Exhausted,
            _ => Refusal::Rejected,
        };
        match connection.state {
            State::Established => self.break_connection(id, Cause::PeerLeft, None),
            State::Stopping { .. } | State::Closing => {}
            _ => self.give_up(id, refusal, None, reason::STALE),
        }
    }

    fn disconnect_arrived(
        &mut self,
        id: Option<ConnectionId>,
        from: Station,
        message: &cm::Message,
        qpn: u32,
    ) {
        let answer = message.answer(Body::Disconnected);
        let names_its_vi = |id: &ConnectionId| {
            let connection = &self.connections.all[id];
            connection.peer.is_some() && connection.vi().is_none_or(|vi| u32::from(vi.0) == qpn)
        };
        let Some(id) = id.filter(names_its_vi) else {
            return self.send_to(from, &answer);
        };
        self.confirm(id);
        match &mut self.connections.get(id).state {
            State::Established => self.break_connection(id, Cause::PeerLeft, Some(answer)),
            State::Stopping { farewell, .. } => *farewell = Some(answer),
            State::Closing => {
                self.send_to(from, &answer);
                self.forget(id, reason::STALE);
            }
            _ => self.give_up(id, Refusal::Rejected, Some(answer), reason::STALE),
        }
    }
}

impl Peer {
    fn of(id: u32, end: &End) -> Option<Self> {
        Some(Self {
            id,
            qpn: end.qpn,
            psn: end.psn,
            service: end.greeting.as_ref()?.service,
        })
    }
}

impl super::Connections {
    /// The connection that a message is for, if it comes from that connection's peer.
    fn addressee(&self, from: Station, message: &cm::Message) -> Option<ConnectionId> {
        if message.receiver == 0 || matches!(message.body, Body::Request { .. }) {
            return self.by_origin.get(&(from.ip, message.sender)).copied();
        }
        let id = ConnectionId(message.receiver);
        let connection = self.all.get(&id)?;
        let from_peer = connection.peer.is_none_or(|peer| peer.id == message.sender);
        (connection.host == from.ip && from_peer).then_some(id)
    }
}
