//! Frames that a reset of the core cuts.

use viaduct_hw::reset::FrameGuard;
use viaduct_hw_tests::{Bench, rng};

const BEATS: u64 = 4;

#[test]
fn the_mac_gets_whole_frames_or_ones_marked_as_bad() {
    let (mut bench, mut rng) = (Bench::new(FrameGuard::default), rng());
    let (mut next_beat, mut taken) = (0, Vec::new());
    let (mut finished, mut good, mut bad) = (0, 0, 0);
    for _ in 0..5000 {
        let (valid, restart) = (next_beat > 0 || rng.bool(), rng.u8(..12) == 0);
        bench.set("restart", restart);
        bench.set("core_tx_tvalid", valid);
        bench.set("core_tx_tdata", next_beat);
        bench.set("core_tx_tlast", next_beat == BEATS - 1);
        bench.set("tx_tready", rng.bool());

        assert!(taken.is_empty() || bench.flag("tx_tvalid"), "a gap");
        if bench.flag("tx_tvalid") && bench.flag("tx_tready") {
            taken.push(u64::from(bench.bytes("tx_tdata")[0]));
            if bench.flag("tx_tuser") {
                assert!(bench.flag("tx_tlast") && taken.len() > 1);
                bad += 1;
                taken.clear();
            } else if bench.flag("tx_tlast") {
                assert_eq!(std::mem::take(&mut taken), Vec::from_iter(0..BEATS));
                good += 1;
            }
        }
        if valid && bench.flag("core_tx_tready") {
            finished += (next_beat + 1) / BEATS;
            next_beat = (next_beat + 1) % BEATS;
        }
        if restart {
            next_beat = 0;
        }
        bench.tick();
    }
    assert!(good == finished && good > 100 && bad > 100, "{good}, {bad}");
}

#[test]
fn the_core_gets_each_frame_that_starts_after_its_reset_and_no_other() {
    let (mut bench, mut rng) = (Bench::new(FrameGuard::default), rng());
    let (mut next_beat, mut cut) = (0, false);
    for _ in 0..5000 {
        let (valid, restart) = (rng.bool(), rng.u8(..12) == 0);
        bench.set("restart", restart);
        bench.set("rx_valid", valid);
        bench.set("rx_last", next_beat == BEATS - 1);
        assert_eq!(bench.flag("core_rx_valid"), valid && !cut);
        next_beat = (next_beat + u64::from(valid)) % BEATS;
        cut = next_beat > 0 && (cut || restart);
        bench.tick();
    }
}
