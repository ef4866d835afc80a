//! Connection management.

use viaduct_abi::queues::{fault, kind};

use super::*;
use crate::agent::Usage;

/// A requester on node 0, a listener, and an idle VI of each.
struct Pair {
    rig: Rig,
    users: [User; 2],
    vis: [ViNumber; 2],
}

impl Pair {
    fn new() -> Self {
        Self::on(Rig::new(), 1)
    }

    fn on(mut rig: Rig, listening_node: usize) -> Self {
        let users = [rig.user(0), rig.user(listening_node)];
        rig.vi(users[1], SERVICE);
        let vis = users.map(|user| rig.vi(user, SERVICE));
        Self { rig, users, vis }
    }

    fn request(&mut self) -> RequestId {
        self.rig.begin(
            self.users[0],
            connect(self.vis[0], address(self.users[1].0)),
        )
    }

    /// Brings a request as far as the listener.
    fn offer(&mut self) -> (RequestId, ConnectionId) {
        let listening = self.rig.begin(self.users[1], listen());
        let request = self.request();
        match self.rig.finish(listening) {
            Ok(Answer::Incoming {
                connection,
                host,
                discriminator,
                service,
            }) => {
                assert_eq!(
                    (host, &*discriminator, service),
                    (address(0), &b"me"[..], SERVICE)
                );
                (request, connection)
            }
            other => panic!("{other:?}"),
        }
    }

    fn accept(&mut self, connection: ConnectionId) -> RequestId {
        self.rig
            .begin(self.users[1], Call::Accept(connection, start(self.vis[1])))
    }

    fn connect(&mut self) {
        let (request, connection) = self.offer();
        let accept = self.accept(connection);
        assert_eq!(self.rig.finish(accept), Ok(Answer::Done));
        assert_eq!(self.rig.finish(request), Ok(Answer::Connected(SERVICE)));
        assert_eq!(self.running(), [true, true]);
    }

    fn running(&mut self) -> [bool; 2] {
        [0, 1].map(|end| {
            self.rig
                .card(self.users[end].0)
                .running
                .contains_key(&self.vis[end].0)
        })
    }

    fn assert_nothing_is_left(&mut self) {
        while self.rig.advance() {}
        assert_eq!(self.running(), [false, false]);
        assert_eq!(
            self.rig
                .agents
                .each_ref()
                .map(|agent| agent.usage().connections),
            [0, 0]
        );
    }
}

#[test]
fn a_handshake_starts_two_vis_that_agree() {
    let mut pair = Pair::new();
    pair.connect();
    assert_eq!(pair.rig.wire, ["ARP", "ARP", "REQ", "REP", "RTU"]);
    assert!(
        !pair.rig.advance(),
        "an established connection needs no timer"
    );
    let setups = [0, 1].map(|end| pair.rig.card(end).running[&pair.vis[end].0]);
    for (own, other) in [(0, 1), (1, 0)] {
        let setup = setups[own];
        assert_eq!(setup.peer_qpn, u32::from(pair.vis[other].0));
        assert_eq!(
            (setup.peer_mac, setup.peer_ip),
            (config(other).mac, address(other).to_bits())
        );
        assert_eq!(setup.send_psn, setups[other].receive_psn);
        assert_eq!((setup.send_index, setup.receive_index), (3, 5));
        assert_eq!(
            (setup.page, setup.log_mtu, setup.retry_limit),
            (pair.users[own].1.0, 12, 15)
        );
    }
    pair.rig
        .call(pair.users[0], Call::Disconnect(pair.vis[0]))
        .unwrap();
    pair.connect();
    assert_ne!(
        pair.rig.card(0).running[&pair.vis[0].0].send_psn,
        setups[0].send_psn
    );
}

#[test]
fn a_card_connects_to_itself_without_arp() {
    let mut pair = Pair::on(Rig::new(), 0);
    pair.connect();
    assert_eq!(pair.rig.wire, ["REQ", "REP", "RTU"]);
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
fn any_two_frames_may_be_lost_or_repeated() {
    let faults = (0..10).flat_map(|frame| [(frame, 0), (frame, 3)]);
    for (first, second) in faults
        .clone()
        .flat_map(|first| faults.clone().map(move |second| (first, second)))
    {
        let mut pair = Pair::new();
        pair.rig.copies = Box::new(move |frame| {
            let fault = [first, second]
                .into_iter()
                .find(|(number, _)| *number == frame);
            fault.map_or(1, |(_, copies)| copies)
        });
        pair.connect();
        let second_listener = pair.rig.begin(pair.users[1], listen());
        pair.rig
            .call(pair.users[1], Call::Disconnect(pair.vis[1]))
            .unwrap();
        pair.assert_nothing_is_left();
        assert_eq!(
            pair.rig.notices(pair.users[0]),
            [Cause::PeerLeft],
            "{first:?} {second:?}"
        );
        assert_eq!(pair.rig.notices(pair.users[1]), []);
        assert_eq!(pair.rig.reply(second_listener), None);
    }
}

#[test]
fn no_match_takes_no_time_and_leaves_nothing() {
    let mut pair = Pair::new();
    pair.rig
        .begin(pair.users[1], Call::Listen(b"\0yo".to_vec()));
    for _ in 0..600 {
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

/// Calls, faults, stalls, losses and departures in any order. The mock card checks the commands.
#[test]
fn in_any_order_each_request_gets_one_reply_and_all_is_reclaimed() {
    let mut connected = 0;
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let Pair {
            mut rig,
            users,
            vis,
        } = Pair::on(Rig::new(), seed as usize % 2);
        let mut wire = random.fork();
        rig.copies = Box::new(move |_| [0, 1, 1, 1, 1, 1, 2][wire.usize(..7)]);
        for _ in 0..200 {
            let end = random.usize(..2);
            let (user, vi) = (users[end], vis[end]);
            let offer = rig
                .inbox
                .iter()
                .rev()
                .find_map(|(to, message)| match message {
                    Message::Reply(_, Ok(Answer::Incoming { connection, .. })) if *to == user => {
                        Some(*connection)
                    }
                    _ => None,
                });
            match (random.u8(..16), offer) {
                (0..2, _) => _ = rig.send(user, listen()),
                (2..4, _) => _ = rig.send(user, connect(vi, address(users[1 - end].0))),
                (4..7, Some(offer)) => _ = rig.send(user, Call::Accept(offer, start(vi))),
                (7, Some(offer)) => _ = rig.send(user, Call::Reject(offer)),
                (8, _) => _ = rig.send(user, Call::Disconnect(vi)),
                (9, _) => {
                    _ = rig.send(
                        user,
                        Call::Cancel(RequestId(rig.requests - random.u64(..5))),
                    )
                }
                (10, _) => rig
                    .card(user.0)
                    .report(vi.0, kind::FAULT, fault::DESCRIPTOR),
                (11, _) => rig.card(user.0).stalled = random.u8(..3) == 0,
                (12, _) => _ = rig.advance(),
                _ => rig.settle(),
            }
        }
        for user in users {
            rig.send(user, Call::Close);
        }
        (0..2).for_each(|node| rig.card(node).stalled = false);
        rig.settle();
        users
            .iter()
            .for_each(|(node, page)| rig.agents[*node].disconnect(*page));
        rig.settle();
        while rig.advance() {}

        let mut answered = Vec::new();
        for (_, message) in &rig.inbox {
            if let Message::Reply(id, result) = message {
                answered.push(id.0);
                connected += usize::from(matches!(result, Ok(Answer::Connected(_))));
            }
        }
        answered.sort();
        assert_eq!(answered, Vec::from_iter(1..=rig.requests), "seed {seed}");
        for node in 0..2 {
            assert_eq!(rig.agents[node].usage(), Usage::default(), "seed {seed}");
            assert_eq!(
                rig.card(node).running.len(),
                1,
                "seed {seed}: only the raw VI runs"
            );
        }
    }
    assert!(connected > 100, "only {connected} connections were made");
}
