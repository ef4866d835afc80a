//! `viaduct board project`: writes a Vivado project, and replaces only files that it wrote itself.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use viaduct_boards::Board;
use viaduct_boards::project::VIVADO_RELEASE;

use super::{draft_of, tell};

/// The record of what was written: a line for each file, with its checksum.
const RECORD: &str = ".viaduct-files";

/// What a build adds to the directory, and replaces, after the board's stem.
const OUTPUTS: [&str; 4] = ["work", "log", "bit", "bit.old"];

#[derive(clap::Args)]
pub struct Options {
    /// The board; `viaduct board list` names them
    #[arg(value_parser = super::named)]
    board: Board,
    /// The project's directory; it is made if need be
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn run(Options { board, output }: &Options) -> Result<()> {
    write(board, output)?;
    tell(format_args!(
        "wrote the project for the {} to {output:?}\n\
         to build it with Vivado {VIVADO_RELEASE}, run there: vivado -mode batch -source build.tcl",
        board.title
    ));
    Ok(())
}

/// Writes the project, or else nothing. The directory is locked while the result is kept.
pub fn write(board: &Board, directory: &Path) -> Result<File> {
    let unwritable =
        |path: &Path, error| anyhow!("cannot write {path:?}: {error}; give -o another directory");
    let lock = fs::create_dir_all(directory).and_then(|()| File::open(directory));
    let lock = lock.map_err(|error| unwritable(directory, error))?;
    // Some network file systems have no locks, and are used without.
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        bail!("a build is running in {directory:?}; wait for it, or give -o another directory");
    }

    let record = directory.join(RECORD);
    let earlier = fs::read_to_string(&record).unwrap_or_default();
    let mut lines: HashSet<String> = earlier.lines().map(str::to_owned).collect();
    let outputs = format!("outputs {}", board.stem());
    for suffix in OUTPUTS {
        let path = directory.join(format!("{}.{suffix}", board.stem()));
        if path.symlink_metadata().is_ok() && !lines.contains(&outputs) {
            bail!("a build would replace {path:?}; move it away, or give -o another directory");
        }
    }
    lines.insert(outputs);

    let files = board.project();
    for (name, text) in &files {
        lines.insert(line(name, text.as_bytes()));
        let path = directory.join(name);
        let ours = match path.symlink_metadata() {
            Ok(found) => {
                found.is_file()
                    && fs::read(&path).is_ok_and(|old| lines.contains(&line(name, &old)))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => true,
            Err(error) => return Err(unwritable(&path, error)),
        };
        if !ours {
            bail!(
                "{path:?} is yours, or has been edited; move it away, or give -o another \
                 directory. To build an edited project, run its build.tcl in Vivado"
            );
        }
    }

    // The record goes first and keeps its old lines, so a write that is cut short can be repeated.
    let mut lines = Vec::from_iter(lines);
    lines.sort();
    for (name, text) in [(RECORD, lines.join("\n") + "\n")].into_iter().chain(files) {
        let path = directory.join(name);
        replace(&path, &text).map_err(|error| unwritable(&path, error))?;
    }
    Ok(lock)
}

fn line(name: &str, content: &[u8]) -> String {
    format!("{name} {:08x}", crc32fast::hash(content))
}

fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = draft_of(path)?;
    fs::write(&file, text)?;
    file.persist(path)?;
    Ok(())
}
