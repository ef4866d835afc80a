//! Writes each board's card top, or one board's, as `DIRECTORY/BOARD.v`, for `make synth`. Unlike
//! `viaduct rtl`, this builds without the simulator.
//!
//! It prints a line for each: the board, its part, and the part's LUTs, block RAMs and UltraRAMs.

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use viaduct_boards::{BOARDS, Board};

fn named(name: &str) -> Result<Board, String> {
    Board::named(name).ok_or_else(|| {
        let names: Vec<_> = BOARDS.iter().map(|board| board.name).collect();
        let names = names.join(", ");
        format!("there is no board {name:?}; set BOARD to one of: {names}")
    })
}

fn run() -> Result<(), String> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (directory, boards) = match &arguments[..] {
        [directory] => (directory, BOARDS.to_vec()),
        [directory, name] => (directory, vec![named(name)?]),
        _ => return Err("the arguments are DIRECTORY [BOARD]".to_owned()),
    };
    for board in boards {
        let path = Path::new(directory).join(format!("{}.v", board.name));
        let written = fs::write(&path, board.design().verilog);
        written.map_err(|error| format!("{}: {error}", path.display()))?;
        let part = board.part;
        println!(
            "{} {} {} {} {}",
            board.name, part.name, part.luts, part.block_rams, part.ultra_rams
        );
    }
    Ok(())
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("synth: {message}");
            ExitCode::FAILURE
        }
    }
}
