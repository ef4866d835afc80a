//! `--stalls`: what held a benchmark's traffic up, by the cards' own counters.

use anyhow::Result;
use serde_json::Value;

use super::Benchmark;
use super::sample::Sample;
use super::station::Station;
use crate::bench::endpoint::Endpoint;
use crate::bench::load::format_size;
use crate::bench::output::align;
use crate::stalls::{CAUSES, Stalls};

/// Runs a benchmark's client. The counters are read outside it, and so while its clock stands.
pub fn client(
    benchmark: &Benchmark,
    endpoints: &mut [Endpoint],
    station: Station,
) -> Result<Sample> {
    if !endpoints[0].load.traffic.stalls {
        return (benchmark.client)(endpoints, station);
    }
    let before = station.stalls()?;
    let mut sample = (benchmark.client)(endpoints, station)?;
    let growth = station.stalls()?.into_iter().zip(before);
    sample.stalls = growth.map(|(after, before)| after.since(before)).collect();
    Ok(sample)
}

/// The client's card comes first.
fn card_name(card: usize, cards: usize) -> String {
    match (card, cards) {
        (0, _) => "client".into(),
        (_, 2) => "server".into(),
        _ => format!("server{card}"),
    }
}

pub fn json(cards: &[Stalls]) -> Value {
    let object = |(card, stalls): (usize, &Stalls)| {
        let mut object = stalls.json();
        object.insert("card".into(), card_name(card, cards.len()).into());
        object.insert("busy_cycles".into(), stalls.busy.into());
        Value::from(object)
    };
    cards.iter().enumerate().map(object).collect()
}

/// A line for each card, at each message size.
pub fn table<'a>(sizes: impl Iterator<Item = (usize, &'a [Stalls])>) -> String {
    let headings = ["size", "card", "busy_cycles"].into_iter();
    let headings = headings.chain(CAUSES.iter().map(|cause| cause.name));
    let mut lines = vec![Vec::from_iter(headings.map(String::from))];
    for (size, cards) in sizes {
        for (card, stalls) in cards.iter().enumerate() {
            let name = card_name(card, cards.len());
            let cells = [format_size(size), name, stalls.busy.to_string()];
            lines.push(cells.into_iter().chain(stalls.percentages()).collect());
        }
    }
    "\nstalls, as shares of each card's busy cycles\n".to_owned() + &align(&lines)
}
