//! A sweep's results as a table, as JSON and as a chart.

use serde_json::{Value, json};

use crate::bench::harness::sample::{Measurement, Sample};
use crate::bench::harness::{Benchmark, stalls};
use crate::bench::load::{Load, format_size};
use crate::bench::output::plot::{Axis, Chart};
use crate::bench::output::{Model, align};
use crate::bench::traffic::Traffic;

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
                row["stalls"] = stalls::json(&sample.stalls);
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
            text += &stalls::table(sizes.zip(self.samples.iter().map(|it| &it.stalls[..])));
        }
        text
    }
}
