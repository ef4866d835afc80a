//! The top levels and their constraints, and the rules that protect each card.

use viaduct_boards::{AS02MC04, BOARDS, U50};

use crate::rig::Project;

const TOP: &str = "rtl/top.sv";
const PINS: &str = "constraints/board.xdc";

#[test]
fn every_board_builds() {
    for board in BOARDS {
        Project::of(board).builds();
    }
}

#[test]
fn inputs_are_pulled_and_biased_as_each_card_needs() {
    let reset = "pcie_reset_n PULLTYPE PULLUP";
    let u50 = [
        reset,
        "hbm_cattrip PULLTYPE PULLDOWN",
        "free_clock_p DQS_BIAS TRUE",
    ];
    for (board, wanted) in [(U50, &u50[..]), (AS02MC04, &[reset])] {
        let settings = Project::of(&board).builds().result("settings.txt");
        for setting in wanted {
            assert!(settings.lines().any(|line| line == *setting), "{setting}");
        }
    }
}

#[test]
fn a_top_level_that_does_not_match_its_modules_is_caught() {
    for (file, old, new, reason) in [
        (
            TOP,
            ".drp_we                 (1'b0)",
            ".drp_wee(1'b0)",
            "drp_wee",
        ),
        (
            TOP,
            ".drp_en                 (1'b0),",
            "",
            "the input drp_en of ethernet is not tied",
        ),
        (
            TOP,
            ".skipped ('0)",
            ".skipped ()",
            "the input skipped of card is not tied",
        ),
        (TOP, "(56'd0)", "(64'd0)", "WIDTH"),
        (TOP, "wire [136:0]", "wire [135:0]", "m_axis_rq_tuser"),
        (TOP, ".usr_tx_reset(tx_reset),", "", "tx_reset"),
        (
            TOP,
            ".usr_tx_reset(tx_reset)",
            ".usr_tx_reset(tx_reset), .tx_unfout(tx_reset)",
            "tx_reset",
        ),
        (
            "rtl/pcie.sv",
            ".cfg_link_training_enable  (1'b1),",
            "",
            "cfg_link_training_enable of pcie/block",
        ),
    ] {
        Project::of(&U50).edit(file, old, new).fails(reason);
    }
}

#[test]
fn a_port_with_no_pin_or_a_wrong_kind_is_caught() {
    for (old, new, reason) in [
        (
            "set_property PACKAGE_PIN AF6 ",
            "# ",
            "the port pcie_tx_n[7] has no pin",
        ),
        (
            "PACKAGE_PIN B9 ",
            "PACKAGE_PIN A12 ",
            "pin A12 has two ports",
        ),
        (
            "A9 IOSTANDARD LVCMOS33",
            "A9",
            "pcie_reset_n has no IOSTANDARD",
        ),
        (
            "PACKAGE_PIN K7 ",
            "-dict {PACKAGE_PIN K7 IOSTANDARD LVDS}",
            "takes no IOSTANDARD",
        ),
        (
            "create_clock -name sfp_refclk",
            "#",
            "1 register pins have no clock",
        ),
    ] {
        Project::of(&AS02MC04).edit(PINS, old, new).fails(reason);
    }
}

#[test]
fn a_constraint_that_names_nothing_is_caught() {
    let (timing, crossings) = ("constraints/timing.xdc", "constraints/viaduct.xdc");
    for (file, old, new, reason) in [
        (
            PINS,
            "{pcie_rx_p[7]}",
            "{pcie_rx_p[8]}",
            "no port matches 'pcie_rx_p[8]'",
        ),
        (PINS, "led_*", "lamp_*", "no port matches 'lamp_*'"),
        (
            timing,
            "get_clocks free_clock",
            "get_clocks init_clk",
            "no clock matches 'init_clk'",
        ),
        (
            timing,
            "ethernet/sys_reset",
            "pcs/sys_reset",
            "no pin matches 'pcs/sys_reset'",
        ),
        (
            timing,
            "rx_clk_out_0",
            "rx_core_clk_0",
            "no clock leaves by the pin",
        ),
        (
            crossings,
            "cdc_first_reg",
            "cdc_third_reg",
            "no cell matches",
        ),
        (
            crossings,
            "cdc_caught_reg*/PRE",
            "cdc_first_reg*/PRE",
            "no pin matches",
        ),
        (
            "project.tcl",
            "set_property SCOPED_TO_REF",
            "#",
            "viaduct.xdc: no ",
        ),
        (PINS, "# PCIe\n", "if 1 {}\n", "invalid command name \"if\""),
    ] {
        Project::of(&AS02MC04).edit(file, old, new).fails(reason);
    }
}

#[test]
fn the_u50_is_not_built_unless_cattrip_is_held_low() {
    let reason = "pin J18 is not driven with a constant 0";
    let assignment = "assign hbm_cattrip = 1'b0;";
    for driver in ["1'b1", "led_link"] {
        let new = format!("assign hbm_cattrip = {driver};");
        Project::of(&U50).edit(TOP, assignment, &new).fails(reason);
    }
    Project::of(&U50).edit(PINS, "J18", "J19").fails(reason);
    Project::of(&U50)
        .edit(TOP, assignment, "")
        .edit(TOP, ",\n\n    output wire        hbm_cattrip", "")
        .edit(PINS, "set_property -dict {PACKAGE_PIN J18", "# {")
        .fails(reason);
}

#[test]
fn no_board_is_built_with_a_port_on_a_forbidden_pin() {
    for (board, led, forbidden) in [
        (U50, "F17", &["F20", "J16", "L19"][..]),
        (AS02MC04, "B12", &["G9", "G10", "J14", "J15"]),
    ] {
        for pin in forbidden {
            let project = Project::of(&board).edit(PINS, led, pin);
            project.fails(&format!("is on pin {pin}, which must be left alone"));
        }
    }
}

#[test]
fn no_board_is_built_without_over_temperature_shutdown() {
    let setting = "set_property BITSTREAM.CONFIG.OVERTEMPSHUTDOWN ENABLE";
    for board in BOARDS {
        for new in [
            "#",
            "set_property BITSTREAM.CONFIG.OVERTEMPSHUTDOWN DISABLE",
        ] {
            let project = Project::of(board).edit(PINS, setting, new);
            project.fails("over-temperature shutdown is off");
        }
    }
}

#[test]
fn a_rule_that_is_broken_only_in_implementation_is_caught() {
    let late = "set_property PACKAGE_PIN F20 [get_ports led_link]\nset_clock_groups";
    let project = Project::of(&U50).edit("constraints/timing.xdc", "set_clock_groups", late);
    project.fails("is on pin F20");
}
