//! The receives of VIs that have a pool.
//!
//! Only the card's completion queue entry says which buffer a VI has filled, or has given back. So
//! none may be lost, and these VIs' receives get a ring of their own, with room for every descriptor
//! that they and their pools can hold. It cannot overflow, because no descriptor is given out, and
//! so none is posted again, until its entry has been sorted into its VI's inbox.

use std::collections::{BTreeMap, VecDeque};

use viaduct_abi::ViNumber;
use viaduct_abi::queues::kind;
use viaduct_driver::protocol::{Call, CqNumber};

use super::feed::Feed;
use super::unread::Unread;
use super::{Cq, MAX_DEPTH, log_depth_for};
use crate::error::{Error, Result};
use crate::raw::memory::Regions;
use crate::raw::{Completion, Pool, PoolId, Queue, ViId, lock};

/// What a message of a VI has gone into.
#[derive(Clone, Copy, Debug)]
pub(in crate::raw) enum Arrival {
    /// The oldest descriptor of its own queue.
    Own,
    /// Its pool's buffer of this number.
    Pooled(u16),
}

struct Inbox {
    pool: Pool,
    /// The depth of the VI's own receive queue.
    depth: usize,
    arrivals: VecDeque<Arrival>,
}

pub(super) struct Pooled {
    pub feed: Feed,
    /// Indexed by the VI's number.
    inboxes: Vec<Option<Box<Inbox>>>,
    /// How many of the inboxes each pool has.
    pools: BTreeMap<PoolId, usize>,
    /// The depths of those pools and VIs, together.
    needed: usize,
}

impl Pooled {
    /// Empties the ring into the inboxes and `unread`, and returns to their pools the buffers
    /// that the card has given back.
    pub fn sort(&mut self, unread: &mut Unread, overflowed: &mut bool) {
        self.feed.drain(overflowed, |entry| {
            let Some(Some(inbox)) = self.inboxes.get_mut(usize::from(entry.vi)) else {
                return;
            };
            inbox.arrivals.push_back(match entry.kind {
                kind::POOL_RETURN => return inbox.pool.restore(entry.detail, None),
                kind::POOL_RECEIVE => Arrival::Pooled(entry.detail),
                _ => Arrival::Own,
            });
            let (vi, queue) = (ViId(ViNumber(entry.vi)), Queue::Receive);
            unread.push(Completion { vi, queue });
        });
    }

    /// Notes that the library has finished so many of a VI's own receives.
    pub fn add_own(&mut self, vi: ViId, count: usize) {
        if let Some(inbox) = self.inbox(vi) {
            (inbox.arrivals).extend(std::iter::repeat_n(Arrival::Own, count));
        }
    }

    /// Empties a VI's inbox. The buffers of its pool go back there.
    pub fn discard(&mut self, vi: ViId, regions: &Regions) {
        let Some(inbox) = self.inbox(vi) else { return };
        for arrival in inbox.arrivals.drain(..) {
            if let Arrival::Pooled(number) = arrival {
                inbox.pool.restore(number, Some(regions));
            }
        }
    }

    fn inbox(&mut self, vi: ViId) -> Option<&mut Inbox> {
        self.inboxes.get_mut(usize::from(vi.0.0))?.as_deref_mut()
    }
}

/// Those that make or free anything need the turn.
impl Cq {
    /// Makes room for more VIs of `pool`, with so many receives of their own in all. Gives the card's
    /// completion queue that they are to feed. [`trim`](Self::trim) must follow.
    pub(in crate::raw) fn make_room(&self, pool: &Pool, receives: usize) -> Result<CqNumber> {
        let present = self.entries()?.pooled.as_ref().map(|pooled| {
            let is_new = !pooled.pools.contains_key(&pool.id());
            let needed = pooled.needed + usize::from(is_new) * pool.depth();
            (pooled.feed.number, pooled.feed.ring.spec.log_depth, needed)
        });
        let needed = receives + present.map_or(pool.depth(), |(.., needed)| needed);
        let log_depth = log_depth_for(needed).or(Err(Error::InvalidParameter(
            "the VIs with a pool that feed one completion queue, and their pools, can hold at most \
             1,048,576 receives; give the VIs a smaller receive depth",
        )))?;
        if let Some((number, present, _)) = present {
            if log_depth > present {
                self.move_feed(log_depth, |all| Some(&mut all.pooled.as_mut()?.feed))?;
            }
            return Ok(number);
        }
        let feed = Feed::new(&self.0.session, log_depth)?;
        let number = feed.number;
        lock(&self.0.entries).pooled = Some(Pooled {
            feed,
            inboxes: Vec::new(),
            pools: BTreeMap::new(),
            needed: 0,
        });
        Ok(number)
    }

    /// Frees the ring for VIs with a pool, if there are none.
    pub(in crate::raw) fn trim(&self) -> Result<()> {
        let unused = (lock(&self.0.entries).pooled).take_if(|pooled| pooled.pools.is_empty());
        unused.map_or(Ok(()), |Pooled { feed, .. }| {
            self.0.session.call(Call::DestroyCq(feed.number))?;
            self.0.session.release(feed.ring.spec.iova)
        })
    }

    /// Room must have been made for the VI.
    pub(in crate::raw) fn open_inbox(&self, vi: ViId, pool: &Pool, depth: usize) {
        let Some(pooled) = &mut lock(&self.0.entries).pooled else {
            return;
        };
        let users = pooled.pools.entry(pool.id()).or_default();
        pooled.needed += depth + usize::from(*users == 0) * pool.depth();
        *users += 1;
        let index = usize::from(vi.0.0);
        if pooled.inboxes.len() <= index {
            pooled.inboxes.resize_with(index + 1, || None);
        }
        pooled.inboxes[index] = Some(Box::new(Inbox {
            pool: pool.clone(),
            depth,
            arrivals: VecDeque::new(),
        }));
    }

    pub(in crate::raw) fn close_inbox(&self, vi: ViId) {
        let Some(pooled) = &mut lock(&self.0.entries).pooled else {
            return;
        };
        let Some(inbox) = pooled.inboxes[usize::from(vi.0.0)].take() else {
            return;
        };
        let users = pooled.pools.remove(&inbox.pool.id()).unwrap_or(1) - 1;
        pooled.needed -= inbox.depth + usize::from(users == 0) * inbox.pool.depth();
        (pooled.pools).extend((users > 0).then(|| (inbox.pool.id(), users)));
    }

    /// Takes a VI's oldest arrival, whether or not the program has read the completion queue.
    pub(in crate::raw) fn next_arrival(&self, vi: ViId) -> Option<Arrival> {
        let entries = &mut *lock(&self.0.entries);
        let pooled = entries.pooled.as_mut()?;
        if pooled.inbox(vi)?.arrivals.is_empty() {
            // A program that polls only its VIs must not fill its memory with entries.
            if entries.unread.len() > MAX_DEPTH {
                (entries.unread, entries.overflowed) = (Unread::default(), true);
            }
            pooled.sort(&mut entries.unread, &mut entries.overflowed);
        }
        pooled.inbox(vi)?.arrivals.pop_front()
    }

    /// Sorts all that a stopped VI has left, and lets each of its `finished` receives be taken, even
    /// one that the card could not report.
    pub(in crate::raw) fn settle(&self, vi: ViId, finished: usize) {
        let entries = &mut *lock(&self.0.entries);
        entries.gather();
        let Some(pooled) = &mut entries.pooled else {
            return;
        };
        let arrivals = pooled.inbox(vi).into_iter().flat_map(|it| &it.arrivals);
        let reported = arrivals.filter(|it| matches!(it, Arrival::Own)).count();
        pooled.add_own(vi, finished.saturating_sub(reported));
    }
}
