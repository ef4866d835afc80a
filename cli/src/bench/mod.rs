//! `viaduct bench`: measurements of simulated cards, or of running ones.
//!
//! A benchmark is a client and one or more servers, which meet only through their cards.
//! `docs/performance.md` gives the method of each.

mod bandwidth;
mod endpoint;
mod incast;
mod latency;
mod load;
mod loss;
mod memory;
mod output;
mod plot;
mod rate;
mod running;
mod sides;
mod simulated;
mod simulator;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use viaduct_abi::counters::counter;
use viaduct_sim::Context;

use crate::{meeting, simulation};
use endpoint::Endpoint;
use load::Load;
use output::{Model, Report};

#[derive(clap::Args)]
pub struct Options {
    /// What to measure
    #[arg(value_name = "NAME")]
    name: Name,
    /// The bytes in a message, such as 8, 64K or 1MiB [default: a sweep, headline first]
    #[arg(long, value_name = "BYTES", value_parser = load::parse_size)]
    #[arg(allow_negative_numbers = true)]
    size: Option<usize>,
    /// Print one JSON object in place of the table
    #[arg(long, conflicts_with = "listen")]
    json: bool,
    /// Also draw the results against message size, as SVG
    #[arg(long, value_name = "FILE", conflicts_with = "listen")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    meeting: meeting::Options,
    #[command(flatten)]
    simulation: simulation::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    /// Half a ping-pong of Sends, in ns
    Latency,
    /// Payload of RDMA Writes in one direction, in Gb/s
    Bandwidth,
    /// Sends on one VI, in millions a second
    Rate,
    /// Payload of RDMA Writes with 1% of the frames lost each way, in Gb/s
    Loss,
    /// Payload of RDMA Writes from seven senders into one port of a switch, in Gb/s
    Incast,
    /// The simulator's own speed under full load, in card-cycles a second
    Simulator,
}

struct Benchmark {
    name: &'static str,
    /// What is measured, in a few words.
    method: &'static str,
    unit: &'static str,
    /// The decimal places of its figures in a table.
    decimals: usize,
    /// Message sizes, of which the first is the headline.
    sweep: &'static [usize],
    load: fn(size: usize) -> Load,
    /// The chance that a frame is lost, unless the user gives one.
    loss: f64,
    /// Each has a node of its own.
    servers: usize,
    client: Client,
    server: fn(&mut Endpoint) -> Result<()>,
}

/// The side that starts the traffic and holds the clock.
enum Client {
    /// It uses nothing but `vipl`.
    Portable(fn(&mut Endpoint) -> Result<Measurement>),
    /// It watches the simulator too, and has an endpoint for each server.
    Simulated(fn(&mut [Endpoint], &Context) -> Result<Measurement>),
}

/// The figure for one message size.
struct Measurement {
    value: f64,
    /// Further columns, by their names.
    details: Vec<(&'static str, Value)>,
}

pub fn run(options: &Options) -> Result<()> {
    let benchmark = match options.name {
        Name::Latency => &latency::BENCHMARK,
        Name::Bandwidth => &bandwidth::BENCHMARK,
        Name::Rate => &rate::BENCHMARK,
        Name::Loss => &loss::BENCHMARK,
        Name::Incast => &incast::BENCHMARK,
        Name::Simulator => &simulator::BENCHMARK,
    };
    let sizes = match &options.size {
        Some(size) => std::slice::from_ref(size),
        None => benchmark.sweep,
    };
    let loads: Vec<_> = sizes.iter().copied().map(benchmark.load).collect();
    let plot = options.plot.as_deref();
    plot.map(plot::check).transpose()?;
    let (model, measurements) = match options.meeting.part() {
        Some(part) => match running::run(part, benchmark, &loads)? {
            Some((description, measurements)) => (Model::Running(description), measurements),
            None => return Ok(()),
        },
        None => {
            let mut settings = options.simulation.with_file()?;
            settings.loss.get_or_insert(benchmark.loss);
            let config = settings.config(1 + benchmark.servers)?;
            if let Some(file) = plot {
                settings.check_output(&config, "--plot", file)?;
            }
            let model = Model::Simulated(config.describe());
            (model, simulated::run(config, benchmark, &loads, |_, _| ())?)
        }
    };
    let report = Report {
        benchmark,
        model,
        rows: loads.into_iter().zip(measurements).collect(),
    };
    output::print(&match options.json {
        true => report.json(),
        false => report.table(),
    })?;
    plot.map_or(Ok(()), |file| plot::write(&report, file))
}

/// Columns that say what all the cards together have done about lost frames since they started.
fn recovery(context: &Context) -> [(&'static str, Value); 2] {
    let nodes = context.with_cluster(|cluster| cluster.config().nodes);
    let total = |counter| (0..nodes).map(move |node| context.counter(node, counter));
    [
        ("resends", counter::RESENDS),
        ("timeouts", counter::TIMEOUTS),
    ]
    .map(|(name, counter)| (name, total(counter).sum::<u64>().into()))
}
