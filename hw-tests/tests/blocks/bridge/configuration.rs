//! The `cfg_` ports.

use viaduct_hw::bridge::Configuration;
use viaduct_hw_tests::{Bench, rng};

#[test]
fn only_the_bits_of_function_0_count() {
    let (mut bench, mut rng) = (Bench::new(|| Configuration::new(8)), rng());
    for _ in 0..100 {
        // Each port, its width, and the bits of it that make an output.
        for (port, width, output, low, mask) in [
            ("cfg_max_payload", 2, "max_payload", 0, 3),
            ("cfg_max_read_req", 3, "max_read_req", 0, 7),
            ("cfg_function_status", 16, "bus_master", 2, 1),
            ("cfg_interrupt_msix_enable", 4, "msix_enable", 0, 1),
            ("cfg_interrupt_msix_mask", 4, "msix_mask", 0, 1),
            ("cfg_flr_in_process", 4, "flr", 0, 1),
            ("flr_done", 1, "cfg_flr_done", 0, 1),
        ] {
            let value = rng.u64(..1 << width);
            bench.set(port, value);
            bench.tick();
            assert_eq!(bench.get(output), value >> low & mask, "{output}");
        }
    }
}

#[test]
fn the_link_is_given_in_lanes_and_generations() {
    let mut bench = Bench::new(|| Configuration::new(8));
    for (width, lanes) in [1, 2, 4, 8, 16].into_iter().enumerate() {
        for (speed, generation) in [1, 2, 3].into_iter().enumerate() {
            bench.set("cfg_negotiated_width", width);
            bench.set("cfg_current_speed", speed);
            bench.tick();
            assert_eq!(bench.bytes("bus"), [lanes, generation, 8, 3, 0, 0, 0, 0]);
        }
    }
}

#[test]
fn extended_tags_follow_device_control() {
    let (mut bench, mut rng) = (Bench::new(|| Configuration::new(8)), rng());
    let mut extended = false;
    for _ in 0..40 {
        bench.run_until(64, |bench| bench.flag("cfg_mgmt_read"));
        // The capability is at 0x70, and Device Control at 8 within it.
        for _ in 0..rng.usize(1..100) {
            assert_eq!(bench.get("cfg_mgmt_addr"), 0x78 / 4);
            assert_eq!(bench.get("cfg_mgmt_function_number"), 0);
            bench.set("cfg_mgmt_read_data", rng.u32(..));
            bench.tick();
            assert!(bench.flag("cfg_mgmt_read"), "the read was withdrawn");
            assert_eq!(bench.flag("extended_tags"), extended);
        }
        extended = bench.get("cfg_mgmt_read_data") & 0x100 != 0;
        bench.set("cfg_mgmt_read_write_done", true);
        bench.tick();
        bench.set("cfg_mgmt_read_write_done", false);
        assert!(!bench.flag("cfg_mgmt_read"));
        assert_eq!(bench.flag("extended_tags"), extended);
    }
}
