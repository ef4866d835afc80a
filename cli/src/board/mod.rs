//! `viaduct board`: from the RTL to a card that runs it.

mod backup;
mod build;
mod bus;
mod flash;
mod programmer;
mod project;
mod tool;

use std::fmt::Display;
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Result, anyhow};
use tempfile::NamedTempFile;
use viaduct_boards::{BOARDS, Board};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the boards
    List,
    /// Write a board's Vivado project, which needs nothing outside its directory
    Project(project::Options),
    /// Write a board's project and build its image with Vivado; fails on unmet timing
    Build(build::Options),
    /// Load an image over JTAG until power-off, or write it to the card's flash
    Flash(flash::Options),
}

pub fn run(command: &Command) -> Result<()> {
    match command {
        Command::List => list(),
        Command::Project(options) => project::run(options),
        Command::Build(options) => build::run(options),
        Command::Flash(options) => flash::run(options),
    }
}

fn list() -> Result<()> {
    let mut out = io::stdout();
    for board in BOARDS {
        let (name, title, part) = (board.name, board.title, board.part.name);
        let (lanes, rate, vis) = (board.pcie_lanes(), board.line_rate(), board.sizes.vis);
        let links = format!("PCIe Gen3 x{lanes}, {rate}G Ethernet");
        writeln!(out, "{name:<10} {title}: {part}, {links}, {vis} VIs")?;
    }
    Ok(())
}

/// Reads a board's name on the command line.
pub fn named(name: &str) -> Result<Board> {
    Board::named(name).ok_or_else(|| {
        let names: Vec<_> = BOARDS.iter().map(|board| board.name).collect();
        anyhow!("choose one of: {}", names.join(", "))
    })
}

/// Reports progress. A reader that has gone must not stop a build, or a write to flash.
fn tell(line: impl Display) {
    let _ = writeln!(io::stdout(), "{line}");
}

/// A file that can be renamed to `path` once it is whole.
fn draft_of(path: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(0o666));
    builder.tempfile_in(path.parent().unwrap_or(path))
}
