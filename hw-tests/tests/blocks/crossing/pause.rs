//! The timer of pauses, and the gate that it closes.

use std::sync::LazyLock;

use viaduct_hw::net::PauseTimer;
use viaduct_hw_tests::{Bench, Model};

use super::rig::{RATIOS, Rig};

/// A cycle of the core carries four bits for each Gb/s, and a quantum is 512.
fn cycles_of(quanta: u16, gbps: u64) -> u64 {
    (512 * u64::from(quanta)).div_ceil(4 * gbps)
}

fn timer(gbps: u64) -> Bench {
    static MODEL: LazyLock<Model> = LazyLock::new(|| Model::new(PauseTimer::default));
    let mut bench = Bench::of(&MODEL);
    bench.set("gbps", gbps);
    bench.set("link_up", true);
    bench.tick();
    bench
}

fn ask(bench: &mut Bench, quanta: u16) {
    bench.set("request.quanta", quanta);
    bench.set("request.valid", true);
    bench.tick();
    bench.set("request.valid", false);
    bench.tick();
}

/// The cycles of pause that are left, in none of which the simulator may stop the clock.
fn remainder(bench: &mut Bench) -> u64 {
    let start = bench.cycle();
    bench.run_until(1 << 20, |bench| {
        assert_ne!(bench.flag("paused"), bench.flag("idle"));
        bench.flag("idle")
    });
    bench.cycle() - start
}

#[test]
fn a_pause_lasts_for_its_quanta_at_the_ports_rate() {
    for (gbps, longest) in [(10, 0x0801), (100, 0xFFFF)] {
        let mut bench = timer(gbps);
        for quanta in [0, 1, 2, 25, 0x0123, longest] {
            ask(&mut bench, quanta);
            assert_eq!(remainder(&mut bench), cycles_of(quanta, gbps), "{quanta}");
        }
    }
}

#[test]
fn a_pause_replaces_the_last_waits_for_the_mac_and_ends_with_the_link() {
    let mut bench = timer(10);
    for (first, second) in [(0xFFFF, 0), (1000, 5), (5, 20)] {
        ask(&mut bench, first);
        ask(&mut bench, second);
        assert_eq!(remainder(&mut bench), cycles_of(second, 10));
    }

    bench.set("sending", true);
    ask(&mut bench, 5);
    bench.run(500);
    bench.set("sending", false);
    assert_eq!(remainder(&mut bench), cycles_of(5, 10) + 1);

    ask(&mut bench, 0xFFFF);
    bench.set("link_up", false);
    assert!(remainder(&mut bench) < 3);
}

#[test]
fn a_pause_that_goes_on_for_67_ms_is_a_storm_until_it_ends() {
    let mut bench = timer(100);
    let mut now = u32::MAX - 5_000_000;
    for _ in 0..2 {
        bench.set("now", now);
        let mut onsets = Vec::new();
        for ms in 1..=100 {
            ask(&mut bench, 0xFFFF);
            now = now.wrapping_add(250_000);
            bench.set("now", now);
            for _ in 0..4 {
                bench.tick();
                onsets.extend(bench.flag("storm_begins").then_some(ms));
            }
            assert_eq!(bench.flag("storm"), ms >= 68, "{ms}");
        }
        assert_eq!(onsets, [68]);
        ask(&mut bench, 0);
        bench.run(2);
        assert!(!bench.flag("storm"));
    }
}

#[test]
fn a_pause_stops_frames_only_between_two_and_loses_none() {
    for periods in RATIOS {
        let mut rig = Rig::new(periods);
        let frames = Vec::from_iter((0..60).map(|_| {
            let length = rig.some_length();
            rig.send(length).padded()
        }));
        while rig.to_mac.frames.len() < frames.len() {
            let cycles = rig.rng.u64(1..60);
            rig.run(cycles);
            rig.bench.set("paused", true);
            rig.run(20);
            rig.run_until(1000, |rig| !rig.bench.flag("sending"));
            let sent = rig.to_mac.frames.len();
            rig.run(100);
            assert!(!rig.to_mac.mid_frame());
            assert_eq!(rig.to_mac.frames.len(), sent);
            assert!(sent == frames.len() || rig.bench.flag("busy"));
            rig.bench.set("paused", false);
        }
        assert_eq!(rig.to_mac.take(), frames);
    }
}
