//! What the Tcl does when Vivado does not do as it was told.

use std::fs;

use viaduct_boards::{AS02MC04, U50};

use crate::rig::Project;

#[test]
fn unmet_timing_of_any_kind_leaves_no_image() {
    for (given, reason) in [
        ("setup -0.001", "setup slack is -0.001 ns"),
        ("hold -0.021", "hold slack is -0.021 ns"),
        ("pulse -0.305", "pulse width slack is -0.305 ns"),
        ("setup NA", "setup was not timed"),
        ("skew VIOLATED", "bus skew is too large"),
        ("unconstrained 12", "12 endpoints are unconstrained"),
        (
            "crossing {Timed (unsafe)}",
            "a path between unrelated clocks is unconstrained",
        ),
        ("summary {A new format}", "the summary cannot be read"),
    ] {
        let reason = format!("timing is not met, so there is no image: {reason}");
        Project::of(&AS02MC04).given(given).fails(&reason);
    }
    Project::of(&AS02MC04).given("setup 0.000").builds();
}

#[test]
fn pins_whose_clock_is_tied_off_do_not_fail_timing() {
    Project::of(&U50).given("tied_off 28").builds();
}

#[test]
fn a_failed_build_sets_the_earlier_image_aside() {
    let project = Project::of(&AS02MC04).builds();
    let earlier = fs::read(project.image()).unwrap();
    let project = project.given("bitstream {The disk is full}");
    project.fails("The disk is full");
    assert_eq!(
        fs::read(project.image().with_extension("bit.old")).unwrap(),
        earlier
    );
}

#[test]
fn another_release_is_named_and_can_be_tried() {
    for release in ["2024.2", "2025.21"] {
        let project = Project::of(&AS02MC04).given(&format!("release {release}"));
        project.fails(&format!(
            "this is Vivado {release}, and the scripts are for 2025.2"
        ));
        project.argument("any-release").builds();
    }
    Project::of(&AS02MC04).given("release 2025.2.1").builds();
}

#[test]
fn a_missing_cmac_licence_is_named_early_or_late() {
    let reason = "Vivado has no licence for cmac_usplus";
    let early = Project::of(&U50).given("licence design_linking");
    early.fails(reason);
    assert!(early.run("project.tcl").0, "a project needs no licence");
    let late =
        "bitstream {This design contains cells for which bitstream generation is not permitted}";
    Project::of(&U50).given(late).fails(reason);
    Project::of(&AS02MC04)
        .given("licence design_linking")
        .builds();
}

#[test]
fn an_ip_property_that_does_not_hold_stops_the_script() {
    let project = Project::of(&U50).given("ignores PF0_CLASS_CODE");
    project.fails("Vivado made PF0_CLASS_CODE of pcie4c_uscale_plus 'default' and not '020000'");

    let late = "X0Y15\n} {CORE {Ethernet PCS/PMA 64-bit}";
    let project = Project::of(&AS02MC04).edit("scripts/ip.tcl", "X0Y15\n", late);
    project.fails("Vivado made LINE_RATE of xxv_ethernet '' and not '10'");
}

#[test]
fn the_stand_in_refuses_what_it_does_not_know() {
    for (file, old, new, reason) in [
        (
            "build.tcl",
            "close_design",
            "shut_design",
            "invalid command name \"shut_design\"",
        ),
        (
            "build.tcl",
            "-jobs",
            "-threads",
            "unknown option '-threads'",
        ),
        (
            "project.tcl",
            "rtl/pcie.sv",
            "rtl/pci.sv",
            "there is no rtl/pci.sv",
        ),
        (
            "scripts/ip.tcl",
            "xxv_ethernet",
            "xxv_ether",
            "is not in the catalogue",
        ),
        (
            "scripts/ip.tcl",
            "GT_TYPE ",
            "GT_KIND ",
            "has no property CONFIG.GT_KIND",
        ),
        (
            "scripts/ip.tcl",
            "BASE-R\n",
            "BASE-X\n",
            "'BASE-X' is no value for CONFIG.BASE_R_KR",
        ),
        (
            "scripts/ip.tcl",
            "INCLUDE_SHARED_LOGIC   1",
            "",
            "unless INCLUDE_SHARED_LOGIC is set",
        ),
        (
            "constraints/board.xdc",
            "SPI_FALL_EDGE",
            "SPI_EDGE",
            "has no property",
        ),
    ] {
        Project::of(&AS02MC04).edit(file, old, new).fails(reason);
    }
}

#[test]
fn the_pcie_block_is_set_up_as_the_card_and_its_driver_expect() {
    let mut both = "vendor_id 1234, pf3_vendor_id 1234, axisten_if_enable_client_tag true, \
        extended_tag_field true, TL_PF_ENABLE_REG 4, acs_ext_cap_enable true"
        .to_owned();
    for n in 0..4 {
        both += &format!(
            ", PF{n}_DEVICE_ID 11E9, PF{n}_CLASS_CODE 020000, pf{n}_bar0_size 512, \
            pf{n}_bar0_scale Kilobytes, pf{n}_msix_enabled true, PF{n}_MSIX_CAP_TABLE_SIZE 03F, \
            PF{n}_MSIX_CAP_TABLE_OFFSET 2000, PF{n}_MSIX_CAP_PBA_OFFSET 3000"
        );
    }
    let wide = "PL_LINK_CAP_MAX_LINK_WIDTH X16, AXISTEN_IF_EXT_512_RC_4TLP_STRADDLE true, \
        AXISTEN_IF_EXT_512_CQ_STRADDLE false, AXISTEN_IF_EXT_512_RQ_STRADDLE false";
    let narrow = "PL_LINK_CAP_MAX_LINK_WIDTH X8, AXISTEN_IF_RC_STRADDLE true";
    for (board, own) in [(U50, wide), (AS02MC04, narrow)] {
        let settings = Project::of(&board).builds().result("settings.txt");
        for setting in both.split(", ").chain(own.split(", ")) {
            assert!(
                settings.contains(&format!("CONFIG.{setting}\n")),
                "{setting} in:\n{settings}"
            );
        }
    }
}
