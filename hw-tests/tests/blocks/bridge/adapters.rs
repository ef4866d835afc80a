//! The `cfg_` ports of functions 1 to 8.

use viaduct_hw::bridge::AdapterConfiguration;
use viaduct_hw_tests::{Bench, rng};

#[test]
fn each_adapter_has_the_bits_of_its_own_function() {
    let (mut bench, mut rng) = (Bench::new(AdapterConfiguration::default), rng());
    for _ in 0..100 {
        // Each output, and for both kinds of function the port, the bits of each, and which counts.
        for (output, physical, virtual_one) in [
            (
                "bus_master",
                ("cfg_function_status", 4, 2),
                ("cfg_vf_status", 2, 1),
            ),
            (
                "msix_enable",
                ("cfg_interrupt_msix_enable", 1, 0),
                ("cfg_interrupt_msix_vf_enable", 1, 0),
            ),
            (
                "msix_mask",
                ("cfg_interrupt_msix_mask", 1, 0),
                ("cfg_interrupt_msix_vf_mask", 1, 0),
            ),
            (
                "flr",
                ("cfg_flr_in_process", 1, 0),
                ("cfg_vf_flr_in_process", 1, 0),
            ),
        ] {
            let mut by_function = Vec::new();
            for (count, (port, stride, bit)) in [(4, physical), (5, virtual_one)] {
                let value = rng.u64(..1 << (count * stride));
                bench.set(port, value);
                by_function.extend((0..count).map(|index| value >> (stride * index + bit) & 1));
            }
            bench.tick();
            let seen = bench.get(&format!("adapters.{output}"));
            let seen: Vec<_> = (0..8).map(|adapter| seen >> adapter & 1).collect();
            assert_eq!(seen, by_function[1..], "{output}");
        }
    }
}

#[test]
fn resets_that_end_together_are_each_answered_once() {
    let mut bench = Bench::new(AdapterConfiguration::default);
    for done in 0..=255_u64 {
        bench.set("flr_done", done);
        let mut named = Vec::new();
        for _ in 0..8 {
            bench.tick();
            assert_eq!(bench.get("cfg_flr_done"), (done & 7) << 1);
            if bench.flag("cfg_vf_flr_done") {
                named.push(bench.get("cfg_vf_flr_func_num"));
            }
        }
        named.sort_unstable();
        let finished = (4..=8).filter(|function| done >> (function - 1) & 1 == 1);
        assert_eq!(named, finished.collect::<Vec<_>>());
        bench.set("flr_done", 0);
        bench.tick();
    }
}
