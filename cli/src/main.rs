//! The `viaduct` command.

mod rtl;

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
    let outcome = match Arguments::parse().command {
        Command::Rtl(options) => rtl::run(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("viaduct: {error:#}");
            ExitCode::FAILURE
        }
    }
}
