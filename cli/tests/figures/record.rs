//! Runs the commands, and keeps what they gave in `recorded.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::RECORD_ANEW;
use crate::row::{Row, Sweep};
use crate::rows::{ROWS, SWEEPS};
use crate::{scaling, sharing};

const FILE: &str = "cli/tests/figures/recorded.json";

/// The report of each command.
pub struct Record(BTreeMap<String, Value>);

impl Record {
    pub fn load() -> Result<Self> {
        let text = fs::read_to_string(in_project(FILE))?;
        let reports = serde_json::from_str(&text);
        Ok(Self(reports.with_context(|| {
            format!("{FILE} is damaged; {RECORD_ANEW}")
        })?))
    }

    /// Runs the commands of these benchmarks, on all cores, and keeps the record of the others.
    /// With no `names` it runs them all. The sweeps draw their plots.
    pub fn measure(names: &[String]) -> Result<Self> {
        let plot = |sweep: &Sweep| in_project(&format!("docs/plots/{}.svg", sweep.command));
        let rows = ROWS.iter().map(|row| (row.command, None));
        let sweeps = SWEEPS
            .iter()
            .map(|sweep| (sweep.command, Some(plot(sweep))));
        let scaling = (scaling::COMMANDS.iter()).map(|(command, _)| (*command, None));
        let scaling = scaling.chain([(sharing::COMMAND, None)]);
        let is_named = |(command, _): &(&str, _)| {
            names.is_empty() || (names.iter()).any(|name| command.split(' ').next() == Some(name))
        };
        let jobs = Mutex::new(scaling.chain(rows).chain(sweeps).filter(is_named));
        let next = || jobs.lock().unwrap().next();
        let work = || {
            let mut reports = Vec::new();
            while let Some((command, plot)) = next() {
                let report = run(command, plot.as_deref())?;
                let first = &report["results"][0];
                let unit = first["unit"].as_str().unwrap_or_default();
                let cpu = if first["includes_cpu"] == true {
                    " and CPU"
                } else {
                    ""
                };
                println!("{command}: {} {unit}, simulated{cpu}", first["value"]);
                reports.push((command.to_owned(), report));
            }
            anyhow::Ok(reports)
        };
        let cores = thread::available_parallelism()?.get();
        thread::scope(|scope| {
            let mut reports = match names {
                [] => BTreeMap::new(),
                _ => Self::load()?.0,
            };
            for worker in Vec::from_iter((0..cores).map(|_| scope.spawn(work))) {
                reports.extend(worker.join().expect("a worker does not panic")?);
            }
            Ok(Self(reports))
        })
    }

    /// Writes a line for each command, so that a diff shows which have changed.
    pub fn save(&self) -> Result<()> {
        let line = |(command, report): (&String, &Value)| format!("  {command:?}: {report}");
        let lines = Vec::from_iter(self.0.iter().map(line)).join(",\n");
        Ok(fs::write(in_project(FILE), format!("{{\n{lines}\n}}\n"))?)
    }

    pub fn report(&self, command: &str) -> Result<&Value> {
        let report = self.0.get(command);
        report.with_context(|| format!("`{command}` has no record; {RECORD_ANEW}"))
    }

    pub fn figure(&self, row: &Row) -> Result<f64> {
        number(&self.report(row.command)?["results"][0], "value")
    }

    /// The sizes of a sweep in rising order, with their figures.
    pub fn points(&self, sweep: &Sweep) -> Result<Vec<(usize, f64)>> {
        let results = self.report(sweep.command)?["results"].as_array();
        let point = |result| Ok((number(result, "size")? as usize, number(result, "value")?));
        let points = results.context("a sweep has no results")?.iter().map(point);
        let mut points = points.collect::<Result<Vec<_>>>()?;
        points.sort_by_key(|(size, _)| *size);
        Ok(points)
    }
}

/// What a command measures, without what it only repeats of its options.
pub fn run(command: &str, plot: Option<&Path>) -> Result<Value> {
    let mut viaduct = Command::new(env!("CARGO_BIN_EXE_viaduct"));
    viaduct.arg("bench").args(command.split(' ')).arg("--json");
    if let Some(file) = plot {
        viaduct.arg("--plot").arg(file);
    }
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"VIADUCT_") {
            viaduct.env_remove(name);
        }
    }
    let output = viaduct.output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{command}` failed: {complaint}");
    let mut report = serde_json::from_slice(&output.stdout)?;
    trim(&mut report);
    Ok(report)
}

/// Fractions are rounded, so that they read back exactly as they were written.
fn trim(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, _| !["benchmark", "model", "traffic"].contains(&key.as_str()));
            fields.values_mut().for_each(trim);
        }
        Value::Array(items) => items.iter_mut().for_each(trim),
        _ => {
            if let Some(fraction) = value.as_f64().filter(|_| value.is_f64()) {
                *value = ((fraction * 1e4).round() / 1e4).into();
            }
        }
    }
}

pub fn number(result: &Value, column: &str) -> Result<f64> {
    let number = result[column].as_f64();
    number.with_context(|| format!("{result} has no number {column:?}"))
}

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}
