//! A shared card: quotas, and functions that are cut or have bus mastering off.

use viaduct_hw::bundles::Release;

use super::host::Fault;
use super::rig::{BULK, Rig, duration};

fn traffic(rig: &mut Rig, requests: usize) {
    for _ in 0..requests {
        rig.random_read();
        rig.random_write();
    }
}

#[test]
fn nine_functions_read_and_write_their_own_memory() {
    let mut rig = Rig::shared();
    for (extended_tags, stall) in [(true, 0.0), (false, 0.2), (true, 0.6)] {
        rig.configure(1, 2, extended_tags);
        rig.stall(stall);
        for function in 0..9 {
            let quota = rig.rng.u8(1..=128);
            rig.set_quota(function, quota);
        }
        traffic(&mut rig, 300);
        rig.finish();
    }
    assert_eq!((rig.errors, rig.stalls.len()), (0, 0));
}

#[test]
fn a_function_has_as_many_tags_as_its_quota_in_both_rings_together() {
    let mut rig = Rig::shared();
    for (function, quota) in (0..9).zip([1, 2, 3, 7, 8, 31, 64, 65, 100]) {
        rig.set_quota(function, quota);
        rig.host.answers = |_| false;
        for _ in 0..60 {
            rig.read_for(function, 0, 8);
            rig.read_for(function, BULK, 8);
        }
        rig.run(300);
        assert_eq!(rig.host.tags_of(function), quota.into());
        rig.host.answers = |_| true;
        rig.host.latency = 20;
        rig.run_until(|rig| {
            assert!(rig.host.tags_of(function) <= quota.into());
            rig.bench.flag("idle")
        });
        rig.finish();
    }
}

#[test]
fn the_largest_quota_lifts_a_smaller_one() {
    let mut rig = Rig::shared();
    rig.host.answers = |_| false;
    for _ in 0..40 {
        rig.read_for(5, 0, 8);
        rig.read_for(5, BULK, 8);
    }
    for (quota, tags) in [(20, 20), (128, 80)] {
        rig.set_quota(5, quota);
        rig.run(500);
        assert_eq!(rig.host.tags_of(5), tags);
    }
    rig.host.answers = |_| true;
    rig.finish();
}

#[test]
fn a_quota_binds_only_its_own_function_and_only_on_a_shared_card() {
    for (shared, function) in [(true, 2), (false, 1)] {
        let mut rig = Rig::shared();
        rig.set_quota(1, 1);
        rig.bench.set("sharing.shared", shared);
        rig.run(2);
        (0..20).for_each(|_| rig.read_for(function, BULK, 8));
        rig.run(100);
        assert_eq!(rig.host.tags_of(function), 20);
        rig.finish();
    }
}

#[test]
fn one_function_of_a_shared_card_fills_rc() {
    let mut rig = Rig::shared();
    rig.set_quota(3, 64);
    (0..40).for_each(|_| rig.read_for(3, BULK, 4096));
    rig.finish();
    assert_eq!(duration(&rig.host.rc.cycles()), 40 * 16 * 17 / 4);
}

#[test]
fn sharing_costs_a_read_one_cycle_until_it_ends() {
    let mut rig = Rig::shared();
    for (round, (shared, outward)) in [(true, 6), (false, 5)].into_iter().enumerate() {
        rig.bench.set("sharing.shared", shared);
        rig.run(2);
        rig.read_for(0, 0, 64);
        rig.finish();
        let asked = rig.readers[0].requests.cycles()[round];
        assert_eq!(rig.host.rq.cycles()[round] - asked, outward);
    }
}

#[test]
fn sharing_may_begin_and_end_amid_traffic() {
    let mut rig = Rig::shared();
    rig.stall(0.2);
    rig.set_quota(4, 3);
    for round in 0..200 {
        traffic(&mut rig, 3);
        let cycles = rig.rng.u64(1..60);
        rig.run(cycles);
        rig.bench.set("sharing.shared", round % 2 == 1);
    }
    rig.finish();
    // No tag has been lost or gained.
    rig.host.answers = |_| false;
    (0..5).for_each(|_| rig.read_for(4, BULK, 8));
    rig.run(200);
    assert_eq!(rig.host.tags_of(4), 3);
}

#[test]
fn the_work_of_a_cut_function_drains_and_never_reaches_the_bus() {
    for function in [0, 1, 8] {
        let mut rig = Rig::shared();
        rig.stall(0.2);
        rig.set_cut(function, true);
        rig.doomed = vec![function];
        traffic(&mut rig, 200);
        rig.finish();
        assert!(rig.host.log.iter().all(|tlp| tlp.function != function));
        assert_eq!((rig.errors, rig.stalls.len()), (0, 0));

        rig.set_cut(function, false);
        rig.doomed.clear();
        rig.functions = vec![function];
        traffic(&mut rig, 20);
        rig.finish();
    }
}

#[test]
fn bus_mastering_is_each_functions_own_and_a_lost_write_stalls_it() {
    let mut rig = Rig::shared();
    for function in 0..9 {
        rig.bench.set("cfg_bus_master", function != 0);
        rig.bench.set("masters", (0x1FF ^ 1_u64 << function) >> 1);
        rig.doomed = vec![function];
        rig.read_for(function, 0, 64);
        let empty = rig.write_request(0, 0).with("function", function);
        rig.offer(0, empty);
        rig.finish();
        assert!(rig.stalls.is_empty());

        let write = rig.write_request(0, 1).with("function", function);
        rig.offer(0, write);
        traffic(&mut rig, 30);
        rig.finish();
        let stalled: Vec<_> = rig.stalls.drain(..).map(|(_, who)| who).collect();
        assert_eq!(stalled, [function]);
        rig.set_cut(function, false);
    }
}

#[test]
fn a_function_may_be_cut_at_any_moment_of_its_reads() {
    let mut rig = Rig::shared();
    rig.stall(0.1);
    rig.host.latency = 40;
    rig.functions = vec![1, 2, 3];
    rig.doubtful = vec![2];
    rig.set_quota(2, 9);
    for round in 0..400 {
        (0..3).for_each(|_| rig.random_read());
        let cycles = rig.rng.u64(1..80);
        rig.run(cycles);
        rig.set_cut(2, round % 2 == 0);
    }
    rig.finish();
    assert_eq!((rig.errors, rig.stalls.len()), (0, 0));
    rig.host.answers = |_| false;
    (0..12).for_each(|_| rig.read_for(2, BULK, 8));
    rig.run(200);
    assert_eq!(rig.host.tags_of(2), 9);
}

#[test]
fn a_fence_outlasts_the_writes_before_it() {
    let mut rig = Rig::shared();
    rig.host.rq.set_stall(0.7);
    for round in 0..30 {
        let count = rig.rng.usize(1..20);
        for _ in 0..count {
            let length = rig.rng.usize(..700);
            let write = rig.write_request(0, length);
            rig.offer(0, write.with("release", Release::Request));
        }
        rig.run_until(|rig| rig.writers[0].is_empty());
        rig.bench.set("fence", true);
        rig.run(1);
        rig.bench.set("fence", false);
        rig.finish();
        assert_eq!(rig.fences.len(), round + 1);
        assert!(rig.fences[round] > *rig.releases.last().unwrap());
    }
}

#[test]
fn an_error_names_the_function_whose_read_failed() {
    let mut rig = Rig::shared();
    let order = [5, 0, 8, 3];
    for (page, function) in (0..).zip(order) {
        rig.functions = vec![function];
        rig.host.faults.insert(4096 * page, Fault::Unsupported);
        rig.read(BULK, 4096 * page, 64, 0);
    }
    rig.finish();
    assert_eq!(rig.failed_readers, order);
}

#[test]
fn a_completion_under_another_functions_id_delivers_nothing() {
    for ends_the_read in [false, true] {
        let mut rig = Rig::shared();
        if ends_the_read {
            rig.doomed = vec![1];
        }
        rig.read_for(1, BULK, 200);
        rig.run(20);
        rig.host.impersonate(2, ends_the_read);
        rig.finish();
        assert_eq!(rig.errors, usize::from(ends_the_read));
    }
}
