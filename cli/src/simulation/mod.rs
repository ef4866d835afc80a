//! The options of every command that starts a simulation.

mod cards;
pub mod file;
mod interrupt;
mod network;
#[cfg(test)]
mod tests;
pub mod values;

pub use interrupt::{Watch, interruptible};
pub use network::Network;

use std::ops::Range;
use std::path::{self, Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use viaduct_boards::{BOARDS, Board};
use viaduct_driver::agent::TrafficClass;
use viaduct_sim::{Config, Congestion, Faults, HostModel, NodeAddress, SharedCard, Surroundings};

/// The settings of a simulation, from the command line or from a cluster file.
#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
#[group(id = "simulation")]
#[command(next_help_heading = "Simulation")]
pub struct Options {
    /// Read these options, and the nodes' names and addresses, from a TOML file; options given here win
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
    /// The board to simulate: u50 or as02mc04 [default: u50]
    #[arg(long)]
    board: Option<String>,
    /// Fixes the random choices of hardware, links and agents; a number, or `random` [default: VIADUCT_SEED, or 1]
    #[arg(long, value_name = "N", value_parser = values::seed, allow_negative_numbers = true)]
    seed: Option<u64>,
    /// The path MTU: 256, 512, 1024, 2048 or 4096 [default: 4096, or 1024 with --outside]
    #[arg(long, value_name = "BYTES", value_parser = values::mtu, allow_negative_numbers = true)]
    mtu: Option<u32>,
    /// Make the PCIe hosts as awkward as the rules allow: stalls, split and reordered completions
    #[arg(long, value_name = "BOOL", value_parser = values::boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    hostile: Option<bool>,
    /// Make the PCIe hosts cut their completions at every 64 bytes, and change nothing else
    #[arg(long, value_name = "BOOL", value_parser = values::boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    split_completions: Option<bool>,
    /// The chance that a frame is lost, such as 0.01 or 1%
    #[arg(long, value_name = "P", value_parser = values::chance, allow_hyphen_values = true)]
    pub loss: Option<f64>,
    /// The chance that a frame has a bit flipped
    #[arg(long, value_name = "P", value_parser = values::chance, allow_hyphen_values = true)]
    corrupt: Option<f64>,
    /// The chance that a frame arrives twice
    #[arg(long, value_name = "P", value_parser = values::chance, allow_hyphen_values = true)]
    duplicate: Option<f64>,
    /// The chance that a frame is held back, so that later ones pass it
    #[arg(long, value_name = "P", value_parser = values::chance, allow_hyphen_values = true)]
    reorder: Option<f64>,
    /// What each port of the switch can hold; with this, two nodes get a switch too [default: 256K]
    #[arg(long, value_name = "BYTES", value_parser = values::bytes, allow_hyphen_values = true)]
    switch_buffer: Option<usize>,
    /// Have the switch mark the ECN-capable packets that find this much at their port [default: off]
    #[arg(long, value_name = "BYTES", value_parser = values::threshold, allow_hyphen_values = true)]
    switch_mark: Option<values::Threshold>,
    /// Have the switch pause the senders of frames that find this much at their port [default: off]
    #[arg(long, value_name = "BYTES", value_parser = values::threshold, allow_hyphen_values = true)]
    switch_pause: Option<values::Threshold>,
    /// Make those pauses priority pauses, for frames of this priority only
    #[arg(long, value_name = "N", value_parser = TrafficClass::parse_priority, allow_negative_numbers = true)]
    switch_priority: Option<u8>,
    /// The DSCP of the VIs' packets, from 0 to 63 [default: 0]
    #[arg(long, value_name = "N", value_parser = TrafficClass::parse_dscp, allow_negative_numbers = true)]
    dscp: Option<u8>,
    /// The priority whose pause frames are obeyed, and that of VLAN tags [default: the DSCP divided by 8]
    #[arg(long, value_name = "N", value_parser = TrafficClass::parse_priority, allow_negative_numbers = true)]
    priority: Option<u8>,
    /// Send the packets of reliable VIs as ECN-capable [default: true]
    #[arg(long, value_name = "BOOL", value_parser = values::boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    ecn: Option<bool>,
    /// Obey pause and priority pause frames [default: true]
    #[arg(long, value_name = "BOOL", value_parser = values::boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    obey_pause: Option<bool>,
    /// Break the connections to a node that is silent for this much simulated time; 0 or `off` for never [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = values::peer_timeout, allow_negative_numbers = true)]
    peer_timeout: Option<values::PeerTimeout>,
    /// Put a loopback plug in each cage in place of a cable, so that each card gets its own frames back
    #[arg(long, value_name = "BOOL", value_parser = values::boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub plug: Option<bool>,
    /// Put the nodes on virtual adapters of one card, eight to a card, in place of a card each
    #[arg(long, value_name = "BOOL", value_parser = values::boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub shared: Option<bool>,
    /// Capture each frame as it leaves its card, in simulated nanoseconds
    #[arg(long, value_name = "FILE")]
    pcap: Option<PathBuf>,
    /// Record waves, as FST
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Record waves only for these simulated nanoseconds; either end may be left out
    #[arg(long, value_name = "FROM..TO", value_parser = values::window)]
    trace_window: Option<Range<u64>>,
    /// Write a decoded log of doorbells, queue entries, TLPs, frames and link faults
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// These come from the file. A command that has a use for the first two has flags for them.
    #[arg(skip)]
    pub nodes: Option<usize>,
    #[arg(skip)]
    pub time_scale: Option<f64>,
    #[arg(skip)]
    addresses: Vec<NodeAddress>,
    #[arg(skip)]
    cards: Vec<SharedCard>,
    #[arg(skip)]
    network: Network,
    /// The cluster file, once it has been read.
    #[arg(skip)]
    source: Option<PathBuf>,
}

impl Options {
    /// The same options with their gaps filled from the cluster file. It may be a pipe, so the
    /// result names it no more.
    pub fn with_file(&self) -> Result<Self> {
        let (flags, Some(path)) = (self.clone(), &self.cluster) else {
            return Ok(self.clone());
        };
        let file = file::read(path)?;
        Ok(Self {
            cluster: None,
            board: flags.board.or(file.board),
            seed: flags.seed.or(file.seed),
            mtu: flags.mtu.or(file.mtu),
            hostile: flags.hostile.or(file.hostile),
            split_completions: flags.split_completions.or(file.split_completions),
            loss: flags.loss.or(file.loss),
            corrupt: flags.corrupt.or(file.corrupt),
            duplicate: flags.duplicate.or(file.duplicate),
            reorder: flags.reorder.or(file.reorder),
            switch_buffer: flags.switch_buffer.or(file.switch_buffer),
            switch_mark: flags.switch_mark.or(file.switch_mark),
            switch_pause: flags.switch_pause.or(file.switch_pause),
            switch_priority: flags.switch_priority.or(file.switch_priority),
            dscp: flags.dscp.or(file.dscp),
            priority: flags.priority.or(file.priority),
            ecn: flags.ecn.or(file.ecn),
            obey_pause: flags.obey_pause.or(file.obey_pause),
            peer_timeout: flags.peer_timeout.or(file.peer_timeout),
            plug: flags.plug.or(file.plug),
            shared: flags.shared.or(file.shared),
            pcap: flags.pcap.or(file.pcap),
            trace: flags.trace.or(file.trace),
            trace_window: flags.trace_window.or(file.trace_window),
            log: flags.log.or(file.log),
            nodes: file.nodes,
            time_scale: file.time_scale,
            addresses: file.addresses,
            cards: file.cards,
            network: file.network,
            source: Some(path.clone()),
        })
    }

    /// The checked settings of a cluster of `nodes`, with the gaps filled from the cluster file and
    /// then from the environment.
    pub fn config(&self, nodes: usize) -> Result<Config> {
        let config = self.free_config(nodes, &Network::default())?;
        let Surroundings { ports, taps, .. } = &config.surroundings;
        ensure!(
            ports.is_empty() && taps.is_empty(),
            "the cluster file has an outside port or a TAP interface, which only `viaduct run` and \
             `viaduct sim` can have; start it with one of those, and use --listen or --peer"
        );
        Ok(config)
    }

    /// The same for a free-running cluster, which takes further `flags`.
    pub fn free_config(&self, nodes: usize, flags: &Network) -> Result<Config> {
        let mut options = self.with_file()?;
        options.network = flags.clone().or(options.network);
        let config = options.checked(nodes)?.resolved()?;
        ensure!(
            options.trace_window.is_none() || config.trace.is_some(),
            "--trace-window has no waves to limit; add --trace FILE"
        );
        ensure!(
            options.switch_priority.is_none() || config.congestion.pause.is_some(),
            "--switch-priority has no pauses to limit; add --switch-pause BYTES, such as 64K"
        );
        ensure!(
            options.network.outside_wait.is_none() || !options.network.outside.is_empty(),
            "--outside-wait has no peer to wait for; add --outside PORT"
        );
        recordings(&config).try_for_each(|file| options.spare_source(file))?;
        Ok(config)
    }

    /// Has the switch mark once a quarter of its buffer is in use, unless the user says otherwise.
    pub fn mark_by_default(&self, config: &mut Config) {
        if self.switch_mark.is_none() {
            config.congestion.mark = config.describe().switch_buffer.map(|bytes| bytes / 4);
        }
    }

    /// Refuses a `file` for the command's own `option` if the simulation reads or writes it.
    pub fn check_output(&self, config: &Config, option: &str, file: &Path) -> Result<()> {
        ensure!(
            !recordings(config).any(|other| is_same_place(file, other)),
            "{file:?} is named for two outputs; give {option} a file of its own"
        );
        self.spare_source(file)
    }

    fn spare_source(&self, output: &Path) -> Result<()> {
        let mut source = self.source.iter().chain(&self.cluster);
        ensure!(
            !source.any(|source| source.is_file() && is_same_place(source, output)),
            "{output:?} is the cluster file, and would be overwritten; give the output another name"
        );
        Ok(())
    }

    /// These settings alone, if each is within its range.
    fn checked(&self, nodes: usize) -> Result<Config> {
        let defaults = Config::default();
        let config = Config {
            board: (self.board.as_deref()).map_or(Ok(defaults.board), board_named)?,
            nodes,
            shared: cards::attach(&self.cards, nodes, self.shared == Some(true)),
            addresses: self.network.addresses(&self.addresses, nodes),
            surroundings: self.network.surroundings(nodes),
            switch_buffer: self.switch_buffer,
            congestion: Congestion {
                mark: self.switch_mark.and_then(|it| it.0),
                pause: self.switch_pause.and_then(|it| it.0),
                priority: self.switch_priority,
            },
            class: TrafficClass::new(self.dscp, self.priority, self.ecn, self.obey_pause),
            peer_timeout: self.peer_timeout.unwrap_or_default().0,
            plug: self.plug.unwrap_or(false),
            faults: Faults {
                loss: self.loss.unwrap_or(0.0),
                corrupt: self.corrupt.unwrap_or(0.0),
                duplicate: self.duplicate.unwrap_or(0.0),
                reorder: self.reorder.unwrap_or(0.0),
            },
            seed: self.seed,
            mtu: self.mtu.unwrap_or(match self.network.outside.is_empty() {
                true => defaults.mtu,
                false => values::ETHERNET_MTU,
            }),
            host: match (self.hostile, self.split_completions) {
                (Some(true), _) => HostModel::HOSTILE,
                (_, Some(true)) => HostModel::SPLITTING,
                _ => HostModel::REFERENCE,
            },
            pcap: self.pcap.clone(),
            trace: self.trace.clone(),
            trace_window: self.trace_window.clone(),
            log: self.log.clone(),
            ..defaults
        };
        config.check()?;
        Ok(config)
    }
}

fn board_named(name: &str) -> Result<Board> {
    Board::named(name).ok_or_else(|| {
        let names = Vec::from_iter(BOARDS.iter().map(|board| board.name)).join(" or ");
        anyhow!("the board cannot be {name:?}; give {names}")
    })
}

fn recordings(config: &Config) -> impl Iterator<Item = &PathBuf> {
    [&config.pcap, &config.trace, &config.log]
        .into_iter()
        .flatten()
}

/// Neither need exist.
fn is_same_place(first: &Path, second: &Path) -> bool {
    let place = |file: &Path| file.canonicalize().or(path::absolute(file)).ok();
    place(first) == place(second)
}
