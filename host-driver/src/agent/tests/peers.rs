//! Peer-to-peer connection.

use std::time::Duration;

use super::*;

const CONNECTED: Option<Result<Answer, Refusal>> = Some(Ok(Answer::Connected(SERVICE)));

#[test]
fn a_request_pairs_at_once_with_one_that_has_waited_long() {
    for (node, first) in [(1, 0), (1, 1), (0, 0), (0, 1)] {
        let mut pair = Pair::on(Rig::new(), node);
        let early = pair.seek(first);
        (0..100).for_each(|_| assert!(pair.rig.advance()));
        assert!(pair.rig.card(0).now > Duration::from_secs(20));
        assert_eq!(pair.report(first).phase, Phase::AwaitingPeer);
        let late = pair.seek(1 - first);
        assert_eq!([early, late].map(|id| pair.rig.reply(id)), [CONNECTED; 2]);
        pair.assert_connected();
    }
}

#[test]
fn requests_that_cross_make_one_connection() {
    let mut pair = Pair::new();
    let requests = [0, 1].map(|end| pair.rig.send(pair.users[end], pair.peer_call(end)));
    pair.rig.settle();
    assert_eq!(requests.map(|id| pair.rig.reply(id)), [CONNECTED; 2]);
    assert_eq!(
        pair.rig.wire.iter().filter(|kind| **kind == "REP").count(),
        1
    );
    pair.assert_connected();
}

#[test]
fn discriminators_that_differ_only_in_a_last_zero_do_not_pair() {
    let mut pair = Pair::new();
    let requests = [(0, &b"a"[..]), (1, b"a\0")].map(|(end, name)| {
        let call = peer(pair.vis[end], name, 1 - end, name);
        pair.rig.begin(pair.users[end], call)
    });
    (0..10).for_each(|_| _ = pair.rig.advance());
    assert_eq!(requests.map(|id| pair.rig.reply(id)), [None, None]);
}

/// Within one client too, where the two ends have the same address.
#[test]
fn requests_that_are_all_alike_pair_off_and_none_pairs_with_itself() {
    for (seed, node) in (0..200).flat_map(|seed| [(seed, 0), (seed, 1)]) {
        let mut rig = Rig::new();
        let near = rig.user(0);
        let users = [near, if node == 0 { near } else { rig.user(1) }];
        let vis: Vec<_> = (0..9)
            .map(|index| (index % 2, rig.vi(users[index % 2], SERVICE)))
            .collect();
        let mut random = fastrand::Rng::with_seed(seed);
        rig.weather = Some(random.fork());
        let mut requests = Vec::new();
        for &(end, vi) in &vis {
            requests.push(rig.send(users[end], peer(vi, b"", users[1 - end].0, b"")));
            if random.bool() {
                rig.settle();
            }
        }
        (0..200).for_each(|_| _ = rig.advance());
        let replies = requests.iter().filter_map(|id| rig.reply(*id));
        assert_eq!(
            Vec::from_iter(replies.map(Some)),
            [CONNECTED; 8],
            "seed {seed}"
        );
        for (end, vi) in vis {
            if let Some(own) = rig.card(users[end].0).running.get(&vi.0).copied() {
                let other = rig.card(users[1 - end].0).running[&(own.peer_qpn as u16)];
                assert_eq!(
                    (other.peer_qpn, other.send_psn),
                    (vi.0.into(), own.receive_psn)
                );
                assert!(node == 1 || own.peer_qpn != u32::from(vi.0));
            }
        }
    }
}

#[test]
fn only_a_mirror_image_pairs() {
    let mut pair = Pair::new();
    let waiting = pair.seek(1);
    let listener = pair.rig.begin(pair.users[1], Call::Listen(b"b".to_vec()));
    let (user, vi) = (pair.users[0], pair.vis[0]);
    for call in [
        peer(vi, b"a", 1, b"b\0"),
        peer(vi, b"", 1, b"b"),
        peer(vi, b"a", 0, b"b"),
    ] {
        let stranger = pair.rig.begin(user, call);
        (0..5).for_each(|_| _ = pair.rig.advance());
        pair.rig.call(user, Call::Cancel(stranger)).unwrap();
        assert_eq!(pair.rig.reply(stranger), Some(Err(Refusal::TimedOut)));
    }
    pair.rig
        .call(pair.users[1], Call::Cancel(listener))
        .unwrap();
    assert_eq!(pair.rig.reply(listener), Some(Err(Refusal::TimedOut)));
    let client = Call::Connect {
        start: start(vi),
        own: b"a".to_vec(),
        host: address(1),
        sought: b"b".to_vec(),
    };
    assert_eq!(pair.rig.call(user, client), Err(Refusal::NoMatch));
    assert_eq!(pair.rig.reply(waiting), None);
}

#[test]
fn a_mismatch_is_reported_at_both_ends() {
    let reception = Service {
        reliability: Reliability::Reception,
        ..SERVICE
    };
    for order in [[0, 1], [1, 0]] {
        let mut pair = Pair::new();
        pair.set(0, reception).unwrap();
        for request in order.map(|end| pair.seek(end)) {
            assert_eq!(
                pair.rig.reply(request),
                Some(Err(Refusal::InvalidReliability))
            );
        }
        pair.assert_nothing_is_left();
    }
}

#[test]
fn peers_agree_on_the_smaller_path_mtu_whichever_has_it() {
    for small in 0..2 {
        let configs = [0, 1].map(|node| Config {
            mtu: if node == small { 512 } else { 4096 },
            ..config(node)
        });
        let mut pair = Pair::on(Rig::with(configs), 1);
        let requests = [0, 1].map(|end| pair.seek(end));
        assert_eq!(requests.map(|id| pair.rig.reply(id)), [CONNECTED; 2]);
        assert_eq!([0, 1].map(|end| pair.setup(end).log_mtu), [9; 2]);
    }
}

#[test]
fn a_request_outlives_a_partner_that_leaves_in_mid_handshake() {
    for leaver in 0..2 {
        let mut pair = Pair::new();
        pair.rig.card(1).stalled = true;
        let requests = [1, 0].map(|end| pair.seek(end));
        let (left, stays) = (requests[1 - leaver], requests[leaver]);
        pair.rig
            .begin(pair.users[leaver], Call::Disconnect(pair.vis[leaver]));
        pair.rig.card(1).stalled = false;
        pair.rig.settle();
        assert_eq!(pair.rig.reply(left), Some(Err(Refusal::InvalidState)));
        assert_eq!(pair.rig.reply(stays), None);
        let again = pair.seek(leaver);
        assert_eq!([stays, again].map(|id| pair.rig.reply(id)), [CONNECTED; 2]);
        pair.assert_connected();
    }
}

#[test]
fn a_request_whose_time_ran_out_in_mid_handshake_is_not_made_again() {
    let mut pair = Pair::new();
    pair.rig.card(1).stalled = true;
    let requests = [0, 1].map(|end| pair.seek(end));
    for end in [1, 0] {
        pair.rig
            .call(pair.users[end], Call::Cancel(requests[end]))
            .unwrap();
    }
    pair.rig.card(1).stalled = false;
    pair.rig.settle();
    assert_eq!(
        requests.map(|id| pair.rig.reply(id)),
        [const { Some(Err(Refusal::TimedOut)) }; 2]
    );
    pair.assert_nothing_is_left();
}
