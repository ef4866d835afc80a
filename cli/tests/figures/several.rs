//! Reports that hold several kinds of figure, each under a name.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::record::{Record, number};

/// A command, the name of a figure, and the least and the most that it may be.
pub type Target = (&'static str, &'static str, f64, f64);

/// A line for each target that the record misses.
pub fn misses(record: &Record, targets: &[Target]) -> Result<Vec<String>> {
    let mut misses = Vec::new();
    for &(command, name, least, most) in targets {
        let figure = value(record, command, name)?;
        if !(least..=most).contains(&figure) {
            misses.push(format!(
                "`{command}` gives {figure} for `{name}`, outside its target of {least} to {most}"
            ));
        }
    }
    Ok(misses)
}

pub fn rows<'a>(record: &'a Record, command: &str) -> Result<&'a Vec<Value>> {
    let rows = record.report(command)?["results"].as_array();
    rows.with_context(|| format!("`{command}` has no results"))
}

/// The row of this name that has so many like it before it.
pub fn named<'a>(
    record: &'a Record,
    command: &str,
    name: &str,
    earlier: usize,
) -> Result<&'a Value> {
    let mut alike = (rows(record, command)?.iter()).filter(|row| row["name"] == name);
    (alike.nth(earlier)).with_context(|| format!("`{command}` gives no `{name}`"))
}

pub fn value(record: &Record, command: &str, name: &str) -> Result<f64> {
    number(named(record, command, name, 0)?, "value")
}
