//! Cases that random traffic almost never meets.

use std::time::Duration;

use viaduct_abi::commands::command::ACKNOWLEDGE_VI;
use viaduct_abi::queues::{fault, kind};

use super::super::wire::tests::DATAGRAM;
use super::super::wire::{Station, datagram_frame};
use super::*;

fn station(node: usize) -> Station {
    Station {
        mac: config(node).mac,
        ip: address(node),
    }
}

/// Overwrites all that the agent has not read of its completion queue.
fn overflow(card: &mut MockCard) {
    (0..5000).for_each(|_| card.report(15, kind::FAULT, fault::RING));
}

#[test]
fn a_dreq_with_the_right_ids_counts_only_if_it_comes_from_the_peers_host() {
    let mut pair = Pair::new();
    pair.connect();
    pair.rig.copies = Box::new(|_| 0);
    pair.rig.begin(pair.users[1], Call::Disconnect(pair.vis[1]));
    assert_eq!(pair.rig.wire.last(), Some(&"DREQ"));
    let (_, frame) = pair.rig.frames.last().unwrap().clone();
    let request = frame[DATAGRAM..].first_chunk().unwrap();
    for (sender, runs) in [(2, true), (1, false)] {
        let frame = datagram_frame(station(sender), station(0), request);
        pair.rig.card(0).deliver(&frame);
        pair.rig.settle();
        assert_eq!(pair.running()[0], runs, "from node {sender}");
    }
}

/// Ten packets have arrived, and each command covers four.
#[test]
fn a_dreq_acknowledges_packets_on_both_sides_of_the_last_psn() {
    let mut pair = Pair::new();
    pair.connect();
    pair.state(0).posted += 10;
    pair.state(0).unacknowledged_psn = 0xFF_FFFB;
    pair.state(1).receive_psn = 5;
    pair.rig.card(0).records = 4;
    pair.disconnect(1);
    let log = pair.rig.card(0).log.iter();
    let acknowledgements = log.filter(|(operation, _)| *operation == ACKNOWLEDGE_VI);
    assert_eq!(acknowledgements.count(), 3);
}

#[test]
fn after_an_overflow_the_owner_of_every_armed_pool_is_told_to_look() {
    let mut rig = Rig::new();
    let expected = [(); 2].map(|()| {
        let user = rig.user(0);
        let (tag, iova) = rig.tag_and_space(user);
        let ring = RingSpec { iova, log_depth: 4 };
        let Ok(Answer::Pool(pool)) = rig.call(user, Call::CreatePool(PoolSpec { ring, tag }))
        else {
            panic!("no pool");
        };
        rig.call(user, Call::ArmPool(pool, 16)).unwrap();
        (user, Message::PoolLow(pool))
    });
    rig.inbox.clear();
    overflow(rig.card(0));
    rig.settle();
    assert_eq!(rig.inbox, expected);
}

/// The card would ignore a command that came while it was busy with the later probe.
#[test]
fn the_refusal_of_an_earlier_probe_does_not_show_that_the_card_is_free() {
    let mut rig = Rig::new();
    let user = rig.user(0);
    let (tag, iova) = rig.tag_and_space(user);
    let call = Call::Register(region(tag, iova));
    let first = rig.send(user, call.clone());
    assert!(rig.card(0).answer());
    overflow(rig.card(0));
    rig.agents[0].poll();
    assert!(rig.card(0).answer(), "the first probe is refused");

    // A request makes the agent probe again, before it has read that.
    rig.card(0).now += Duration::from_millis(1);
    let second = rig.send(user, call);
    rig.card(0).stalled = true;
    rig.settle();
    assert_eq!(rig.reply(first), None);
    rig.card(0).stalled = false;
    for request in [first, second] {
        assert!(matches!(rig.finish(request), Ok(Answer::Region(_))));
    }
}

#[test]
fn the_last_ring_of_a_bundle_must_end_within_the_reservation() {
    const STRIDE: u32 = 2048;
    let mut rig = Rig::new();
    let user = rig.user(0);
    let (tag, iova) = rig.tag_and_space(user);
    for (excess, outcome) in [(64, Err(Refusal::Invalid)), (0, Ok(Answer::Done))] {
        let iova = Iova(iova.0 + (1 << 16) - 2 * u64::from(STRIDE) + excess);
        let bundle = BundleSpec {
            member: vi_spec(tag, Iova(0)),
            stride: STRIDE,
            slabs: vec![Slab { iova, members: 2 }],
        };
        assert_eq!(rig.call(user, Call::CreateVis(bundle)), outcome);
    }
}
