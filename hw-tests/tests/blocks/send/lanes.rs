//! Functions that are held, cut or greedy, and what the others see of it.

use viaduct_abi::queues::fault;
use viaduct_hw::bundles::tuning;
use viaduct_hw_tests::rng;

use super::link::{FUNCTIONS, shared, vi_of};
use super::rig::Rig;
use super::work::{SEND, WRITE, Work};
use crate::neighbours::{Domain, Pace, Token};

fn frames_of(rig: &Rig, function: u8) -> usize {
    let own = |vi| Domain::of(vi).function == function;
    rig.sent.iter().filter(|frame| own(frame.vi)).count()
}

/// Starts VIs of a function, and posts short Sends on each.
fn swamp(rig: &mut Rig, function: usize, vis: usize, sends: usize) {
    for vi in (0..vis).map(|index| vi_of(function, index)) {
        rig.start(vi, |setup| setup.log_send_depth = 7);
    }
    for vi in (0..vis).map(|index| vi_of(function, index)) {
        for _ in 0..sends {
            let work = rig.work(vi, SEND, &[8]);
            rig.enqueue(work);
        }
        rig.ring(rig.doorbell(vi));
    }
    rig.run_until(|rig| rig.doorbells.is_empty());
    rig.settle();
}

#[test]
fn a_held_function_wants_but_sends_nothing_and_holds_up_no_other() {
    let mut rig = shared(Pace::Erratic);
    rig.start(vi_of(4, 0), |_| ());
    rig.bench.set("held", 1 << 3);
    swamp(&mut rig, 3, 2, 70);
    for pushed in [false, true] {
        let work = rig.work(vi_of(4, 0), SEND, &[600]);
        rig.submit(work, pushed);
        rig.run_until(|rig| rig.vis[&vi_of(4, 0)].posted.is_empty());
    }
    assert_eq!((frames_of(&rig, 3), rig.bench.get("wants")), (0, 1 << 3));
    assert!(!rig.bench.flag("idle"));
    rig.bench.set("held", 0);
    rig.succeed();
    assert_eq!((frames_of(&rig, 3), rig.bench.get("wants")), (140, 0));
}

#[test]
fn a_function_that_is_held_within_a_message_stops_at_once_and_has_no_time_out() {
    let (mut rig, vi) = (shared(Pace::Brisk), vi_of(2, 0));
    rig.start(vi, |_| ());
    rig.post(vi, WRITE, &[6000]);
    rig.run_until(|rig| rig.sent.len() == 3);
    rig.bench.set("held", 1 << 2);
    for _ in 0..4 {
        rig.settle();
        rig.now = rig.now.wrapping_add(tuning::TICK_CYCLES);
    }
    assert!(rig.sent.len() <= 5, "{}", rig.sent.len());
    rig.bench.set("held", 0);
    rig.succeed();
    assert_eq!((rig.events.count("timeouts"), rig.ring_dma.reads), (0, 1));
}

#[test]
fn a_token_passes_the_entries_of_a_held_function_and_loses_none() {
    let mut rig = shared(Pace::Erratic);
    rig.bench.set("held", 0x1FF);
    swamp(&mut rig, 5, 2, 70);
    rig.command(&Token::Inspect { vi: vi_of(5, 0) });
    rig.settle();
    rig.stop(vi_of(5, 1));
    assert_eq!(rig.sent.len(), 0);
    rig.bench.set("held", 0);
    rig.succeed();
    assert_eq!(rig.finished.len(), 70);
}

#[test]
fn a_token_fits_into_a_full_lane_wherever_its_oldest_batch_has_got_to() {
    let (mut rig, vi) = (shared(Pace::Brisk), vi_of(5, 0));
    rig.start(vi, |setup| setup.log_send_depth = 7);
    for begun in 1..=8 {
        for _ in 0..80 {
            let work = rig.work(vi, SEND, &[8]);
            rig.enqueue(work);
        }
        let before = rig.sent.len();
        rig.ring(rig.doorbell(vi));
        rig.run_until(|rig| rig.sent.len() == before + begun);
        rig.bench.set("held", 1 << 5);
        rig.run(200);
        rig.command(&Token::Inspect { vi });
        rig.bench.set("held", 0);
        rig.succeed();
    }
    assert_eq!(rig.events.count("drained"), 9);
}

#[test]
fn a_cut_functions_work_fails_and_drains_though_it_is_held() {
    let mut rig = shared(Pace::Erratic);
    rig.bench.set("held", 1 << 6);
    swamp(&mut rig, 6, 3, 70);
    rig.bench.set("sharing.cut", 1 << 6);
    rig.run(3);
    rig.run_until(|rig| {
        assert_eq!(rig.bench.get("wants"), 0);
        rig.finished.len() == 3 && rig.bench.flag("idle")
    });
    assert!(rig.finished.iter().all(|it| it.fault == fault::RING));
    assert_eq!(rig.sent.len(), 0);
}

#[test]
fn a_cut_ends_a_long_message() {
    let (mut rig, vi) = (shared(Pace::Brisk), vi_of(1, 0));
    rig.start(vi, |_| ());
    rig.post(vi, WRITE, &[20_000]);
    rig.run_until(|rig| rig.sent.len() == 3);
    rig.bench.set("sharing.cut", 1 << 1);
    rig.conclude();
    assert!(rig.sent.len() <= 5 && rig.finished[0].fault == fault::RING);
}

#[test]
fn a_wild_doorbell_costs_no_more_reads_than_fill_a_lane_twice() {
    let (mut rig, vi) = (shared(Pace::Brisk), vi_of(7, 0));
    rig.start(vi, |_| ());
    let doorbell = rig.doorbell(vi);
    let producer = doorbell.get("producer") ^ 0x8000;
    rig.ring(doorbell.with("producer", producer));
    rig.settle();
    assert!(rig.bench.flag("idle") && rig.ring_dma.reads <= 16);
    assert_eq!(rig.finished[0].fault, fault::RING);
}

#[test]
fn a_lane_with_a_closed_window_does_not_want_and_keeps_its_entry() {
    let (mut rig, silent, other) = (shared(Pace::Brisk), vi_of(1, 0), vi_of(2, 0));
    rig.start(silent, |setup| setup.log_mtu = 12);
    rig.start(other, |_| ());
    rig.loses = Box::new(move |frame| frame.vi == silent);
    rig.post(silent, WRITE, &[2 * tuning::WINDOW_BYTES]);
    rig.run_until(|rig| rig.sent.len() == 16);
    rig.run(20);
    assert_eq!(rig.bench.get("wants"), 0);
    rig.post(other, WRITE, &[60_000]);
    rig.run_until(|rig| rig.sent.len() > 20);
    for _ in 0..1500 {
        rig.tick();
        assert_eq!(rig.bench.get("wants"), 1 << 2);
    }
    assert_eq!(rig.ring_dma.reads, 2);
    rig.run(4000);
    assert!(rig.bench.flag("idle") && rig.finished.len() == 1);
}

#[test]
fn hundreds_of_vis_in_one_line_are_not_ahead_of_another_function() {
    let (mut rig, other) = (shared(Pace::Brisk), vi_of(2, 0));
    let crowd = (0..300).map(|index| vi_of(1, index));
    crowd.clone().for_each(|vi| rig.start(vi, |_| ()));
    rig.start(other, |_| ());
    for vi in crowd {
        rig.post(vi, SEND, &[600]);
    }
    rig.run_until(|rig| rig.doorbells.is_empty());
    let before = rig.sent.len();
    rig.post(other, SEND, &[8]);
    rig.run_until(|rig| frames_of(rig, 2) == 1);
    assert!(before < 200 && rig.sent.len() < before + 10);
    rig.succeed();
}

#[test]
fn functions_with_silent_peers_leave_each_other_their_reserves() {
    let mut rig = shared(Pace::Brisk);
    rig.loses = Box::new(|_| true);
    for function in 0..FUNCTIONS {
        // The first has more VIs than it can get records.
        let (vis, length) = [(600, 512), (2, 16_384)][function.min(1)];
        let vis = (0..vis).map(|index| vi_of(function, index));
        (vis.clone()).for_each(|vi| rig.start(vi, |setup| setup.log_timeout = 8));
        for vi in vis {
            rig.post(vi, SEND, &[length]);
        }
        rig.settle();
    }
    let records: Vec<_> = (0..9).map(|function| frames_of(&rig, function)).collect();
    let reserve = tuning::RESERVED_RECORDS as usize;
    assert!(records[0] >= 580, "{records:?}");
    assert!(records.iter().all(|it| *it >= reserve), "{records:?}");
    assert!(rig.sent.len() <= 1024 && rig.bench.get("wants") == 0);

    // What one frees is its own again.
    rig.stop(vi_of(8, 0));
    rig.stop(vi_of(8, 1));
    rig.start(vi_of(8, 2), |_| ());
    let before = rig.sent.len();
    rig.post(vi_of(8, 2), SEND, &[256 * tuning::RESERVED_RECORDS]);
    rig.settle();
    assert_eq!(rig.sent.len(), before + reserve);
}

#[test]
fn a_vi_that_passes_to_another_function_while_in_line_moves_to_its_lane() {
    let mut rig = shared(Pace::Erratic);
    let (moved, neighbour) = (vi_of(0, 30), vi_of(3, 0));
    rig.bench.set("held", 0x1FF);
    rig.start(moved, |_| ());
    swamp(&mut rig, 3, 1, 70);
    // More VIs are ahead of it than the lane takes when the stop has flushed it.
    swamp(&mut rig, 0, 20, 8);
    rig.post(moved, SEND, &[8]);
    rig.settle();
    rig.stop(moved);
    Domain::assign(|vi| {
        if vi == vi_of(0, 30) {
            3
        } else {
            (vi / 1536) as u8
        }
    });
    rig.start(moved, |_| ());
    rig.post(moved, SEND, &[600]);
    rig.bench.set("held", 1 << 3);
    rig.run_until(|rig| rig.finished.len() == 20 * 8);
    assert_eq!(frames_of(&rig, 3), 0);
    rig.bench.set("held", 0);
    rig.succeed();
    assert!(rig.vis[&moved].posted.is_empty() && rig.vis[&neighbour].posted.is_empty());
}

#[test]
fn a_time_out_names_its_function() {
    let (mut rig, vi) = (shared(Pace::Brisk), vi_of(7, 0));
    rig.start(vi, |_| ());
    rig.start(vi_of(1, 0), |_| ());
    rig.loses = Box::new(|_| true);
    rig.post(vi, SEND, &[8]);
    rig.run_through_timeouts(|rig| rig.bench.flag("timeouts"));
    assert_eq!(rig.bench.get("resender"), 7);
}

#[test]
fn random_work_arrives_while_functions_are_held_at_random() {
    let (mut rig, mut rng, mut network) = (shared(Pace::Erratic), rng(), rng());
    let vis: Vec<_> = (0..12).map(|it| vi_of(it % 3 * 4, it / 3)).collect();
    for vi in &vis {
        rig.start(*vi, |setup| {
            (setup.log_mtu, setup.log_send_depth) = (rng.u8(9..=12), 7);
            setup.retry_limit = 15;
        });
    }
    rig.loses = Box::new(move |_| network.f64() < 0.005);
    for _ in 0..500 {
        let vi = vis[rng.usize(..vis.len())];
        let longest = if rng.u8(..30) == 0 { 40_000 } else { 1500 };
        let work = Work::random(&mut rig.host, &mut rng, vi, longest);
        rig.submit(work, rng.bool());
        rig.run(rng.u64(..40));
        match rng.u8(..60) {
            0 => rig.command(&Token::Inspect { vi }),
            1..20 => rig.bench.set("held", rng.u16(..512)),
            _ => (),
        }
    }
    rig.bench.set("held", 0);
    rig.succeed();
    assert_eq!(rig.finished.len(), 500);
}
