//! What may wait for the end of a batch, and for how long.

use std::time::Duration;

use viaduct_abi::commands::reserved::AGENT_PAGE;
use viaduct_abi::doorbells::{doorbell, page_offset};
use viaduct_abi::queues::{fault, kind};

use super::crowd::Crowd;
use super::pair::Pair;
use super::*;

fn connected(count: u32) -> Crowd {
    let mut crowd = Crowd::new(count);
    crowd.connect();
    while crowd.step() {}
    crowd
}

/// Node 0 disconnects eight VIs, and its card stalls after three.
fn stalled_in_mid_batch() -> (Crowd, Vec<RequestId>) {
    let mut crowd = connected(8);
    let calls = crowd.each(0, |_, vi| Call::DisconnectDrained(vi));
    (0..3).for_each(|_| _ = crowd.step());
    crowd.rig.card(0).stalled = true;
    (crowd, calls)
}

/// Whether the agent has armed its interrupt since this was last asked.
fn has_armed(crowd: &mut Crowd, node: usize) -> bool {
    let arm = page_offset(AGENT_PAGE) + doorbell::ARM;
    crowd.rig.card(node).registers.remove(&arm).is_some()
}

#[test]
fn a_lone_handshake_waits_for_neither_a_batch_nor_a_lull() {
    let mut crowd = Crowd::new(1);
    let calls = [0, 1].map(|node| crowd.seek(node)).concat();
    while crowd.replies.len() < calls.len() {
        let soon = crowd.now() + Duration::from_micros(100);
        crowd.step();
        for node in 0..2 {
            assert!(has_armed(&mut crowd, node));
            assert!(
                crowd.rig.agents[node]
                    .deadline()
                    .is_none_or(|due| due > soon)
            );
        }
    }
    crowd.finish(&calls, Result::is_ok);
}

#[test]
fn a_burst_of_frames_leaves_the_interrupt_off_only_until_the_deadline() {
    let mut crowd = connected(1);
    let (node, frame) = crowd.rig.frames.last().unwrap().clone();
    (0..16).for_each(|_| crowd.rig.card(node).deliver(&frame));
    has_armed(&mut crowd, node);
    crowd.rig.agents[node].poll();
    assert!(!has_armed(&mut crowd, node));
    let due = crowd.rig.agents[node].deadline().unwrap();
    assert!(due <= crowd.now() + Duration::from_micros(8));
    crowd.rig.card(node).now = due;
    crowd.rig.agents[node].poll();
    assert!(has_armed(&mut crowd, node));
    assert_eq!(crowd.rig.agents[node].deadline(), None);
}

#[test]
fn a_card_that_stalls_holds_up_no_earlier_answer_for_long_and_lets_the_agent_sleep() {
    let (mut crowd, calls) = stalled_in_mid_batch();
    let start = crowd.now();
    crowd.step();
    assert!(!crowd.replies.contains_key(&calls[2]));
    assert!(crowd.finish(&calls[..3], Result::is_ok) - start <= Duration::from_micros(80));
    assert!((0..100).any(|_| !crowd.step()));
    crowd.rig.card(0).stalled = false;
    crowd.finish(&calls, Result::is_ok);
    crowd.drain();
}

#[test]
fn each_wake_of_a_batch_asks_for_the_next() {
    let mut crowd = connected(8);
    crowd.each(0, |_, vi| Call::DisconnectDrained(vi));
    for _ in 0..6 {
        has_armed(&mut crowd, 0);
        crowd.step();
        assert!(has_armed(&mut crowd, 0));
    }
    let due = crowd.rig.agents[0].deadline().unwrap();
    assert!(due <= crowd.now() + Duration::from_micros(80));
}

#[test]
fn a_fault_or_an_overflow_is_handled_after_the_answers_that_came_before_it() {
    for (entries, kind, detail) in [(1, kind::FAULT, fault::RING), (300_000, kind::SEND, 0)] {
        let (mut crowd, _) = stalled_in_mid_batch();
        crowd.step();
        assert!(crowd.rig.agents[0].batch.noted() > 0);
        let vi = crowd.vis[0][7].0;
        (0..entries).for_each(|_| crowd.rig.card(0).report(vi, kind, detail));
        crowd.rig.agents[0].poll();
        assert_eq!(crowd.rig.agents[0].batch.noted(), 0);
    }
}

#[test]
fn a_batch_does_not_let_the_queue_of_frames_overflow() {
    let (mut crowd, _) = stalled_in_mid_batch();
    let (_, frame) = (crowd
        .rig
        .frames
        .iter()
        .find(|(node, _)| *node == 0)
        .cloned())
    .unwrap();
    for _ in 0..20 {
        (0..50).for_each(|_| crowd.rig.card(0).deliver(&frame));
        crowd.rig.agents[0].poll();
    }
    assert_eq!(crowd.rig.card(0).dropped, 0);
}

#[test]
fn each_vi_of_a_batch_goes_on_from_the_psn_at_which_it_stopped() {
    let mut crowd = connected(40);
    let psns = |crowd: &mut Crowd| {
        let vis = crowd.vis[0].iter();
        Vec::from_iter(vis.map(|vi| crowd.rig.card(0).running[&vi.0].receive_psn))
    };
    let before = psns(&mut crowd);
    crowd.each(0, |_, vi| Call::DisconnectDrained(vi));
    crowd.drain();
    crowd.connect();
    let expected = before.iter().map(|psn| (psn + (1 << 18)) % (1 << 24));
    assert_eq!(psns(&mut crowd), Vec::from_iter(expected));
}

#[test]
fn only_a_vi_that_has_broken_has_all_of_its_snapshot_read() {
    let mut pair = Pair::new();
    pair.connect();
    let state = pair.state(1);
    (state.posted, state.sent, state.completed, state.received) = (4, 3, 2, 1);
    let found = *state;
    (0..2).for_each(|node| pair.rig.card(node).reads = 0);
    let call = Call::DisconnectDrained(pair.vis[0]);
    assert_eq!(pair.rig.call(pair.users[0], call), Ok(Answer::Done));
    assert_eq!(pair.rig.card(0).reads, 2);
    assert_eq!(pair.report(1).snapshot.unwrap().decode(), found);
}
