//! The libfabric provider on memory that the kernel pins, where a stale registration shows.

use serde_json::Value;

use crate::rig::{Rig, provider};

/// These are `remap.c`'s.
const ROUNDS: u64 = 3;
const SIZE: u64 = 260 << 10;

/// Runs `remap` between the guest and node1, and checks how many wrong messages each has had.
#[track_caller]
fn exchange(rig: &mut Rig, mode: &str, wrong: u64) {
    let path = format!(
        "FI_PROVIDER_PATH={}",
        provider().parent().unwrap().display()
    );
    let mut peer = rig.on_peer("env", &[&path, "./remap", "listen"]);
    let address = peer.line();
    let own = rig.user(&format!("env FI_PROVIDER_PATH=/bin remap {mode} {address}"));
    let verdict = format!("{wrong} of {ROUNDS} messages of {SIZE} bytes were wrong");
    assert_eq!([own.trim(), peer.succeeds().trim()], [&verdict; 2]);
}

fn byte_counters(rig: &mut Rig) -> [u64; 2] {
    let stats: Value = serde_json::from_str(&rig.user("viaduct stats --json")).unwrap();
    ["tx_bytes", "rx_bytes"].map(|name| stats["counters"][name].as_u64().unwrap())
}

pub fn buffers_that_are_mapped_anew_arrive_intact_unless_a_registration_is_kept(rig: &mut Rig) {
    rig.start_agent();
    let before = byte_counters(rig);
    exchange(rig, "fresh", 0);
    for (before, after) in before.into_iter().zip(byte_counters(rig)) {
        assert!(after - before >= ROUNDS * SIZE, "{before} {after}");
    }

    // The check can fail: from the first remapping on, the card reads and writes the old pages.
    exchange(rig, "stale", ROUNDS - 1);
    rig.await_reclaimed();
}
