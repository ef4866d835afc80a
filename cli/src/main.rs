//! The `viaduct` command.

mod report;
mod rtl;
#[allow(dead_code)]
mod simulation;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Viaduct, an open RDMA network card.
#[derive(Parser)]
#[command(name = "viaduct", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write the card as Verilog, for use in another design
    Rtl(rtl::Options),
}

fn main() -> ExitCode {
    let command = match Arguments::try_parse() {
        Ok(arguments) => arguments.command,
        Err(error) => return report::usage(&error),
    };
    let outcome = match command {
        Command::Rtl(options) => rtl::run(&options),
    };
    outcome.map_or_else(|error| report::failure(&error), |()| ExitCode::SUCCESS)
}
