//! The figures of `docs/adapters.md`.

use anyhow::Result;

use crate::pages::{grouped, head, line, size_name};
use crate::record::{Record, number};
use crate::several::{Target, rows, value};

pub const COMMAND: &str = "sharing";

pub const TARGETS: &[Target] = &[
    (COMMAND, "shortfall", 0.0, 2.0),
    (COMMAND, "alone", 93.0, f64::INFINITY),
    // The window that shows it, which lasts 50 µs, must end within the 100 µs too.
    (COMMAND, "change", 0.0, 50_000.0),
    (COMMAND, "latency_worst", 0.0, 5000.0),
    (COMMAND, "others_meanwhile", 95.0, 100.5),
    (COMMAND, "resends", 0.0, 0.0),
];

/// Each table, with the name of its place.
pub fn parts(record: &Record) -> Result<Vec<(String, String)>> {
    let parts = [("sharing", summary(record)?), ("shares", shares(record)?)];
    Ok(parts.map(|(name, text)| (name.into(), text)).into())
}

/// A row for the README's table.
pub fn headline(record: &Record) -> Result<String> {
    let shortfall = value(record, COMMAND, "shortfall")?;
    Ok(line(&[
        "Worst shortfall from a guaranteed share, among eight adapters",
        &format!("{shortfall:.2}% of the link"),
    ]))
}

fn summary(record: &Record) -> Result<String> {
    let mut text = head(&["`viaduct bench sharing`", "Simulated", "Target"]);
    for (what, name, unit, target) in [
        (
            "The worst shortfall from a minimum, of the line rate",
            "shortfall",
            "%",
            "2%",
        ),
        ("Payload of one adapter alone", "alone", " Gb/s", "93 Gb/s"),
        (
            "A change of two minimums takes effect after",
            "change",
            " ns",
            "100 µs",
        ),
        (
            "The longest of 50 Sends of 8 bytes, beside seven streams",
            "latency_worst",
            " ns",
            "5 µs",
        ),
        ("Their mean", "latency_mean", " ns", "None"),
        (
            "What those streams take of the link meanwhile",
            "others_meanwhile",
            "%",
            "None",
        ),
    ] {
        let decimals = if unit == " ns" { 0 } else { 2 };
        let figure = grouped(&format!("{:.decimals$}", value(record, COMMAND, name)?));
        text += &line(&[what, &(figure + unit), target]);
    }
    Ok(text)
}

fn shares(record: &Record) -> Result<String> {
    let mut text = head(&["Adapter", "Messages", "VIs", "Minimum", "Simulated share"]);
    for row in (rows(record, COMMAND)?.iter()).filter(|row| row["name"] == "share") {
        text += &line(&[
            &row["adapter"].to_string(),
            &size_name(number(row, "size")? as usize).1,
            &row["vis"].to_string(),
            &format!("{}%", row["minimum"]),
            &format!("{:.2}%", number(row, "value")?),
        ]);
    }
    Ok(text)
}
