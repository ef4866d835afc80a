//! The benchmarks that give one figure for each size of message. Each is a [`Benchmark`].

pub mod bandwidth;
mod idle;
pub mod incast;
pub mod latency;
pub mod loss;
pub mod rate;
mod report;
pub mod simulator;
mod stream;
#[cfg(test)]
mod tests;
pub mod transactions;

use anyhow::{Result, ensure};

use super::harness::{Benchmark, breakdown, running, simulated};
use super::load::{Amount, Load};
use super::output::{self, Model, plot};
use super::traffic::Traffic;
use super::{Name, Options};
use report::Report;

pub fn run(options: &Options, benchmark: &'static Benchmark) -> Result<()> {
    let name = benchmark.name;
    ensure!(
        options.vis.is_none(),
        "`{name}` does not take --vis; leave it out"
    );
    let traffic = options.traffic.for_benchmark(benchmark)?;
    let loads = loads(options, benchmark, traffic)?;
    let plot = options.plot.as_deref();
    plot.map(plot::check).transpose()?;
    let mut idle_percent = None;
    let (model, samples) = match options.meeting.part() {
        Some(part) => match running::run(part, benchmark, &loads)? {
            Some((description, samples)) => (Model::Running(description), samples),
            None => return Ok(()),
        },
        None => {
            let config = options.config(1 + benchmark.servers, benchmark.loss)?;
            if traffic.breakdown {
                breakdown::check(&config)?;
            }
            if matches!(options.name, Name::Simulator) {
                idle_percent = Some(idle::cpu_percent(&config)?);
            }
            let model = Model::Simulated(config.describe());
            (model, simulated::run(config, benchmark, &loads, |_, _| ())?)
        }
    };
    let rows = loads.into_iter().zip(samples);
    let (mut rows, samples): (Vec<_>, _) = rows
        .map(|(load, rounds)| benchmark.row(load, rounds))
        .unzip();
    if let Some(percent) = idle_percent {
        let column = ("idle_cpu_percent", percent.into());
        rows[0].1.details.push(column);
    }
    let report = Report {
        benchmark,
        model,
        traffic,
        half_size: match options.name {
            Name::Bandwidth => bandwidth::half_size(&rows),
            _ => None,
        },
        rows,
        samples,
    };
    output::print(&match options.json {
        true => report.json(),
        false => report.table(),
    })?;
    plot.map_or(Ok(()), |file| plot::write(&report.chart(), file))
}

fn loads(options: &Options, benchmark: &Benchmark, traffic: Traffic) -> Result<Vec<Load>> {
    let (mut sizes, mut amount) = match traffic.under_load {
        true => (&benchmark.sweep[..1], Amount::UNDER_LOAD),
        false => (benchmark.sweep, benchmark.amount),
    };
    if traffic.breakdown {
        sizes = &sizes[..1];
    }
    if let Some(size) = &options.size {
        sizes = std::slice::from_ref(size);
    }
    if options.meeting.part().is_some() {
        amount = amount.for_one_round();
    }
    let load = |size: &usize| amount.load(*size, traffic, options.messages);
    sizes.iter().map(load).collect()
}
