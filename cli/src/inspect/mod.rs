//! `viaduct info` and `viaduct stats`: a look at the card that `VIADUCT_NIC` names.

pub mod card;
mod diagnosis;
mod info;
#[cfg(test)]
mod tests;
mod vi;

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use viaduct_abi::counters::counter;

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
            &card.vis()?,
        ),
    };
    page.print(options.json)
}

pub fn stats(options: &StatsOptions) -> Result<()> {
    let values = Card::open()?.counters()?;
    let members = counter::GROUP.members.iter();
    let named = members.map(|(name, index)| (name.to_lowercase(), values[*index as usize]));
    let named: Vec<_> = named.collect();
    let rows = named
        .iter()
        .map(|(name, value)| [name.clone(), value.to_string()]);
    let text = table(rows);
    let counters: Map<_, _> = named
        .into_iter()
        .map(|(name, value)| (name, value.into()))
        .collect();
    let json = json!({ "counters": counters });
    Page { text, json }.print(options.json)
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
