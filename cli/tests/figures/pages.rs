//! The generated parts of the docs. Each lies between `<!-- figures: NAME -->` and [`END`].

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::record::{Record, in_project, number};
use crate::row::{Row, Sweep};
use crate::rows::{ROWS, SWEEPS};
use crate::{insights, scaling, sharing};

const END: &str = "<!-- end of figures -->";

pub fn write(record: &Record) -> Result<()> {
    for (file, text) in pages(record)? {
        fs::write(in_project(file), text)?;
    }
    Ok(())
}

pub fn check(record: &Record) -> Result<()> {
    for (file, text) in pages(record)? {
        ensure!(
            fs::read_to_string(in_project(file))? == text,
            "the tables of {file} are out of date; \
             run `cargo test --workspace --test figures -- --tables`"
        );
    }
    Ok(())
}

/// Each page as it should be.
fn pages(record: &Record) -> Result<[(&'static str, String); 4]> {
    let mut parts = insights::parts(record)?;
    for name in BTreeSet::from_iter(ROWS.iter().filter_map(|row| Some(row.place?.0))) {
        parts.push((name.to_owned(), table(record, name)?));
    }
    for sweep in SWEEPS {
        parts.push((
            format!("{} by size", sweep.command),
            by_size(record, sweep)?,
        ));
    }
    let front = [("headlines".to_owned(), headlines(record)?)];
    Ok([
        page("docs/performance.md", &parts)?,
        page("docs/scale.md", &scaling::parts(record)?)?,
        page("docs/adapters.md", &sharing::parts(record)?)?,
        page("README.md", &front)?,
    ])
}

fn page(file: &'static str, parts: &[(String, String)]) -> Result<(&'static str, String)> {
    let mut text = fs::read_to_string(in_project(file))?;
    for (name, part) in parts {
        let mark = format!("<!-- figures: {name} -->");
        let start = text.find(&mark).map(|at| at + mark.len());
        let place = start.and_then(|start| Some(start..start + text[start..].find(END)?));
        let place = place.with_context(|| format!("{file} needs the lines {mark} and {END}"))?;
        text.replace_range(place, &format!("\n\n{part}\n"));
    }
    Ok((file, text))
}

fn headlines(record: &Record) -> Result<String> {
    let mut text = head(&["Benchmark", "Simulated result"]);
    for row in ROWS {
        if let Some(name) = row.headline {
            let unit = Unit::of(record, row.command)?;
            text += &line(&[name, &unit.figure(record.figure(row)?)]);
        }
    }
    Ok(text + &sharing::headline(record)?)
}

fn table(record: &Record, table: &str) -> Result<String> {
    let mut text = head(&["What", "`viaduct bench`", "Simulated", "Target", "Limit"]);
    for row in ROWS {
        let Some((_, name)) = row.place.filter(|(other, _)| *other == table) else {
            continue;
        };
        let (unit, figure) = (Unit::of(record, row.command)?, record.figure(row)?);
        let target = match row.target {
            Some(target) => {
                let text = grouped(&target.to_string());
                match row.reaches(figure, target) {
                    true => text,
                    false => text + ", **not reached**",
                }
            }
            None => "None".into(),
        };
        let result = unit.figure(figure) + &details(record, row)?;
        let command = format!("`{}`", row.command);
        text += &line(&[name, &command, &result, &target, &unit.limit(row.limit)]);
    }
    Ok(text)
}

fn details(record: &Record, row: &Row) -> Result<String> {
    let result = &record.report(row.command)?["results"][0];
    let mut parts = Vec::new();
    for (column, words) in row.details {
        let decimals = if result[column].is_f64() { 2 } else { 0 };
        let value = format!("{:.decimals$}", number(result, column)?);
        parts.push(words.replace('#', &grouped(&value)));
    }
    Ok(match parts.is_empty() {
        true => String::new(),
        false => format!(" ({})", parts.join(", ")),
    })
}

/// A size that has a row of its own is left out, so that each figure stands once.
fn by_size(record: &Record, sweep: &Sweep) -> Result<String> {
    let (command, unit) = (sweep.command, Unit::of(record, sweep.command)?);
    let mut text = format!("![Simulated {command} against message size](plots/{command}.svg)\n\n");
    let heading = format!("`viaduct bench {command}`, simulated");
    text += &head(&[sweep.what, &heading, "Limit"]);
    for (size, figure) in record.points(sweep)? {
        let (option, name) = size_name(size);
        let alone = format!("{command} --size {option}");
        if !ROWS.iter().any(|row| row.command == alone) {
            text += &line(&[
                &name,
                &unit.figure(figure),
                &unit.limit((sweep.limit)(size)),
            ]);
        }
    }
    if let Value::Number(size) = &record.report(command)?["half_bandwidth_size"] {
        let size = grouped(&size.to_string());
        text += &format!("\nHalf the simulated bandwidth is reached at {size} bytes.\n");
    }
    Ok(text)
}

/// A size as `--size` takes it, and as a page shows it.
pub fn size_name(size: usize) -> (String, String) {
    match (size % (1 << 20), size % (1 << 10)) {
        (0, _) => (format!("{}M", size >> 20), format!("{} MiB", size >> 20)),
        (_, 0) => (format!("{}K", size >> 10), format!("{} KiB", size >> 10)),
        _ => (size.to_string(), format!("{size} B")),
    }
}

struct Unit<'a>(&'a str);

impl<'a> Unit<'a> {
    fn of(record: &'a Record, command: &str) -> Result<Self> {
        let unit = record.report(command)?["results"][0]["unit"].as_str();
        Ok(Self(unit.context("a result has no unit")?))
    }

    fn is_whole(&self) -> bool {
        matches!(self.0, "ns" | "transactions/s")
    }

    fn figure(&self, figure: f64) -> String {
        let decimals = if self.is_whole() { 0 } else { 2 };
        format!("{} {}", grouped(&format!("{figure:.decimals$}")), self.0)
    }

    fn limit(&self, limit: f64) -> String {
        let decimals = if self.is_whole() { 0 } else { 1 };
        grouped(&format!("{limit:.decimals$}"))
    }
}

/// Puts commas between the thousands of a number.
pub fn grouped(number: &str) -> String {
    let mut text = number.to_owned();
    let whole = number.find('.').unwrap_or(number.len());
    for at in (1..whole).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

pub fn head(cells: &[&str]) -> String {
    line(cells) + &"|---".repeat(cells.len()) + "|\n"
}

pub fn line(cells: &[&str]) -> String {
    format!("| {} |\n", cells.join(" | "))
}
