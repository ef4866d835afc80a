//! The ways in which a connection, or an attempt at one, comes to an end.

use super::history::Epitaph;
use super::stopping::{Ending, Farewell};
use super::{Errand, Manner, State};
use crate::Device;
use crate::agent::wire::cm::{Body, Data, NO_DATA, Refused, reason};
use crate::agent::{Agent, Caller};
use crate::protocol::{ConnectionId, Refusal};

impl<D: Device> Agent<D> {
    /// Ends a connection at its own client's wish, whatever state it is in.
    pub(super) fn leave(&mut self, id: ConnectionId) {
        match &mut self.connections.get(id).state {
            State::Requesting(_) | State::Offered | State::Starting(_) => {
                self.abort(id, Refusal::InvalidState, reason::BY_APPLICATION);
            }
            // The requester may be connected already.
            State::Replying(_) => self.fail(id, Some(Refusal::InvalidState), Farewell::Request),
            State::Established => self.end_in_turn(id, Ending::of(Farewell::Request), true),
            State::Ending(ending) => ending.withdraw(Refusal::InvalidState),
            State::Closing => {}
        }
    }

    /// Ends an attempt to connect: its caller gets `refusal`, and the peer a REJ.
    pub(super) fn abort(&mut self, id: ConnectionId, refusal: Refusal, reason: u16) {
        let connection = self.connections.get(id);
        let refused = match connection.state {
            State::Offered => return self.turn_down(id, reason, NO_DATA),
            State::Requesting(_) | State::Replying(_) => Refused::Nothing,
            _ if connection.requester => Refused::Reply,
            _ => Refused::Request,
        };
        let farewell = connection.message(id, Body::Reject(refused, reason, NO_DATA));
        self.fail(id, Some(refusal), Farewell::Reject(Box::new(farewell)));
    }

    /// Refuses a request that was offered to a client.
    pub(super) fn turn_down(&mut self, id: ConnectionId, reason: u16, data: Data) {
        let connection = self.connections.get(id);
        connection.data = data;
        let rejection = connection.message(id, Body::Reject(Refused::Request, reason, data));
        self.send_rejection(id, rejection);
        self.forget(id, reason);
    }

    /// Ends an attempt that the other end has walked away from. A peer-to-peer request then looks
    /// for another partner, and any other gets `refusal`.
    pub(super) fn deserted(&mut self, id: ConnectionId, refusal: Refusal, farewell: Farewell) {
        let connection = self.connections.get(id);
        let refusal = match connection.is_peering() {
            true => connection.overdue.then_some(Refusal::TimedOut),
            false => Some(refusal),
        };
        self.fail(id, refusal, farewell);
    }

    /// Ends an attempt to connect. Without a refusal, it is made again.
    pub(super) fn fail(&mut self, id: ConnectionId, refusal: Option<Refusal>, farewell: Farewell) {
        let connection = self.connections.get(id);
        match connection.state {
            State::Starting(caller) | State::Replying(caller) => {
                let mut ending = Ending::of(farewell);
                ending.retry = Some(caller);
                refusal.inspect(|refusal| ending.withdraw(*refusal));
                self.end(id, ending, None);
            }
            State::Requesting(caller) => {
                let errand = connection.errand.clone();
                self.say_farewell(id, farewell);
                match (refusal, errand) {
                    (None, Some(errand)) => self.request_again(caller, errand),
                    _ => self.reply(caller, Err(refusal.unwrap_or(Refusal::Rejected))),
                }
            }
            _ => self.say_farewell(id, farewell),
        }
    }

    /// Makes a request anew, under a communication ID that the other end has not refused.
    pub(super) fn request_again(&mut self, caller: Caller, errand: Errand) {
        if let Err(refusal) = self.run_errand(caller, errand) {
            self.reply(caller, Err(refusal));
        }
    }

    /// Drops the record of a connection whose VI is not running. A repeat of the peer's REQ will be
    /// refused for `reason`.
    pub(super) fn forget(&mut self, id: ConnectionId, reason: u16) {
        self.detach(id);
        let connections = &mut self.connections;
        connections.stop_repeating(id);
        connections.stop_seeking(id);
        let Some(connection) = connections.all.remove(&id) else {
            return;
        };
        connections.by_page.remove(&(connection.page, id));
        if let Some(peer) = connection
            .peer
            .filter(|_| connection.manner != Manner::Direct)
        {
            let origin = (connection.host, peer.id);
            if !connection.requester {
                connections.by_origin.remove(&origin);
            }
            let receipt = connection.receipt;
            let was_offered = matches!(connection.state, State::Offered);
            let data = was_offered.then(|| Box::new(connection.data));
            let epitaph = Epitaph {
                reason,
                data,
                receipt,
            };
            connections.history.remember(origin, epitaph);
        }
    }
}
