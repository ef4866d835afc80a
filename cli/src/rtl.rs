//! `viaduct rtl`: the card as Verilog.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use viaduct_boards::{BOARDS, Board, TOP_MODULE, U50};

#[derive(clap::Args)]
pub struct Options {
    /// The directory for viaduct.v, whose top module is `viaduct`; it is made if need be
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The board whose table sizes the card gets
    #[arg(long, default_value = U50.name, value_parser = board)]
    board: Board,
}

pub fn run(options: &Options) -> Result<()> {
    let file = options.output.join(format!("{TOP_MODULE}.v"));
    fs::create_dir_all(&options.output)
        .and_then(|()| fs::write(&file, options.board.design().verilog))
        .map_err(|error| anyhow!("cannot write {file:?}: {error}; give -o another directory"))?;
    Ok(writeln!(io::stdout(), "{}", file.display())?)
}

fn board(name: &str) -> Result<Board> {
    let found = BOARDS.iter().find(|board| board.name == name);
    found.copied().ok_or_else(|| {
        let names: Vec<_> = BOARDS.iter().map(|board| board.name).collect();
        anyhow!("choose one of: {}", names.join(", "))
    })
}
