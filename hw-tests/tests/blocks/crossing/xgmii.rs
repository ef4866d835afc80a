//! What passes from one half of the 10G MAC to the other.

use viaduct_hw::mac::XgmiiAdapter;
use viaduct_hw_tests::{Bench, Model};

/// Words of IEEE 802.3, clause 46, each with its control bits.
const IDLES: (u64, u64) = (0x0707_0707_0707_0707, 0xFF);
const REMOTE_FAULTS: (u64, u64) = (0x0200_009C_0200_009C, 0x11);

/// The receiver's clock has the bench's period, so that a word lasts for one tick.
fn adapter() -> Bench {
    let clocks = [("tx_clock", 4100), ("rx_clock", 4000)];
    let mut bench = Bench::with_clocks(&Model::new(XgmiiAdapter::default), &clocks);
    bench.set("stat_rx_block_lock", true);
    hear(&mut bench, IDLES, 100);
    bench
}

fn hear(bench: &mut Bench, (data, control): (u64, u64), cycles: u64) {
    bench.set("xgmii_rxd", data);
    bench.set("xgmii_rxc", control);
    bench.run(cycles);
}

fn sent(bench: &Bench) -> (u64, u64) {
    (bench.get("xgmii_txd"), bench.get("xgmii_txc"))
}

/// Offers a frame, and returns the cycles until something other than idles leaves, up to 1,000.
fn delay_of_a_frame(bench: &mut Bench) -> u64 {
    let sink = bench.driver_on("tx_clock", "sink", 0.0);
    sink.push(sink.item().with("keep", u64::MAX).with("last", true));
    let start = bench.cycle();
    bench.run_until(1001, |it| sent(it) != IDLES || it.cycle() == start + 1000);
    bench.cycle() - start
}

#[test]
fn a_lost_lock_or_a_high_error_rate_is_answered_with_a_remote_fault() {
    let mut bench = adapter();
    for (lock, errors) in [(true, false), (false, false), (true, false), (true, true)] {
        bench.set("stat_rx_block_lock", lock);
        bench.set("stat_rx_hi_ber", errors);
        bench.run(100);
        let good = lock && !errors;
        assert_eq!(bench.flag("line.signal"), good);
        assert_eq!(sent(&bench), if good { IDLES } else { REMOTE_FAULTS });
    }
}

#[test]
fn no_frame_leaves_during_a_remote_fault() {
    let mut bench = adapter();
    hear(&mut bench, REMOTE_FAULTS, 20);
    assert!(bench.flag("line.remote_fault"));
    assert_eq!(delay_of_a_frame(&mut bench), 1000);
}
