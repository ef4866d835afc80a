//! Many VIs, with a host that takes 125 cycles over a read.

use std::ops::Range;

use super::VI;
use super::rig::Rig;
use super::stock::pooled;
use crate::neighbours::Pace;

const POOL: u8 = 1;

/// Three for each line of the lookahead, so that most messages miss.
const CROWD: u16 = 768;

fn slow_host() -> Rig {
    let mut rig = Rig::new(Pace::Brisk);
    for reader in [
        &mut rig.ring_reader,
        &mut rig.pool_reader,
        &mut rig.segment_reader,
    ] {
        reader.pending = Pace::Brisk.delay(125, 125);
    }
    rig
}

/// Plays one short Send on each VI in turn, and calls `repost` with the VI of each that is done.
/// Returns the cycles that a message took.
fn take_turns(rig: &mut Rig, vis: Range<u16>, repost: fn(&mut Rig, u16)) -> f64 {
    let (mut done, before) = (0, rig.engine.completions.cycles().len());
    vis.clone().for_each(|vi| rig.play_sends(vi, 1));
    rig.run_until(|rig| {
        if let Some((vi, _)) = rig.stock.filled.pop() {
            repost(rig, vi);
            done += 1;
        }
        done == vis.len()
    });
    rig.conclude();
    let cycles = &rig.engine.completions.cycles()[before..];
    (cycles[done - 1] - cycles[0]) as f64 / (done - 1) as f64
}

fn check_turns_at_a_pool(vis: Range<u16>) {
    for has_queue in [false, true] {
        let mut rig = slow_host();
        rig.start_pool(POOL, 7);
        vis.clone()
            .for_each(|vi| rig.start(vi, pooled(POOL, has_queue)));
        rig.supply(POOL, 128, &[8]);
        let cycles = take_turns(&mut rig, vis.clone(), |rig, _| rig.supply(POOL, 1, &[8]));
        println!("{cycles:.2} cycles a message from a pool; with a queue too: {has_queue}");
        assert!(cycles <= 10.0, "{cycles} cycles");
    }
}

fn check_turns_with_own_rings(vis: Range<u16>) {
    let mut rig = slow_host();
    for vi in vis.clone() {
        rig.start(vi, |_| ());
        rig.post_own(vi, 2, &[8]);
    }
    rig.rest();
    let reads = rig.ring_reader.reads;
    let quiet = take_turns(&mut rig, vis.clone(), |_, _| ());
    let reads = rig.ring_reader.reads - reads;
    assert!(reads <= vis.len() + 256, "{reads} reads");
    let ringing = take_turns(&mut rig, vis.clone(), |rig, vi| {
        rig.post_own(vi, 1, &[8]);
        rig.ring(vi);
    });
    println!("{quiet:.2} cycles a message, and {ringing:.2} with a doorbell for each");
    assert!(quiet.max(ringing) <= 10.0, "{quiet} and {ringing} cycles");
}

#[test]
fn a_crowd_of_vis_takes_turns_at_one_pool_in_ten_cycles_each() {
    check_turns_at_a_pool(VI..VI + CROWD);
}

#[test]
fn a_crowd_of_vis_takes_turns_with_their_own_rings_in_ten_cycles_each() {
    check_turns_with_own_rings(VI..VI + CROWD);
}

#[test]
#[ignore = "takes minutes"]
fn thousands_of_vis_take_turns_as_fast() {
    check_turns_at_a_pool(VI..VI + 8192);
    check_turns_with_own_rings(VI..VI + 8192);
}

#[test]
fn vis_that_start_and_stay_idle_leave_the_latency_of_a_busy_one_alone() {
    let latency = |rig: &mut Rig| {
        rig.rest();
        let start = rig.bench.cycle();
        rig.play_sends(VI, 1);
        rig.run_until(|rig| rig.vi(VI).effects.is_empty());
        rig.bench.cycle() - start
    };
    let mut rig = slow_host();
    rig.start(VI, |_| ());
    rig.post_own(VI, 16, &[8]);
    rig.ring(VI);
    let alone = latency(&mut rig);
    assert!(alone < 40, "{alone} cycles");
    for lap in 1..16 {
        // All that bear on it are those that share its line, and their neighbours' reads.
        (VI - 1..=VI + 1).for_each(|vi| rig.start(vi + 1024 * lap, |_| ()));
        assert_eq!(latency(&mut rig), alone);
    }
}

#[test]
fn a_busy_vi_wins_its_line_from_an_idle_one_without_a_doorbell() {
    let (mut rig, idle) = (slow_host(), VI + 256);
    for vi in [VI, idle] {
        rig.start(vi, |_| ());
        rig.post_own(vi, 8, &[8]);
    }
    rig.ring(idle);
    for _ in 0..2 {
        rig.rest();
        rig.play_sends(VI, 1);
        rig.conclude();
    }
    rig.ring_reader.held = true;
    rig.play_sends(VI, 4);
    rig.run_until(|rig| rig.stock.filled.len() == 6);
}
