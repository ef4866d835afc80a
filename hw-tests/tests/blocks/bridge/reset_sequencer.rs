//! When a reset takes place. The system tests reset whole cards.

use viaduct_hw::reset::ResetSequencer;
use viaduct_hw_tests::{Bench, rng};

const PATIENCE: u64 = 300;

fn bench() -> Bench {
    Bench::new(|| ResetSequencer::with_patience(PATIENCE))
}

/// Runs for `cycles`, in which the core is closed and not reset.
#[track_caller]
fn waits(bench: &mut Bench, cycles: u64) {
    for _ in 0..cycles {
        bench.tick();
        assert!(bench.flag("closed") && !bench.flag("now"));
        assert!(!bench.flag("idle") && !bench.flag("flr_done"));
    }
}

/// Runs through the reset, which must come in the next cycle.
#[track_caller]
fn resets(bench: &mut Bench) {
    bench.tick();
    assert!(bench.flag("now") && bench.flag("closed"));
    bench.tick();
    bench.set("asked", false);
    assert!(!bench.flag("now") && !bench.flag("closed"));
}

#[test]
fn it_waits_for_a_cycle_with_no_read_in_flight_and_no_tlp_half_way() {
    let (mut bench, mut rng) = (bench(), rng());
    for _ in 0..50 {
        bench.run(rng.u64(..5));
        assert!(bench.flag("idle") && !bench.flag("closed"));
        bench.set("asked", true);
        for _ in 0..rng.u64(1..PATIENCE) {
            let obstacles = rng.u8(1..4);
            bench.set("awaiting", obstacles & 1);
            bench.set("busy", obstacles >> 1);
            waits(&mut bench, 1);
        }
        bench.set("awaiting", false);
        bench.set("busy", false);
        resets(&mut bench);
        assert!(bench.flag("keep_vectors") && !bench.flag("flr_done"));
    }
}

#[test]
fn it_gives_up_on_a_read_but_never_cuts_a_tlp() {
    let mut bench = bench();
    bench.set("awaiting", true);
    for _ in 0..2 {
        bench.set("asked", true);
        waits(&mut bench, PATIENCE + 2);
        resets(&mut bench);

        bench.set("asked", true);
        bench.set("busy", true);
        waits(&mut bench, 3 * PATIENCE);
        bench.set("busy", false);
        resets(&mut bench);
    }
}

#[test]
fn an_flr_resets_once_forgets_the_vectors_and_is_answered_until_it_ends() {
    let mut bench = bench();
    for during_a_reset in [false, true, false] {
        bench.set("busy", true);
        bench.set("asked", during_a_reset);
        bench.run(3);
        bench.set("flr", true);
        waits(&mut bench, 10);
        bench.set("busy", false);
        resets(&mut bench);
        for _ in 0..20 {
            assert!(bench.flag("flr_done") && !bench.flag("keep_vectors"));
            assert!(!bench.flag("closed"));
            bench.tick();
        }
        bench.set("flr", false);
        bench.tick();
        assert!(!bench.flag("flr_done") && bench.flag("idle"));
    }
}
