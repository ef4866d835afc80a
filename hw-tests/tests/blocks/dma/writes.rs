//! Writes to host memory. The rig checks every byte, their order and every release.

use viaduct_hw::bundles::Release;

use super::rig::{BULK, RECEIVE_BYTES, Rig, duration};

#[test]
fn every_pair_of_alignments_writes_its_bytes_and_no_others() {
    let mut rig = Rig::new();
    rig.stall(0.2);
    for start in 0..64 {
        for lane in 0..128 {
            let (iova, length) = (rig.page() + 4032 + start, rig.rng.usize(1..200));
            rig.write(lane % 4, iova, length, RECEIVE_BYTES - 128 + lane);
        }
    }
    rig.finish();
}

#[test]
fn every_length_is_cut_to_every_payload_size() {
    let mut rig = Rig::new();
    rig.stall(0.2);
    for max_payload in 0..4 {
        rig.configure(max_payload, 2, true);
        for length in (0..=140).chain(1020..=1028).chain([4095, 4096, 8191]) {
            for past in 0..5 {
                let iova = rig.page() + 8192 + past - length;
                let request = rig.write_request(iova, length as usize);
                rig.offer(past as usize % 4, request);
            }
        }
        rig.finish();
        let longest = rig.host.log.iter().map(|tlp| tlp.length).max();
        assert_eq!(longest, Some(128 << max_payload));
    }
}

#[test]
fn literals_take_one_beat_each_and_the_first_leaves_after_six_cycles() {
    let mut rig = Rig::new();
    let mut count = 0;
    for length in [4, 8, 12] {
        for start in (0..=64 - length).step_by(4) {
            rig.write_literal(0, 4032 + start as u64, length);
            count += 1;
        }
    }
    rig.finish();
    assert_eq!(duration(&rig.host.rq.cycles()), count);
    assert_eq!(rig.host.rq.cycles()[0] - rig.writers[0].cycles()[0], 6);
}

#[test]
fn pages_and_literals_follow_each_other_without_an_idle_cycle() {
    // Sixteen TLPs of five beats, or one more TLP if the page starts within one.
    for (start, most) in [(0, 80), (64, 81), (3, 81), (207, 82)] {
        let mut rig = Rig::new();
        for page in 0..10 {
            rig.write(0, 8192 * page + start, 4096, 4099 * page as usize);
            rig.write_literal(1, 1 << 40, 12);
        }
        rig.finish();
        let beats = rig.host.rq.cycles();
        assert_eq!(duration(&beats), beats.len() as u64);
        assert!(beats.len() <= 10 * (most + 1), "{}", beats.len());
    }
}

#[test]
fn reads_and_writes_take_turns_by_tlp() {
    let mut rig = Rig::new();
    rig.write(0, 0, 4096, 0);
    rig.read(BULK, 0, 4096, 0);
    rig.read(0, 0, 4096, 0);
    rig.finish();
    let contested = &rig.host.log[2..28];
    for pair in contested.windows(2) {
        assert_ne!(pair[0].data.is_empty(), pair[1].data.is_empty());
    }
    for pair in contested.windows(3).filter(|tlps| tlps[0].data.is_empty()) {
        assert_ne!(pair[0].tag % 2, pair[2].tag % 2);
    }
}

#[test]
fn a_read_asked_for_after_a_release_follows_the_write() {
    let mut rig = Rig::new();
    rig.stall(0.0);
    rig.host.rq.set_stall(0.9);
    for round in 0..40 {
        let length = rig.rng.usize(1..1000);
        let write = rig.write_request(0, length);
        rig.offer(0, write.with("release", Release::Nothing));
        let write = rig.write_request(4096, length * (round % 2));
        rig.offer(0, write.with("release", Release::Request));
        rig.run_until(|rig| rig.releases.len() > round);
        rig.read(BULK, 0, 4, 0);
        rig.finish();
        assert!(rig.host.log.last().unwrap().data.is_empty());
    }
}

#[test]
fn nothing_starts_while_bus_mastering_is_off() {
    let mut rig = Rig::new();
    for round in 0..12 {
        rig.write(0, 0, 4096, 0);
        rig.read(round % 5, 0, 4096, 0);
        rig.run(round as u64 * 2);
        rig.bench.set("cfg_bus_master", false);
        let sent = rig.host.log.len() + usize::from(rig.bench.flag("rq_tvalid"));
        rig.run(300);
        assert_eq!(rig.host.log.len(), sent);
        rig.bench.set("cfg_bus_master", true);
        rig.finish();
    }
}
