//! What Verilator and Yosys find in the generated Verilog.

use std::fs;
use std::process::Command;

use viaduct_boards::{BOARDS, TOP_MODULE};
use viaduct_hw::emit::{Design, elaborate};
use viaduct_hw::prelude::*;

const VERILATOR_WAIVERS: &[&str] = &[
    // Every `x + 1` raises it. The lint of the syntax tree finds the widths that matter.
    "WIDTH",
    // All modules share one file.
    "DECLFILENAME",
    // Each module declares every variant of the enums that it uses.
    "UNUSEDPARAM",
    // A child may have a signal of its own name, or of its parent's.
    "VARHIDDEN",
    // A parent need not read every output or field of its children.
    "UNUSEDSIGNAL",
];

/// Runs `command` beside `card.v`. If it fails, returns what it printed.
fn check(design: &Design, command: &mut Command) -> Result<(), String> {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("card.v"), &design.verilog).unwrap();
    let output = command.current_dir(&directory).output();
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}; run `make setup`"));
    if output.status.success() {
        return Ok(());
    }
    Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

fn verilator(design: &Design) -> Result<(), String> {
    let mut command = Command::new("verilator");
    command.args(["--lint-only", "-Wall", "--top-module", TOP_MODULE, "card.v"]);
    command.args(VERILATOR_WAIVERS.iter().map(|name| format!("-Wno-{name}")));
    check(design, &mut command)
}

fn yosys(design: &Design) -> Result<(), String> {
    let script = format!(
        "read_verilog card.v; hierarchy -check -top {TOP_MODULE}; proc; opt_clean; \
         select -assert-none t:$dlatch %co:+[Q] w:* %i; flatten; check -assert"
    );
    check(design, Command::new("yosys").args(["-q", "-p", &script]))
}

#[test]
fn verilator_finds_nothing_in_the_card() {
    for (name, design) in crate::DESIGNS.iter() {
        verilator(design).unwrap_or_else(|log| panic!("{name}:\n{log}"));
    }
}

#[test]
fn the_card_has_no_latch_loop_or_undriven_net() {
    // The others differ from these only in their sizes.
    for (name, design) in &crate::DESIGNS[..BOARDS.len()] {
        yosys(design).unwrap_or_else(|log| panic!("{name}:\n{log}"));
    }
}

#[derive(LogicBlock, Default)]
struct Latch {
    enable: Signal<In, Bit>,
    data: Signal<In, Bit>,
    held: Signal<Out, Bit>,
}

impl Logic for Latch {
    #[hdl_gen]
    fn update(&mut self) {
        if self.enable.val() {
            self.held.next = self.data.val();
        }
    }
}

#[test]
fn verilator_and_yosys_both_name_a_latch() {
    let design = elaborate(TOP_MODULE, Latch::default);
    let log = verilator(&design).unwrap_err();
    assert!(log.contains("LATCH") && log.contains("held"), "{log}");
    let log = yosys(&design).unwrap_err();
    assert!(log.contains("viaduct/held"), "{log}");
}

#[derive(LogicBlock, Default)]
struct Inverter {
    given: Signal<In, Bit>,
    inverse: Signal<Out, Bit>,
}

impl Logic for Inverter {
    #[hdl_gen]
    fn update(&mut self) {
        self.inverse.next = !self.given.val();
    }
}

#[derive(LogicBlock, Default)]
struct Ring {
    level: Signal<Out, Bit>,
    inverter: Inverter,
}

impl Logic for Ring {
    #[hdl_gen]
    fn update(&mut self) {
        self.inverter.given.next = self.inverter.inverse.val();
        self.level.next = self.inverter.inverse.val();
    }
}

#[test]
fn yosys_finds_a_loop_that_crosses_modules() {
    let log = yosys(&elaborate(TOP_MODULE, Ring::default)).unwrap_err();
    assert!(log.contains("logic loop"), "{log}");
}
