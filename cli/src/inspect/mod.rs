//! `viaduct info` and `viaduct stats`: a look at the card that `VIADUCT_NIC` names.

pub mod card;
mod diagnosis;
mod info;
mod stats;
#[cfg(test)]
mod tests;
mod vi;

use std::io::{self, ErrorKind, Write};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use card::Card;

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
    /// Count only what happens in the next SECONDS of wall-clock time [default: all since reset]
    #[arg(long, value_name = "SECONDS", value_parser = parse_interval)]
    #[arg(allow_negative_numbers = true)]
    interval: Option<Duration>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// One report in both its forms.
struct Page {
    text: String,
    json: Value,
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
    fn print(&self, as_json: bool) -> Result<()> {
        let written = match as_json {
            true => writeln!(io::stdout(), "{}", self.json),
            false => write!(io::stdout(), "{}", self.text),
        };
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }
}

/// Lines up columns.
fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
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
