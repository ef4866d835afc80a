//! `viaduct link`: pulls a cable of a running simulation, or puts it back.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use viaduct_driver::simulator::cables::{self, Change};

#[derive(clap::Subcommand)]
pub enum Command {
    /// The link between the node and its card; other hosts of a shared card keep theirs
    Pcie {
        #[arg(ignore_case = true)]
        state: Pcie,
    },
    /// The cable of the node's card, which all hosts of a shared card lose together
    Ethernet {
        #[arg(ignore_case = true)]
        state: Ethernet,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Pcie {
    /// Pull it
    Down,
    /// Put it back, and end a stall
    Up,
    /// Have the host leave the card's reads unanswered
    Stalled,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Ethernet {
    /// Pull it
    Down,
    /// Put it back
    Up,
}

pub fn run(command: &Command) -> Result<()> {
    let change = match *command {
        Command::Pcie { state } => match state {
            Pcie::Down => Change::PcieDown,
            Pcie::Up => Change::PcieUp,
            Pcie::Stalled => Change::PcieStalled,
        },
        Command::Ethernet { state } => match state {
            Ethernet::Down => Change::EthernetDown,
            Ethernet::Up => Change::EthernetUp,
        },
    };
    let remedy = "give it the path of a node that `viaduct sim` prints";
    let node = std::env::var_os("VIADUCT_NIC").filter(|node| !node.is_empty());
    let node = node.with_context(|| format!("VIADUCT_NIC is not set; {remedy}"))?;
    cables::change(Path::new(&node), change).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::ConnectionRefused => {
            anyhow!("VIADUCT_NIC={node:?} is no node of a running simulation; {remedy}")
        }
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => {
            anyhow!("the simulation ended before the link had changed; see its own output")
        }
        _ => anyhow!("cannot change the link of VIADUCT_NIC={node:?} ({error}); {remedy}"),
    })
}
