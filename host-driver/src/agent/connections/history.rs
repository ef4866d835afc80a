//! What is kept of connections that are over, so that their late messages do no harm.

use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv4Addr;

use rustc_hash::{FxHashMap, FxHashSet};
use viaduct_abi::commands::ViSnapshot;
use viaduct_abi::{Psn, ViNumber};

use super::Origin;
use crate::agent::wire::cm::Data;
use crate::agent::wire::via::Receipt;

/// How many finished connections are remembered.
const REMEMBERED: usize = 1 << 15;

/// How far a VI's first PSN lies beyond the last of its previous connection.
///
/// An unreliable VI takes up any PSN that is ahead, so old packets must be behind: within 2^23.
/// This step puts there those of a VI's last 31 short connections, and up to 2^18 that the peer
/// sent before it heard of the end.
const PSN_STEP: u32 = 1 << 18;
/// A PSN that is further ahead than this, modulo 2^24, is behind.
pub(super) const AHEAD: u32 = 1 << 23;

/// How a connection, or an attempt at one, ended.
#[derive(Clone, Debug)]
pub(super) struct Epitaph {
    /// Why a repeat of its REQ is refused.
    pub reason: u16,
    /// What that refusal carries, if anything.
    pub data: Option<Box<Data>>,
    /// What a repeat of its DREQ is told.
    pub receipt: Option<Receipt>,
}

/// Where a slot of the card stood when it last stopped.
#[derive(Clone, Copy, Debug)]
struct LastRun {
    host: Ipv4Addr,
    expected: u32,
    sent: u32,
}

#[derive(Debug, Default)]
pub(super) struct History {
    /// Fixes the PSN that each slot first sends.
    seed: u64,
    epitaphs: BTreeMap<Origin, Epitaph>,
    oldest_first: VecDeque<Origin>,
    last_runs: FxHashMap<ViNumber, LastRun>,
    /// The slots whose present address a client has been given.
    published: FxHashSet<ViNumber>,
    /// How many of a slot's addresses have lapsed unused since it last ran.
    lapsed: FxHashMap<ViNumber, u32>,
}

impl History {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            ..Self::default()
        }
    }

    pub fn recall(&self, origin: Origin) -> Option<Epitaph> {
        self.epitaphs.get(&origin).cloned()
    }

    pub fn remember(&mut self, origin: Origin, epitaph: Epitaph) {
        if self.epitaphs.insert(origin, epitaph).is_none() {
            self.oldest_first.push_back(origin);
        }
        if self.oldest_first.len() > REMEMBERED
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.epitaphs.remove(&oldest);
        }
    }

    /// Remembers a request that never had a record, unless something is known of it already.
    pub fn refuse(&mut self, origin: Origin, reason: u16) {
        if self.recall(origin).is_none() {
            let receipt = None;
            self.remember(
                origin,
                Epitaph {
                    reason,
                    data: None,
                    receipt,
                },
            );
        }
    }

    pub fn stopped(&mut self, vi: ViNumber, host: Ipv4Addr, found: &ViSnapshot) {
        self.published.remove(&vi);
        self.lapsed.remove(&vi);
        let (expected, sent) = (found.receive_psn, found.send_psn);
        self.last_runs.insert(
            vi,
            LastRun {
                host,
                expected,
                sent,
            },
        );
    }

    /// The first PSN that a VI's next handshake is to ask for, if it has had a connection before.
    pub fn first_expected(&self, vi: ViNumber) -> Option<Psn> {
        Some(Psn::new(self.last_runs.get(&vi)?.expected + PSN_STEP))
    }

    /// The first PSN that a VI's next direct connection is to send.
    pub fn first_sent(&self, vi: ViNumber) -> Psn {
        let base = match self.last_runs.get(&vi) {
            Some(last) => last.sent + PSN_STEP,
            None => fastrand::Rng::with_seed(self.seed ^ u64::from(vi.0)).u32(..),
        };
        Psn::new(base.wrapping_add(self.lapsed.get(&vi).copied().unwrap_or(0)))
    }

    /// The same, for an address that a peer may connect to.
    pub fn publish(&mut self, vi: ViNumber) -> Psn {
        self.published.insert(vi);
        self.first_sent(vi)
    }

    /// Keeps the slot's next VI from passing for this one, for which a peer may be waiting. A step
    /// of one does that, and leaves the packets of its last run about as far behind.
    pub fn destroyed(&mut self, vi: ViNumber) {
        if self.published.remove(&vi) {
            let lapsed = self.lapsed.entry(vi).or_default();
            *lapsed = lapsed.wrapping_add(1);
        }
    }

    /// Whether a VI that expects `first` from `host` might take a packet of its last connection.
    /// A reliable VI takes only the PSN that it expects, and an unreliable one any that is ahead.
    pub fn could_take_stale(
        &self,
        vi: ViNumber,
        host: Ipv4Addr,
        first: Psn,
        is_reliable: bool,
    ) -> bool {
        let furthest = if is_reliable { 2 * AHEAD } else { AHEAD };
        let safe = PSN_STEP / 2..furthest - PSN_STEP / 2;
        let lead = |last: &LastRun| Psn::new(first.get().wrapping_sub(last.expected)).get();
        let last = self.last_runs.get(&vi);
        last.is_some_and(|last| last.host == host && !safe.contains(&lead(last)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_requests_are_remembered() {
        let mut history = History::default();
        let origin = |id| (Ipv4Addr::LOCALHOST, id);
        (0..50_000).for_each(|id| history.refuse(origin(id), 8));
        let sizes = (history.epitaphs.len(), history.oldest_first.len());
        assert_eq!(sizes, (REMEMBERED, REMEMBERED));
        assert!(history.recall(origin(49_999)).is_some());
        assert!(history.recall(origin(0)).is_none());
    }
}
