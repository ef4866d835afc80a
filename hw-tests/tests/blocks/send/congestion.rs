//! CNPs, marked Read responses, pauses, and a peer that serves few Reads.

use viaduct_abi::commands::level;
use viaduct_abi::wire::syndrome;
use viaduct_hw::bundles::{Operation, tuning};
use viaduct_hw_tests::rng;

use super::rig::Rig;
use super::window::window_kib;
use super::work::{READ, SEND, WRITE};
use super::{OTHER_VI, VI, one_vi};
use crate::neighbours::{Frame, Pace};

fn cnp(vi: u16) -> Frame {
    Frame::new(vi, Operation::Notification, 0)
}

/// A VI whose packets are of 4 KiB, and whose peer is silent.
fn unanswered(control: u16, length: u32) -> Rig {
    let mut rig = one_vi(Pace::Brisk, |setup| {
        (setup.log_mtu, setup.log_timeout) = (12, 10);
    });
    rig.loses =
        Box::new(|frame| frame.aeth.is_some() || frame.operation == Operation::ReadResponse);
    rig.post(VI, control, &[length]);
    rig.settle();
    rig
}

/// Acknowledges all that has been sent, and lets the VI fill its window again.
fn round_trip(rig: &mut Rig) {
    let psn = rig.sent.last().unwrap().psn;
    rig.deliver(&Frame::acknowledge(VI, psn, syndrome::ACK, 0));
    rig.settle();
}

#[test]
fn cnps_halve_the_window_once_in_a_round_trip_down_to_one_packet() {
    let mut rig = unanswered(WRITE, 1 << 20);
    // The end of each round trip adds 1 KiB.
    for kib in [32, 16, 8, 4, 2, 1, 1] {
        (0..3).for_each(|_| rig.deliver(&cnp(VI)));
        rig.settle();
        assert_eq!(window_kib(&mut rig), kib);
        let before = rig.sent.len();
        round_trip(&mut rig);
        let packets = &rig.sent[before..];
        assert!(packets.iter().all(|it| it.ack_request));
        assert!(packets.len().abs_diff(usize::from(kib) / 4) <= 1, "{kib}");
    }
    assert_eq!(rig.events.count("notified.valid"), 21);
    assert_eq!(rig.events.count("resends"), 0);
}

#[test]
fn after_congestion_the_window_regrows_by_a_step_in_each_round_trip() {
    let mut rig = unanswered(WRITE, 1 << 21);
    rig.deliver(&cnp(VI));
    for kib in 33..=64 {
        round_trip(&mut rig);
        assert_eq!(window_kib(&mut rig), kib);
    }
    let before = rig.sent.len();
    round_trip(&mut rig);
    assert_eq!(window_kib(&mut rig), 64);
    assert!(rig.sent[before..].iter().any(|it| !it.ack_request));
}

#[test]
fn a_cnp_concerns_only_a_reliable_vi_whose_peer_sent_it() {
    let mut rig = unanswered(WRITE, 1 << 17);
    rig.start(OTHER_VI, |setup| setup.level = level::UNRELIABLE);
    let stranger = rig.vi(VI).setup.peer_ip ^ 1;
    rig.engine.deliver(&cnp(VI), stranger);
    rig.deliver(&cnp(OTHER_VI));
    rig.settle();
    assert_eq!(window_kib(&mut rig), 64);
    assert_eq!(rig.events.count("notified.valid"), 0);
    assert_eq!(rig.events.count("rx_no_connection"), 2);
}

#[test]
fn a_marked_read_response_halves_the_window_and_a_marked_ack_does_not() {
    for (control, kib) in [(READ, 33), (WRITE, 64)] {
        let mut rig = unanswered(control, 100);
        let request = rig.sent[0].clone();
        let mut answer = rig.vi(VI).peer.answer(&request).remove(0);
        answer.marked = true;
        rig.deliver(&answer);
        rig.succeed();
        assert_eq!(window_kib(&mut rig), kib);
        assert_eq!(rig.events.count("notified.valid"), 0);
    }
}

#[test]
fn cnps_at_any_moment_cause_no_time_out_and_stop_no_vi() {
    let mut rng = rng();
    for log_mtu in [8, 10, 12] {
        let mut rig = Rig::unshared(Pace::Erratic);
        for vi in [VI, OTHER_VI] {
            rig.start(vi, |setup| {
                (setup.log_mtu, setup.log_timeout) = (log_mtu, 2);
                setup.flow_control = true;
            });
        }
        rig.vi(OTHER_VI).peer.receives = 3;
        for _ in 0..40 {
            let (vi, control) = (rng.u16(VI..=OTHER_VI), [SEND, WRITE, READ][rng.usize(..3)]);
            rig.post(vi, control, &[rng.u32(..20_000)]);
            rig.run(rng.u64(..400));
            rig.deliver(&cnp(rng.u16(VI..=OTHER_VI)));
            rig.vi(OTHER_VI).peer.receives += rng.usize(..2);
        }
        rig.vi(OTHER_VI).peer.receives = usize::MAX;
        rig.sleep_until(|rig| rig.vis.values().all(|vi| vi.posted.is_empty()));
        rig.succeed();
        assert_eq!(rig.events.count("timeouts"), 0);
    }
}

#[test]
fn a_time_out_stands_still_while_the_port_is_paused() {
    let timeout_after = |paused_cycles| {
        let mut rig = one_vi(Pace::Brisk, |_| ());
        rig.loses = Box::new(|_| true);
        rig.post(VI, WRITE, &[100]);
        rig.settle();
        let start = rig.now;
        rig.bench.set("paused", true);
        rig.run(paused_cycles);
        rig.bench.set("paused", false);
        rig.sleep_until(|rig| rig.events.count("timeouts") > 0);
        u64::from(rig.now.wrapping_sub(start))
    };
    let cycles = 3 * u64::from(tuning::TICK_CYCLES);
    assert_eq!(timeout_after(cycles), timeout_after(0) + cycles);
}

#[test]
fn no_more_read_requests_are_unanswered_than_the_peer_serves() {
    for (read_limit, requests) in [(1, 1), (3, 3), (31, 31), (0, 40)] {
        let mut rig = one_vi(Pace::Brisk, |setup| {
            (setup.read_limit, setup.log_send_depth) = (read_limit, 6);
        });
        rig.loses = Box::new(|_| true);
        rig.post(VI, WRITE, &[100]);
        (0..40).for_each(|_| drop(rig.post(VI, READ, &[100])));
        rig.post(VI, READ, &[40_000]);
        // The second time is a resend.
        for _ in 0..2 {
            rig.run_through_timeouts(|rig| !rig.sent.is_empty());
            rig.settle();
            let reads = rig
                .sent
                .drain(..)
                .filter(|it| it.reth.is_some_and(|it| it.length == 100));
            assert_eq!(reads.count(), 1 + requests);
        }
        rig.loses = Box::new(|_| false);
        rig.succeed();
    }
}
