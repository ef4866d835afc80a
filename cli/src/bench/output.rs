//! Results as a table, and as JSON.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};
use viaduct_sim::{Description, HostModel};

use super::load::{Load, format_size};
use super::plot::{Axis, Chart};
use super::sample::{Measurement, Sample};
use super::traffic::Traffic;
use super::{Benchmark, holdups, running};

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

pub struct Report<'a> {
    pub benchmark: &'a Benchmark,
    pub model: Model,
    pub traffic: Traffic,
    pub rows: Vec<(Load, Measurement)>,
    /// What each row was made from.
    pub samples: Vec<Sample>,
    /// The size at which a sweep reaches half its best bandwidth.
    pub half_size: Option<usize>,
}

impl Report<'_> {
    fn title(&self) -> String {
        let (name, method) = (self.benchmark.name, self.benchmark.method);
        format!(
            "{name}: {}{}",
            method(&self.traffic),
            self.traffic.remarks()
        )
    }

    pub fn chart(&self) -> Chart {
        let points = self.rows.iter().map(|(load, row)| (load.size, row.value));
        Chart {
            title: self.title(),
            conditions: self.model.conditions(),
            axis: Axis::MESSAGE_SIZE,
            unit: self.benchmark.unit,
            points: points.collect(),
        }
    }

    pub fn json(&self) -> String {
        let row = |((load, measurement), sample): (&(Load, Measurement), &Sample)| {
            let common: [(_, Value); 5] = [
                ("size", load.size.into()),
                ("messages", load.messages.into()),
                ("value", measurement.value.into()),
                ("unit", self.benchmark.unit.into()),
                ("traffic", json!(self.traffic)),
            ];
            let columns = common.into_iter().chain(measurement.details.clone());
            let mut row = columns.collect::<Value>();
            if self.traffic.breakdown {
                row["breakdown"] = sample.breakdown.json();
            }
            if self.traffic.stalls {
                row["stalls"] = holdups::json(&sample.stalls);
            }
            row
        };
        let mut object = json!({
            "benchmark": self.benchmark.name,
            "model": self.model,
            "results": self.rows.iter().zip(&self.samples).map(row).collect::<Value>(),
        });
        if let Some(size) = self.half_size {
            object["half_bandwidth_size"] = size.into();
        }
        format!("{object:#}\n")
    }

    pub fn table(&self) -> String {
        let Benchmark { unit, decimals, .. } = *self.benchmark;
        let mut headings = ["size", unit, "messages"].map(String::from).to_vec();
        let details = self.rows.iter().take(1).flat_map(|(_, row)| &row.details);
        headings.extend(details.map(|(name, _)| name.to_string()));
        let mut lines = vec![headings];
        for (load, Measurement { value, details }) in &self.rows {
            let mut cells = vec![
                format_size(load.size),
                format!("{value:.decimals$}"),
                load.messages.to_string(),
            ];
            cells.extend(details.iter().map(|(_, value)| match value.as_f64() {
                Some(fraction) if value.is_f64() => format!("{fraction:.2}"),
                _ => value.to_string(),
            }));
            lines.push(cells);
        }
        let mut text = format!("{} ({})\n", self.title(), self.model.conditions()) + &align(&lines);
        if let Some(size) = self.half_size {
            text += &format!("half the bandwidth is reached at {size} B, by interpolation\n");
        }
        if self.traffic.breakdown {
            text.extend(self.samples.iter().map(|sample| sample.breakdown.table()));
        }
        if self.traffic.stalls {
            let sizes = self.rows.iter().map(|(load, _)| load.size);
            text += &holdups::table(sizes.zip(self.samples.iter().map(|it| &it.stalls[..])));
        }
        text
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
