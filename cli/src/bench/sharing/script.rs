//! The four measurements, one after another. Times are those for a link of 100 Gb/s.

use anyhow::{Context as _, Result};
use viaduct_driver::adapters::{Change, Draft, Portion};
use viaduct_sim::Context;

use super::pings::{self, Pings};
use super::streams::Streams;
use super::wire::{Reading, Wire, shortfall};
use super::{ADAPTERS, FLOWS, MINIMUMS};
use crate::bench::harness::station::recovery;
use crate::bench::output::figures::{Figure, Report, Unit};
use crate::bench::output::plot::Axis;
use crate::card::Card;

const WARM_UP_NS: u64 = 50_000;
const STEADY_NS: u64 = 200_000;
/// After a change the wire is read at every step, and judged over each window.
const STEP_NS: u64 = 1000;
const WINDOW_STEPS: usize = 50;
const STEPS: usize = 200;
/// How far below its minimum an adapter may be in a window, in percent of the line rate.
const TOLERANCE: f64 = 2.0;

/// The one that sends alone has a small minimum. It then swaps that with the largest.
const SMALL: usize = ADAPTERS - 1;
const LARGE: usize = 1;

const PERCENT: Unit = Unit("%", 2);
const NANOSECONDS: Unit = Unit("ns", 0);

struct Script<'a> {
    context: &'a Context,
    wire: &'a Wire,
    streams: &'a Streams,
}

pub fn play(context: &Context, wire: &Wire, streams: &Streams, pings: &Pings) -> Result<Report> {
    let card = Card::open()?;
    streams.await_connections(context);
    pings.await_connection(context);
    let script = Script {
        context,
        wire,
        streams,
    };
    let alone = script.alone();
    let mut figures = script.saturated();
    figures.extend([alone, script.change(&card)?]);
    figures.extend(script.latency(pings));
    for (name, count) in recovery(context) {
        figures.push(Figure::new(name, count as f64, Unit("", 0)));
    }
    Ok(Report {
        method: "eight adapters of one card send to another card",
        figures,
        against: ("size", Axis::MESSAGE_SIZE),
        note: "Minimums and shares are in percent of the line rate, and count bytes on the wire.\n",
    })
}

impl Script<'_> {
    fn pass(&self, ns: u64) -> Reading {
        self.context.sleep_ns(self.wire.stretch(ns));
        self.wire.read(self.context)
    }

    /// The payload that one adapter delivers while the others rest, in whole messages.
    fn alone(&self) -> Figure {
        self.streams.turn(|adapter| adapter == SMALL);
        let next_arrival = || {
            let before = self.streams.checked(SMALL);
            while self.streams.is_under_way(SMALL) && self.streams.checked(SMALL) == before {
                self.context.sleep_ns(20);
            }
            (self.context.now_ns(), self.streams.checked(SMALL))
        };
        let [from, to] = [WARM_UP_NS, STEADY_NS].map(|ns| {
            self.pass(ns);
            next_arrival()
        });
        let gbps = 8.0 * (to.1 - from.1) as f64 / (to.0 - from.0) as f64;
        of_adapter("alone", gbps, Unit("Gb/s", 2), SMALL)
    }

    /// The worst shortfall, and then each adapter's share.
    fn saturated(&self) -> Vec<Figure> {
        self.streams.turn(|_| true);
        let shares = self
            .wire
            .shares(&self.pass(WARM_UP_NS), &self.pass(STEADY_NS));
        let worst = Figure::new("shortfall", shortfall(shares, MINIMUMS), PERCENT);
        let each = (0..ADAPTERS).map(|it| of_adapter("share", shares[it], PERCENT, it));
        [worst].into_iter().chain(each).collect()
    }

    /// The time from asking for new minimums to the first window from which they always hold.
    fn change(&self, card: &Card) -> Result<Figure> {
        let mut minimums = MINIMUMS;
        minimums.swap(SMALL, LARGE);
        let start = self.context.now_ns();
        // The sum must never pass 100%, so the larger goes down first.
        for adapter in [LARGE, SMALL] {
            let node = (self.context).with_cluster(|cluster| cluster.config().address(adapter));
            let draft = Draft {
                minimum: Some(Portion::percent(minimums[adapter])),
                ..Draft::default()
            };
            let name = node.name.parse().map_err(anyhow::Error::msg)?;
            card.change(Change::Set(name, draft), false)?;
        }
        let steps = (0..=STEPS).map(|step| self.pass(STEP_NS * step.min(1) as u64));
        let readings = Vec::from_iter(steps);
        let holds = |window: &&[Reading]| {
            shortfall(
                self.wire.shares(&window[0], &window[WINDOW_STEPS]),
                minimums,
            ) <= TOLERANCE
        };
        let first = (readings.windows(WINDOW_STEPS + 1).rev())
            .take_while(holds)
            .last();
        let first = first.context("the adapters never got their new minimums")?;
        Ok(Figure::new(
            "change",
            (first[0].ns - start) as f64,
            NANOSECONDS,
        ))
    }

    /// The first adapter's worst and mean, and what the others took of the link meanwhile.
    fn latency(&self, pings: &Pings) -> [Figure; 3] {
        self.streams.turn(|adapter| adapter != 0);
        while self.streams.is_under_way(0) {
            self.pass(STEP_NS);
        }
        let from = self.wire.read(self.context);
        let latencies = pings.measure(self.context);
        let shares = self.wire.shares(&from, &self.wire.read(self.context));

        let worst = latencies.iter().copied().max().unwrap_or_default() as f64;
        let mean = latencies.iter().sum::<u64>() as f64 / latencies.len() as f64;
        let figure = |name, ns| {
            let figure = Figure::new(name, ns, NANOSECONDS).with("adapter", 1);
            figure.with("size", pings::SIZE)
        };
        [
            figure("latency_worst", worst),
            figure("latency_mean", mean),
            Figure::new("others_meanwhile", shares[1..].iter().sum(), PERCENT),
        ]
    }
}

fn of_adapter(name: &str, value: f64, unit: Unit, adapter: usize) -> Figure {
    let (figure, flow) = (Figure::new(name, value, unit), FLOWS[adapter]);
    let figure = figure
        .with("adapter", adapter + 1)
        .with("minimum", MINIMUMS[adapter]);
    figure.with("vis", flow.vis).with("size", flow.size)
}
