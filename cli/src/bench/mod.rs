//! `viaduct bench`: measurements of simulated cards, or of running ones.
//!
//! A benchmark is a client and one or more servers, which meet only through their cards.
//! `docs/performance.md`, `docs/scale.md` or `docs/adapters.md` gives the method of each.

mod background;
mod bandwidth;
mod breakdown;
mod buffers;
mod endpoint;
mod figures;
mod holdups;
mod host_cost;
mod idle;
mod incast;
mod latency;
mod load;
mod loss;
mod memory;
mod output;
mod pattern;
mod plot;
mod queues;
mod rate;
mod rounds;
mod running;
mod sample;
mod scaling;
mod sharing;
mod sides;
mod simulated;
mod simulator;
mod station;
mod stream;
#[cfg(test)]
mod tests;
mod traffic;
mod transactions;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use viaduct_sim::Config;

use crate::{meeting, simulation};
use endpoint::Endpoint;
use load::{Amount, Load};
use output::{Model, Report};
use sample::{Measurement, Sample};
use station::Station;
use traffic::{Choice, Traffic};

#[derive(clap::Args)]
pub struct Options {
    /// What to measure
    #[arg(value_name = "NAME")]
    name: Name,
    /// The bytes in a message, such as 8, 64K or 1MiB [default: a sweep, headline first]
    #[arg(long, value_name = "BYTES", value_parser = load::parse_size)]
    #[arg(allow_negative_numbers = true)]
    size: Option<usize>,
    /// The number of messages of each size [default: enough for a steady figure]
    #[arg(long, value_name = "N")]
    messages: Option<usize>,
    /// The number of VIs of connect or scale [default: 8191 and 16000, or as many as fit]
    #[arg(long, value_name = "N", value_parser = scaling::parse_vis)]
    #[arg(allow_negative_numbers = true)]
    vis: Option<usize>,
    #[command(flatten)]
    traffic: traffic::Options,
    /// Print one JSON object in place of the table
    #[arg(long, conflicts_with = "listen")]
    json: bool,
    /// Also draw the results against size, or against the VIs of connect, as SVG
    #[arg(long, value_name = "FILE", conflicts_with = "listen")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    meeting: meeting::Options,
    #[command(flatten)]
    simulation: simulation::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    /// Half a ping-pong, or the round trip of an RDMA Read, in ns
    Latency,
    /// Payload of a stream, in Gb/s
    Bandwidth,
    /// Messages on one VI, in millions a second
    Rate,
    /// Payload of a stream with 1% of the frames lost each way, in Gb/s
    Loss,
    /// Payload of RDMA Writes from seven senders into one port of a switch that marks, in Gb/s
    Incast,
    /// The simulator's own speed under full load, in card-cycles a second
    Simulator,
    /// Requests of 256 bytes, each with a reply of the given size, in transactions a second
    Transactions,
    /// Instructions and system calls to post and reap one send, beside the kernel's TCP
    HostCost,
    /// Opening and closing 8,191 connections, in seconds, and the memory that they pin
    Connect,
    /// Messages over 16,000 VIs in turn, in millions a second, and the latency beside them
    Scale,
    /// The share of a transfer that is hidden while both processes compute
    Overlap,
    /// Registering, deregistering and finding a region, in µs
    Register,
    /// The worst shortfall from its minimum among eight adapters of one card, in % of the link
    Sharing,
}

struct Benchmark {
    name: &'static str,
    /// What is measured, in a few words.
    method: fn(&Traffic) -> String,
    unit: &'static str,
    /// The decimal places of its figures in a table.
    decimals: usize,
    /// Message sizes, of which the first is the headline.
    sweep: &'static [usize],
    amount: Amount,
    /// What it moves, but for the user's `choices`.
    traffic: Traffic,
    choices: &'static [Choice],
    /// The chance that a frame is lost, unless the user gives one.
    loss: f64,
    /// Each has a node of its own.
    servers: usize,
    /// Why it cannot run on a card, if it cannot.
    needs_simulator: Option<&'static str>,
    /// The side that starts the traffic and holds the clock. It has an endpoint for each server.
    client: fn(&mut [Endpoint], Station) -> Result<Sample>,
    server: fn(&mut [Endpoint]) -> Result<()>,
    measure: fn(Load, &Sample) -> Measurement,
}

impl Benchmark {
    /// The figure for all the rounds of a load together, and their record.
    fn row(&self, mut load: Load, rounds: Vec<Sample>) -> ((Load, Measurement), Sample) {
        load.messages *= rounds.len();
        let sample = rounds.into_iter().reduce(Sample::merge).unwrap_or_default();
        ((load, (self.measure)(load, &sample)), sample)
    }
}

impl Options {
    /// The cluster to simulate. It loses frames by the chance `loss`, unless the user gives one.
    fn config(&self, nodes: usize, loss: f64) -> Result<Config> {
        let mut settings = self.simulation.with_file()?;
        settings.loss.get_or_insert(loss);
        let mut config = settings.config(nodes)?;
        if matches!(self.name, Name::Incast) {
            settings.mark_by_default(&mut config);
        }
        ensure!(
            !config.plug,
            "the cards of a benchmark must reach each other; leave out --plug, or use it with \
                 `viaduct sim` and give --loopback cage here"
        );
        if let Some(file) = &self.plot {
            settings.check_output(&config, "--plot", file)?;
        }
        Ok(config)
    }

    fn loads(&self, benchmark: &Benchmark, traffic: Traffic) -> Result<Vec<Load>> {
        let (mut sizes, mut amount) = match traffic.under_load {
            true => (&benchmark.sweep[..1], Amount::UNDER_LOAD),
            false => (benchmark.sweep, benchmark.amount),
        };
        if traffic.breakdown {
            sizes = &sizes[..1];
        }
        if let Some(size) = &self.size {
            sizes = std::slice::from_ref(size);
        }
        if self.meeting.part().is_some() {
            amount = amount.for_one_round();
        }
        let load = |size: &usize| amount.load(*size, traffic, self.messages);
        sizes.iter().map(load).collect()
    }
}

pub fn run(options: &Options) -> Result<()> {
    let benchmark = match options.name {
        Name::Latency => &latency::BENCHMARK,
        Name::Bandwidth => &bandwidth::BENCHMARK,
        Name::Rate => &rate::BENCHMARK,
        Name::Loss => &loss::BENCHMARK,
        Name::Incast => &incast::BENCHMARK,
        Name::Simulator => &simulator::BENCHMARK,
        Name::Transactions => &transactions::BENCHMARK,
        Name::HostCost => return host_cost::run(options),
        Name::Connect => return scaling::connect::run(options),
        Name::Scale => return scaling::scale::run(options),
        Name::Overlap => return scaling::overlap::run(options),
        Name::Register => return scaling::register::run(options),
        Name::Sharing => return sharing::run(options),
    };
    let name = benchmark.name;
    ensure!(
        options.vis.is_none(),
        "`{name}` does not take --vis; leave it out"
    );
    let traffic = options.traffic.for_benchmark(benchmark)?;
    let loads = options.loads(benchmark, traffic)?;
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
