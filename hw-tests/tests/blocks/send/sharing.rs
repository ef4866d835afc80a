//! The window, and how VIs share the path.

use viaduct_abi::commands::reserved;
use viaduct_abi::via::control;
use viaduct_abi::wire::syndrome;
use viaduct_hw::bundles::{Operation, tuning};
use viaduct_hw_tests::rng;

use super::rig::{Rig, VIS};
use super::work::{READ, SEND, WRITE, Work};
use super::{OTHER_VI, VI, one_vi};
use crate::neighbours::{Frame, Pace};

#[test]
fn a_vi_sends_one_window_and_then_as_much_as_is_acknowledged() {
    for log_mtu in [8, 12] {
        let mut rig = one_vi(Pace::Brisk, |setup| setup.log_mtu = log_mtu);
        rig.loses = Box::new(|frame| frame.operation == Operation::Acknowledge);
        rig.post(VI, WRITE, &[2 * tuning::WINDOW_BYTES]);
        rig.settle();
        let window = (tuning::WINDOW_BYTES / tuning::MIN_PACKET_WEIGHT.max(1 << log_mtu)) as usize;
        assert_eq!(rig.sent.len(), window);
        rig.deliver(&Frame::acknowledge(VI, rig.sent[2].psn, syndrome::ACK, 0));
        rig.settle();
        assert_eq!(rig.sent.len(), window + 3);
    }
}

#[test]
fn a_long_read_asks_for_one_window_in_chunks() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    rig.loses = Box::new(|_| true);
    rig.post(VI, READ, &[2 * tuning::WINDOW_BYTES]);
    rig.settle();
    let asked: Vec<_> = rig
        .sent
        .iter()
        .map(|frame| frame.reth.unwrap().length)
        .collect();
    assert!(
        asked
            .iter()
            .all(|length| *length <= tuning::READ_CHUNK_BYTES)
    );
    // A probe of the last byte goes first.
    assert_eq!(asked[0], 1);
    assert_eq!(asked[1..].iter().sum::<u32>(), tuning::WINDOW_BYTES);
}

#[test]
fn a_closed_window_or_a_fence_holds_up_no_other_vi() {
    for (first, second) in [(2 * tuning::WINDOW_BYTES, SEND), (8, SEND | control::FENCE)] {
        let mut rig = one_vi(Pace::Erratic, |setup| {
            (setup.log_mtu, setup.log_send_depth) = (12, 7)
        });
        rig.start(OTHER_VI, |_| ());
        rig.loses = Box::new(|frame| frame.vi == VI);
        rig.post(VI, READ, &[first]);
        // More entries than the path fetches ahead.
        for _ in 0..100 {
            rig.post(VI, second, &[8]);
        }
        rig.settle();
        for _ in 0..3 {
            rig.post(OTHER_VI, SEND, &[8]);
            rig.run_until(|rig| rig.vi(OTHER_VI).posted.is_empty());
        }
        assert_eq!((rig.finished.len(), rig.events.count("resends")), (3, 0));
        rig.loses = Box::new(|_| false);
        rig.run_through_timeouts(|rig| rig.finished.len() > 6);
        assert_eq!(rig.failures(), []);
    }
}

#[test]
fn long_messages_take_turns_of_one_quantum() {
    let mut rig = Rig::unshared(Pace::Brisk);
    (2..5).for_each(|vi| rig.start(vi, |setup| setup.log_mtu = 10));
    for vi in 2..5 {
        rig.post(vi, WRITE, &[6 * tuning::QUANTUM_BYTES]);
    }
    rig.succeed();
    let turns: Vec<_> = rig.sent.chunk_by(|one, next| one.vi == next.vi).collect();
    let lengths: Vec<_> = turns.iter().map(|turn| turn.len() as u32 * 1024).collect();
    assert_eq!(lengths, [tuning::QUANTUM_BYTES; 18]);
    assert!(turns.windows(4).all(|four| four[0][0].vi == four[3][0].vi));
}

#[test]
fn random_work_on_all_vis_arrives_with_no_resend() {
    let (mut rig, mut rng) = (Rig::unshared(Pace::Erratic), rng());
    rig.start(reserved::RAW_VI, |_| ());
    for vi in reserved::FIRST_USER_VI..VIS {
        rig.start(vi, |setup| {
            (setup.log_mtu, setup.log_send_depth) = (rng.u8(9..=12), rng.u8(2..6))
        });
    }
    for _ in 0..300 {
        let (vi, longest) = (
            rng.u16(1..VIS),
            if rng.u8(..20) == 0 { 40_000 } else { 2000 },
        );
        let work = match vi {
            reserved::RAW_VI => rig.work(vi, SEND, &[rng.u32(60..1500)]),
            _ => Work::random(&mut rig.host, &mut rng, vi, longest),
        };
        rig.submit(work, rng.bool());
        rig.run(rng.u64(..20));
    }
    rig.succeed();
    assert_eq!((rig.finished.len(), rig.events.count("resends")), (300, 0));
}

/// Otherwise its time-out would run while it waits for its next turn.
#[test]
fn a_vi_that_gives_way_has_asked_for_an_ack() {
    let mut rig = Rig::unshared(Pace::Brisk);
    (2..5).for_each(|vi| rig.start(vi, |setup| setup.log_mtu = 10));
    for vi in 2..5 {
        for length in [1024, 3 * tuning::QUANTUM_BYTES] {
            let work = rig.work(vi, SEND, &[length]);
            rig.enqueue(work);
        }
        rig.ring(rig.doorbell(vi));
    }
    rig.succeed();
    for turn in rig.sent.chunk_by(|one, next| one.vi == next.vi) {
        assert!(turn.last().unwrap().ack_request, "{turn:?}");
    }
}

/// The simulator skips time only while the card is idle.
#[test]
fn the_path_falls_idle_while_a_closed_window_or_a_fence_waits_for_a_silent_peer() {
    for (first, second) in [(2 * tuning::WINDOW_BYTES, SEND), (8, SEND | control::FENCE)] {
        let mut rig = one_vi(Pace::Brisk, |setup| setup.log_mtu = 12);
        rig.loses = Box::new(|_| true);
        rig.post(VI, READ, &[first]);
        rig.post(VI, second, &[8]);
        rig.run(u64::from(tuning::TICK_CYCLES) / 4);
        assert!(rig.bench.flag("idle"));
        rig.loses = Box::new(|_| false);
        rig.succeed();
    }
}

#[test]
fn vis_that_differ_in_one_bit_of_their_number_keep_apart() {
    let (mut rig, mut rng) = (Rig::unshared(Pace::Erratic), rng());
    let vis: Vec<u16> = (0..=14).map(|bit| 0x3FFF & !(1 << bit)).collect();
    vis.iter().for_each(|vi| rig.start(*vi, |_| ()));
    for vi in vis.repeat(3) {
        let work = Work::random(&mut rig.host, &mut rng, vi, 600);
        rig.submit(work, rng.bool());
    }
    rig.succeed();
    assert_eq!(rig.finished.len(), 45);
}
