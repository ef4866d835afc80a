//! What the wire tells connection management. Any message may be late, repeated or made up.

use super::stopping::{Ending, Farewell};
use super::{Connection, Connections, Peer, State};
use crate::Device;
use crate::agent::Agent;
use crate::agent::wire::cm::{self, Body, End, Refused, reason};
use crate::agent::wire::via::{Greeting, Receipt};
use crate::agent::wire::{Frame, Station};
use crate::protocol::{Answer, Cause, ConnectionId, Refusal};

/// The smallest path MTU, as a power of two.
const MIN_LOG_MTU: u32 = 8;
/// Requests beyond this many connections are refused, which bounds the agent's memory.
const MAX_CONNECTIONS: usize = 1 << 17;

/// A new REQ from a host that speaks VIA.
pub(super) struct Knock<'a> {
    pub from: Station,
    pub message: &'a cm::Message,
    pub greeting: &'a Greeting,
    end: &'a End,
    log_mtu: u8,
}

impl Knock<'_> {
    /// Checks that a card with this MTU can carry the requester's packets.
    pub fn check_path(&self, mtu: u32) -> Result<(), u16> {
        let fits = (MIN_LOG_MTU..=mtu.ilog2()).contains(&self.log_mtu.into());
        fits.then_some(()).ok_or(reason::BAD_MTU)
    }
}

impl<D: Device> Agent<D> {
    pub(in crate::agent) fn frame_arrived(&mut self, bytes: &[u8]) {
        match Frame::parse(bytes, self.card.address) {
            Some(Frame::Arp(arp)) => self.arp_arrived(arp),
            Some(Frame::Cm(from, message)) => self.message_arrived(from, &message),
            None => {}
        }
    }

    fn message_arrived(&mut self, from: Station, message: &cm::Message) {
        let Some(id) = self.connections.addressee(from, message) else {
            return self.stray_arrived(from, message);
        };
        let connection = self.connections.get(id);
        match (&message.body, &mut connection.state) {
            (Body::Request { .. }, State::Offered | State::Starting(_)) => {
                self.send(id, Body::Patience);
            }
            (Body::Request { .. }, State::Replying(_)) => self.transmit(id),
            (Body::Patience, State::Requesting(_)) => {
                if let Some(repeat) = &mut connection.repeat {
                    (repeat.retries, repeat.heard) = (0, true);
                }
            }
            (Body::Reply(end), &mut State::Requesting(caller)) => {
                // As in `Connections::vouch_for`.
                if connection.mac.replace(from.mac) != Some(from.mac) {
                    return;
                }
                connection.peer = Peer::of(message.sender, end);
                match connection.peer {
                    Some(_) => self.start_vi(id, caller),
                    None => self.abort(id, Refusal::Rejected, reason::BY_APPLICATION),
                }
            }
            (Body::Reply(_), State::Established) if connection.requester => {
                self.send(id, Body::Ready);
            }
            (Body::Ready, _) => self.confirm(id),
            (Body::Reject(_, reason), _) => self.rejected(id, *reason),
            (&Body::Disconnect { qpn, receipt }, _) => {
                let own_vi = connection.vi().is_none_or(|vi| u32::from(vi.0) == qpn);
                match own_vi && connection.peer.is_some() {
                    true => self.peer_left(id, message.transaction, receipt),
                    false => self.stray_arrived(from, message),
                }
            }
            (&Body::Disconnected { receipt }, State::Ending(ending)) => {
                if let Farewell::Request = ending.farewell {
                    ending.farewell = Farewell::Nothing;
                    self.hear_out(id, receipt);
                }
            }
            (Body::Disconnected { .. }, State::Closing) => self.forget(id, reason::STALE),
            _ => {}
        }
    }

    /// Takes a message that is for no connection on record.
    fn stray_arrived(&mut self, from: Station, message: &cm::Message) {
        let origin = (from.ip, message.sender);
        let epitaph = self.connections.history.recall(origin);
        let answer = match &message.body {
            Body::Request { end, log_mtu } => {
                let outcome = match epitaph {
                    Some(epitaph) => Err(epitaph.reason),
                    None => self.request_arrived(from, message, end, *log_mtu),
                };
                let Err(reason) = outcome else { return };
                self.connections.history.refuse(origin, reason);
                Body::Reject(Refused::Request, reason)
            }
            // A requester has given up, and its REQ may be yet to come.
            Body::Reject(..) if message.receiver == 0 => {
                return self.connections.history.refuse(origin, reason::STALE);
            }
            Body::Reply(_) => Body::Reject(Refused::Reply, reason::STALE),
            Body::Disconnect { .. } => Body::Disconnected {
                receipt: epitaph.and_then(|epitaph| epitaph.receipt),
            },
            _ => return,
        };
        self.send_to(from, &message.answer(answer));
    }

    /// Takes a new request, or says why not.
    fn request_arrived(
        &mut self,
        from: Station,
        message: &cm::Message,
        end: &End,
        log_mtu: u8,
    ) -> Result<(), u16> {
        let knock = Knock {
            from,
            message,
            greeting: end.greeting.as_ref().ok_or(reason::NO_LISTENER)?,
            end,
            log_mtu,
        };
        if !self.connections.vouch_for(from) {
            Ok(())
        } else if knock.greeting.peer_to_peer {
            self.peer_knocked(&knock)
        } else {
            self.offer_request(&knock)
        }
    }

    /// Hands a request to the listener that has waited longest for it.
    fn offer_request(&mut self, knock: &Knock) -> Result<(), u16> {
        let connections = &mut self.connections;
        let mut listeners = connections.listeners.iter();
        let listener = listeners.position(|(_, awaited)| *awaited == knock.greeting.sought);
        let listener = listener.ok_or(reason::NO_LISTENER)?;
        knock.check_path(self.card.mtu)?;
        if connections.count() >= MAX_CONNECTIONS {
            return Err(reason::NO_RESOURCES);
        }
        let (caller, _) = connections.listeners.remove(listener);
        let id = connections.add(Connection::new(State::Offered, caller.page, knock.from.ip));
        connections.take_up(id, knock);
        let incoming = Answer::Incoming {
            connection: id,
            host: knock.from.ip,
            discriminator: knock.greeting.own.clone(),
            service: knock.greeting.service,
        };
        self.reply(caller, Ok(incoming));
        Ok(())
    }

    fn rejected(&mut self, id: ConnectionId, reason: u16) {
        let connection = self.connections.get(id);
        let refusal = match (&connection.state, reason) {
            (State::Established, _) => {
                let ending = Ending::broken(Cause::PeerLeft, Farewell::Nothing);
                return self.end(id, ending, None);
            }
            (State::Ending(_) | State::Closing, _) => return,
            _ if !connection.requester => {
                return self.deserted(id, Refusal::TimedOut, Farewell::Nothing);
            }
            (_, reason::BY_APPLICATION | reason::STALE | reason::TIMEOUT) => {
                return self.deserted(id, Refusal::Rejected, Farewell::Nothing);
            }
            (_, reason::BAD_MTU) if connection.log_mtu > MIN_LOG_MTU as u8 => {
                if let Some(errand) = &mut connection.peering {
                    errand.log_mtu -= 1;
                }
                return self.deserted(id, Refusal::Rejected, Farewell::Nothing);
            }
            (_, reason::NO_LISTENER) => Refusal::NoMatch,
            (_, reason::NO_RESOURCES) => Refusal::Exhausted,
            (_, reason::OTHER_LEVEL) => Refusal::InvalidReliability,
            (_, reason::OTHER_TRANSFER_SIZE) => Refusal::InvalidTransferSize,
            _ => Refusal::Rejected,
        };
        self.fail(id, Some(refusal), Farewell::Nothing);
    }

    fn peer_left(&mut self, id: ConnectionId, transaction: u64, receipt: Option<Receipt>) {
        self.confirm(id);
        let answer = Farewell::Answer(transaction);
        match &mut self.connections.get(id).state {
            State::Established => self.end(id, Ending::broken(Cause::PeerLeft, answer), receipt),
            State::Ending(ending) => {
                ending.farewell = answer;
                self.hear_out(id, receipt);
            }
            State::Closing => self.say_farewell(id, answer),
            _ => self.deserted(id, Refusal::Rejected, answer),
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

impl Connections {
    /// Makes a connection the one that answers a request.
    pub(super) fn take_up(&mut self, id: ConnectionId, knock: &Knock) {
        let Knock { from, message, .. } = knock;
        self.by_origin.insert((from.ip, message.sender), id);
        let connection = self.get(id);
        connection.requester = false;
        connection.transaction = message.transaction;
        connection.log_mtu = knock.log_mtu;
        connection.mac = Some(from.mac);
        connection.peer = Peer::of(message.sender, knock.end);
    }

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
