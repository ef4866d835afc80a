//! Unreliable VIs.

use viaduct_abi::commands::level;
use viaduct_abi::queues::fault;
use viaduct_abi::via::{control, status};
use viaduct_abi::wire::syndrome;
use viaduct_hw::bundles::tuning;
use viaduct_hw_tests::rng;

use super::rig::Rig;
use super::work::{READ, SEND, WRITE};
use super::{VI, one_vi};
use crate::neighbours::{Frame, Pace, split};

fn unreliable_vi(pace: Pace) -> Rig {
    one_vi(pace, |setup| setup.level = level::UNRELIABLE)
}

#[test]
fn sends_and_writes_of_several_vis_complete_unanswered() {
    let (mut rig, mut rng) = (Rig::new(Pace::Erratic), rng());
    for vi in 2..6 {
        rig.start(vi, |setup| setup.level = level::UNRELIABLE);
    }
    for _ in 0..120 {
        let control = [SEND, WRITE][rng.usize(..2)] | (control::IMMEDIATE * rng.u16(..2));
        let (length, count) = (rng.u32(..1500), rng.usize(1..4));
        let work = rig.work(rng.u16(2..6), control, &split(&mut rng, length, count));
        rig.submit(work, rng.bool());
    }
    rig.post(VI, SEND, &[tuning::WINDOW_BYTES]);
    rig.succeed();
    assert_eq!((rig.finished.len(), rig.events.count("resends")), (121, 0));
    assert_eq!(rig.bench.get("sleep"), u64::from(u32::MAX), "a timer runs");
}

#[test]
fn a_send_completes_only_once_it_has_left_whatever_the_peer_says() {
    let mut rig = unreliable_vi(Pace::Brisk);
    rig.transmit.held = true;
    rig.post(VI, SEND, &[8]);
    rig.settle();
    let psn = rig.vi(VI).setup.send_psn;
    for syndrome in [syndrome::ACK, syndrome::NOT_READY] {
        rig.deliver(&Frame::acknowledge(VI, psn, syndrome, 0));
    }
    rig.settle();
    assert_eq!(
        (rig.finished.len(), rig.events.count("rx_no_connection")),
        (0, 2)
    );
    rig.transmit.held = false;
    rig.succeed();
    assert_eq!(rig.finished.len(), 1);
}

#[test]
fn a_bad_entry_or_a_read_fails_alone() {
    let mut rig = unreliable_vi(Pace::Erratic);
    let refused = rig.work(VI, WRITE, &[600]);
    rig.host.area(refused.segments[0].handle).rights.clear();
    let mut too_long = rig.work(VI, SEND, &[8]);
    too_long.entry.length = 9;
    let mut expected = Vec::new();
    for (bad, errors) in [
        (refused, status::PROTECTION_ERROR),
        (too_long, status::LENGTH_ERROR),
        (rig.work(VI, READ, &[8]), status::FORMAT_ERROR),
    ] {
        rig.post(VI, SEND, &[600]);
        expected.push((bad.status(errors), fault::NONE));
        rig.submit(bad, false);
    }
    rig.post(VI, SEND, &[8]);
    rig.conclude();
    assert_eq!(rig.failures(), expected);
    assert_eq!((rig.sent.len(), rig.finished.len()), (10, 7));
}

#[test]
fn an_entry_that_is_not_in_the_ring_stops_the_vi() {
    let mut rig = unreliable_vi(Pace::Erratic);
    let producer = rig.vi(VI).queue.producer.wrapping_add(3);
    rig.ring(rig.doorbell(VI).with("producer", producer));
    rig.settle();
    assert_eq!(
        (rig.failures(), rig.sent.len()),
        (vec![(0, fault::RING)], 0)
    );
}
