//! What a client records, and the figures that come of it.

use std::time::Duration;

use serde_json::Value;

use super::breakdown::Breakdown;
use crate::bench::load::nanoseconds;
use crate::stalls::Stalls;

/// The record of one round, or of several together.
#[derive(Default)]
pub struct Sample {
    /// The time that the clock ran for.
    pub elapsed: Duration,
    pub round_trips_ns: Vec<u64>,
    /// By their names. Each round has the same ones.
    pub counts: Vec<(&'static str, u64)>,
    /// Only simulated cards give one, and they have a single round.
    pub breakdown: Breakdown,
    /// For each card that the client can see, its own first.
    pub stalls: Vec<Stalls>,
}

/// The figure for one message size.
pub struct Measurement {
    pub value: f64,
    /// Further columns, by their names.
    pub details: Vec<(&'static str, Value)>,
}

impl Sample {
    pub fn of(elapsed: Duration) -> Self {
        Self {
            elapsed,
            ..Self::default()
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.elapsed += other.elapsed;
        self.round_trips_ns.extend(other.round_trips_ns);
        for ((_, total), (_, count)) in self.counts.iter_mut().zip(other.counts) {
            *total += count;
        }
        for (total, stalls) in self.stalls.iter_mut().zip(other.stalls) {
            *total = total.plus(stalls);
        }
        self
    }

    /// Zero, if the client has not counted it.
    pub fn count(&self, name: &str) -> u64 {
        let found = self.counts.iter().find(|(other, _)| *other == name);
        found.map_or(0, |(_, count)| *count)
    }

    /// The time and the counts, as they are.
    pub fn columns(&self) -> Vec<(&'static str, Value)> {
        let elapsed = [("elapsed_ns", nanoseconds(self.elapsed))];
        let columns = elapsed.iter().chain(&self.counts);
        columns.map(|&(name, count)| (name, count.into())).collect()
    }

    /// How the round trips are spread, each divided by `legs`. Percentiles go by nearest rank.
    pub fn spread(&self, legs: u64) -> Vec<(&'static str, Value)> {
        let mut sorted = self.round_trips_ns.clone();
        sorted.sort_unstable();
        let columns = [
            ("min_ns", 0),
            ("median_ns", 50),
            ("p99_ns", 99),
            ("max_ns", 100),
        ];
        let column = |(name, percent): (_, usize)| {
            let rank = (percent * sorted.len()).div_ceil(100).max(1);
            (name, sorted[rank - 1].div_ceil(legs).into())
        };
        columns.map(column).into()
    }
}
