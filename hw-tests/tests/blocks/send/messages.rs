//! From entries to packets and completions, when nothing goes wrong.

use viaduct_abi::commands::reserved;
use viaduct_abi::queues::limit;
use viaduct_abi::via::control;
use viaduct_abi::wire::syndrome;
use viaduct_hw::bundles::{Operation, tuning};
use viaduct_hw_tests::rng;

use super::rig::Rig;
use super::work::{READ, SEND, WRITE, Work};
use super::{VI, one_vi};
use crate::neighbours::{Frame, Pace, split};

#[test]
fn every_operation_arrives_at_every_mtu_with_lengths_around_its_multiples() {
    for log_mtu in 8..=12 {
        let mut rig = one_vi(Pace::Erratic, |setup| setup.log_mtu = log_mtu);
        let mut rng = rng();
        let around =
            |packets: u32| (packets << log_mtu).saturating_sub(1)..=(packets << log_mtu) + 1;
        for length in [0, 1, 2, 4].into_iter().flat_map(around) {
            for operation in [SEND, WRITE, READ] {
                rig.post(
                    VI,
                    operation | (control::IMMEDIATE * rng.u16(..2)),
                    &[length],
                );
            }
        }
        rig.succeed();
        assert_eq!(rig.finished.len(), 33);
        assert_eq!(rig.events.count("resends"), 0);
    }
}

#[test]
fn messages_longer_than_the_window_flow_without_a_resend() {
    for log_mtu in [8, 12] {
        let mut rig = one_vi(Pace::Brisk, |setup| setup.log_mtu = log_mtu);
        for operation in [SEND, WRITE, READ] {
            rig.post(VI, operation, &[tuning::WINDOW_BYTES + 20_001]);
        }
        rig.succeed();
        assert_eq!(rig.events.count("resends"), 0);
    }
}

#[test]
fn inline_payloads_of_every_length_and_messages_without_segments_touch_no_buffer() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    for operation in [SEND, WRITE | control::IMMEDIATE] {
        for length in 0..=limit::INLINE_BYTES {
            let work = rig.work(VI, operation, &[length]).inline(&mut rig.host);
            rig.submit(work, false);
        }
    }
    for operation in [SEND, WRITE, READ] {
        rig.post(VI, operation, &[]);
    }
    rig.succeed();
    assert_eq!(rig.sent.len(), 37);
}

#[test]
fn listed_segments_are_gathered_and_scattered_in_order() {
    let (mut rig, mut rng) = (one_vi(Pace::Brisk, |setup| setup.log_mtu = 10), rng());
    for (count, total) in [(2, 0), (2, 40_000), (7, 3000), (limit::SEGMENTS, 5000)] {
        for operation in [SEND, WRITE, READ] {
            rig.post(VI, operation, &split(&mut rng, total, count as usize));
            rig.run_until(|rig| rig.vi(VI).posted.is_empty());
        }
    }
    rig.succeed();
    assert_eq!(rig.events.count("resends"), 0);
}

#[test]
fn a_push_to_an_idle_queue_spares_the_ring_read() {
    let mut rig = one_vi(Pace::Erratic, |setup| setup.log_send_depth = 2);
    for _ in 0..12 {
        let work = Work::random(&mut rig.host, &mut rng(), VI, 600);
        rig.submit(work, true);
        rig.run_until(|rig| rig.vi(VI).posted.is_empty());
    }
    rig.succeed();
    assert_eq!((rig.events.count("pushes"), rig.ring_dma.reads), (12, 0));
}

#[test]
fn a_push_does_not_pass_entries_that_still_wait_in_the_ring() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    let (earlier, later) = (rig.work(VI, SEND, &[5]), rig.work(VI, SEND, &[6]));
    rig.enqueue(earlier);
    rig.submit(later, true);
    rig.succeed();
    assert_eq!((rig.finished.len(), rig.events.count("pushes")), (2, 0));
}

#[test]
fn rings_of_every_small_depth_wrap() {
    let mut rng = rng();
    for log_depth in 0..=3 {
        let mut rig = one_vi(Pace::Erratic, |setup| setup.log_send_depth = log_depth);
        for _ in 0..24 {
            let work = Work::random(&mut rig.host, &mut rng, VI, 300);
            rig.submit(work, rng.bool());
        }
        rig.succeed();
        assert_eq!(rig.finished.len(), 24);
    }
}

#[test]
fn a_fenced_entry_waits_until_an_earlier_read_has_reached_memory() {
    for (fence, sent_early) in [(0, 2), (control::FENCE, 1)] {
        let mut rig = one_vi(Pace::Brisk, |_| ());
        rig.engine.held = true;
        rig.post(VI, READ, &[700]);
        rig.post(VI, SEND | fence, &[10]);
        rig.run(400);
        assert_eq!(rig.sent.len(), sent_early);
        rig.engine.held = false;
        rig.succeed();
    }
}

#[test]
fn one_ack_completes_all_that_it_covers_and_no_more() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    rig.loses = Box::new(|frame| frame.operation == Operation::Acknowledge);
    for _ in 0..10 {
        rig.post(VI, SEND, &[300]);
    }
    rig.settle();
    assert_eq!((rig.sent.len(), rig.finished.len()), (20, 0));
    // Each message has two packets. The repeated and the older ACK change nothing.
    for (packet, completed) in [(0, 0), (6, 3), (6, 3), (2, 3), (7, 4), (19, 10)] {
        rig.deliver(&Frame::acknowledge(
            VI,
            rig.sent[packet].psn,
            syndrome::ACK,
            0,
        ));
        rig.settle();
        assert_eq!(rig.finished.len(), completed);
    }
    assert_eq!(rig.sent.len(), 20);
}

#[test]
fn an_ack_with_a_credit_count_is_an_ack() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    rig.loses = Box::new(|frame| frame.operation == Operation::Acknowledge);
    for credits in [0, 1, 30] {
        rig.post(VI, SEND, &[1]);
        rig.settle();
        rig.deliver(&Frame::acknowledge(
            VI,
            rig.sent.last().unwrap().psn,
            credits,
            0,
        ));
        rig.succeed();
    }
    assert_eq!(rig.sent.len(), 3);
}

#[test]
fn a_raw_frame_leaves_whole_and_completes_once_it_has_left() {
    let mut rig = Rig::new(Pace::Erratic);
    rig.start(reserved::RAW_VI, |_| ());
    rig.transmit.held = true;
    for lengths in [&[60][..], &[14, 300], &[limit::RAW_SEND_BYTES]] {
        rig.post(reserved::RAW_VI, SEND, lengths);
    }
    rig.settle();
    assert_eq!(rig.finished, []);
    rig.transmit.held = false;
    // These are more than one window.
    for _ in 0..20 {
        rig.post(reserved::RAW_VI, SEND, &[4000]);
    }
    rig.succeed();
    assert_eq!((rig.sent.len(), rig.finished.len()), (23, 23));
}

#[test]
fn a_stream_of_short_messages_keeps_its_rate() {
    const MESSAGES: u64 = 100;
    for (control, inline, cycles_each) in [(SEND, true, 8), (SEND, false, 10), (READ, false, 10)] {
        let mut rig = one_vi(Pace::Brisk, |setup| setup.log_send_depth = 7);
        for _ in 0..MESSAGES {
            let work = rig.work(VI, control, &[8]);
            let work = if inline {
                work.inline(&mut rig.host)
            } else {
                work
            };
            rig.enqueue(work);
        }
        rig.ring(rig.doorbell(VI));
        rig.succeed();
        let cycles = rig.engine.completions.cycles();
        let span = cycles.last().unwrap() - cycles[0];
        assert!(span <= cycles_each * MESSAGES, "{span} cycles");
    }
}
