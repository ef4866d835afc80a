//! The `viaduct` command.
//!
//! [`main`] names the module of each subcommand. They share the others: `card`, `meeting`, `page`,
//! `report`, `signals`, `simulation` and `stalls`.

mod adapter;
mod agent;
mod bench;
mod board;
mod card;
mod completions;
mod doctor;
#[cfg(test)]
mod fuzz;
mod inspect;
mod launch;
mod link;
mod manual;
mod meeting;
mod page;
mod report;
mod rtl;
mod selftest;
mod signals;
mod simulation;
mod stalls;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use viaduct_driver::settings;

/// Viaduct, an open RDMA network card.
#[derive(Parser)]
#[command(name = "viaduct", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start simulated nodes, and a program once on each; fails if any copy fails
    #[command(override_usage = "viaduct run [OPTIONS] -- PROGRAM [ARGS]...")]
    Run(launch::RunOptions),
    /// Start simulated nodes, and have Open MPI run a program with one rank on each
    #[command(override_usage = "viaduct mpirun [OPTIONS] -- PROGRAM [ARGS]...")]
    Mpirun(launch::RunOptions),
    /// Become one rank of `viaduct mpirun`
    #[command(hide = true)]
    BecomeRank(launch::mpi::RankOptions),
    /// Start simulated nodes, print each one's VIADUCT_NIC, and run until Ctrl-C
    Sim(launch::SimOptions),
    /// Pull a cable of the simulated node that VIADUCT_NIC names, or put it back
    #[command(subcommand)]
    Link(link::Command),
    /// Serve a real card to this machine's programs, through VFIO
    Agent(agent::Options),
    /// Share the card that VIADUCT_NIC names: make, change and move its virtual adapters
    Adapter(adapter::Options),
    /// Check this machine and its real cards, and say how to mend what is wrong
    Doctor(doctor::Options),
    /// Test a simulated pair of cards, or running ones, against the rules of VIPL
    Selftest(selftest::Options),
    /// Measure simulated cards, running ones, or the simulator itself
    Bench(bench::Options),
    /// Describe the card that VIADUCT_NIC names, or say why one of its VIs is stuck
    Info(inspect::InfoOptions),
    /// Print the counters of the card that VIADUCT_NIC names, or the live rates of its adapters
    Stats(inspect::StatsOptions),
    /// Write the card as Verilog, for use in another design
    Rtl(rtl::Options),
    /// Build an FPGA card's image with Vivado, and load or flash it
    #[command(subcommand)]
    Board(board::Command),
    /// Print the script with which a shell completes this command's words
    Completions(completions::Options),
    /// Write this command's manual pages
    Manual(manual::Options),
}

fn main() -> ExitCode {
    let command = match Arguments::try_parse() {
        Ok(arguments) => arguments.command,
        Err(error) => return report::usage(&error),
    };
    let outcome = match command {
        Command::Run(options) => launch::run(&options),
        Command::Mpirun(options) => launch::mpirun(&options),
        Command::BecomeRank(options) => launch::mpi::become_rank(&options),
        Command::Sim(options) => launch::sim(&options),
        Command::Link(command) => link::run(&command),
        Command::Agent(options) => agent::run(&options),
        Command::Adapter(options) => adapter::run(&options),
        Command::Doctor(options) => doctor::run(&options),
        Command::Selftest(options) => simulation::interruptible(|| selftest::run(&options)),
        Command::Bench(options) => simulation::interruptible(|| bench::run(&options)),
        Command::Info(options) => inspect::info(&options),
        Command::Stats(options) => inspect::stats(&options),
        Command::Rtl(options) => rtl::run(&options),
        Command::Board(command) => board::run(&command),
        Command::Completions(options) => completions::run(&options),
        Command::Manual(options) => manual::run(&options),
    };
    outcome.map_or_else(|error| report::failure(&error), |()| ExitCode::SUCCESS)
}
