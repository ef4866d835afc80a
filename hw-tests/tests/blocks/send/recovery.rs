//! Loss, time-outs and go-back-N.

use std::cell::RefCell;
use std::rc::Rc;

use viaduct_abi::queues::fault;
use viaduct_abi::via::{control, status};
use viaduct_abi::wire::syndrome;
use viaduct_hw::bundles::{Operation, tuning};
use viaduct_hw_tests::rng;

use super::rig::Rig;
use super::work::{READ, SEND, WRITE, Work};
use super::{VI, one_vi};
use crate::neighbours::{Frame, Pace, psn_after};

/// Makes the network lose the frames with these numbers, counting both directions from 0.
fn lose(rig: &mut Rig, numbers: Vec<usize>) {
    let mut count = 0;
    rig.loses = Box::new(move |_| {
        count += 1;
        numbers.contains(&(count - 1))
    });
}

/// Posts an exchange of 20 frames: 10 requests, 3 ACKs and 7 Read responses. One pair is a probe.
fn post_exchange(rig: &mut Rig) {
    rig.post(VI, SEND | control::IMMEDIATE, &[600]);
    rig.post(VI, READ, &[700]);
    rig.post(VI, WRITE, &[100, 300]);
    rig.post(VI, READ, &[300, 10]);
    rig.post(VI, SEND, &[8]);
}

#[test]
fn an_exchange_survives_the_loss_of_each_of_its_frames() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    for lost in 0..20 {
        lose(&mut rig, vec![lost]);
        post_exchange(&mut rig);
        rig.succeed();
    }
    assert_eq!(rig.finished.len(), 20 * 5);
    // A later answer makes up for two of the ACKs.
    assert!(rig.events.count("resends") >= 18);
}

#[test]
fn an_exchange_survives_further_losses_while_it_recovers() {
    let (mut rig, mut rng) = (one_vi(Pace::Brisk, |_| ()), rng());
    for first in 0..20 {
        lose(
            &mut rig,
            vec![first, first + rng.usize(1..8), first + rng.usize(8..20)],
        );
        post_exchange(&mut rig);
        rig.succeed();
    }
    assert_eq!(rig.finished.len(), 20 * 5);
}

#[test]
fn random_work_on_several_vis_survives_random_loss() {
    let (mut rig, mut rng, mut network) = (Rig::unshared(Pace::Erratic), rng(), rng());
    for vi in 2..6 {
        rig.start(vi, |setup| {
            (setup.log_mtu, setup.retry_limit) = (rng.u8(8..=10), 15)
        });
    }
    rig.loses = Box::new(move |_| network.f64() < 0.04);
    for _ in 0..150 {
        let vi = rng.u16(2..6);
        let work = Work::random(&mut rig.host, &mut rng, vi, 2500);
        rig.submit(work, rng.bool());
    }
    rig.succeed();
    assert_eq!(rig.finished.len(), 150);
    assert!(rig.events.count("resends") > 0);
}

#[test]
fn a_sequence_nak_resends_at_once_from_the_middle_of_a_message() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    rig.loses = Box::new(|_| true);
    rig.post(VI, WRITE, &[1200]);
    rig.settle();
    let first_try = std::mem::take(&mut rig.sent);
    let nak = Frame::acknowledge(VI, first_try[2].psn, syndrome::SEQUENCE_ERROR, 0);
    rig.deliver(&nak);
    rig.settle();
    assert_eq!(rig.sent, first_try[2..]);
    assert_eq!(
        (rig.events.count("resends"), rig.events.count("timeouts")),
        (1, 0)
    );
}

/// Sends a long Write whose second packet is lost `packet_losses` times, and whose first
/// `nak_losses` NAKs are lost. Gives the resends and the time-outs.
fn recover(pace: Pace, mut packet_losses: u32, mut nak_losses: u32) -> (usize, usize) {
    let mut rig = one_vi(pace, |setup| (setup.log_mtu, setup.retry_limit) = (12, 15));
    let victim = psn_after(rig.vi(VI).setup.send_psn, 1);
    rig.loses = Box::new(move |frame| {
        let losses = match frame.aeth {
            None if frame.psn == victim => &mut packet_losses,
            Some(aeth) if aeth.syndrome == syndrome::SEQUENCE_ERROR => &mut nak_losses,
            _ => return false,
        };
        std::mem::replace(losses, losses.saturating_sub(1)) > 0
    });
    rig.post(VI, WRITE, &[2 * tuning::WINDOW_BYTES]);
    rig.succeed();
    (rig.events.count("resends"), rig.events.count("timeouts"))
}

#[test]
fn all_the_naks_of_one_gap_cause_one_resend_even_if_the_first_is_lost() {
    for pace in [Pace::Brisk, Pace::Erratic] {
        for nak_losses in 0..2 {
            assert_eq!(recover(pace, 1, nak_losses), (1, 0));
        }
    }
}

#[test]
fn a_packet_that_is_lost_again_is_resent_three_times_before_a_time_out_is_needed() {
    for pace in [Pace::Brisk, Pace::Erratic] {
        for (losses, timeouts) in [(2, 0), (3, 0), (4, 1), (5, 2)] {
            assert_eq!(recover(pace, losses, 0), (losses as usize, timeouts));
        }
    }
}

#[test]
fn a_read_resumes_after_the_data_that_has_come_with_one_request() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    lose(&mut rig, vec![3]);
    let read = rig.post(VI, READ, &[2000]);
    rig.succeed();
    let reths: Vec<_> = rig.sent.iter().map(|frame| frame.reth.unwrap()).collect();
    let ranges: Vec<_> = reths
        .iter()
        .map(|reth| (reth.address, reth.length))
        .collect();
    let start = read.entry.remote_address;
    assert_eq!(ranges, [(start, 2000), (start + 512, 2000 - 512)]);
    assert_eq!(rig.events.count("timeouts"), 0);
}

/// Reads a long message. Its request for one PSN is lost `request_losses` times, and the response
/// with that PSN `response_losses` times. Gives the resends and the time-outs.
fn recover_read(pace: Pace, mut request_losses: u32, mut response_losses: u32) -> (usize, usize) {
    let mut rig = one_vi(pace, |setup| (setup.log_mtu, setup.retry_limit) = (12, 15));
    // It follows the probe.
    let victim = psn_after(rig.vi(VI).setup.send_psn, 1);
    rig.loses = Box::new(move |frame| {
        let losses = match frame.operation {
            Operation::ReadRequest if frame.psn == victim => &mut request_losses,
            Operation::ReadResponse if frame.psn == victim => &mut response_losses,
            _ => return false,
        };
        std::mem::replace(losses, losses.saturating_sub(1)) > 0
    });
    rig.post(VI, READ, &[2 * tuning::WINDOW_BYTES]);
    rig.succeed();
    (rig.events.count("resends"), rig.events.count("timeouts"))
}

#[test]
fn a_response_that_is_lost_again_is_asked_for_three_times_before_a_time_out_is_needed() {
    for pace in [Pace::Brisk, Pace::Erratic] {
        for (losses, timeouts) in [(1, 0), (2, 0), (3, 0), (4, 1)] {
            assert_eq!(recover_read(pace, 0, losses), (losses as usize, timeouts));
        }
        assert_eq!(recover_read(pace, 1, 1), (2, 0));
    }
}

#[test]
fn an_ack_does_not_finish_a_read() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    rig.loses = Box::new(|frame| frame.operation == Operation::ReadResponse);
    rig.post(VI, READ, &[10]);
    rig.post(VI, SEND, &[10]);
    rig.settle();
    assert_eq!((rig.finished.len(), rig.events.count("resends")), (0, 1));
    lose(&mut rig, vec![]);
    rig.succeed();
}

#[test]
fn time_outs_double_up_to_seven_times_until_the_retries_are_used_up() {
    for (log_timeout, retry_limit) in [(0, 0), (0, 3), (2, 1), (0, 9)] {
        let mut rig = one_vi(Pace::Brisk, |setup| {
            (setup.log_timeout, setup.retry_limit) = (log_timeout, retry_limit);
        });
        rig.loses = Box::new(|_| true);
        let work = rig.post(VI, SEND, &[8]);
        for attempt in 0..=retry_limit {
            let sent = usize::from(attempt) + 1;
            rig.run_until(|rig| rig.sent.len() == sent);
            let start = rig.now;
            // Sleeping as long as the path allows must not delay it.
            rig.run_until(|rig| {
                if rig.bench.cycle() % 100 == 0 && rig.bench.flag("idle") {
                    let sleep = rig.bench.get("sleep") as u32;
                    rig.now = rig
                        .now
                        .wrapping_add(if sleep == u32::MAX { 0 } else { sleep });
                }
                rig.sent.len() > sent || !rig.finished.is_empty()
            });
            let (waited, due) = (
                rig.now.wrapping_sub(start),
                1 << (log_timeout + attempt.min(7)),
            );
            let allowed = due * tuning::TICK_CYCLES..(due + 1) * (tuning::TICK_CYCLES + 100);
            assert!(allowed.contains(&waited), "{waited} is not in {allowed:?}");
        }
        assert_eq!(
            rig.failures(),
            [(work.status(status::TRANSPORT_ERROR), fault::DESCRIPTOR)]
        );
        assert_eq!(rig.events.count("resends"), usize::from(retry_limit));
    }
}

#[test]
fn progress_restores_the_retries() {
    let mut rig = one_vi(Pace::Brisk, |setup| setup.retry_limit = 1);
    for _ in 0..4 {
        lose(&mut rig, vec![0]);
        rig.post(VI, SEND, &[8]);
        rig.succeed();
    }
    assert_eq!(
        (rig.events.count("resends"), rig.events.count("timeouts")),
        (4, 4)
    );
}

#[test]
fn answers_from_a_stranger_or_from_long_ago_change_nothing() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    rig.loses = Box::new(|_| true);
    rig.post(VI, READ, &[8]);
    rig.settle();
    let (psn, peer_ip) = (rig.sent[0].psn, rig.vi(VI).setup.peer_ip);
    let old = psn_after(psn, -2);
    for (psn, source_ip) in [(psn, peer_ip ^ 1), (old, peer_ip)] {
        let response = Frame {
            payload: vec![0; 8],
            ..Frame::new(VI, Operation::ReadResponse, psn)
        };
        rig.engine.deliver(&response, source_ip);
        for syndrome in [
            syndrome::ACK,
            syndrome::NOT_READY,
            syndrome::SEQUENCE_ERROR,
            syndrome::ACCESS_ERROR,
        ] {
            rig.engine
                .deliver(&Frame::acknowledge(VI, psn, syndrome, 0), source_ip);
        }
    }
    rig.settle();
    assert_eq!((rig.sent.len(), rig.finished.len()), (1, 0));
    assert_eq!(rig.events.count("rx_no_connection"), 5);
    lose(&mut rig, vec![]);
    rig.succeed();
}

#[test]
fn answers_that_come_again_later_do_no_harm() {
    let (mut rig, mut rng) = (one_vi(Pace::Erratic, |setup| setup.retry_limit = 15), rng());
    let (answers, mut network) = (Rc::new(RefCell::new(Vec::new())), rng.fork());
    let recorder = answers.clone();
    rig.loses = Box::new(move |frame| {
        if matches!(
            frame.operation,
            Operation::Acknowledge | Operation::ReadResponse
        ) {
            recorder.borrow_mut().push(frame.clone());
        }
        network.f64() < 0.05
    });
    for _ in 0..80 {
        let work = Work::random(&mut rig.host, &mut rng, VI, 1500);
        rig.submit(work, rng.bool());
        rig.run(rng.u64(..60));
        // Among them are answers that were lost, and some that overtake their originals.
        for answer in answers.borrow().iter().rev().take(12) {
            if rng.u8(..6) == 0 {
                rig.deliver(answer);
            }
        }
    }
    rig.succeed();
    assert_eq!(rig.finished.len(), 80);
}
