//! Thousands of VIs at once, and the records that they share.

use std::ops::Range;

use viaduct_abi::commands::ViSetup;
use viaduct_abi::wire::syndrome;
use viaduct_hw::bundles::tuning;

use super::rig::Rig;
use super::work::SEND;
use crate::neighbours::{Frame, Pace};

const RECORDS: usize = 1024;

/// A path with these VIs, a host read of 125 cycles and a round trip of over 400.
fn crowd(vis: Range<u16>, adjust: impl Fn(&mut ViSetup)) -> Rig {
    let mut rig = Rig::unshared(Pace::Brisk);
    vis.for_each(|vi| rig.start(vi, &adjust));
    rig.ring_dma.pending = Pace::Brisk.delay(125, 125);
    rig.answers = Pace::Brisk.delay(400, 400);
    rig
}

fn post_inline(rig: &mut Rig, vi: u16) {
    let work = rig.work(vi, SEND, &[8]).inline(&mut rig.host);
    rig.submit(work, false);
}

/// Sends on each VI in turn, and gives the cycles for each of the last messages. A round outlasts a
/// tick, so each message has one, which falls due while its VI waits in line again.
fn cycles_per_message(mut rig: Rig, rounds: usize) -> f64 {
    let vis = Vec::from_iter(rig.vis.keys().copied());
    vis.iter().for_each(|vi| post_inline(&mut rig, *vi));
    let (total, mut cycles) = (rounds * vis.len(), Vec::new());
    for message in 0..total {
        rig.run_until(|rig| rig.finished.len() > message);
        cycles.push(rig.bench.cycle());
        if message + vis.len() < total {
            let vi = rig.finished[message].vi;
            post_inline(&mut rig, vi);
        }
    }
    assert_eq!((rig.failures(), rig.events.count("timeouts")), (vec![], 0));
    assert_eq!(rig.sent.len(), total);
    (cycles[total - 1] - cycles[total - 2001]) as f64 / 2000.0
}

#[test]
fn one_short_send_on_each_of_thousands_of_vis_takes_at_most_ten_cycles() {
    let cycles = cycles_per_message(crowd(14_000..16_384, |_| ()), 2);
    assert!(cycles <= 10.0, "{cycles}");
}

#[test]
#[ignore = "takes over a minute"]
fn so_it_does_on_16_382_vis() {
    let cycles = cycles_per_message(crowd(2..16_384, |setup| setup.log_send_depth = 1), 1);
    println!("{cycles} cycles for a message");
    assert!(cycles <= 10.0, "{cycles}");
}

#[test]
#[ignore = "takes half a minute"]
fn acks_that_queue_behind_slow_completions_cause_no_time_out() {
    let rig = crowd(2..3000, |_| ());
    rig.engine.completions.set_stall(0.9);
    let cycles = cycles_per_message(rig, 2);
    assert!((10.0..14.0).contains(&cycles), "{cycles}");
}

#[test]
fn more_waiting_vis_than_there_are_records_leave_another_its_latency() {
    let (vis, other) = (3..1103, 2);
    let mut rig = crowd(other..vis.end, |setup| setup.flow_control = true);
    let latency = |rig: &mut Rig| {
        let start = rig.bench.cycle();
        post_inline(rig, other);
        rig.run_until(|rig| rig.vis[&other].posted.is_empty());
        rig.bench.cycle() - start
    };
    let alone = latency(&mut rig);
    for vi in vis.clone() {
        let peer = &mut rig.vi(vi).peer;
        (peer.receives, peer.not_ready) = (0, syndrome::CLASS_NOT_READY | 13);
        post_inline(&mut rig, vi);
    }
    rig.run_until(|rig| rig.events.count("rnr_naks") == vis.len());
    rig.run(u64::from(tuning::TICK_CYCLES) + 100);
    assert!(rig.bench.flag("idle") && rig.bench.get("sleep") > 200_000);
    assert_eq!(latency(&mut rig), alone);

    vis.clone().for_each(|vi| rig.vi(vi).peer.receives = 1);
    // They come back one at a time, which a near host and peer make quick to simulate.
    rig.ring_dma.pending = Pace::Brisk.delay(1, 1);
    rig.answers = Pace::Brisk.delay(1, 1);
    for count in 1..=vis.len() {
        rig.sleep_until(|rig| rig.finished.len() == count + 2);
    }
    assert_eq!(rig.sent.len(), 2 * vis.len() + 2);
    assert_eq!((rig.failures(), rig.events.count("timeouts")), (vec![], 0));
}

#[test]
fn vis_that_keep_waiting_retry_in_turn_and_8_us_apart() {
    let (mut rig, vis) = (Rig::unshared(Pace::Brisk), 2..162);
    vis.clone()
        .for_each(|vi| rig.start(vi, |setup| setup.flow_control = true));
    for vi in vis.clone() {
        let peer = &mut rig.vi(vi).peer;
        (peer.receives, peer.not_ready) = (0, syndrome::CLASS_NOT_READY | 13);
        post_inline(&mut rig, vi);
    }
    rig.sleep_until(|rig| rig.sent.len() >= 3 * vis.len());

    let turn = |round| {
        Vec::from_iter(
            rig.sent[round * vis.len()..][..vis.len()]
                .iter()
                .map(|it| it.vi),
        )
    };
    assert_eq!((turn(1), turn(2)), (turn(0), turn(0)));
    for pair in rig.sent_at[vis.len()..].windows(2) {
        let gap = pair[1].wrapping_sub(pair[0]);
        assert!((2000..2100).contains(&gap), "{gap}");
    }
}

#[test]
fn vis_with_silent_peers_leave_records_for_the_others() {
    let (silent, other) = (3..43, 2);
    let mut rig = crowd(other..silent.end, |setup| setup.log_timeout = 3);
    rig.loses = Box::new(move |frame| frame.vi != other);
    for vi in silent {
        rig.post(vi, SEND, &[tuning::WINDOW_BYTES]);
    }
    rig.settle();
    assert!((RECORDS / 2..RECORDS * 7 / 8).contains(&rig.sent.len()));
    rig.post(other, SEND, &[1000]);
    rig.run(4 * 700);
    assert_eq!((rig.finished.len(), rig.events.count("timeouts")), (1, 0));
}

#[test]
fn more_vis_with_packets_in_flight_than_there_are_records_lose_nothing() {
    let vis = 2..1102;
    let mut rig = crowd(vis.clone(), |setup| setup.log_timeout = 3);
    rig.loses = Box::new(|frame| frame.aeth.is_some());
    vis.clone().for_each(|vi| post_inline(&mut rig, vi));
    rig.settle();
    assert!((1000..=RECORDS).contains(&rig.sent.len()));

    // A token needs no record, and frees those of its VI.
    let before = rig.sent.len();
    (2..22).for_each(|vi| rig.stop(vi));
    rig.settle();
    assert!(rig.sent.len() > before);
    rig.loses = Box::new(|_| false);
    for frame in rig.sent.clone() {
        rig.deliver(&Frame::acknowledge(frame.vi, frame.psn, syndrome::ACK, 0));
    }
    rig.run_until(|rig| rig.finished.len() == vis.len() - 20);
    assert_eq!((rig.failures(), rig.events.count("resends")), (vec![], 0));
}

/// Otherwise its time-out would run while it waits for its next turn.
#[test]
fn a_vi_that_gives_way_with_its_window_closed_has_asked_for_an_ack() {
    let mut rig = crowd(2..4, |setup| setup.log_mtu = 10);
    rig.loses = Box::new(|_| true);
    for length in [1024, 2 * tuning::WINDOW_BYTES] {
        rig.post(2, SEND, &[length]);
    }
    rig.post(3, SEND, &[2 * tuning::WINDOW_BYTES]);
    rig.settle();
    let last = rig.sent.iter().rfind(|frame| frame.vi == 2).unwrap();
    assert!(last.ack_request && !last.last);
}
