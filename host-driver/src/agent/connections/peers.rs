//! Pairing peer-to-peer requests.
//!
//! Both ends repeat a REQ. The one with the lower host address, then discriminator, then
//! communication ID, stays the requester, and the other accepts it. A REQ from that other end only
//! prompts the requester to repeat its own.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};
use std::net::Ipv4Addr;

use super::incoming::Knock;
use super::{Aim, Connection, Connections, Peer, State};
use crate::Device;
use crate::agent::Agent;
use crate::agent::wire::cm::{Body, reason};
use crate::agent::wire::via::Greeting;
use crate::protocol::{ConnectionId, MAX_DISCRIMINATOR_BYTES, Refusal};

/// A request's host, its own discriminator and the one that it seeks.
type Wish = (Ipv4Addr, [Name; 2]);
/// A discriminator's length, and then its bytes.
type Name = [u8; 1 + MAX_DISCRIMINATOR_BYTES];

/// The peer-to-peer requests that are not paired yet.
pub(super) type Seekers = HashMap<Wish, Alike>;

#[derive(Debug, Default)]
pub(super) struct Alike {
    all: BTreeSet<ConnectionId>,
    /// All but those whose latest REQ the other end has prompted, and has yet to answer.
    unprompted: BTreeSet<ConnectionId>,
}

/// Both lengths have been checked.
fn wish(host: Ipv4Addr, own: &[u8], sought: &[u8]) -> Wish {
    let name = |discriminator: &[u8]| {
        let mut name = Name::default();
        name[0] = discriminator.len() as u8;
        name[1..][..discriminator.len()].copy_from_slice(discriminator);
        name
    };
    (host, [own, sought].map(name))
}

impl<D: Device> Agent<D> {
    /// Takes a REQ that is neither a repeat nor for a listener.
    pub(super) fn peer_knocked(&mut self, knock: &Knock, greeting: Greeting) -> Result<(), u16> {
        let rank = (self.card.address, &greeting.sought).cmp(&(knock.from.ip, &greeting.own));
        let theirs = ConnectionId(knock.message.sender);
        let rank_of = |id: &ConnectionId| rank.then(id.cmp(&theirs));
        let wish = wish(knock.from.ip, &greeting.sought, &greeting.own);
        let mut prompted = None;
        if let Some(alike) = self.connections.seekers.get_mut(&wish) {
            let mut ends = alike.all.first().into_iter().chain(alike.all.last());
            if let Some(&id) = ends.find(|id| rank_of(id) == Ordering::Greater) {
                knock.check_path(self.card.mtu)?;
                let peer = Peer::new(theirs.0, &knock.request.end, greeting.service);
                return self.accept_peer(id, knock, peer);
            }
            if alike.unprompted.first().map(rank_of) == Some(Ordering::Less) {
                prompted = alike.unprompted.pop_first();
            }
        }
        self.send_to(knock.from, &knock.message.answer(Body::Patience));
        if let Some(id) = prompted {
            let mac = Some(knock.from.mac);
            let has_moved = std::mem::replace(&mut self.connections.get(id).mac, mac) != mac;
            // A REQ that has crossed this one will find its partner.
            if has_moved || !self.connections.repeat(id).is_fresh() {
                self.connections.send_anew(id);
            }
        }
        Ok(())
    }

    fn accept_peer(&mut self, id: ConnectionId, knock: &Knock, peer: Peer) -> Result<(), u16> {
        let connection = self.connections.get(id);
        let (&State::Requesting(caller), Some((_, spec))) = (&connection.state, connection.local)
        else {
            unreachable!("only a request that is being made seeks a peer");
        };
        if let Some(refusal) = spec.service.mismatch(&peer.service) {
            let reason = match refusal {
                Refusal::InvalidReliability => reason::OTHER_LEVEL,
                _ => reason::OTHER_TRANSFER_SIZE,
            };
            self.abort(id, refusal, reason);
            return Err(reason);
        }
        self.connections.take_up(id, knock, peer);
        self.start_vi(id, caller);
        Ok(())
    }
}

impl Connections {
    /// Lets a peer-to-peer request be paired.
    pub(super) fn seek(&mut self, id: ConnectionId) {
        if let Some(wish) = self.get(id).wish() {
            let alike = self.seekers.entry(wish).or_default();
            alike.all.insert(id);
            alike.unprompted.insert(id);
        }
    }

    /// Lets the other end prompt a request once more. Says whether it had done so.
    pub(super) fn await_prompt(&mut self, id: ConnectionId) -> bool {
        let wish = self.get(id).wish();
        let alike = wish.and_then(|wish| self.seekers.get_mut(&wish));
        alike.is_some_and(|alike| alike.unprompted.insert(id))
    }

    /// Comes before a request leaves its first state.
    pub(super) fn stop_seeking(&mut self, id: ConnectionId) {
        if let Some(wish) = self.get(id).wish()
            && let Some(alike) = self.seekers.get_mut(&wish)
        {
            alike.all.remove(&id);
            alike.unprompted.remove(&id);
            if alike.all.is_empty() {
                self.seekers.remove(&wish);
            }
        }
    }
}

impl Connection {
    pub(super) fn is_peering(&self) -> bool {
        (self.errand.as_ref()).is_some_and(|errand| matches!(errand.aim, Aim::Peer { .. }))
    }

    fn wish(&self) -> Option<Wish> {
        match (&self.state, &self.errand.as_ref()?.aim) {
            (State::Requesting(_), Aim::Peer { own, sought }) => Some(wish(self.host, own, sought)),
            _ => None,
        }
    }
}
