//! What is kept of connections that are over, so that their late messages do no harm.

use std::collections::{BTreeMap, VecDeque};

use viaduct_abi::{Psn, ViNumber};

use super::Origin;
use crate::agent::wire::via::Receipt;

/// How many finished connections are remembered.
const REMEMBERED: usize = 1 << 14;

/// How far a VI's first PSN lies beyond the last of its previous connection.
///
/// An unreliable VI takes up any PSN that is ahead, so old packets must be behind: within 2^23.
/// This step puts there those of a VI's last 31 short connections, and up to 2^18 that the peer
/// sent before it heard of the end.
const PSN_STEP: u32 = 1 << 18;

/// How a connection, or an attempt at one, ended.
#[derive(Clone, Copy, Debug)]
pub(super) struct Epitaph {
    /// Why a repeat of its REQ is refused.
    pub reason: u16,
    /// What a repeat of its DREQ is told.
    pub receipt: Option<Receipt>,
}

#[derive(Debug, Default)]
pub(super) struct History {
    epitaphs: BTreeMap<Origin, Epitaph>,
    oldest_first: VecDeque<Origin>,
    /// For each slot of the card that has run, the PSN that it last expected.
    last_psns: BTreeMap<ViNumber, Psn>,
}

impl History {
    pub fn recall(&self, origin: Origin) -> Option<Epitaph> {
        self.epitaphs.get(&origin).copied()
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
            self.remember(origin, Epitaph { reason, receipt });
        }
    }

    pub fn stopped(&mut self, vi: ViNumber, expected: Psn) {
        self.last_psns.insert(vi, expected);
    }

    /// The first PSN that a VI's next connection is to expect, if it has had one before.
    pub fn first_psn(&self, vi: ViNumber) -> Option<Psn> {
        Some(Psn::new(self.last_psns.get(&vi)?.get() + PSN_STEP))
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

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
