//! Doorbells that do not count, and tokens.

use viaduct_hw::bundles::tuning;
use viaduct_hw_tests::rng;

use super::work::{SEND, Work};
use super::{OTHER_VI, VI, one_vi};
use crate::neighbours::{Pace, Token};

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
