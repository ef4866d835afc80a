//! `viaduct run`, `mpirun` and `sim`: a free-running cluster, with programs or without.
//!
//! This process is the simulator. A second one, the [`Keeper`], is the parent of the programs.

mod guests;
mod keeper;
pub mod mpi;
mod provider;
mod ranks;
mod tree;

use std::ffi::OsString;
use std::fs::Permissions;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;
use viaduct_sim::{FreeRunning, NetworkCounters};

use crate::report::Exit;
use crate::signals::Signals;
use crate::simulation::{self, values};
use guests::Guests;
use keeper::Keeper;
use ranks::Program;

#[derive(clap::Args)]
pub struct ClusterOptions {
    /// The number of nodes; two cards are joined back to back, more by a switch [default: 2]
    #[arg(short, long, value_name = "N")]
    #[arg(value_parser = values::nodes, allow_negative_numbers = true)]
    nodes: Option<usize>,
    /// Make VIPL time-outs, which count wall-clock time, last N times as long [default: 1]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = values::time_scale, allow_negative_numbers = true)]
    time_scale: Option<f64>,
    /// At the end, count the link faults and the switch's drops on standard error
    #[arg(long)]
    link_stats: bool,
    #[command(flatten)]
    simulation: simulation::Options,
    #[command(flatten)]
    network: simulation::Network,
}

#[derive(clap::Args)]
pub struct RunOptions {
    /// The program and its arguments; each copy gets VIADUCT_RANK, VIADUCT_SIZE and VIADUCT_NIC
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    cluster: ClusterOptions,
}

#[derive(clap::Args)]
pub struct SimOptions {
    /// Serve the cards of these nodes as PCI devices for QEMU, with no agent: numbers or names with
    /// commas between them, or `all` [without a value: 0]
    #[arg(long, value_name = "NODES", num_args = 0..=1, default_missing_value = "0")]
    vfio_user: Option<Guests>,
    #[command(flatten)]
    cluster: ClusterOptions,
}

/// Runs a program once on each node, until all copies have succeeded or one has failed.
pub fn run(options: &RunOptions) -> Result<()> {
    supervise(options, &|nics, _| {
        Ok(ranks::copies(&options.command, nics))
    })
}

/// Has Open MPI run a program with a rank on each node.
pub fn mpirun(options: &RunOptions) -> Result<()> {
    supervise(options, &|nics, directory| {
        mpi::job(&options.command, nics, directory)
    })
}

/// Makes the programs, given the ranks' cards and a private directory.
type Plan<'a> = &'a dyn Fn(&[PathBuf], &Path) -> Result<Vec<Program>>;

/// Runs the cluster for as long as the programs need it.
fn supervise(options: &RunOptions, plan: Plan) -> Result<()> {
    let checked = |nics: &[PathBuf], directory: &Path| {
        ranks::check(&options.command[0])?;
        plan(nics, directory)
    };
    let mut launch = Launch::new(&options.cluster, &checked, None)?;
    let (signals, keeper) = (&launch.signals, &mut launch.keeper);
    let simulator = &mut launch.simulator;
    let simulated = simulator.run_until_readable(&[signals.as_fd(), keeper.as_fd()]);
    // The cards go on while the programs are stopped, for those that close down in good order.
    keeper.stop();
    let simulated = simulated.and_then(|()| simulator.run_until_readable(&[keeper.as_fd()]));
    let simulated = simulated.and_then(|()| simulator.wind_down(&[signals.as_fd()]));
    let recorded = finish(launch.simulator, &options.cluster);
    let outcome = launch.keeper.outcome();

    // Causes come before their effects: Ctrl-C reaches the programs too, and they fail with the card.
    simulated?;
    if let Some(signal) = launch.signals.take() {
        let message = format!("stopped by {signal}, and so were the programs");
        return Err(Exit::new(signal.exit_code(), message).into());
    }
    outcome?;
    Ok(recorded?)
}

/// Prints where the cards are, and runs until it is told to stop.
pub fn sim(options: &SimOptions) -> Result<()> {
    let guests = options.vfio_user.as_ref();
    let mut launch = Launch::new(&options.cluster, &|_, _| Ok(Vec::new()), guests)?;
    let mut lines = Vec::new();
    for (node, nic) in &launch.nics {
        let name = match launch.guests.contains(node) {
            true => "VIADUCT_VFIO_USER=",
            false => "VIADUCT_NIC=",
        };
        lines.extend([name.as_bytes(), nic.as_os_str().as_bytes(), b"\n"].concat());
    }
    let printed = io::stdout().write_all(&lines);
    printed.context("cannot print the values of VIADUCT_NIC; redirect the output to a file")?;
    if io::stdout().is_terminal() {
        let advice = match options.vfio_user {
            Some(_) => "Give a VIADUCT_VFIO_USER to QEMU, and a VIADUCT_NIC to a program",
            None => "Start each program with one of these in its environment",
        };
        println!("{advice}. Ctrl-C stops the cards.");
    }
    (launch.simulator).run_until_readable(&[launch.signals.as_fd()])?;
    Ok(finish(launch.simulator, &options.cluster)?)
}

/// Counts what the network did, if that was asked for, and completes the recordings.
fn finish(simulator: FreeRunning, options: &ClusterOptions) -> Result<(), viaduct_sim::Error> {
    if options.link_stats {
        let NetworkCounters {
            frames,
            lost,
            corrupted,
            duplicated,
            reordered,
            switch_dropped,
            switch_marked,
            switch_pauses,
        } = simulator.network_counters();
        let outside = simulator.outside_counters().map_or(String::new(), |it| {
            let (received, sent, dropped) = (it.received, it.sent, it.dropped);
            format!(" outside_in={received} outside_out={sent} outside_dropped={dropped}")
        });
        // The run has not failed if nobody is left to read this.
        let _ = writeln!(
            io::stderr(),
            "frames={frames} lost={lost} corrupted={corrupted} duplicated={duplicated} \
             reordered={reordered} switch_dropped={switch_dropped} \
             switch_marked={switch_marked} switch_pauses={switch_pauses}{outside}"
        );
    }
    simulator.finish()
}

/// A cluster that is ready for its programs. The fields are dropped in this order.
struct Launch {
    simulator: FreeRunning,
    keeper: Keeper,
    signals: Signals,
    /// The nodes that `viaduct sim` lists, and their sockets.
    nics: Vec<(usize, PathBuf)>,
    /// The nodes whose cards are served as PCI devices.
    guests: Vec<usize>,
    _directory: TempDir,
}

impl Launch {
    /// Starts the cluster and then the programs.
    fn new(options: &ClusterOptions, plan: Plan, guests: Option<&Guests>) -> Result<Self> {
        let settings = options.simulation.with_file()?;
        let nodes = options.nodes.or(settings.nodes).unwrap_or(2);
        let config = settings.free_config(nodes, &options.network)?;
        let time_scale = options.time_scale.or(settings.time_scale).unwrap_or(1.0);
        let guests = guests.map_or(Ok(Vec::new()), |guests| guests.nodes(&config))?;
        let directory = private_directory()?;
        let nics = FreeRunning::sockets(&config, directory.path());
        // The recordings of an earlier run are not to be lost to a slip in the program's name.
        let programs = plan(&nics[..config.nodes], directory.path())?;
        let mut keeper = Keeper::fork(programs, directory.path())?;
        // The hosts of spare adapters would only crowd the list, unless they are guests.
        let is_listed = |node| node < config.nodes + config.shared.len() || guests.contains(&node);
        let nics = Vec::from_iter(nics.into_iter().enumerate().filter(|it| is_listed(it.0)));
        // This can wait on a named pipe, so until it is done Ctrl-C has its usual effect.
        let simulator = FreeRunning::with_guests(config, directory.path(), time_scale, &guests)?;
        let signals = Signals::stop_requests().context("cannot catch signals")?;
        keeper.start()?;
        Ok(Self {
            simulator,
            keeper,
            signals,
            nics,
            guests,
            _directory: directory,
        })
    }
}

fn private_directory() -> Result<TempDir> {
    let parent = std::env::var_os("TMPDIR").filter(|parent| !parent.is_empty());
    let parent = parent.unwrap_or("/tmp".into());
    let mut builder = tempfile::Builder::new();
    builder
        .prefix("viaduct-")
        .permissions(Permissions::from_mode(0o700));
    // The programs may change their directory.
    let made = path::absolute(&parent).and_then(|parent| builder.tempdir_in(parent));
    made.map_err(|error| {
        let reason = error.kind();
        anyhow!(
            "cannot make a directory in {parent:?}: {reason}; set TMPDIR to one that you can write"
        )
    })
}
