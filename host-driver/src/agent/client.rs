//! The record of what one client holds. An object that is not in it does not exist for that client.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use viaduct_abi::{Iova, MemoryHandle, ViNumber};

use super::Caller;
use crate::protocol::{
    Cause, ConnectionId, CqNumber, Loopback, PoolNumber, PoolSpec, Refusal, RegionSpec, RingSpec,
    Snapshot, Tag, ViSpec,
};

#[derive(Debug, Default)]
pub(super) struct Client {
    /// Its channel has closed, so it gets no more messages.
    pub gone: bool,
    /// The number of clean-ups that wait for the card. It takes no requests while there is one.
    pub closing: usize,
    /// Those of them that wait for its VIs to stop, and who is to hear when each is over.
    pub closers: Vec<Option<Caller>>,
    /// Its requests that have had no reply.
    pub unanswered: usize,
    /// Its VIs that have a connection.
    pub connections: usize,
    pub loopback: Option<Loopback>,
    pub reservations: BTreeMap<Iova, Reservation>,
    /// How many VIs, pools and regions carry each tag.
    pub tags: BTreeMap<Tag, usize>,
    pub regions: BTreeMap<MemoryHandle, RegionSpec>,
    pub cqs: BTreeMap<CqNumber, Cq>,
    pub pools: BTreeMap<PoolNumber, Pool>,
    pub vis: BTreeMap<ViNumber, Vi>,
}

/// A range of IOVAs that the client may map.
#[derive(Debug)]
pub(super) struct Reservation {
    pub bytes: u64,
    /// The rings and regions that lie in it.
    pub users: usize,
}

#[derive(Debug)]
pub(super) struct Cq {
    pub ring: RingSpec,
    /// The work queues that feed it.
    pub users: usize,
}

#[derive(Debug)]
pub(super) struct Pool {
    pub spec: PoolSpec,
    /// The VIs that name it.
    pub users: usize,
    /// Whether its latest mark was above 0. The card may have disarmed it since.
    pub watched: bool,
}

#[derive(Debug)]
pub(super) struct Vi {
    pub spec: ViSpec,
    /// Set from the start of an attempt to connect until the card has stopped the VI.
    pub connection: Option<ConnectionId>,
    /// Set while it is in the Error state.
    pub wreck: Option<Box<Wreck>>,
}

/// How a connection broke.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wreck {
    pub cause: Cause,
    pub host: Ipv4Addr,
    pub peer_vi: Option<u32>,
    pub snapshot: Snapshot,
}

impl Client {
    /// Checks that a range lies within one reservation.
    pub fn check_range(&self, iova: Iova, bytes: u64) -> Result<(), Refusal> {
        let below = self.reservations.range(..=iova).next_back();
        let room = below.and_then(|(start, held)| held.bytes.checked_sub(iova.0 - start.0));
        match room {
            Some(room) if (1..=room).contains(&bytes) => Ok(()),
            _ => Err(Refusal::Invalid),
        }
    }

    pub fn check_tag(&self, tag: Tag) -> Result<(), Refusal> {
        self.tags.get(&tag).map(drop).ok_or(Refusal::InvalidTag)
    }

    /// Counts one more user, or one less, of the reservation that holds `iova`.
    pub fn count_range(&mut self, iova: Iova, change: isize) {
        if let Some((_, reservation)) = self.reservations.range_mut(..=iova).next_back() {
            reservation.users = reservation.users.wrapping_add_signed(change);
        }
    }

    /// Counts a region in or out of all that it depends on.
    pub fn count_region(&mut self, spec: &RegionSpec, change: isize) {
        self.count_range(spec.iova, change);
        self.count_tag(spec.tag, change);
    }

    /// Counts a pool in or out of all that it depends on.
    pub fn count_pool(&mut self, spec: &PoolSpec, change: isize) {
        self.count_range(spec.ring.iova, change);
        self.count_tag(spec.tag, change);
    }

    /// Counts a VI in or out of all that it depends on.
    pub fn count_vi(&mut self, spec: &ViSpec, change: isize) {
        self.count_tag(spec.tag, change);
        for ring in spec.rings() {
            self.count_range(ring.iova, change);
        }
        if let Some(pool) = spec.receive.pool.and_then(|pool| self.pools.get_mut(&pool)) {
            pool.users = pool.users.wrapping_add_signed(change);
        }
        for cq in spec.cqs() {
            if let Some(cq) = self.cqs.get_mut(&cq) {
                cq.users = cq.users.wrapping_add_signed(change);
            }
        }
    }

    fn count_tag(&mut self, tag: Tag, change: isize) {
        if let Some(users) = self.tags.get_mut(&tag) {
            *users = users.wrapping_add_signed(change);
        }
    }
}
