//! Each exchange on a wire that loses, damages, repeats and delays; and clients that vanish.

use viaduct_abi::queues::{fault, kind};

use super::*;

/// Leaves both VIs idle, and fails unless both clients get the answers that are due.
type Exchange = fn(&mut Pair);

const EXCHANGES: [(&str, Exchange); 8] = [
    ("accept", |pair| {
        pair.connect();
        part(pair, 1);
    }),
    ("leave with a send unfinished", |pair| {
        pair.connect();
        pair.state(0).posted += 1;
        part(pair, 0);
    }),
    ("both leave at once", |pair| {
        pair.connect();
        pair.state(1).posted += 1;
        let leave = |end: usize| {
            pair.rig
                .send(pair.users[end], Call::Disconnect(pair.vis[end]))
        };
        let calls = [0, 1].map(leave);
        pair.rig.settle();
        assert_eq!(
            calls.map(|call| pair.rig.finish(call)),
            [const { Ok(Answer::Done) }; 2]
        );
    }),
    ("reject", |pair| {
        let (request, connection) = pair.offer();
        pair.rig
            .call(pair.users[1], Call::Reject(connection))
            .unwrap();
        assert_eq!(pair.rig.finish(request), Err(Refusal::Rejected));
    }),
    ("no match", |pair| {
        let request = pair.request();
        assert_eq!(pair.rig.finish(request), Err(Refusal::NoMatch));
    }),
    ("peers, the lower first", |pair| peers(pair, [0, 1])),
    ("peers, the higher first", |pair| peers(pair, [1, 0])),
    ("peers that differ", |pair| {
        pair.set(
            1,
            Service {
                max_transfer: 1,
                ..SERVICE
            },
        )
        .unwrap();
        for request in [0, 1].map(|end| pair.seek(end)) {
            assert_eq!(pair.rig.finish(request), Err(Refusal::InvalidTransferSize));
        }
        pair.set(1, SERVICE).unwrap();
    }),
];

fn peers(pair: &mut Pair, order: [usize; 2]) {
    for request in order.map(|end| pair.seek(end)) {
        assert_eq!(pair.rig.finish(request), Ok(Answer::Connected(SERVICE)));
    }
    pair.assert_connected();
    part(pair, order[0]);
}

/// One end disconnects, and the other hears of it once.
fn part(pair: &mut Pair, leaver: usize) {
    pair.disconnect(leaver);
    pair.assert_nothing_is_left();
    let notices = [leaver, 1 - leaver].map(|end| pair.rig.notices(pair.users[end]));
    assert_eq!(notices, [vec![], vec![Cause::PeerLeft]]);
    pair.disconnect(1 - leaver);
}

/// Runs an exchange, and says which it was if it fails.
fn attempt(case: String, exchange: impl FnOnce()) {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(exchange));
    assert!(outcome.is_ok(), "{case}");
}

#[test]
fn any_two_frames_of_any_exchange_may_be_lost_or_repeated() {
    let faults: Vec<_> = (0..14).flat_map(|frame| [(frame, 0), (frame, 3)]).collect();
    for (name, exchange) in EXCHANGES {
        for (index, &first) in faults.iter().enumerate() {
            for &second in &faults[index..] {
                let mut pair = Pair::new();
                pair.rig.copies = Box::new(move |frame| {
                    let fault = [first, second]
                        .into_iter()
                        .find(|(number, _)| *number == frame);
                    fault.map_or(1, |(_, copies)| copies)
                });
                attempt(format!("{name}: {first:?} {second:?}"), || {
                    exchange(&mut pair);
                    let second_listener = pair.rig.begin(pair.users[1], listen());
                    pair.assert_nothing_is_left();
                    assert_eq!(pair.rig.reply(second_listener), None);
                });
            }
        }
    }
}

/// The copy comes just before each frame of the later exchange in turn.
#[test]
fn a_late_copy_of_any_frame_harms_no_later_exchange() {
    for (earlier_name, earlier) in EXCHANGES {
        let mut pair = Pair::new();
        earlier(&mut pair);
        for (frame, (name, exchange)) in
            (0..pair.rig.frames.len()).flat_map(|frame| EXCHANGES.map(|each| (frame, each)))
        {
            for delay in 0..8 {
                let mut pair = Pair::new();
                earlier(&mut pair);
                pair.rig.inbox.clear();
                pair.rig.echo = Some((pair.rig.frames.len() + delay, frame));
                attempt(
                    format!("frame {frame} of {earlier_name} at {delay} of {name}"),
                    || {
                        exchange(&mut pair);
                        pair.assert_nothing_is_left();
                    },
                );
            }
        }
    }
}

#[test]
fn no_exchange_fails_under_five_percent_of_each_fault() {
    for seed in 0..100 {
        let mut pair = Pair::on(Rig::new(), 1);
        let mut random = fastrand::Rng::with_seed(seed);
        pair.rig.weather = Some(random.fork());
        for round in 0..100 {
            let (name, exchange) = random.choice(EXCHANGES).unwrap();
            attempt(format!("seed {seed}, round {round}: {name}"), || {
                exchange(&mut pair);
                pair.assert_nothing_is_left();
            });
            pair.rig.inbox.clear();
        }
    }
}

#[test]
fn a_damaged_mac_address_reaches_no_vi() {
    for victim in ["REQ", "REP"] {
        let mut pair = Pair::new();
        pair.rig.copies =
            Box::new(move |frame| usize::from(frame != 2 + usize::from(victim == "REP")));
        let listening = pair.rig.begin(pair.users[1], listen());
        let request = pair.request();
        let damage = |rig: &mut Rig| {
            if rig.wire.last() == Some(&victim) {
                let last = rig.frames.len() - 1;
                rig.frames[last].1[8] ^= 0x10;
                rig.replay(last);
            }
        };
        damage(&mut pair.rig);
        let Ok(Answer::Incoming { connection, .. }) = pair.rig.finish(listening) else {
            panic!("no request");
        };
        let accept = pair.accept(connection);
        damage(&mut pair.rig);
        assert!(
            pair.rig
                .finish(request)
                .and(pair.rig.finish(accept))
                .is_ok()
        );
        pair.assert_connected();
    }
}

/// One step is one answer of a card, or one frame.
#[test]
fn a_client_may_vanish_after_any_step_and_its_peer_is_left_with_no_connection() {
    let cases = (0..2).flat_map(|node| (0..2).map(move |victim| (node, victim)));
    for ((node, victim), steps) in cases.flat_map(|case| (0..40).map(move |steps| (case, steps))) {
        let mut pair = Pair::on(Rig::new(), node);
        let (tag, iova) = pair.rig.tag_and_space(pair.users[victim]);
        let requests = [0, 1].map(|end| pair.rig.send(pair.users[end], pair.peer_call(end)));
        pair.rig
            .send(pair.users[victim], Call::Register(region(tag, iova)));
        pair.rig.send(
            pair.users[victim],
            Call::CreateCq(RingSpec { iova, log_depth: 4 }),
        );
        for step in 0..steps {
            let (rig, node) = (&mut pair.rig, step % 2);
            match rig.card(node).transmit() {
                Some(frame) => rig.carry(&frame),
                None => _ = rig.card(node).answer(),
            }
            rig.agents.iter_mut().for_each(Agent::poll);
            if step == 30 {
                assert_eq!(
                    pair.running(),
                    [true, true],
                    "the steps cover the handshake"
                );
                pair.state(victim).posted += 1;
                pair.rig
                    .send(pair.users[victim], Call::Disconnect(pair.vis[victim]));
            }
        }
        let (gone, survivor) = (pair.users[victim], pair.users[1 - victim]);
        pair.rig.agents[gone.0].disconnect(gone.1);
        pair.rig.settle();
        pair.rig
            .call(survivor, Call::Cancel(requests[1 - victim]))
            .unwrap();
        let notices = match pair.rig.finish(requests[1 - victim]) {
            Ok(_) => vec![Cause::PeerLeft],
            Err(Refusal::TimedOut) => Vec::new(),
            Err(other) => panic!("{other:?}"),
        };
        pair.assert_nothing_is_left();
        assert_eq!(
            pair.rig.notices(survivor),
            notices,
            "{node} {victim} {steps}"
        );
        pair.rig.agents[survivor.0].disconnect(survivor.1);
        pair.rig.settle();
        for node in 0..2 {
            assert_eq!(pair.rig.agents[node].usage(), Usage::default());
            assert_eq!(pair.rig.card(node).regions.len(), 1, "the agent's own");
        }
    }
}

/// Calls, faults, stalls, losses and departures in any order. The mock card checks the commands.
#[test]
fn in_any_order_each_request_gets_one_reply_and_all_is_reclaimed() {
    let mut connected = 0;
    for seed in 0..1000 {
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
            match (random.u8(..19), offer) {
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
                (13, _) => _ = rig.send(user, peer(vi, b"", users[1 - end].0, b"")),
                (14, _) => {
                    let states = rig.card(user.0).states.values_mut();
                    states.for_each(|state| state.posted += 1);
                }
                (15, _) if !rig.frames.is_empty() => rig.replay(random.usize(..rig.frames.len())),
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
