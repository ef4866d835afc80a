//! `viaduct info` and `viaduct stats`: a look at the card that `VIADUCT_NIC` names.

mod diagnosis;
mod info;
mod prometheus;
mod rates;
mod stats;
#[cfg(test)]
mod tests;
mod vi;
mod watch;

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::card::Card;
use crate::page::Destination;
use crate::report::{Exit, USAGE};

#[derive(clap::Args)]
pub struct InfoOptions {
    /// Show this VI's state, and why it is stuck; without the option, the VIs are listed
    #[arg(long, value_name = "N")]
    vi: Option<u16>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct StatsOptions {
    /// Count only the next SECONDS of wall-clock time [default: all since reset; with --watch, 1]
    #[arg(long, value_name = "SECONDS", value_parser = parse_interval)]
    #[arg(allow_negative_numbers = true)]
    interval: Option<Duration>,
    /// Show each adapter's rates, anew after each interval, until Ctrl-C
    #[arg(long)]
    watch: bool,
    /// End the watch after this many reports
    #[arg(
        long,
        value_name = "N",
        requires = "watch",
        allow_negative_numbers = true
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    count: Option<u32>,
    /// Print the counters in Prometheus's text format, or replace FILE with them
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    prometheus: Option<Option<PathBuf>>,
    /// Print one JSON object; with --watch, one a line
    #[arg(long)]
    json: bool,
}

pub fn info(options: &InfoOptions) -> Result<()> {
    let card = Card::open()?;
    let page = match options.vi {
        Some(number) => vi::page(&card.inspect(number)?),
        None => info::page(
            &card.describe()?,
            card.links()?,
            &card.usage()?,
            &card.pools()?,
            &card.vis()?,
        ),
    };
    page.print(options.json)
}

pub fn stats(options: &StatsOptions) -> Result<()> {
    match (&options.prometheus, options.watch, options.interval) {
        (Some(None), true, _) => {
            let mend = "--watch keeps a file up to date; name one, as in --prometheus viaduct.prom";
            Err(Exit::new(USAGE, mend).into())
        }
        (Some(_), false, Some(_)) => {
            let mend = "Prometheus takes totals; leave --interval out, or add --watch and a file";
            Err(Exit::new(USAGE, mend).into())
        }
        (Some(file), ..) => watch::metrics(options, Destination::new(file.as_deref())),
        (None, true, _) => watch::rates(&Card::open()?, options),
        (None, false, _) => counters(options),
    }
}

fn counters(options: &StatsOptions) -> Result<()> {
    let card = Card::open()?;
    let mut values = card.counters()?;
    if let Some(interval) = options.interval {
        wait(&card, interval)?;
        let growth = card.counters()?.into_iter().zip(values);
        values = Vec::from_iter(growth.map(|(after, before)| after.saturating_sub(before)));
    }
    stats::page(&values).print(options.json)
}

/// Fails within a second if the agent goes meanwhile. Asking it leaves the card's counters alone.
fn wait(card: &Card, mut left: Duration) -> Result<()> {
    while !left.is_zero() {
        let nap = left.min(Duration::from_secs(1));
        thread::sleep(nap);
        card.describe()?;
        left -= nap;
    }
    Ok(())
}

fn parse_interval(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse().ok();
    let seconds = seconds.filter(|it| (0.001..=3600.0).contains(it));
    let interval = seconds.map(Duration::from_secs_f64);
    interval.ok_or("give a number of seconds from 0.001 to 3600")
}
