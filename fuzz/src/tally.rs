//! Counts of how far a fuzzer's inputs got.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A count for each name. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Tally(Arc<Mutex<BTreeMap<String, u64>>>);

impl Tally {
    pub fn count(&self, name: impl Into<String>) {
        self.add(name, 1);
    }

    pub fn add(&self, name: impl Into<String>, count: u64) {
        if count > 0 {
            *self.counts().entry(name.into()).or_default() += count;
        }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.counts().contains_key(name)
    }

    fn counts(&self) -> MutexGuard<'_, BTreeMap<String, u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        (self.counts().iter()).try_for_each(|(name, count)| writeln!(out, "{count:>12}  {name}"))
    }
}

/// The name of a value's variant.
pub fn variant(value: &impl fmt::Debug) -> String {
    let text = format!("{value:?}");
    text.chars().take_while(|it| it.is_alphanumeric()).collect()
}
