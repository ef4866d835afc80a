//! Doorbells that do not count, and tokens.

use viaduct_abi::commands::{ViSetup, ViSnapshot};
use viaduct_abi::queues::fault;
use viaduct_abi::via::{control, status};
use viaduct_hw::bundles::tuning;
use viaduct_hw_tests::rng;

use super::work::{READ, SEND, Work};
use super::{OTHER_VI, VI, one_vi};
use crate::neighbours::{Pace, Token, psn_after, snapshot};

#[test]
fn a_doorbell_from_another_page_or_function_or_for_a_stopped_vi_is_ignored() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    rig.start(OTHER_VI, |_| ());
    rig.stop(OTHER_VI);
    for vi in [VI, OTHER_VI] {
        let work = rig.work(vi, SEND, &[8]);
        rig.enqueue(work);
    }
    for pushed in [false, true] {
        let doorbell = rig.doorbell(VI).with("pushed", pushed);
        for field in ["page", "function"] {
            rig.ring(doorbell.clone().with(field, doorbell.get(field) ^ 1));
        }
        rig.ring(rig.doorbell(OTHER_VI).with("pushed", pushed));
    }
    rig.settle();
    assert_eq!(rig.events.count("doorbells_ignored"), 6);
    assert_eq!((rig.sent.len(), rig.ring_dma.reads), (0, 0));

    // The entries that came with them are gone too.
    rig.ring(rig.doorbell(VI).with("pushed", true));
    rig.succeed();
    assert_eq!((rig.finished.len(), rig.events.count("pushes")), (1, 1));
}

#[test]
fn a_token_comes_out_only_after_earlier_packets_have_left() {
    let mut rig = one_vi(Pace::Brisk, |_| ());
    rig.transmit.held = true;
    rig.post(VI, SEND, &[8]);
    rig.settle();
    let before = rig.events.count("drained");
    Token::Drain.launch(&mut rig.bench);
    rig.tick();
    rig.bench.set("launch", false);
    rig.settle();
    assert_eq!(rig.events.count("drained"), before);
    rig.transmit.held = false;
    rig.succeed();
    assert_eq!(rig.events.count("drained"), before + 1);
}

#[test]
fn a_vi_that_stops_amid_traffic_falls_silent_and_can_start_afresh() {
    let (mut rig, mut rng, mut network) = (one_vi(Pace::Erratic, |_| ()), rng(), rng());
    rig.start(OTHER_VI, |setup| setup.retry_limit = 15);
    rig.loses = Box::new(move |_| network.f64() < 0.02);
    for round in 0..24 {
        for vi in [VI, OTHER_VI, VI, VI, VI] {
            let longest = if vi == VI { 6000 } else { 600 };
            let work = Work::random(&mut rig.host, &mut rng, vi, longest);
            rig.submit(work, rng.bool());
        }
        rig.run(rng.u64(..400));
        if rng.bool() {
            rig.command(&Token::Drain);
        }
        rig.stop(VI);
        // Answers to the old connection are still on their way, and are far from the new PSNs.
        rig.run_until(|rig| rig.doorbells.is_empty());
        rig.start(VI, |setup| {
            (setup.send_psn, setup.log_mtu) = (round << 16, rng.u8(8..=12))
        });
    }
    rig.post(VI, SEND, &[5000]);
    rig.succeed();
    assert_eq!(
        rig.finished.iter().filter(|it| it.vi == OTHER_VI).count(),
        24
    );
}

#[test]
fn a_vi_that_stops_with_its_window_closed_starts_with_it_open_and_its_timer_working() {
    let mut rig = one_vi(Pace::Erratic, |setup| setup.log_mtu = 12);
    rig.loses = Box::new(|_| true);
    for _ in 0..3 {
        rig.sent.clear();
        rig.post(VI, SEND, &[2 * tuning::WINDOW_BYTES]);
        rig.settle();
        assert_eq!(rig.sent.len() as u32 * 4096, tuning::WINDOW_BYTES);
        rig.stop(VI);
        rig.start(VI, |setup| setup.log_mtu = 12);
    }
    rig.post(VI, SEND, &[8]);
    rig.settle();
    rig.loses = Box::new(|_| false);
    rig.succeed();
    assert_eq!((rig.finished.len(), rig.events.count("timeouts")), (1, 1));
}

#[test]
fn a_token_finds_how_far_its_vi_has_come() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    let setup = rig.vi(VI).setup;
    rig.post(VI, SEND, &[600]);
    rig.succeed();
    rig.loses = Box::new(|_| true);
    rig.post(VI, SEND, &[300]);
    rig.post(VI, SEND | control::FENCE, &[8]);
    rig.run_through_timeouts(|rig| rig.events.count("resends") == 1);
    rig.run(3000);
    let expected = ViSnapshot {
        posted: setup.send_index.wrapping_add(3),
        sent: setup.send_index.wrapping_add(2),
        completed: setup.send_index.wrapping_add(1),
        send_psn: psn_after(setup.send_psn, 5),
        unacknowledged_psn: psn_after(setup.send_psn, 3),
        in_flight: 2,
        window_kib: 32,
        retries: 1,
        sending: true,
        parked: true,
        fenced: true,
        ..ViSnapshot::default()
    };
    for token in [Token::Inspect { vi: VI }, Token::Stop { vi: VI }] {
        rig.command(&token);
        assert_eq!(snapshot(&rig.bench), expected);
    }
    rig.command(&Token::Inspect { vi: VI });
    assert!(!snapshot(&rig.bench).sending);
}

#[test]
fn a_token_that_acknowledges_completes_whole_sends_but_no_read() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    rig.loses = Box::new(|frame| frame.aeth.is_some());
    for (operation, length) in [(SEND, 8), (SEND, 600), (READ, 8), (SEND, 8)] {
        rig.post(VI, operation, &[length]);
    }
    rig.settle();
    let first = rig.sent[0].psn;
    for (packets, completed) in [(-5, 0), (0, 0), (3, 1), (4, 2), (6, 2)] {
        let psn = psn_after(first, packets);
        rig.command(&Token::Acknowledge { vi: VI, psn });
        assert_eq!(rig.finished.len(), completed);
    }
    assert_eq!(rig.failures(), []);
}

#[test]
fn an_update_changes_the_tag_and_keeps_the_connection() {
    let mut rig = one_vi(Pace::Erratic, |_| ());
    let good = rig.vi(VI).setup.tag;
    for tag in [good, good + 1] {
        let setup = ViSetup {
            tag,
            ..ViSetup::default()
        };
        rig.command(&Token::Update { vi: VI, setup });
        rig.vi(VI).setup.tag = tag;
        rig.post(VI, SEND, &[600]);
        rig.conclude();
    }
    let refused = status::DONE | status::PROTECTION_ERROR;
    assert_eq!(rig.failures(), [(refused, fault::DESCRIPTOR)]);
    assert_eq!(rig.finished.len(), 2);
}
