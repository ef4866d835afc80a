//! One Send on each of many VIs in turn, and the latency of one more VI with and without them.

use std::time::Duration;

use anyhow::Result;

use super::fleet::{Fleet, Stock};
use super::side::{MOST_BYTES, Side};
use super::{Plan, Rules, pair};
use crate::bench::Options;
use crate::bench::load::{Amount, nanoseconds};
use crate::bench::output::figures::{Figure, Report, Unit};
use crate::bench::output::plot::Axis;

const VIS: usize = 16_000;
const PINGS: usize = Amount::PING_PONG.messages;
const NANOSECONDS: Unit = Unit("ns", 0);

const RULES: Rules = Rules {
    name: "scale",
    takes_vis: true,
    most_messages: Some(Amount::STREAM.limit),
    most_bytes: Some(MOST_BYTES),
};

pub fn run(options: &Options) -> Result<()> {
    pair::run(options, &RULES, program)
}

fn program(side: &Side, plan: Plan) -> Result<Report> {
    let (vis, size) = (side.count_vis(plan.vis, VIS)?, plan.size.unwrap_or(8));
    let messages = (plan.messages).unwrap_or(Amount::STREAM.messages.max(2 * vis));
    let (alone, pings_alone) = latency(side, size)?;

    let stock = &mut Stock::new(side, size)?;
    let mut fleet = Fleet::reserve(side, stock, vis)?;
    fleet.connect_direct(fleet.swap_addresses()?)?;
    let (sends, receives) = match side.is_server {
        true => (0, messages),
        false => (messages, 0),
    };
    let rounds = side.rounds(|| Ok(side.time(|| fleet.exchange(sends, receives))?.0.elapsed))?;
    let (beside, pings_beside) = latency(side, size)?;

    let messages = messages * rounds.len();
    let elapsed = nanoseconds(rounds.into_iter().sum());
    let rate = 1000.0 * messages as f64 / elapsed as f64;
    let figure = |name, value, unit, vis: usize, messages: usize| {
        let figure = Figure::new(name, value, unit).with("vis", vis);
        figure.with("size", size).with("messages", messages)
    };
    let change = 100.0 * (beside / alone - 1.0);
    Ok(Report {
        method: "one Send on each VI in turn, and latency beside them",
        figures: vec![
            figure("rate", rate, Unit("M/s", 2), vis, messages).with("elapsed_ns", elapsed),
            figure("latency_alone", alone, NANOSECONDS, 0, pings_alone),
            figure("latency_beside", beside, NANOSECONDS, vis, pings_beside),
            figure("latency_change", change, Unit("%", 2), vis, pings_beside),
        ],
        against: ("size", Axis::MESSAGE_SIZE),
        note: "",
    })
}

/// Half the mean round trip on the sides' own VI, in nanoseconds, and the number of round trips.
fn latency(side: &Side, size: usize) -> Result<(f64, usize)> {
    side.meet()?;
    let round = || (0..PINGS).map(|number| ping(side, number, size)).sum();
    let rounds: Vec<Duration> = side.rounds(round)?;
    let pings = PINGS * rounds.len();
    let total = nanoseconds(rounds.into_iter().sum());
    Ok((total as f64 / (2 * pings) as f64, pings))
}

/// The client's time is that of one round trip.
fn ping(side: &Side, number: usize, size: usize) -> Result<Duration> {
    let ([own, theirs], mut bytes) = (side.patterns(0, number), vec![0; size]);
    own.fill(&mut bytes);
    let start = side.clock.now();
    if !side.is_server {
        side.tell(&bytes)?;
    }
    let message = side.hear()?;
    if side.is_server {
        side.tell(&bytes)?;
    }
    let elapsed = side.clock.now() - start;
    theirs.check(&message, size)?;
    Ok(elapsed)
}
