//! The pins that each design ends up with, against the cards' published pinouts.

use std::collections::BTreeSet;

use viaduct_boards::{AS02MC04, Board, U50};

use crate::rig::Project;

// For each lane: receive P and N, then transmit P and N.
const U50_PCIE: &str = "\
    AL2 AL1 Y5 Y4, AM4 AM3 AA7 AA6, AK4 AK3 AB5 AB4, AN2 AN1 AC7 AC6, \
    AP4 AP3 AD5 AD4, AR2 AR1 AF5 AF4, AT4 AT3 AE7 AE6, AU2 AU1 AH5 AH4, \
    AV4 AV3 AG7 AG6, AW2 AW1 AJ7 AJ6, BA2 BA1 AL7 AL6, BC2 BC1 AM9 AM8, \
    AY4 AY3 AN7 AN6, BB4 BB3 AP9 AP8, BD4 BD3 AR7 AR6, BE6 BE5 AT9 AT8";
const U50_QSFP: &str = "J45 J46 D42 D43, G45 G46 C40 C41, F43 F44 B42 B43, E45 E46 A40 A41";
const AS02MC04_PCIE: &str = "\
    P2 P1 R5 R4, T2 T1 U5 U4, V2 V1 W5 W4, Y2 Y1 AA5 AA4, \
    AB2 AB1 AC5 AC4, AD2 AD1 AD7 AD6, AE4 AE3 AE9 AE8, AF2 AF1 AF7 AF6";

const U50_OTHERS: &str = "\
    pcie_refclk_p AF9, pcie_refclk_n AF8, pcie_reset_n AW27 LVCMOS18, hbm_cattrip J18 LVCMOS18, \
    free_clock_p BB18 LVDS, free_clock_n BC18 LVDS, qsfp_refclk_p N36, qsfp_refclk_n N37, \
    led_activity E18 LVCMOS18, led_link E16 LVCMOS18, led_heartbeat F17 LVCMOS18, \
    clock pcie_refclk_p 10.000, clock free_clock_p 10.000, clock qsfp_refclk_p 6.206";
const AS02MC04_OTHERS: &str = "\
    pcie_refclk_p T7, pcie_refclk_n T6, pcie_reset_n A9 LVCMOS33, \
    free_clock_p E18 LVDS, free_clock_n D18 LVDS, sfp_refclk_p K7, sfp_refclk_n K6, \
    sfp_rx_p A4, sfp_rx_n A3, sfp_tx_p B7, sfp_tx_n B6, \
    led_activity_n B12 LVCMOS33, led_link_n A12 LVCMOS33, led_heartbeat_n B9 LVCMOS33, \
    clock pcie_refclk_p 10.000, clock free_clock_p 10.000, clock sfp_refclk_p 6.400";

fn check(board: &Board, links: &[(&str, &str)], others: &str) {
    let mut expected: BTreeSet<_> = others.split(", ").map(str::to_owned).collect();
    for (link, lanes) in links {
        for (lane, pins) in lanes.split(", ").enumerate() {
            let ports = ["rx_p", "rx_n", "tx_p", "tx_n"].iter().zip(pins.split(' '));
            expected.extend(ports.map(|(port, pin)| format!("{link}_{port}[{lane}] {pin}")));
        }
    }
    let found = Project::of(board).builds().result("pins.txt");
    let found = found.lines().map(str::to_owned).collect();
    let differences: Vec<_> = expected.symmetric_difference(&found).collect();
    assert!(differences.is_empty(), "{differences:?}");
}

#[test]
fn the_u50_has_its_published_pins_and_clocks() {
    check(&U50, &[("pcie", U50_PCIE), ("qsfp", U50_QSFP)], U50_OTHERS);
}

#[test]
fn the_as02mc04_has_its_published_pins_and_clocks() {
    check(&AS02MC04, &[("pcie", AS02MC04_PCIE)], AS02MC04_OTHERS);
}
