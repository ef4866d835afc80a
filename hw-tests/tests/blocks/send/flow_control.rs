//! Waiting for a peer that is not ready.

use std::cell::RefCell;
use std::rc::Rc;

use viaduct_abi::commands::ViSetup;
use viaduct_abi::queues::{WorkEntry, atomic, fault};
use viaduct_abi::via::{control, status};
use viaduct_abi::wire::syndrome;
use viaduct_hw_tests::rng;

use super::rig::Rig;
use super::work::{READ, SEND, WRITE, Work};
use super::{OTHER_VI, VI};
use crate::neighbours::{Frame, Pace, Token, snapshot};

const CYCLES_PER_US: u32 = 250;
/// Enough for a NAK to come back, and for the entry to be fetched and sent again.
const SLACK_CYCLES: u32 = 150;

/// Starts a VI with flow control, whose peer has no receive.
fn start(rig: &mut Rig, vi: u16, adjust: impl FnOnce(&mut ViSetup)) {
    rig.start(vi, |setup| {
        setup.flow_control = true;
        adjust(setup);
    });
    rig.vi(vi).peer.receives = 0;
}

fn unready(pace: Pace, adjust: impl FnOnce(&mut ViSetup)) -> Rig {
    let mut rig = Rig::unshared(pace);
    start(&mut rig, VI, adjust);
    rig
}

fn await_naks(rig: &mut Rig, count: usize) {
    rig.sleep_until(|rig| rig.events.count("rnr_naks") >= count);
}

/// The cycles between one of a VI's frames and its next.
fn gaps(rig: &Rig, vi: u16) -> Vec<u32> {
    let frames = rig.sent.iter().zip(&rig.sent_at);
    let times: Vec<_> = frames.filter(|(frame, _)| frame.vi == vi).collect();
    let gap = |pair: &[(_, &u32)]| pair[1].1.wrapping_sub(*pair[0].1);
    times.windows(2).map(gap).collect()
}

#[track_caller]
fn assert_waits(gaps: &[u32], log_cycles: &[u32]) {
    let fits = |(gap, log): (&u32, &u32)| (1 << log..(1 << log) + SLACK_CYCLES).contains(gap);
    assert_eq!(gaps.len(), log_cycles.len());
    assert!(gaps.iter().zip(log_cycles).all(fits), "{gaps:?}");
}

fn is_rnr_nak(frame: &Frame) -> bool {
    (frame.aeth).is_some_and(|it| it.syndrome & syndrome::CLASS_MASK == syndrome::CLASS_NOT_READY)
}

fn finish(rig: &mut Rig) {
    (rig.vis.values_mut()).for_each(|vi| vi.peer.receives = usize::MAX);
    rig.succeed();
}

#[test]
fn waits_grow_to_a_millisecond_use_no_retries_and_start_afresh_after_progress() {
    let mut rig = unready(Pace::Brisk, |setup| setup.retry_limit = 0);
    for round in 1..=2 {
        (rig.sent, rig.sent_at) = Default::default();
        rig.post(VI, SEND, &[8]);
        await_naks(&mut rig, 20 * round);
        rig.vi(VI).peer.receives = 1;
        rig.sleep_until(|rig| rig.finished.len() == round);
        assert_waits(&gaps(&rig, VI), &[&[12, 14, 16], &[18; 17][..]].concat());
    }
    rig.succeed();
    assert_eq!(
        rig.events.count("resends") + rig.events.count("timeouts"),
        0
    );
}

#[test]
fn a_wait_is_as_long_as_the_timer_code_asks() {
    for (code, microseconds) in [
        (2, 20),
        (6, 80),
        (10, 320),
        (13, 960),
        (14, 1280),
        (21, 15_360),
        (0, 655_360),
    ] {
        let mut rig = unready(Pace::Brisk, |_| ());
        rig.vi(VI).peer.not_ready = syndrome::CLASS_NOT_READY | code;
        rig.post(VI, SEND, &[8]);
        rig.sleep_until(|rig| rig.sent.len() == 2);
        let (waited, asked) = (gaps(&rig, VI)[0], microseconds * CYCLES_PER_US);
        let most = (4 * asked).min(asked + 1100 * CYCLES_PER_US);
        assert!((asked..most).contains(&waited), "{waited} for code {code}");
    }
}

#[test]
fn sleeping_moves_no_retry_by_a_cycle() {
    let times = [false, true].map(|sleeps| {
        let mut rig = unready(Pace::Brisk, |_| ());
        rig.post(VI, SEND, &[8]);
        match sleeps {
            true => rig.sleep_until(|rig| rig.sent.len() == 3),
            false => rig.run_until(|rig| rig.sent.len() == 3),
        }
        assert_eq!(rig.bench.cycle() < 1000, sleeps);
        rig.sent_at
    });
    assert_eq!(times[0], times[1]);
}

#[test]
fn vis_whose_waits_overlap_each_keep_their_own_time() {
    let (mut rig, mut rng, vis) = (Rig::unshared(Pace::Brisk), rng(), 2..14);
    vis.clone().for_each(|vi| start(&mut rig, vi, |_| ()));
    for vi in vis.clone() {
        rig.post(vi, SEND, &[8]);
        let next = rig.now.wrapping_add(1 << rng.u32(4..18));
        rig.sleep_until(|rig| rig.now.wrapping_sub(next) < 1 << 31);
    }
    rig.sleep_until(|rig| gaps(rig, vis.end - 1).len() == 5);
    for vi in vis {
        let gaps = gaps(&rig, vi);
        assert_waits(&gaps[..3], &[12, 14, 16]);
        // The longest start 2,048 cycles apart, so each of the other eleven may go first.
        let longest = 1 << 18..(1 << 18) + 11 * 2048 + SLACK_CYCLES;
        assert!(
            gaps[3..5].iter().all(|gap| longest.contains(gap)),
            "{gaps:?}"
        );
    }
    finish(&mut rig);
}

#[test]
fn a_retry_is_one_entry_and_one_packet_and_then_the_window_doubles() {
    let mut rig = unready(Pace::Brisk, |_| ());
    rig.answers = Pace::Brisk.delay(600, 600);
    for _ in 0..8 {
        rig.post(VI, SEND, &[2048]);
    }
    await_naks(&mut rig, 1);
    rig.settle();
    (rig.sent, rig.sent_at) = Default::default();
    rig.ring_dma.held = true;
    let reads = rig.ring_dma.reads;
    rig.sleep_until(|rig| rig.ring_dma.reads > reads);
    rig.run(100);
    assert_eq!(
        rig.bench.get("ring_dma_request.length"),
        WorkEntry::BYTES as u64
    );
    rig.ring_dma.held = false;
    await_naks(&mut rig, 4);
    assert_eq!((rig.sent.len(), rig.ring_dma.reads), (3, reads + 3));

    (rig.sent, rig.sent_at) = Default::default();
    rig.vi(VI).peer.receives = 8;
    rig.sleep_until(|rig| rig.finished.len() == 8);
    let bursts = rig
        .sent_at
        .chunk_by(|one, next| next.wrapping_sub(*one) < 200);
    let bursts: Vec<_> = bursts.map(<[_]>::len).collect();
    assert_eq!(bursts[..5], [1, 2, 4, 8, 16]);
    assert_eq!((rig.sent.len(), rig.events.count("resends")), (64, 0));
}

#[test]
fn a_write_whose_last_packet_is_refused_sends_only_that_again() {
    let mut rig = unready(Pace::Erratic, |_| ());
    rig.post(VI, WRITE, &[8]);
    rig.post(VI, WRITE | control::IMMEDIATE, &[300, 400]);
    await_naks(&mut rig, 3);
    assert_eq!(rig.finished.len(), 1);
    finish(&mut rig);
    assert_eq!(rig.sent[4..], vec![rig.sent[3].clone(); 3]);
}

#[test]
fn a_read_or_an_atomic_whose_answer_is_lost_before_a_nak_waits_too_and_is_repeated() {
    for reads in [true, false] {
        let mut rig = unready(Pace::Brisk, |setup| setup.retry_limit = 0);
        let first = match reads {
            true => rig.work(VI, READ, &[600]),
            false => Work::atomic(&mut rig.host, VI, atomic::FETCH_ADD, 1, 0),
        };
        rig.loses = Box::new(|frame| frame.last && frame.aeth.is_some() && !is_rnr_nak(frame));
        rig.enqueue(first);
        rig.post(VI, SEND, &[8]);
        await_naks(&mut rig, 1);
        rig.settle();
        assert_eq!((rig.sent.len(), rig.finished.len()), (2, 0));
        rig.loses = Box::new(|_| false);
        await_naks(&mut rig, 2);
        assert_waits(&gaps(&rig, VI)[1..2], &[12]);
        assert_eq!(rig.finished.len(), 1);
        finish(&mut rig);
    }
}

#[test]
fn naks_that_come_again_during_the_wait_or_after_it_change_nothing() {
    let mut rig = unready(Pace::Brisk, |_| ());
    rig.post(VI, SEND, &[8]);
    await_naks(&mut rig, 1);
    let psn = rig.sent[0].psn;
    for syndrome in [syndrome::CLASS_NOT_READY, syndrome::SEQUENCE_ERROR] {
        rig.deliver(&Frame::acknowledge(VI, psn, syndrome, 0));
    }
    rig.vi(VI).peer.receives = 2;
    rig.sleep_until(|rig| rig.finished.len() == 1);
    assert_waits(&gaps(&rig, VI), &[12]);

    rig.answers = Pace::Brisk.delay(100, 100);
    rig.post(VI, SEND, &[8]);
    rig.run_until(|rig| rig.sent.len() == 3);
    rig.deliver(&Frame::acknowledge(VI, psn, syndrome::NOT_READY, 0));
    rig.succeed();
    assert_eq!(rig.sent.len(), 3);
}

#[test]
fn lost_naks_use_up_retries_only_until_the_next_comes_and_a_dead_peer_times_out() {
    let mut rig = unready(Pace::Brisk, |setup| setup.retry_limit = 2);
    let mut naks = 0;
    rig.loses = Box::new(move |frame| {
        naks += u32::from(is_rnr_nak(frame));
        is_rnr_nak(frame) && naks % 3 != 1
    });
    let work = rig.post(VI, SEND, &[600]);
    await_naks(&mut rig, 6);
    // Even a time-out sends only the one packet.
    assert_eq!((rig.events.count("timeouts"), rig.sent.len()), (10, 3 + 15));
    rig.loses = Box::new(|_| true);
    rig.sleep_until(|rig| !rig.finished.is_empty());
    let failure = (work.status(status::TRANSPORT_ERROR), fault::DESCRIPTOR);
    assert_eq!(rig.failures(), [failure]);
}

#[test]
fn a_waiting_vi_holds_no_record_and_neither_doorbells_nor_commands_wake_it() {
    let mut rig = unready(Pace::Brisk, |_| ());
    rig.start(OTHER_VI, |_| ());
    rig.post(VI, SEND, &[600]);
    await_naks(&mut rig, 4);
    let (sent, reads, setup) = (rig.sent.len(), rig.ring_dma.reads, rig.vi(VI).setup);
    for pushed in [true, false] {
        let work = rig.work(VI, SEND, &[8]);
        rig.submit(work, pushed);
    }
    let psn = setup.send_psn;
    rig.command(&Token::Acknowledge { vi: VI, psn });
    rig.command(&Token::Update { vi: VI, setup });
    rig.command(&Token::Inspect { vi: VI });
    let found = snapshot(&rig.bench);
    assert!(found.not_ready && found.sending && !found.parked && !found.fenced);
    assert_eq!(
        (found.in_flight, found.retries, found.send_psn),
        (0, 0, psn)
    );
    rig.settle();
    assert_eq!((rig.sent.len(), rig.ring_dma.reads), (sent, reads));
    assert!(rig.bench.flag("idle") && rig.bench.flag("holdups.parked"));

    rig.post(OTHER_VI, SEND, &[8]);
    rig.run(100);
    assert_eq!(rig.finished.len(), 1);
    finish(&mut rig);
    rig.command(&Token::Inspect { vi: VI });
    assert!(!snapshot(&rig.bench).not_ready && !rig.bench.flag("holdups.parked"));
    assert_eq!(rig.finished.len(), 4);
}

#[test]
fn a_vi_that_stops_at_any_moment_of_a_wait_leaves_nothing_behind() {
    let mut rig = Rig::unshared(Pace::Brisk);
    for cycles in 0..70 {
        start(&mut rig, VI, |setup| setup.send_psn = cycles << 12);
        rig.post(VI, SEND, &[8]);
        rig.run(cycles.into());
        rig.stop(VI);
        rig.run(20);
        assert!(!rig.bench.flag("holdups.parked"));
    }
    rig.sleep_until(|rig| rig.bench.get("sleep") == u64::from(u32::MAX));
    assert!(rig.events.count("rnr_naks") > 10);
}

#[test]
fn the_alarm_of_an_earlier_connection_does_not_cut_a_wait_short() {
    let mut rig = unready(Pace::Brisk, |_| ());
    rig.post(VI, SEND, &[8]);
    await_naks(&mut rig, 1);
    rig.run(2000);
    rig.stop(VI);
    start(&mut rig, VI, |_| ());
    rig.post(VI, SEND, &[8]);
    await_naks(&mut rig, 4);
    let gaps = gaps(&rig, VI);
    assert!((1 << 12..2 << 12).contains(&gaps[1]), "{gaps:?}");
    assert_waits(&gaps[2..], &[14]);
    finish(&mut rig);
}

#[test]
fn random_work_for_slow_peers_survives_loss_and_naks_that_come_again() {
    let (mut rig, mut rng, mut network) = (Rig::unshared(Pace::Erratic), rng(), rng());
    for vi in 2..6 {
        start(&mut rig, vi, |setup| {
            (setup.log_send_depth, setup.retry_limit) = (7, 15)
        });
    }
    let naks = Rc::new(RefCell::new(Vec::new()));
    let recorder = naks.clone();
    rig.loses = Box::new(move |frame| {
        (recorder.borrow_mut()).extend(is_rnr_nak(frame).then(|| frame.clone()));
        network.f64() < 0.04
    });
    for _ in 0..120 {
        let vi = rng.u16(2..6);
        let work = match rng.u8(..6) {
            0 => Work::atomic(&mut rig.host, vi, atomic::FETCH_ADD, rng.u64(..), 0),
            _ => Work::random(&mut rig.host, &mut rng, vi, 900),
        };
        rig.submit(work, rng.bool());
    }
    rig.run_through_timeouts(|rig| {
        if rng.u16(..200) == 0 {
            rig.vi(rng.u16(2..6)).peer.receives += rng.usize(..3);
        }
        if rng.u16(..500) == 0 {
            let naks = naks.borrow();
            let latest = naks.iter().rev().nth(rng.usize(..4));
            latest.into_iter().for_each(|nak| rig.deliver(nak));
        }
        rig.finished.len() == 120
    });
    rig.succeed();
    assert!(rig.events.count("rnr_naks") > 4);
}
