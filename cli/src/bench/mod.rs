//! `viaduct bench`: measurements of simulated cards, or of running ones.
//!
//! The benchmarks are in `sweeps`, `scaling`, `sharing` and `host_cost`, and the other modules serve
//! them. `docs/performance.md`, `docs/scale.md` or `docs/adapters.md` gives the method of each.

mod endpoint;
mod harness;
mod host_cost;
mod load;
mod output;
mod pattern;
mod scaling;
mod sharing;
mod sweeps;
mod traffic;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use viaduct_sim::Config;

use crate::{meeting, simulation};

/// The longest that any one step may take.
const PATIENCE: Duration = Duration::from_secs(5);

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
}

pub fn run(options: &Options) -> Result<()> {
    match options.name {
        Name::Latency => sweeps::run(options, &sweeps::latency::BENCHMARK),
        Name::Bandwidth => sweeps::run(options, &sweeps::bandwidth::BENCHMARK),
        Name::Rate => sweeps::run(options, &sweeps::rate::BENCHMARK),
        Name::Loss => sweeps::run(options, &sweeps::loss::BENCHMARK),
        Name::Incast => sweeps::run(options, &sweeps::incast::BENCHMARK),
        Name::Simulator => sweeps::run(options, &sweeps::simulator::BENCHMARK),
        Name::Transactions => sweeps::run(options, &sweeps::transactions::BENCHMARK),
        Name::HostCost => host_cost::run(options),
        Name::Connect => scaling::connect::run(options),
        Name::Scale => scaling::scale::run(options),
        Name::Overlap => scaling::overlap::run(options),
        Name::Register => scaling::register::run(options),
        Name::Sharing => sharing::run(options),
    }
}

/// The one buffer that a piece of work was given.
fn buffer_of(mut completion: vipl::Completion) -> Result<vipl::Buffer> {
    (completion.buffers.pop()).context("work came back without its buffer")
}
