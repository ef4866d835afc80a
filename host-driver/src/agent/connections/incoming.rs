//! What the wire tells connection management. Any message may be late, repeated or made up.

use super::stopping::{Ending, Farewell};
use super::{Aim, CROWD, Connection, Connections, Errand, MAX_CONNECTIONS, Manner, Peer, State};
use crate::agent::Agent;
use crate::agent::wire::cm::{self, Body, Data, End, NO_DATA, Refused, Target, reason};
use crate::agent::wire::via::{Greeting, Receipt};
use crate::agent::wire::{Frame, Station};
use crate::protocol::{Answer, Cause, ConnectionId, Refusal};
use crate::{Device, Page};

/// The smallest path MTU, as a power of two.
const MIN_LOG_MTU: u32 = 8;

/// A new REQ.
pub(super) struct Knock<'a> {
    pub from: Station,
    pub message: &'a cm::Message,
    pub request: &'a cm::Request,
}

impl Knock<'_> {
    /// Checks that a card with this MTU can carry the requester's packets.
    pub fn check_path(&self, mtu: u32) -> Result<(), u16> {
        let fits = (MIN_LOG_MTU..=mtu.ilog2()).contains(&self.request.log_mtu.into());
        fits.then_some(()).ok_or(reason::BAD_MTU)
    }
}

impl<D: Device> Agent<D> {
    pub(in crate::agent) fn frame_arrived(&mut self, bytes: &[u8]) {
        match Frame::parse(bytes, self.card.address) {
            Some(Frame::Arp(arp)) => self.arp_arrived(arp),
            Some(Frame::Cm(from, message)) => self.message_arrived(from, &message),
            Some(Frame::Probe(from, probe)) => self.probe_arrived(from, &probe),
            Some(Frame::Echo(from, echo)) => self.echo_arrived(from, &echo),
            Some(Frame::Refusal(to, answer)) => self.send_datagram(to, &answer),
            None => {}
        }
    }

    fn message_arrived(&mut self, from: Station, message: &cm::Message) {
        self.connections.watch.hear(from);
        let Some(id) = self.connections.addressee(from, message) else {
            return self.stray_arrived(from, message);
        };
        let connection = self.connections.get(id);
        match (&message.body, &mut connection.state) {
            (Body::Request(_), State::Offered | State::Starting(_)) => {
                self.send(id, Body::Patience);
            }
            (Body::Request(_), State::Replying(_)) => self.transmit(id),
            (Body::Patience, State::Requesting(_)) => {
                let (manner, is_peering) = (connection.manner, connection.is_peering());
                let for_long = match is_peering {
                    true => !self.connections.await_prompt(id) && self.connections.count() > CROWD,
                    // Only a crowded port asks for patience before the first repeat.
                    false => manner != Manner::Via && self.connections.repeat(id).is_fresh(),
                };
                self.be_patient(id, for_long);
            }
            (Body::Patience, State::Replying(_)) => self.be_patient(id, false),
            (Body::Reply(end), &mut State::Requesting(caller)) => {
                // As in `Neighbours::vouch_for`.
                if connection.mac.replace(from.mac) != Some(from.mac) {
                    return;
                }
                connection.peer = connection.accepter(message.sender, end);
                match connection.peer {
                    Some(_) => self.start_vi(id, caller),
                    None => self.abort(id, Refusal::Rejected, reason::BY_APPLICATION),
                }
            }
            (Body::Reply(_), State::Established) if connection.requester => {
                self.send(id, Body::Ready);
            }
            (Body::Ready, _) => self.confirm(id),
            (Body::Reject(_, reason, data), _) => self.rejected(id, *reason, data),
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
            Body::Request(request) => {
                let knock = Knock {
                    from,
                    message,
                    request,
                };
                let outcome = match &epitaph {
                    Some(epitaph) => Err(epitaph.reason),
                    None => self.request_arrived(&knock),
                };
                let Err(reason) = outcome else { return };
                self.connections.history.refuse(origin, reason);
                let data = epitaph.and_then(|epitaph| epitaph.data);
                Body::Reject(Refused::Request, reason, data.map_or(NO_DATA, |data| *data))
            }
            // A requester has given up, and its REQ may be yet to come.
            Body::Reject(..) if message.receiver == 0 => {
                return self.connections.history.refuse(origin, reason::STALE);
            }
            Body::Reply(_) => Body::Reject(Refused::Reply, reason::STALE, NO_DATA),
            Body::Disconnect { .. } => Body::Disconnected {
                receipt: epitaph.and_then(|epitaph| epitaph.receipt),
            },
            _ => return,
        };
        self.send_to(from, &message.answer(answer));
    }

    /// Takes a new request, or says why not.
    fn request_arrived(&mut self, knock: &Knock) -> Result<(), u16> {
        if !self.connections.neighbours.vouch_for(knock.from) {
            return Ok(());
        }
        match knock.request.target {
            Target::Via => match Greeting::of(&knock.request.end).ok_or(reason::NO_LISTENER)? {
                greeting if greeting.peer_to_peer => self.peer_knocked(knock, greeting),
                greeting => self.listener_knocked(knock, greeting),
            },
            Target::Port(local, remote) => self.port_knocked(knock, local, remote),
            Target::Unsupported(reason) => Err(reason),
        }
    }

    /// Makes the record of a request that this client is to accept or reject.
    pub(super) fn record_offer(
        &mut self,
        page: Page,
        knock: &Knock,
        peer: Peer,
    ) -> Result<ConnectionId, u16> {
        knock.check_path(self.card.mtu)?;
        if self.connections.count() >= MAX_CONNECTIONS {
            return Err(reason::NO_RESOURCES);
        }
        let id = (self.connections).add(Connection::new(State::Offered, page, knock.from.ip));
        self.connections.take_up(id, knock, peer);
        Ok(id)
    }

    fn rejected(&mut self, id: ConnectionId, reason: u16, data: &Data) {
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
            (&State::Requesting(caller), reason::BY_APPLICATION)
                if connection.manner != Manner::Via =>
            {
                self.forget(id, reason::STALE);
                return self.reply(caller, Ok(Answer::Declined(data.to_vec())));
            }
            (_, reason::BY_APPLICATION | reason::STALE | reason::TIMEOUT) => {
                return self.deserted(id, Refusal::Rejected, Farewell::Nothing);
            }
            (_, reason::BAD_MTU) if connection.log_mtu > MIN_LOG_MTU as u8 => {
                let adapts = |errand: &&mut Errand| !matches!(errand.aim, Aim::Listener { .. });
                match connection.errand.as_mut().filter(adapts) {
                    Some(errand) => errand.log_mtu -= 1,
                    None => return self.fail(id, Some(Refusal::Rejected), Farewell::Nothing),
                }
                let refusal = connection.overdue.then_some(Refusal::TimedOut);
                return self.fail(id, refusal, Farewell::Nothing);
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

impl Connection {
    /// The sender of a REP, if that answers in the manner of the request.
    fn accepter(&self, id: u32, end: &End) -> Option<Peer> {
        Some(match self.manner {
            Manner::Via => Peer::new(id, end, Greeting::of(end)?.service),
            _ => Peer::at_port(id, end, self.is_reliable()),
        })
    }
}

impl Connections {
    /// Makes a connection the one that answers a request.
    pub(super) fn take_up(&mut self, id: ConnectionId, knock: &Knock, peer: Peer) {
        let Knock { from, message, .. } = knock;
        self.by_origin.insert((from.ip, message.sender), id);
        let connection = self.get(id);
        connection.requester = false;
        connection.transaction = message.transaction;
        connection.log_mtu = knock.request.log_mtu;
        connection.mac = Some(from.mac);
        connection.peer = Some(peer);
    }

    /// The connection that a message is for, if it comes from that connection's peer.
    fn addressee(&self, from: Station, message: &cm::Message) -> Option<ConnectionId> {
        if message.receiver == 0 || matches!(message.body, Body::Request(_)) {
            return self.by_origin.get(&(from.ip, message.sender)).copied();
        }
        let id = ConnectionId(message.receiver);
        let connection = self.all.get(&id)?;
        let from_peer = connection.peer.is_none_or(|peer| peer.id == message.sender);
        let listens = connection.manner != Manner::Direct;
        (listens && connection.host == from.ip && from_peer).then_some(id)
    }
}
