//! The ways in which a connection, or an attempt at one, comes to an end.

use viaduct_abi::ViNumber;
use viaduct_abi::queues::fault;

use super::{Connections, Origin, State};
use crate::Device;
use crate::agent::commands::Command;
use crate::agent::wire::cm::{self, Body, Refused, reason};
use crate::agent::{Agent, Then};
use crate::protocol::{Cause, ConnectionId, Message, Refusal};

/// How many finished requests are remembered, so that a repeat of one is not taken for new.
const PAST_REQUESTS: usize = 1 << 14;

impl<D: Device> Agent<D> {
    /// Ends a connection at its own client's wish, whatever state it is in.
    pub(super) fn leave(&mut self, id: ConnectionId) {
        match self.connections.get(id).state {
            State::Requesting(_) | State::Offered | State::Starting(_) => {
                self.abort(id, Refusal::InvalidState, reason::BY_APPLICATION);
            }
            // The requester may be connected already.
            State::Replying(_) => {
                let farewell = self.disconnect_request(id);
                self.give_up(id, Refusal::InvalidState, farewell, reason::STALE);
            }
            State::Established => {
                let farewell = self.disconnect_request(id);
                self.stop_vi(id, farewell, None);
            }
            State::Stopping { .. } | State::Closing => {}
        }
    }

    /// Ends an attempt to connect: its caller gets `refusal`, and the peer a REJ.
    pub(super) fn abort(&mut self, id: ConnectionId, refusal: Refusal, reason: u16) {
        let connection = self.connections.get(id);
        let refused = match connection.state {
            State::Requesting(_) | State::Replying(_) => Refused::Nothing,
            _ if connection.requester => Refused::Reply,
            _ => Refused::Request,
        };
        let farewell = connection.message(id, Body::Reject(refused, reason));
        self.give_up(id, refusal, Some(farewell), reason);
    }

    /// Ends an attempt to connect. A repeat of its REQ will be refused for `reason`.
    pub(super) fn give_up(
        &mut self,
        id: ConnectionId,
        refusal: Refusal,
        farewell: Option<cm::Message>,
        reason: u16,
    ) {
        let waiting = match self.connections.get(id).state {
            State::Starting(caller) | State::Replying(caller) => {
                let news = Message::Reply(caller.id, Err(refusal));
                return self.stop_vi(id, farewell, Some(news));
            }
            State::Requesting(caller) => Some(caller),
            _ => None,
        };
        if let Some(farewell) = farewell {
            self.send_message(id, &farewell);
        }
        self.forget(id, reason);
        if let Some(caller) = waiting {
            self.reply(caller, Err(refusal));
        }
    }

    /// Puts the VI of an established connection into the Error state.
    pub(super) fn break_connection(
        &mut self,
        id: ConnectionId,
        cause: Cause,
        farewell: Option<cm::Message>,
    ) {
        let news = self
            .connections
            .get(id)
            .vi()
            .map(|vi| Message::Broken(vi, cause));
        self.stop_vi(id, farewell, news);
    }

    pub(in crate::agent) fn vi_failed(&mut self, vi: ViNumber, fault: u8) {
        let Some(&id) = self.connections.by_vi.get(&vi) else {
            return;
        };
        // Only a requester that has the REP can have sent what caused the fault.
        self.confirm(id);
        if let State::Established = self.connections.get(id).state {
            let farewell = self.disconnect_request(id);
            self.break_connection(id, Cause::Fault(fault), farewell);
        }
    }

    /// Reports of faults were lost, so any VI may be waiting in vain to be stopped.
    pub(in crate::agent) fn fail_every_vi(&mut self) {
        let vis: Vec<_> = self.connections.by_vi.keys().copied().collect();
        for vi in vis {
            self.vi_failed(vi, fault::NONE);
        }
    }

    fn disconnect_request(&mut self, id: ConnectionId) -> Option<cm::Message> {
        let transaction = self.connections.random.u64(..);
        let connection = self.connections.get(id);
        let message = connection.message(id, Body::Disconnect(connection.peer?.qpn));
        Some(cm::Message {
            transaction,
            ..message
        })
    }

    fn stop_vi(&mut self, id: ConnectionId, farewell: Option<cm::Message>, news: Option<Message>) {
        self.connections.stop_repeating(id);
        let connection = self.connections.get(id);
        let vi = connection.vi().expect("the connection has a VI");
        let news = Vec::from_iter(news);
        connection.state = State::Stopping { farewell, news };
        self.submit(Command::StopVi(vi.0), Then::ViStopped(id));
    }

    pub(in crate::agent) fn vi_stopped(&mut self, id: ConnectionId) {
        self.detach(id);
        let connection = self.connections.get(id);
        let page = connection.page;
        let State::Stopping { farewell, news } =
            std::mem::replace(&mut connection.state, State::Closing)
        else {
            unreachable!("only the card's answer ends the Stopping state");
        };
        for message in news {
            self.tell(page, message);
        }
        match farewell {
            Some(request) if matches!(request.body, Body::Disconnect(_)) => {
                return self.send_until_answered(id, request);
            }
            Some(last_word) => self.send_message(id, &last_word),
            None => {}
        }
        self.forget(id, reason::STALE);
    }

    /// Drops the record of a connection whose VI is not running.
    pub(super) fn forget(&mut self, id: ConnectionId, reason: u16) {
        self.detach(id);
        let connections = &mut self.connections;
        connections.stop_repeating(id);
        if let Some(connection) = connections.all.remove(&id)
            && let (false, Some(peer)) = (connection.requester, connection.peer)
        {
            let origin = (connection.host, peer.id);
            connections.by_origin.remove(&origin);
            connections.remember(origin, reason);
        }
    }
}

impl Connections {
    pub(super) fn remember(&mut self, origin: Origin, reason: u16) {
        if self.past.insert(origin, reason).is_none() {
            self.past_order.push_back(origin);
        }
        if self.past_order.len() > PAST_REQUESTS
            && let Some(oldest) = self.past_order.pop_front()
        {
            self.past.remove(&oldest);
        }
    }
}
