//! What the reports of all benchmarks share: the conditions, columns, and plots.

pub mod figures;
pub mod plot;

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use serde::Serialize;
use viaduct_sim::{Description, HostModel};

use super::harness::running;
use super::load::format_size;

/// The parameters in force.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Model {
    Simulated(Description),
    Running(running::Description),
}

impl Model {
    /// What the figures were measured on.
    pub fn conditions(&self) -> String {
        match self {
            Self::Simulated(model) => simulated(model),
            Self::Running(model) => running(model),
        }
    }
}

fn simulated(model: &Description) -> String {
    let Description {
        board,
        mtu,
        seed,
        cards,
        adapters,
        faults,
        ..
    } = *model;
    let host = match model.host {
        HostModel::REFERENCE => "reference host",
        HostModel::SPLITTING => "completions split at 64 B",
        _ => "hostile host",
    };
    let plural = |count| if count == 1 { "" } else { "s" };
    let mut text = format!("{cards} simulated {board} card{}", plural(cards));
    if adapters > 0 {
        text += &format!(" with {adapters} virtual adapter{}", plural(adapters));
    }
    text += &format!(", {host}, MTU {mtu}");
    if let Some(bytes) = model.switch_buffer {
        text += &format!(", switch buffer {}", format_size(bytes));
    }
    if let Some(bytes) = model.congestion.mark {
        text += &format!(", marks from {}", format_size(bytes));
    }
    if let Some(bytes) = model.congestion.pause {
        text += &format!(", pauses from {}", format_size(bytes));
    }
    if let Some(priority) = model.congestion.priority {
        text += &format!(
            " for priority {priority}, cards at {}",
            model.class.priority
        );
    }
    if !model.class.ecn {
        text += ", no ECN";
    }
    if !model.class.obey_pause {
        text += ", pauses ignored";
    }
    let chances = [
        ("loss", faults.loss),
        ("corrupt", faults.corrupt),
        ("duplicate", faults.duplicate),
        ("reorder", faults.reorder),
    ];
    for (name, chance) in chances.into_iter().filter(|(_, chance)| *chance > 0.0) {
        text += &format!(", {name} {}%", (100.0 * chance) as f32);
    }
    text + &format!(", seed {seed}")
}

fn running(model: &running::Description) -> String {
    let path = match &model.loopback {
        Some(place) => format!("to itself, {place} loopback"),
        None => format!("to {:?}", model.peer),
    };
    format!("{} {path}, MTU {}, wall clock", model.address, model.mtu)
}

/// Sets lines of cells in columns, flush right.
pub fn align(lines: &[Vec<String>]) -> String {
    let width = |column: usize| lines.iter().map(|cells| cells[column].len()).max();
    let mut text = String::new();
    for cells in lines {
        for (column, cell) in cells.iter().enumerate() {
            text += &format!("  {cell:>0$}", width(column).unwrap_or(0));
        }
        text.push('\n');
    }
    text
}

/// Writes to standard output. A reader that has seen enough and gone is not a failure.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot print the results"),
    }
}
