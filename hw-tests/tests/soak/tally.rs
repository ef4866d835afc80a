//! What a soak has done and met, and what it should have.

use std::collections::BTreeMap;
use std::fmt;

use vipl::raw::Reliability;

use crate::operation::{Kind, SIZES};

/// Defines an enum whose variants can be listed, each with the words that the report has for it.
macro_rules! listed {
    ($(#[$doc:meta])* $name:ident { $($variant:ident => $words:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name { $($variant,)+ }

        impl $name {
            const ALL: &[(Self, &str)] = &[$((Self::$variant, $words),)+];
        }
    };
}

listed! {
    /// What has become of an operation that was posted.
    Outcome {
        Succeeded => "Succeeded",
        Lost => "Unreliable, and lost",
        Unknown => "Unreliable, and with no trace to look for",
        Flushed => "Flushed, or their process ended",
        Failed => "Failed",
    }
}

listed! {
    /// What an operation that succeeded may have used.
    Feature {
        Unreliable => "Unreliable",
        Delivery => "Reliable Delivery",
        Reception => "Reliable Reception",
        Segments => "several segments",
        Fence => "the fence",
        Board => "a range that others share",
        CompletionQueue => "a completion queue",
        FlowControl => "flow control",
        Pool => "a VI with a pool",
        OneCard => "both VIs on one card",
    }
}

listed! {
    /// What goes wrong, or is done to make it.
    Hazard {
        HostileHost => "seeds on the hostile host",
        SlowBoard => "seeds on the AS02MC04",
        Loss => "frames lost",
        Corruption => "frames corrupted",
        Duplication => "frames duplicated",
        Reordering => "frames reordered",
        Resend => "resends",
        NotReady => "RNR NAKs",
        Unsupported => "reads failed as unsupported",
        Aborted => "reads aborted",
        Poisoned => "reads poisoned",
        RingRead => "spoilt reads of rings",
        DescriptorRead => "spoilt reads of descriptors",
        PayloadRead => "spoilt reads of payloads",
        BoardRead => "spoilt reads of atomics' ranges",
        AgentRead => "spoilt reads of an agent's memory",
        Kill => "processes killed in mid-transfer",
        Closing => "NIC handles closed in mid-transfer",
        Disowning => "descriptors deregistered in mid-transfer",
        Deregistration => "buffers deregistered in mid-transfer",
        StaleHandle => "stale handles refused",
        ShortReceive => "receives too short",
        Disconnection => "disconnections in mid-transfer",
        Reconnection => "reconnections",
        Tidying => "processes that freed each object",
    }
}

impl Feature {
    pub fn of(level: Reliability) -> Self {
        match level {
            Reliability::Unreliable => Self::Unreliable,
            Reliability::Delivery => Self::Delivery,
            Reliability::Reception => Self::Reception,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    /// With the longest message of its class.
    Operations(Outcome, Kind, usize),
    Feature(Feature),
    Hazard(Hazard),
    Seeds,
    CardCycles,
}

#[derive(Debug, Default, PartialEq)]
pub struct Tally(BTreeMap<Key, u64>);

impl Tally {
    pub fn count(&mut self, kind: Kind, bytes: usize, outcome: Outcome) {
        let class = SIZES[SIZES.partition_point(|longest| *longest < bytes)];
        self.raise(Key::Operations(outcome, kind, class), 1);
    }

    pub fn feature(&mut self, feature: Feature, times: u64) {
        self.raise(Key::Feature(feature), times);
    }

    pub fn meet(&mut self, hazard: Hazard, times: u64) {
        self.raise(Key::Hazard(hazard), times);
    }

    pub fn count_seed(&mut self, card_cycles: u64) {
        self.raise(Key::Seeds, 1);
        self.raise(Key::CardCycles, card_cycles);
    }

    pub fn add(&mut self, other: Self) {
        (other.0.into_iter()).for_each(|(key, times)| self.raise(key, times));
    }

    pub fn total(&self, outcome: Outcome) -> u64 {
        Kind::ALL.iter().map(|it| self.of_kind(outcome, *it)).sum()
    }

    /// All that never happened. Each kind should have succeeded in each class up to `longest`.
    pub fn gaps(&self, longest: usize) -> Vec<String> {
        let mut wanted = Vec::new();
        for kind in Kind::ALL {
            let fits = |class: &usize| *class <= longest && (!kind.is_atomic() || *class == 16);
            let classes = SIZES.into_iter().filter(fits);
            wanted.extend(classes.map(|class| Key::Operations(Outcome::Succeeded, kind, class)));
        }
        wanted.extend(Feature::ALL.iter().map(|(it, _)| Key::Feature(*it)));
        wanted.extend(Hazard::ALL.iter().map(|(it, _)| Key::Hazard(*it)));
        let missing = wanted.into_iter().filter(|key| self.get(*key) == 0);
        missing.map(|key| format!("{key:?}")).collect()
    }

    fn of_kind(&self, outcome: Outcome, kind: Kind) -> u64 {
        let counts = SIZES.map(|class| self.get(Key::Operations(outcome, kind, class)));
        counts.iter().sum()
    }

    fn get(&self, key: Key) -> u64 {
        self.0.get(&key).copied().unwrap_or(0)
    }

    fn raise(&mut self, key: Key, times: u64) {
        *self.0.entry(key).or_default() += times;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (seeds, cycles) = (self.get(Key::Seeds), self.get(Key::CardCycles));
        writeln!(out, "{seeds} seeds, {cycles} card-cycles")?;
        for &(outcome, words) in Outcome::ALL {
            write!(
                out,
                "\n{words}: {}\n{:16}",
                self.total(outcome),
                "bytes up to"
            )?;
            SIZES.iter().try_for_each(|it| write!(out, "{it:>9}"))?;
            writeln!(out, "{:>9}", "all")?;
            for kind in Kind::ALL {
                write!(out, "{:16}", format!("{kind:?}"))?;
                for class in SIZES {
                    write!(
                        out,
                        "{:>9}",
                        self.get(Key::Operations(outcome, kind, class))
                    )?;
                }
                writeln!(out, "{:>9}", self.of_kind(outcome, kind))?;
            }
        }
        writeln!(out, "\nOperations that succeeded with")?;
        for &(feature, words) in Feature::ALL {
            writeln!(out, "{:>9}  {words}", self.get(Key::Feature(feature)))?;
        }
        writeln!(out, "\nHazards")?;
        for &(hazard, words) in Hazard::ALL {
            writeln!(out, "{:>9}  {words}", self.get(Key::Hazard(hazard)))?;
        }
        Ok(())
    }
}
