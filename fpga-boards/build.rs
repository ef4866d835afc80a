//! Makes a board of each folder in `boards/`, so that a new one needs no change elsewhere.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=boards");
    let variable = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .ok_or(io::ErrorKind::NotFound)
    };
    let source = registry(&variable("CARGO_MANIFEST_DIR")?.join("boards"))?;
    fs::write(variable("OUT_DIR")?.join("boards.rs"), source)
}

/// Rust source with a constant for each board, named as its folder, and `BOARDS`.
fn registry(boards: &Path) -> io::Result<String> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(boards)? {
        folders.push(entry?.path());
    }
    folders.retain(|folder| folder.is_dir());
    folders.sort();

    let (mut source, mut constants) = (String::new(), Vec::new());
    for folder in folders {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let module = name.replace('-', "_");
        let constant = module.to_uppercase();
        let description = folder.join("board.rs");
        source += &format!("#[path = {description:?}]\nmod {module};\n");
        source += &format!("pub use {module}::BOARD as {constant};\n");
        constants.push(constant);
    }
    let constants = constants.join(", ");
    Ok(source + &format!("/// Every board.\npub const BOARDS: &[Board] = &[{constants}];\n"))
}
