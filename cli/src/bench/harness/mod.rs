//! Runs the sides of a benchmark on `simulated` cards or on `running` ones, and keeps what the
//! client records.

pub mod background;
pub mod breakdown;
pub mod rounds;
pub mod running;
pub mod sample;
pub mod sides;
pub mod simulated;
pub mod stalls;
pub mod station;

use anyhow::Result;

use super::endpoint::Endpoint;
use super::load::{Amount, Load};
use super::traffic::{Choice, Traffic};
use sample::{Measurement, Sample};
use station::Station;

/// A client and one or more servers, which meet only through their cards.
pub struct Benchmark {
    pub name: &'static str,
    /// What is measured, in a few words.
    pub method: fn(&Traffic) -> String,
    pub unit: &'static str,
    /// The decimal places of its figures in a table.
    pub decimals: usize,
    /// Message sizes, of which the first is the headline.
    pub sweep: &'static [usize],
    pub amount: Amount,
    /// What it moves, but for the user's `choices`.
    pub traffic: Traffic,
    pub choices: &'static [Choice],
    /// The chance that a frame is lost, unless the user gives one.
    pub loss: f64,
    /// Each has a node of its own.
    pub servers: usize,
    /// Why it cannot run on a card, if it cannot.
    pub needs_simulator: Option<&'static str>,
    /// The side that starts the traffic and holds the clock. It has an endpoint for each server.
    pub client: fn(&mut [Endpoint], Station) -> Result<Sample>,
    pub server: fn(&mut [Endpoint]) -> Result<()>,
    pub measure: fn(Load, &Sample) -> Measurement,
}

impl Benchmark {
    /// The figure for all the rounds of a load together, and their record.
    pub fn row(&self, mut load: Load, rounds: Vec<Sample>) -> ((Load, Measurement), Sample) {
        load.messages *= rounds.len();
        let sample = rounds.into_iter().reduce(Sample::merge).unwrap_or_default();
        ((load, (self.measure)(load, &sample)), sample)
    }
}
