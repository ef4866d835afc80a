//! Points a command at the stand-ins in this folder, and at no real programmer.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The folder of the stand-in `vivado`, or of the stand-in `openFPGALoader` if `name` is `loader`.
pub fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../fpga-boards/tests/stand-ins")
        .join(name)
}

/// Puts only the stand-ins on PATH. `given` and `state` are as `card.tcl` describes them.
pub fn surround(command: &mut Command, state: &Path, given: &str) {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stand-ins");
    fs::create_dir_all(&cache).unwrap();
    command.env(
        "PATH",
        env::join_paths(["vivado", "loader"].map(folder)).unwrap(),
    );
    command.env_remove("XILINX_VIVADO");
    command.env("STAND_IN_PATH", env::var_os("PATH").unwrap());
    command.env("STAND_IN_CACHE", cache);
    command.env("STAND_IN_STATE", state);
    command.env("STAND_IN", given);
}
