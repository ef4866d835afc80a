//! Every path between two clocks of a card top goes through a constrained synchroniser.

use std::fs;
use std::process::{Command, Output};

use viaduct_boards::{AS02MC04, BOARDS, Board, Sizes, TOP_MODULE};
use viaduct_hw::emit::Design;
use viaduct_hw_tests::workspace;

/// The tables are all on one clock, and small ones are quicker to read.
fn design(board: Board) -> Design {
    let sizes = Sizes {
        vis: 16,
        regions: 64,
        cqs: 16,
        ..board.sizes
    };
    Board { sizes, ..board }.design()
}

fn check(verilog: &str, constraints: &str) -> Output {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("card.v"), verilog).unwrap();
    fs::write(directory.path().join("card.xdc"), constraints).unwrap();
    let mut command = Command::new(workspace().join("ci/synthesis/crossings.py"));
    command.args(["card.v", TOP_MODULE, "card.xdc"]);
    let output = command.current_dir(&directory).output();
    output.unwrap_or_else(|error| panic!("{command:?}: {error}; run `make setup`"))
}

#[test]
fn every_crossing_of_each_card_top_is_synchronised_and_constrained() {
    for board in BOARDS.iter().copied() {
        let design = design(board);
        let output = check(&design.verilog, &design.constraints());
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{}:\n{complaints}", board.name);

        // Frames cross each way, so a check that found neither has seen nothing.
        let listing = String::from_utf8_lossy(&output.stdout);
        for queue in ["cdc_rows (tx_clock)", "cdc_rows (rx_clock)"] {
            assert!(listing.contains(queue), "{}:\n{listing}", board.name);
        }
    }
}

#[test]
fn faults_planted_in_a_card_top_are_each_named() {
    let design = design(AS02MC04);
    let plant = |text: String, old, new| {
        assert!(text.contains(old), "there is no `{old}` to replace");
        text.replacen(old, new, 1)
    };
    let verilog = design.verilog.clone();
    let verilog = plant(verilog, "<= cdc_launch;", "<= ~cdc_launch;");
    let verilog = plant(verilog, "inner_reset = cdc_second", "inner_reset = reset");
    let verilog = plant(verilog, "updated ^ (updated >> 32'h1)", "updated");
    let constraints = plant(design.constraints(), "\nset_bus_skew", "\n#");

    let output = check(&verilog, &constraints);
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success());
    for expected in [
        "has logic before its synchroniser",
        "has no synchroniser",
        "can change in several bits at once",
        "has no set_bus_skew",
    ] {
        assert!(complaints.contains(expected), "{expected}:\n{complaints}");
    }
}
