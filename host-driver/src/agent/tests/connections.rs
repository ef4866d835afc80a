//! Connection management.

use viaduct_abi::commands::level;
use viaduct_abi::queues::{fault, kind};

use super::*;

#[test]
fn a_handshake_starts_two_vis_that_agree() {
    let mut pair = Pair::new();
    pair.connect();
    assert_eq!(pair.rig.wire, ["ARP", "ARP", "REQ", "REP", "RTU"]);
    assert!(
        !pair.rig.advance(),
        "an established connection needs no timer"
    );
    for end in 0..2 {
        let setup = pair.setup(end);
        assert_eq!((setup.send_index, setup.receive_index), (3, 5));
        assert_eq!(
            (setup.page, setup.log_mtu, setup.retry_limit),
            (pair.users[end].1.0, 12, 15)
        );
    }
}

#[test]
fn each_level_reaches_the_card_and_the_peer() {
    for (reliability, level) in [
        (Reliability::Unreliable, level::UNRELIABLE),
        (Reliability::Delivery, level::DELIVERY),
        (Reliability::Reception, level::RECEPTION),
    ] {
        let (mut pair, service) = (
            Pair::new(),
            Service {
                reliability,
                ..SERVICE
            },
        );
        (0..2).for_each(|end| _ = pair.set(end, service).unwrap());
        for request in [0, 1].map(|end| pair.seek(end)) {
            assert_eq!(pair.rig.finish(request), Ok(Answer::Connected(service)));
        }
        assert_eq!([0, 1].map(|end| pair.setup(end).level), [level; 2]);
    }
}

#[test]
fn the_packets_of_a_slots_earlier_connections_are_behind_its_new_psn() {
    let mut pair = Pair::new();
    let mut used = [Vec::new(), Vec::new()];
    for _ in 0..30 {
        pair.connect();
        for (end, used) in used.iter_mut().enumerate() {
            let first = pair.setup(end).receive_psn;
            let is_behind = |old: &u32| old.wrapping_sub(first) & 1 << 23 != 0;
            assert!(used.iter().all(is_behind), "{first} after {used:?}");
            // A thousand packets arrive, and a hundred thousand more are on their way.
            pair.state(end).receive_psn = (first + 1000) & 0xFF_FFFF;
            used.extend([first, first + 101_000]);
        }
        pair.disconnect(0);
        for (user, vi) in pair.users.into_iter().zip(pair.vis) {
            pair.rig.call(user, Call::DestroyVi(vi)).unwrap();
            assert_eq!(pair.rig.vi(user, SERVICE), vi);
        }
    }
}

#[test]
fn a_card_connects_to_itself_without_arp() {
    let mut pair = Pair::on(Rig::new(), 0);
    pair.connect();
    assert_eq!(pair.rig.wire, ["REQ", "REP", "RTU"]);
}

#[test]
fn a_loopback_address_means_the_own_card() {
    let mut pair = Pair::on(Rig::new(), 0);
    let request = connect(pair.vis[0], Ipv4Addr::LOCALHOST);
    assert_eq!(pair.rig.call(pair.users[0], request), Err(Refusal::NoMatch));
    assert_eq!(pair.rig.wire, ["REQ", "REJ"]);
}

#[test]
fn neither_end_lets_its_peer_go_on_before_its_own_vi_runs() {
    let mut pair = Pair::new();
    let (request, connection) = pair.offer();
    (0..2).for_each(|node| pair.rig.card(node).stalled = true);
    let accept = pair.accept(connection);
    assert_eq!(pair.rig.wire.last(), Some(&"REQ"));
    pair.rig.card(1).stalled = false;
    pair.rig.settle();
    assert_eq!(pair.rig.wire.last(), Some(&"REP"));
    assert_eq!(
        (pair.rig.reply(request), pair.rig.reply(accept)),
        (None, None)
    );
    pair.rig.card(0).stalled = false;
    pair.rig.settle();
    assert_eq!(pair.rig.reply(accept), Some(Ok(Answer::Done)));
}

#[test]
fn a_disconnect_is_sent_and_answered_only_once_the_vi_has_stopped() {
    let mut pair = Pair::new();
    pair.connect();
    (0..2).for_each(|node| pair.rig.card(node).stalled = true);
    let disconnect = pair.rig.begin(pair.users[0], Call::Disconnect(pair.vis[0]));
    assert_eq!(
        (pair.rig.wire.last(), pair.rig.reply(disconnect)),
        (Some(&"RTU"), None)
    );
    pair.rig.card(0).stalled = false;
    pair.rig.settle();
    assert_eq!(pair.rig.reply(disconnect), Some(Ok(Answer::Done)));
    assert_eq!(pair.rig.wire.last(), Some(&"DREQ"));
    assert_eq!(pair.rig.notices(pair.users[1]), []);
    pair.rig.card(1).stalled = false;
    pair.rig.settle();
    assert_eq!(pair.rig.wire.last(), Some(&"DREP"));
    assert_eq!(pair.rig.notices(pair.users[1]), [Cause::PeerLeft]);
    pair.assert_nothing_is_left();
}

#[test]
fn no_match_takes_no_time_and_leaves_nothing() {
    let mut pair = Pair::new();
    pair.rig
        .begin(pair.users[1], Call::Listen(b"\0yo".to_vec()));
    for _ in 0..5000 {
        let request = pair.request();
        assert_eq!(pair.rig.reply(request), Some(Err(Refusal::NoMatch)));
        pair.rig.inbox.clear();
    }
    pair.assert_nothing_is_left();
}

#[test]
fn a_request_whose_rejection_was_lost_is_rejected_again_and_not_offered_twice() {
    let mut pair = Pair::new();
    let (request, connection) = pair.offer();
    pair.rig.copies = Box::new(|frame| usize::from(frame != 3));
    pair.rig
        .call(pair.users[1], Call::Reject(connection))
        .unwrap();
    let second_listener = pair.rig.begin(pair.users[1], listen());
    assert_eq!(pair.rig.finish(request), Err(Refusal::Rejected));
    assert_eq!(pair.rig.wire[2..], ["REQ", "REJ", "REQ", "REJ"]);
    assert_eq!(pair.rig.reply(second_listener), None);
}

#[test]
fn a_slow_listener_keeps_its_requester_waiting() {
    let mut pair = Pair::new();
    let (request, connection) = pair.offer();
    (0..100).for_each(|_| assert!(pair.rig.advance()));
    assert_eq!(pair.rig.wire.last(), Some(&"MRA"));
    pair.accept(connection);
    assert_eq!(
        pair.rig.reply(request),
        Some(Ok(Answer::Connected(SERVICE)))
    );
}

#[test]
fn a_silent_host_is_unreachable_after_fifteen_retries() {
    let mut pair = Pair::new();
    let nowhere = connect(pair.vis[0], address(9));
    assert_eq!(
        pair.rig.call(pair.users[0], nowhere),
        Err(Refusal::Unreachable)
    );
    assert_eq!(pair.rig.wire, ["lost"; 16]);
    pair.connect();
}

#[test]
fn accepting_a_requester_that_gave_up_times_out_even_if_its_notice_was_lost() {
    for notices in [1, 0] {
        let mut pair = Pair::new();
        let (request, connection) = pair.offer();
        pair.rig.copies = Box::new(move |frame| if frame == 3 { notices } else { 1 });
        pair.rig.call(pair.users[0], Call::Cancel(request)).unwrap();
        assert_eq!(pair.rig.reply(request), Some(Err(Refusal::TimedOut)));
        let accept = pair.accept(connection);
        assert_eq!(pair.rig.reply(accept), Some(Err(Refusal::TimedOut)));
        pair.assert_nothing_is_left();
    }
}

#[test]
fn a_mismatch_is_kept_from_the_requester() {
    let mut pair = Pair::new();
    let (request, connection) = pair.offer();
    let other = pair.rig.vi(
        pair.users[1],
        Service {
            max_transfer: 1,
            ..SERVICE
        },
    );
    let accept = Call::Accept(connection, start(other));
    assert_eq!(
        pair.rig.call(pair.users[1], accept),
        Err(Refusal::InvalidTransferSize)
    );
    assert_eq!(pair.rig.reply(request), None);
    pair.accept(connection);
    assert_eq!(
        pair.rig.reply(request),
        Some(Ok(Answer::Connected(SERVICE)))
    );
}

#[test]
fn a_listener_adopts_a_smaller_mtu_and_refuses_a_larger_one() {
    let small = |node| Config {
        mtu: 1024,
        ..config(node)
    };
    let mut pair = Pair::on(Rig::with([small(0), config(1)]), 1);
    pair.connect();
    assert_eq!(pair.rig.card(1).running[&pair.vis[1].0].log_mtu, 10);

    let mut pair = Pair::on(Rig::with([config(0), small(1)]), 1);
    pair.rig.begin(pair.users[1], listen());
    let request = pair.request();
    assert_eq!(pair.rig.reply(request), Some(Err(Refusal::Rejected)));
}

#[test]
fn a_fault_stops_both_ends_and_each_client_hears_once() {
    let mut pair = Pair::new();
    pair.connect();
    for fault in [fault::RECEIVE_QUEUE_EMPTY, fault::DESCRIPTOR] {
        pair.rig.card(1).report(pair.vis[1].0, kind::FAULT, fault);
    }
    pair.rig.settle();
    assert_eq!(
        pair.rig.notices(pair.users[1]),
        [Cause::Fault(fault::RECEIVE_QUEUE_EMPTY)]
    );
    assert_eq!(pair.rig.notices(pair.users[0]), [Cause::PeerLeft]);
    pair.assert_nothing_is_left();
}

#[test]
fn lost_reports_of_faults_leave_no_vi_hanging() {
    let mut pair = Pair::new();
    pair.connect();
    pair.rig
        .card(1)
        .report(pair.vis[1].0, kind::FAULT, fault::DESCRIPTOR);
    (0..5000).for_each(|_| pair.rig.card(1).report(15, kind::FAULT, fault::RING));
    pair.rig.settle();
    assert_eq!(pair.rig.notices(pair.users[1]).len(), 1);
    pair.assert_nothing_is_left();
}

#[test]
fn an_unreliable_peer_asks_for_uc_with_no_reads() {
    let mut pair = Pair::new();
    let reliability = Reliability::Unreliable;
    pair.set(
        0,
        Service {
            reliability,
            ..SERVICE
        },
    )
    .unwrap();
    pair.seek(0);
    let body = &pair.rig.frames[2].1[BODY..];
    assert_eq!((body[43] >> 1 & 3, body[35], body[39]), (1, 0, 0));
    assert_eq!(body[140..145], *b"VI\x01\x01\x05");
}
