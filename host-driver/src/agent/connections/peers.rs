//! Pairing peer-to-peer requests.
//!
//! Both ends repeat a REQ. The one with the lower host address, then discriminator, then
//! communication ID, stays the requester, and the other accepts it. A REQ from that other end only
//! prompts the requester to repeat its own.

use std::cmp::Ordering;

use super::incoming::Knock;
use super::{Connection, State};
use crate::Device;
use crate::agent::Agent;
use crate::agent::wire::cm::{Body, reason};
use crate::protocol::{ConnectionId, Refusal};

impl<D: Device> Agent<D> {
    /// Takes a REQ that is neither a repeat nor for a listener.
    pub(super) fn peer_knocked(&mut self, knock: &Knock) -> Result<(), u16> {
        let own_host = self.card.address;
        let theirs = (knock.from.ip, &knock.greeting.own, knock.message.sender);
        let partners = |rank: Ordering| {
            self.connections.all.iter().filter(move |(id, each)| {
                each.mirrors(knock) && (own_host, &knock.greeting.sought, id.0).cmp(&theirs) == rank
            })
        };
        // Of several alike, the one that was prompted longest ago has its next repeat furthest off.
        let slowest = partners(Ordering::Less)
            .filter_map(|(id, each)| Some((*id, each.repeat.as_ref()?)))
            .max_by_key(|(_, repeat)| repeat.wait)
            .map(|(id, repeat)| (id, repeat.message.clone()));
        if let Some((&id, _)) = partners(Ordering::Greater).next() {
            knock.check_path(self.card.mtu)?;
            return self.accept_peer(id, knock);
        }
        self.send_to(knock.from, &knock.message.answer(Body::Patience));
        if let Some((id, request)) = slowest {
            self.connections.get(id).mac = Some(knock.from.mac);
            self.send_until_answered(id, request);
        }
        Ok(())
    }

    fn accept_peer(&mut self, id: ConnectionId, knock: &Knock) -> Result<(), u16> {
        let connection = self.connections.get(id);
        let (&State::Requesting(caller), Some((_, spec))) = (&connection.state, connection.local)
        else {
            unreachable!("only a request that is being made mirrors another");
        };
        if let Some(refusal) = spec.service.mismatch(&knock.greeting.service) {
            let reason = match refusal {
                Refusal::InvalidReliability => reason::OTHER_LEVEL,
                _ => reason::OTHER_TRANSFER_SIZE,
            };
            self.abort(id, refusal, reason);
            return Err(reason);
        }
        self.connections.take_up(id, knock);
        self.start_vi(id, caller);
        Ok(())
    }
}

impl Connection {
    /// Whether this is a peer-to-peer request, as yet unpaired, that the knock would suit.
    fn mirrors(&self, Knock { from, greeting, .. }: &Knock) -> bool {
        let (State::Requesting(_), Some(errand)) = (&self.state, &self.peering) else {
            return false;
        };
        (errand.host, &errand.own, &errand.sought) == (from.ip, &greeting.sought, &greeting.own)
    }
}
