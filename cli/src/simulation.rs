//! The options of every command that starts a simulation.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use viaduct_boards::U50;
use viaduct_sim::{Config, HostModel, parse_window};

#[derive(clap::Args)]
#[group(id = "simulation")]
#[command(next_help_heading = "Simulation")]
pub struct Options {
    /// The board to simulate
    #[arg(long, default_value = U50.name)]
    board: String,
    /// Fixes every random choice [default: VIADUCT_SEED, or 1]
    #[arg(long, value_name = "N", value_parser = seed, allow_negative_numbers = true)]
    seed: Option<u64>,
    /// The path MTU: 256, 512, 1024, 2048 or 4096
    #[arg(long, value_name = "BYTES", default_value_t = Config::default().mtu)]
    #[arg(value_parser = mtu, allow_negative_numbers = true)]
    mtu: u32,
    /// Make the PCIe hosts as awkward as the rules allow: stalls, split and reordered completions
    #[arg(long)]
    hostile: bool,
    /// Capture each frame as it leaves its card, in simulated nanoseconds
    #[arg(long, value_name = "FILE")]
    pcap: Option<PathBuf>,
    /// Record waves, as FST
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Record waves only for these simulated nanoseconds; either end may be left out
    #[arg(long, value_name = "FROM..TO", value_parser = window)]
    trace_window: Option<Range<u64>>,
    /// Write a decoded log of doorbells, queue entries, TLPs and frames
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
}

impl Options {
    /// The checked settings of a cluster of `nodes`, with the gaps filled from the environment.
    pub fn config(&self, nodes: usize) -> Result<Config> {
        let config = Config {
            nodes,
            seed: self.seed,
            mtu: self.mtu,
            host: match self.hostile {
                true => HostModel::HOSTILE,
                false => HostModel::REFERENCE,
            },
            pcap: self.pcap.clone(),
            trace: self.trace.clone(),
            trace_window: self.trace_window.clone(),
            log: self.log.clone(),
            ..Config::default()
        };
        let config = config.resolved()?;
        let (board, simulated) = (&self.board, config.describe().board);
        ensure!(
            board == simulated,
            "the board cannot be {board:?}; give {simulated}"
        );
        ensure!(
            self.trace_window.is_none() || config.trace.is_some(),
            "--trace-window has no waves to limit; add --trace FILE"
        );
        Ok(config)
    }
}

fn seed(text: &str) -> Result<u64, &'static str> {
    text.parse().or(Err("give a whole number, below 2^64"))
}

fn mtu(text: &str) -> Result<u32, &'static str> {
    text.parse().or(Err("give 256, 512, 1024, 2048 or 4096"))
}

fn window(text: &str) -> Result<Range<u64>, &'static str> {
    parse_window(text).or(Err("give FROM..TO in nanoseconds, such as 5000..8000"))
}
