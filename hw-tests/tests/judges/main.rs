//! Starts the cocotb benches of `hw-tests/judges`, which `docs/judges.md` describes.

mod facts;
mod mac;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use viaduct_boards::{AS02MC04, Board, Sizes, U50};
use viaduct_hw::emit::{Design, elaborate};
use viaduct_hw_tests::{python, seed, workspace};

const CARD_BENCHES: &[&str] = &[
    "transfer_bench",
    "pcie_bench",
    "port_bench",
    "extension_bench",
    "adapter_bench",
];

/// The command that runs `benches` on a design, in a folder called `name`.
fn judges(name: &str, design: &Design, benches: &[&str]) -> Command {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("judges");
    let folder = folder.join(name);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("design.v"), &design.verilog).unwrap();
    fs::write(folder.join("facts.json"), facts::of(name, design)).unwrap();
    let mut command = Command::new(python());
    command.arg(workspace().join("hw-tests/judges/run.py"));
    command.arg(&design.top.name).arg(folder).args(benches);
    command.arg(format!("--seed={}", seed()));
    command.stdin(Stdio::null());
    command
}

/// Whether the benches passed, and all that they printed.
fn verdict(command: &mut Command) -> (bool, String) {
    let output = command.output().expect("Python starts: run `make setup`");
    let text = [output.stdout, output.stderr].concat();
    let text = String::from_utf8_lossy(&text).into_owned();
    (output.status.success(), text)
}

fn pass(name: &str, design: &Design, benches: &[&str]) {
    let (passed, text) = verdict(&mut judges(name, design, benches));
    println!("{text}");
    assert!(passed, "the judges fail the design called {name}");
}

fn card_passes(board: Board, benches: &[&str]) {
    let sizes = Sizes {
        // No power of two, so that a row beyond the last reads as unknown.
        vis: 12,
        regions: 16,
        cqs: 16,
        ..board.sizes
    };
    pass(board.name, &Board { sizes, ..board }.design(), benches);
}

#[test]
fn the_u50_card_top_passes() {
    card_passes(U50, CARD_BENCHES);
}

#[test]
fn the_as02mc04_card_top_passes() {
    card_passes(AS02MC04, &[CARD_BENCHES, &["line_rate_bench"]].concat());
}

#[test]
fn the_10g_mac_passes() {
    pass("mac", &elaborate("mac", mac::Mac::default), &["mac_bench"]);
}

#[test]
fn a_bench_that_runs_no_test_fails() {
    let mut command = judges("none", &elaborate("mac", mac::Mac::default), &["mac_bench"]);
    let (passed, text) = verdict(command.env("COCOTB_TEST_FILTER", "no_such_test"));
    assert!(!passed && text.contains("ran no test"), "{text}");
}
