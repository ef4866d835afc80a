//! Fetch-and-add and compare-and-swap.

use std::cell::RefCell;
use std::rc::Rc;

use viaduct_abi::commands::level;
use viaduct_abi::queues::{WorkEntry, atomic, fault};
use viaduct_abi::via::{control, status};
use viaduct_abi::wire::syndrome;
use viaduct_hw::bundles::{Access, Operation};
use viaduct_hw_tests::rng;

use super::rig::Rig;
use super::work::{READ, SEND, WRITE, Work};
use super::{OTHER_VI, VI, one_vi};
use crate::neighbours::{Frame, Pace, Token, psn_after};

fn fetch_add(rig: &mut Rig, vi: u16, operand: u64) -> Work {
    Work::atomic(&mut rig.host, vi, atomic::FETCH_ADD, operand, 0)
}

fn post_add(rig: &mut Rig, operand: u64) -> Work {
    let work = fetch_add(rig, VI, operand);
    rig.submit(work.clone(), false);
    work
}

fn result(rig: &mut Rig, work: &Work) -> u64 {
    u64::from_le_bytes(rig.host.gather(&work.segments).try_into().unwrap())
}

fn answer(psn: u32, original: u64) -> Frame {
    Frame {
        operation: Operation::AtomicAcknowledge,
        original: Some(original),
        ..Frame::acknowledge(VI, psn, syndrome::ACK, 0)
    }
}

#[test]
fn each_atomic_brings_the_former_value_whatever_the_longest_message() {
    const BIG: u64 = 0xFEDC_BA98_7654_3210;
    for pushed in [false, true] {
        let mut rig = one_vi(Pace::Erratic, |setup| setup.max_transfer = 4);
        rig.vi(VI).peer.word = 5;
        for (kind, operand, compare, former) in [
            (atomic::FETCH_ADD, BIG, 0, 5),
            (atomic::COMPARE_SWAP, 7, BIG, BIG + 5),
            (atomic::COMPARE_SWAP, 9, BIG + 5, BIG + 5),
            (atomic::FETCH_ADD, u64::MAX, 0, 9),
        ] {
            let work = Work::atomic(&mut rig.host, VI, kind, operand, compare);
            rig.submit(work.clone(), pushed);
            rig.succeed();
            assert_eq!(result(&mut rig, &work), former);
        }
        assert_eq!((rig.sent.len(), rig.vi(VI).peer.word), (4, 8));
    }
}

#[test]
fn only_another_atomic_of_its_vi_waits_for_an_atomic() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    rig.start(OTHER_VI, |_| ());
    rig.loses = Box::new(|frame| frame.vi == VI);
    rig.post(VI, WRITE, &[8]);
    post_add(&mut rig, 1);
    rig.post(VI, SEND, &[8]);
    post_add(&mut rig, 2);
    rig.settle();
    assert_eq!(rig.sent.len(), 3);
    let other = fetch_add(&mut rig, OTHER_VI, 3);
    rig.submit(other, false);
    rig.settle();
    assert_eq!((rig.sent.len(), rig.finished.len()), (4, 1));
    rig.loses = Box::new(|_| false);
    rig.succeed();
    assert_eq!(rig.finished.len(), 5);
}

#[test]
fn a_fence_waits_until_the_result_has_left_for_the_host() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    rig.engine.held = true;
    post_add(&mut rig, 1);
    rig.post(VI, SEND | control::FENCE, &[8]);
    rig.run(500);
    assert_eq!((rig.sent.len(), rig.engine.taken), (1, 2));
    rig.engine.held = false;
    rig.succeed();
    assert_eq!(rig.finished.len(), 2);
}

#[test]
fn an_atomic_with_a_fence_waits_for_a_read() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    rig.loses = Box::new(|_| true);
    rig.post(VI, READ, &[8]);
    let mut work = fetch_add(&mut rig, VI, 1);
    work.entry.control |= control::FENCE;
    rig.submit(work, false);
    rig.settle();
    assert_eq!(rig.sent.len(), 1);
    rig.loses = Box::new(|_| false);
    rig.succeed();
}

#[test]
fn a_bad_entry_fails_before_its_request_leaves() {
    let (format, protection) = (status::FORMAT_ERROR, status::PROTECTION_ERROR);
    type Damage = fn(&mut WorkEntry);
    let cases: [(Damage, u32); 8] = [
        (|entry| entry.atomic = 3, format),
        (|entry| entry.control = WRITE, format),
        (|entry| entry.control = READ, format),
        (|entry| entry.control = control::IMMEDIATE, format),
        (|entry| entry.malformed = true, format),
        (|entry| entry.result_address += 4, format),
        (|entry| entry.result_address += 8, protection),
        (|entry| entry.result_handle ^= 1 << 20, protection),
    ];
    for (spoil, errors) in cases {
        let mut rig = one_vi(Pace::Erratic, |_| ());
        post_add(&mut rig, 1);
        let mut work = fetch_add(&mut rig, VI, 1);
        spoil(&mut work.entry);
        rig.submit(work, false);
        post_add(&mut rig, 1);
        rig.conclude();
        let status = status::DONE | status::OP_ATOMIC | errors;
        assert_eq!(rig.failures(), [(status, fault::DESCRIPTOR)]);
        assert_eq!((rig.sent.len(), rig.finished.len()), (1, 2));
    }
}

#[test]
fn a_result_that_may_not_be_written_fails_before_the_request_or_after_it() {
    for requests in [0, 1] {
        let mut rig = one_vi(Pace::Brisk, |_| ());
        let work = post_add(&mut rig, 1);
        let before = result(&mut rig, &work);
        rig.run_until(|rig| rig.sent.len() == requests);
        rig.host.area(work.entry.result_handle).rights = vec![Access::LocalRead];
        rig.conclude();
        let failure = (work.status(status::PROTECTION_ERROR), fault::DESCRIPTOR);
        assert_eq!(rig.failures(), [failure]);
        assert_eq!(
            (rig.sent.len(), result(&mut rig, &work)),
            (requests, before)
        );
    }
}

#[test]
fn on_an_unreliable_vi_each_is_a_format_error_of_its_own() {
    let mut rig = one_vi(Pace::Erratic, |setup| setup.level = level::UNRELIABLE);
    let work = post_add(&mut rig, 1);
    post_add(&mut rig, 1);
    rig.post(VI, SEND, &[8]);
    rig.conclude();
    let failure = (work.status(status::FORMAT_ERROR), fault::NONE);
    assert_eq!(rig.failures(), [failure; 2]);
    assert_eq!((rig.sent.len(), rig.finished.len()), (1, 3));
}

#[test]
fn a_refusal_is_a_remote_protection_error_and_leaves_the_result_alone() {
    for syndrome in [syndrome::ACCESS_ERROR, syndrome::INVALID_REQUEST] {
        let mut rig = one_vi(Pace::Erratic, |_| ());
        rig.vi(VI).peer.refusal = Some((rig.vi(VI).setup.send_psn, syndrome));
        let work = post_add(&mut rig, 1);
        let before = result(&mut rig, &work);
        rig.conclude();
        let status = work.status(status::RDMA_PROTECTION_ERROR);
        assert_eq!(rig.failures(), [(status, fault::DESCRIPTOR)]);
        assert_eq!(result(&mut rig, &work), before);
    }
}

#[test]
fn an_answer_of_the_wrong_kind_is_a_transport_error() {
    for operation in [None, Some(READ), Some(SEND)] {
        let mut rig = one_vi(Pace::Erratic, |_| ());
        rig.loses = Box::new(|_| true);
        let psn = rig.vi(VI).setup.send_psn;
        let read_response = Frame {
            payload: vec![0; 8],
            ..Frame::new(VI, Operation::ReadResponse, psn)
        };
        let (work, wrong) = match operation {
            None => (post_add(&mut rig, 1), read_response),
            Some(operation) => (rig.post(VI, operation, &[8]), answer(psn, 0)),
        };
        let before = result(&mut rig, &work);
        rig.settle();
        rig.deliver(&wrong);
        rig.conclude();
        let failure = (work.status(status::TRANSPORT_ERROR), fault::DESCRIPTOR);
        assert_eq!(rig.failures(), [failure]);
        assert_eq!(result(&mut rig, &work), before);
    }
}

#[test]
fn neither_a_later_ack_nor_a_command_stands_in_for_a_lost_answer() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    rig.vi(VI).peer.word = 40;
    rig.loses = Box::new(|frame| frame.original.is_some());
    let work = post_add(&mut rig, 2);
    rig.post(VI, SEND, &[8]);
    rig.settle();
    let psn = psn_after(rig.sent[0].psn, 2);
    rig.command(&Token::Acknowledge { vi: VI, psn });
    assert_eq!((rig.finished.len(), rig.events.count("resends")), (0, 1));
    rig.loses = Box::new(|_| false);
    rig.succeed();
    assert_eq!((result(&mut rig, &work), rig.vi(VI).peer.word), (40, 42));
}

#[test]
fn a_late_answer_is_written_neither_to_its_own_result_nor_to_the_next() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    let first = post_add(&mut rig, 1);
    rig.succeed();
    rig.loses = Box::new(|_| true);
    let works = [first, post_add(&mut rig, 1)];
    let before = works.each_ref().map(|work| result(&mut rig, work));
    rig.settle();
    rig.deliver(&answer(rig.sent[0].psn, 77));
    rig.settle();
    assert_eq!(works.each_ref().map(|work| result(&mut rig, work)), before);
    rig.loses = Box::new(|_| false);
    rig.succeed();
}

#[test]
fn atomics_among_random_work_count_once_under_loss_and_repeated_answers() {
    let (mut rig, mut rng, mut network) = (Rig::new(Pace::Erratic), rng(), rng());
    for vi in 2..5 {
        rig.start(vi, |setup| setup.retry_limit = 15);
        rig.vi(vi).peer.word = 0;
    }
    let answers = Rc::new(RefCell::new(Vec::new()));
    let recorder = answers.clone();
    rig.loses = Box::new(move |frame| {
        (recorder.borrow_mut()).extend(frame.original.map(|_| frame.clone()));
        network.f64() < 0.08
    });
    let mut counts = [0; 5];
    let mut expected = Vec::new();
    for _ in 0..150 {
        let vi = rng.u16(2..5);
        let mut work = Work::random(&mut rig.host, &mut rng, vi, 600);
        if rng.bool() {
            let count = &mut counts[usize::from(vi)];
            work = match rng.bool() {
                true => fetch_add(&mut rig, vi, 1),
                false => Work::atomic(&mut rig.host, vi, atomic::COMPARE_SWAP, *count + 1, *count),
            };
            expected.push((work.clone(), *count));
            *count += 1;
        }
        rig.submit(work, rng.bool());
        rig.run(rng.u64(..40));
        if let Some(answer) = answers.borrow().iter().rev().nth(rng.usize(..8)) {
            rig.deliver(answer);
        }
    }
    rig.succeed();
    for (work, count) in expected {
        assert_eq!(result(&mut rig, &work), count);
    }
    assert!(rig.events.count("resends") > 0);
}
