//! The last PSN of a DREQ and a DREP, warnings, and an overflow of the agent's own queue.

use std::time::Duration;

use viaduct_abi::commands::command::{ACKNOWLEDGE_VI, INSPECT_VI, SET_REGION, START_VI, STOP_VI};
use viaduct_abi::commands::reserved::RAW_VI;
use viaduct_abi::queues::{fault, kind};

use super::*;

/// Connects, and makes node 1 receive ten packets whose ACKs node 0 has not got.
fn unacknowledged(service: Service) -> Pair {
    let mut pair = Pair::new();
    (0..2).for_each(|end| _ = pair.set(end, service).unwrap());
    (0..2).for_each(|end| _ = pair.seek(end));
    pair.state(0).posted += 10;
    pair.state(1).receive_psn = (pair.state(1).receive_psn + 10) & 0xFF_FFFF;
    (0..2).for_each(|node| pair.rig.card(node).log.clear());
    pair
}

fn operations(pair: &mut Pair, node: usize) -> Vec<u8> {
    pair.rig
        .card(node)
        .log
        .iter()
        .map(|(operation, _)| *operation)
        .collect()
}

const UNRELIABLE: Service = Service {
    reliability: Reliability::Unreliable,
    ..SERVICE
};

#[test]
fn a_dreq_acknowledges_until_all_that_it_covers_is_complete() {
    let mut pair = unacknowledged(SERVICE);
    pair.rig.card(0).records = 4;
    pair.disconnect(1);
    assert_eq!(operations(&mut pair, 1), [INSPECT_VI, STOP_VI]);
    assert_eq!(
        operations(&mut pair, 0),
        [ACKNOWLEDGE_VI, ACKNOWLEDGE_VI, ACKNOWLEDGE_VI, STOP_VI]
    );
}

#[test]
fn a_drained_vi_takes_one_command_and_its_dreq_still_acknowledges() {
    let mut pair = unacknowledged(SERVICE);
    let call = Call::DisconnectDrained(pair.vis[1]);
    assert_eq!(pair.rig.call(pair.users[1], call), Ok(Answer::Done));
    assert_eq!(operations(&mut pair, 1), [STOP_VI]);
    assert_eq!(operations(&mut pair, 0), [ACKNOWLEDGE_VI, STOP_VI]);
}

#[test]
fn a_vi_that_no_ack_can_move_is_stopped_all_the_same() {
    let mut pair = unacknowledged(SERVICE);
    pair.rig.card(0).records = 0;
    pair.disconnect(1);
    pair.assert_nothing_is_left();
}

#[test]
fn a_vi_with_unfinished_sends_runs_until_the_drep_even_if_the_first_is_lost() {
    let mut pair = unacknowledged(SERVICE);
    let first_drep = pair.rig.wire.len() + 1;
    pair.rig.copies = Box::new(move |frame| usize::from(frame != first_drep));
    pair.disconnect(0);
    assert_eq!(pair.rig.wire[first_drep..], ["DREP", "DREQ", "DREP"]);
    assert_eq!(
        operations(&mut pair, 0),
        [INSPECT_VI, ACKNOWLEDGE_VI, STOP_VI]
    );
    pair.assert_nothing_is_left();
}

#[test]
fn a_silent_peer_delays_a_disconnect_by_8_ms_and_a_close_not_at_all() {
    for (call, milliseconds) in [(None, 8), (Some(Call::Close), 0)] {
        let mut pair = unacknowledged(SERVICE);
        pair.rig.copies = Box::new(|_| 0);
        let call = call.unwrap_or(Call::Disconnect(pair.vis[0]));
        assert_eq!(pair.rig.call(pair.users[0], call), Ok(Answer::Done));
        assert_eq!(pair.rig.card(0).now.as_millis(), milliseconds);
        assert_eq!(pair.running(), [false, true]);
        pair.rig.copies = Box::new(|_| 1);
        pair.assert_nothing_is_left();
    }
}

#[test]
fn unreliable_vis_are_just_stopped() {
    let mut pair = unacknowledged(UNRELIABLE);
    pair.disconnect(0);
    assert_eq!(
        [0, 1].map(|node| operations(&mut pair, node)),
        [[STOP_VI]; 2]
    );
}

#[test]
fn a_fault_that_the_peers_dreq_overtakes_is_still_the_cause() {
    let mut pair = unacknowledged(SERVICE);
    pair.rig.card(0).stalled = true;
    pair.disconnect(1);
    pair.rig
        .card(0)
        .report(pair.vis[0].0, kind::FAULT, fault::DESCRIPTOR);
    pair.rig.card(0).stalled = false;
    pair.rig.settle();
    let cause = Cause::Fault(fault::DESCRIPTOR);
    assert_eq!(pair.rig.notices(pair.users[0]), [cause]);
    assert_eq!(pair.report(0).phase, Phase::Broken(cause));
    pair.disconnect(0);
    assert_eq!(pair.report(0).phase, Phase::Idle);
}

#[test]
fn a_receipt_blames_a_send_only_if_the_peer_stopped_receiving_and_all_before_it_is_complete() {
    for (receiving, records, cause) in [
        (false, 4, Cause::Denied(Denial::Receive)),
        (false, 0, Cause::PeerLeft),
        (true, 4, Cause::PeerLeft),
    ] {
        let mut pair = unacknowledged(SERVICE);
        pair.state(1).receiving = receiving;
        pair.rig.card(0).records = records;
        pair.rig
            .card(1)
            .report(pair.vis[1].0, kind::FAULT, fault::DESCRIPTOR);
        pair.rig.settle();
        assert_eq!(pair.rig.notices(pair.users[0]), [cause]);
    }
}

#[test]
fn a_flood_of_warnings_is_thinned_out_and_only_a_fatal_fault_stops_an_unreliable_vi() {
    let mut pair = unacknowledged(UNRELIABLE);
    let (vi, mut warnings) = (pair.vis[1], 0);
    while pair.rig.card(1).now < Duration::from_secs(1) {
        pair.rig
            .card(1)
            .report(vi.0, kind::FAULT, fault::RECEIVE_QUEUE_EMPTY);
        pair.rig.settle();
        warnings += 1;
        let told = pair.rig.inbox.pop().unwrap();
        assert_eq!(
            told,
            (
                pair.users[1],
                Message::Warning(vi, fault::RECEIVE_QUEUE_EMPTY)
            )
        );
        // The card gives no other until a command has named the VI.
        while pair.rig.card(1).log.pop() != Some((INSPECT_VI, vi.0)) {
            assert!(warnings > 32 && pair.rig.advance());
        }
    }
    assert_eq!(warnings, 32 + 100);
    assert_eq!(pair.running(), [true, true]);
    pair.rig.card(1).report(vi.0, kind::FAULT, fault::RING);
    pair.rig.settle();
    assert_eq!(pair.rig.notices(pair.users[1]), [Cause::Fault(fault::RING)]);
    pair.assert_nothing_is_left();
}

/// The answer is overwritten, or is among the entries that are left, or comes much later.
#[test]
fn commands_go_on_once_each_wherever_an_overflow_finds_the_answer() {
    for (before, after, late) in [(0, 5000, false), (5000, 0, false), (5000, 0, true)] {
        let mut rig = Rig::new();
        let user = rig.user(0);
        let (tag, iova) = rig.tag_and_space(user);
        rig.card(0).log.clear();
        let requests = [(); 3].map(|()| rig.send(user, Call::Register(region(tag, iova))));
        let card = rig.card(0);
        card.stalled = late;
        (0..before).for_each(|_| card.report(15, kind::FAULT, fault::RING));
        card.answer();
        (0..after).for_each(|_| card.report(15, kind::FAULT, fault::RING));
        rig.settle();
        if late {
            (0..5).for_each(|_| assert!(rig.advance()));
            assert_eq!(rig.reply(requests[0]), None);
            rig.card(0).stalled = false;
        }
        for request in requests {
            assert!(matches!(rig.finish(request), Ok(Answer::Region(_))));
        }
        let (registrations, restart) = rig.card(0).log.split_at(3);
        assert_eq!(registrations, [1, 2, 3].map(|slot| (SET_REGION, slot)));
        // A fault of the agent's own VI may be among the entries that were lost.
        assert_eq!(restart, [STOP_VI, START_VI].map(|it| (it, RAW_VI)));
        assert!(!rig.advance(), "no probe is left");
    }
}
