//! Figures of several kinds as one table, as JSON and as a plot.

use anyhow::Result;
use serde_json::{Value, json};

use super::plot::{self, Axis, Chart};
use super::{Model, align, print};
use crate::bench::Options;
use crate::bench::load::format_size;

pub struct Report {
    /// What is measured, in a few words.
    pub method: &'static str,
    /// The first is the headline.
    pub figures: Vec<Figure>,
    /// The plot has the figures of the headline's name, against this column.
    pub against: (&'static str, Axis),
    /// Lines to go under the table.
    pub note: &'static str,
}

pub struct Figure {
    name: String,
    value: f64,
    unit: Unit,
    /// Whether the value depends on the processor and the build, although the cards are simulated.
    includes_cpu: bool,
    columns: Vec<(&'static str, Value)>,
}

/// Its name, and the decimal places of its figures in a table.
#[derive(Clone, Copy)]
pub struct Unit(pub &'static str, pub usize);

impl Figure {
    pub fn new(name: impl Into<String>, value: f64, unit: Unit) -> Self {
        Self {
            name: name.into(),
            value,
            unit,
            includes_cpu: false,
            columns: Vec::new(),
        }
    }

    pub fn with(mut self, column: &'static str, value: impl Into<Value>) -> Self {
        self.columns.push((column, value.into()));
        self
    }

    pub fn including_cpu(mut self, includes_cpu: bool) -> Self {
        self.includes_cpu = includes_cpu;
        self
    }

    fn column(&self, name: &str) -> Option<&Value> {
        let found = self.columns.iter().find(|(other, _)| *other == name);
        found.map(|(_, value)| value)
    }

    fn json(&self) -> Value {
        let common: [(_, Value); 4] = [
            ("name", self.name.clone().into()),
            ("value", self.value.into()),
            ("unit", self.unit.0.into()),
            ("includes_cpu", self.includes_cpu.into()),
        ];
        common.into_iter().chain(self.columns.clone()).collect()
    }

    fn cells(&self, columns: &[&str]) -> Vec<String> {
        let (value, Unit(unit, decimals)) = (self.value, self.unit);
        let cell = |name: &&str| match (*name, self.column(name).and_then(Value::as_u64)) {
            ("size", Some(size)) => format_size(size as usize),
            (_, number) => number.map_or("-".into(), |number| number.to_string()),
        };
        let common = [
            self.name.clone(),
            format!("{value:.decimals$}"),
            unit.into(),
        ];
        common.into_iter().chain(columns.iter().map(cell)).collect()
    }
}

impl Report {
    pub fn publish(&self, name: &str, model: &Model, options: &Options) -> Result<()> {
        let (title, conditions) = (format!("{name}: {}", self.method), model.conditions());
        let optimised = !cfg!(debug_assertions);
        let includes_cpu = self.figures.iter().any(|figure| figure.includes_cpu);
        let text = if options.json {
            let results = Value::from_iter(self.figures.iter().map(Figure::json));
            let mut object = json!({ "benchmark": name, "model": model, "results": results });
            if includes_cpu {
                object["optimised"] = optimised.into();
            }
            format!("{object:#}\n")
        } else {
            let build = match includes_cpu && !optimised {
                true => "This build is not optimised; for less CPU time, build with --release.\n",
                false => "",
            };
            let (table, note) = (self.table(), self.note);
            format!("{title} ({conditions})\n{table}{note}{build}")
        };
        print(&text)?;
        let chart = self.chart(title, conditions);
        (options.plot.as_ref()).map_or(Ok(()), |file| plot::write(&chart, file))
    }

    fn table(&self) -> String {
        let mut columns = Vec::new();
        for (name, _) in self.figures.iter().flat_map(|figure| &figure.columns) {
            if !columns.contains(name) {
                columns.push(*name);
            }
        }
        let headings = ["name", "value", "unit"].iter().chain(&columns);
        let mut lines = vec![Vec::from_iter(headings.map(|name| name.to_string()))];
        lines.extend(self.figures.iter().map(|figure| figure.cells(&columns)));
        align(&lines)
    }

    fn chart(&self, title: String, conditions: String) -> Chart {
        let (headline, (column, axis)) = (&self.figures[0], self.against);
        let alike = self.figures.iter().filter(|it| it.name == headline.name);
        let point = |it: &Figure| Some((it.column(column)?.as_u64()? as usize, it.value));
        Chart {
            title,
            conditions,
            axis,
            unit: headline.unit.0,
            points: alike.filter_map(point).collect(),
        }
    }
}
