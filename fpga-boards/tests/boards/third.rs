//! A board is one folder: this adds one to a copy of the crate, and builds its image.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use viaduct_boards::BOARDS;

use crate::rig::{Project, edit};

const WRITER: &str = r#"
fn main() {
    let folder = std::path::PathBuf::from(std::env::args_os().nth(1).unwrap());
    for (name, text) in viaduct_boards::Board::named("second-cage").unwrap().project() {
        std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.join(name), text).unwrap();
    }
}
"#;

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

fn copy(from: &Path, to: &Path) {
    run(Command::new("cp").arg("-R").args([from, to]));
}

#[test]
fn each_folder_is_a_board_of_the_same_name() {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("boards")).unwrap();
    let mut names: Vec<_> = folders.map(|folder| folder.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, Vec::from_iter(BOARDS.iter().map(|board| board.name)));
}

#[test]
fn one_new_folder_makes_a_board_that_builds() {
    let real = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    // The place is fixed, so that later runs compile only the copied crate.
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("third-board");
    let copied = kept.join("workspace");
    let _ = fs::remove_dir_all(&copied);
    fs::create_dir_all(&copied).unwrap();
    for entry in fs::read_dir(real).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), copied.join(entry.file_name()));
        match entry.file_name().to_str() {
            Some("fpga-boards" | "Cargo.toml" | "Cargo.lock") => copy(&from, &to),
            _ if from.join("Cargo.toml").exists() => symlink(from, to).unwrap(),
            _ => {}
        }
    }
    fs::write(copied.join("fpga-boards/examples/writer.rs"), WRITER).unwrap();

    // An AS02MC04 that uses its other cage.
    let folder = copied.join("fpga-boards/boards/second-cage");
    copy(&folder.with_file_name("as02mc04"), &folder);
    edit(&folder.join("board.rs"), "\"as02mc04\"", "\"second-cage\"");
    edit(&folder.join("ip.tcl"), "X0Y15", "X0Y14");
    for (old, new) in [("A4", "B2"), ("A3", "B1"), ("B7", "D7"), ("B6", "D6")] {
        edit(
            &folder.join("board.xdc"),
            &format!(" {old} "),
            &format!(" {new} "),
        );
    }

    let project = Project::empty("viaduct-second-cage");
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(&copied)
        .env("CARGO_TARGET_DIR", kept.join("target"));
    cargo.args([
        "run",
        "--offline",
        "-p",
        "viaduct-boards",
        "--example",
        "writer",
    ]);
    for profile in ["dev", "dev.package.\"*\""] {
        cargo.arg(format!("--config=profile.{profile}.opt-level=0"));
    }
    run(cargo.arg("--").arg(project.folder()));
    let project = project.builds();
    assert!(project.result("pins.txt").contains("sfp_rx_p B2\n"));
    assert!(
        project
            .result("settings.txt")
            .contains("LANE1_GT_LOC X0Y14\n")
    );
}
