//! `viaduct info` and `viaduct stats`: a look at the card that `VIADUCT_NIC` names.

pub mod card;
mod destination;
mod diagnosis;
mod info;
mod prometheus;
mod rates;
mod stats;
#[cfg(test)]
mod tests;
mod vi;
mod watch;

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::report::{Exit, USAGE};
use card::Card;
pub use destination::Destination;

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

/// One report in both its forms.
pub struct Page {
    pub text: String,
    pub json: Value,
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

impl Page {
    pub fn print(&self, as_json: bool) -> Result<()> {
        emit(&self.form(as_json)).map(drop)
    }

    fn form(&self, as_json: bool) -> String {
        match as_json {
            true => format!("{}\n", self.json),
            false => self.text.clone(),
        }
    }
}

/// Prints text, and says whether anything still reads it.
fn emit(text: &str) -> Result<bool> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => (written.map(|()| true)).context("cannot write to standard output"),
    }
}

/// Lines up columns, of which only the last may hold more than ASCII.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: [_; N] = std::array::from_fn(widest);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths);
        let cells: Vec<_> = cells
            .map(|(cell, width)| format!("{cell:width$}"))
            .collect();
        cells.join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
