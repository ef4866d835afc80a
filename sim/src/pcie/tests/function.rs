//! Configuration space, bus mastering and function resets.

use super::packets::bits;
use super::*;

/// The tag and the error code of each completion that has ended a read.
pub fn endings(bench: &Bench) -> Vec<(u64, u64)> {
    let descriptors = bench.completions.iter().map(|it| it.descriptor);
    let last = descriptors.filter(|it| bits(*it, 30, 30) == 1);
    last.map(|it| (bits(it, 71, 64), bits(it, 15, 12)))
        .collect()
}

#[test]
fn device_control_can_be_read_and_nothing_else() {
    for (extended_tags, control) in [(true, 0x2120), (false, 0x2020)] {
        let mut bench = Bench::new(HostModel {
            extended_tags,
            ..HostModel::REFERENCE
        });
        (bench.ports.cfg.mgmt_read, bench.ports.cfg.mgmt_addr) = (true, 0x1E);
        let answers = (0..8).filter_map(|_| {
            bench.cycle().unwrap();
            let cfg = &bench.ports.cfg;
            cfg.mgmt_read_write_done.then_some(cfg.mgmt_read_data)
        });
        assert_eq!(Vec::from_iter(answers), [control]);
        bench.ports.cfg.mgmt_addr = 1;
        let (function, dword) = (0, 1);
        let violation = Violation::ConfigurationRead { function, dword };
        assert_eq!(bench.cycle(), Err(violation));
    }
}

#[test]
fn requests_just_after_bus_mastering_has_gone_off_are_dropped_and_a_read_times_out() {
    let mut bench = Bench::reference();
    bench.bus.hosts[0].function.set_bus_master(0, false);
    bench.send(&write(BASE, &[9; 4])).unwrap();
    bench.send(&read(BASE, 4, 3)).unwrap();
    bench.wait(49_000).unwrap();
    assert_eq!(endings(&bench), []);
    bench.wait(2000).unwrap();
    assert_eq!(endings(&bench), [(3, 9)]);
    assert_eq!(bench.contents(0, 4), [0, 1, 2, 3]);
}

#[test]
fn a_function_reset_ends_each_open_read_once_and_lasts_until_the_card_is_done() {
    let mut bench = Bench::reference();
    bench.ports.rc.ready = false;
    // One has reached the PCIe block, one is on its way back, and one on its way to the host.
    for (tag, wait_ns) in [(1, 200), (2, 400), (3, 0)] {
        bench.send(&read(BASE, 512, tag)).unwrap();
        bench.wait(wait_ns).unwrap();
    }
    bench.bus.start_function_reset(bench.now, 0);
    bench.send(&read(BASE, 512, 4)).unwrap();
    bench.ports.rc.ready = true;
    bench.wait(2000).unwrap();
    assert_eq!(endings(&bench), [(1, 0), (2, 8), (3, 8), (4, 8)]);
    let cfg = &mut bench.ports.cfg;
    assert!(cfg.flr_in_process && cfg.function_status & 4 == 0 && !cfg.msix_enable);
    cfg.flr_done = true;
    bench.wait(8).unwrap();
    assert!(!bench.ports.cfg.flr_in_process);
}

#[test]
fn a_function_reset_must_end() {
    let mut bench = Bench::reference();
    bench.bus.start_function_reset(0, 0);
    assert_eq!(bench.wait(1_000_000), Ok(()));
    assert_eq!(
        bench.cycle(),
        Err(Violation::ResetUnfinished { limit_ms: 1 })
    );
}
