//! Thousands of connections at once. Times are those of the mock cards.

use std::net::SocketAddrV4;
use std::time::Duration;

use viaduct_abi::queues::{fault, kind};

use super::crowd::Crowd;
use super::*;

const MANY: usize = 8191;
const PROMPTLY: Duration = Duration::from_millis(250);

fn far_host(index: usize) -> Ipv4Addr {
    Ipv4Addr::from_bits(0x0A01_0000 + index as u32)
}

#[test]
fn peers_connect_and_part_with_no_resend_on_a_clean_wire() {
    let mut crowd = Crowd::new(MANY as u32);
    assert!(crowd.connect() < PROMPTLY);
    assert_eq!(["REP", "RTU"].map(|kind| crowd.sent(kind)), [MANY; 2]);
    assert!(crowd.sent("REQ") <= 2 * MANY && crowd.sent("ARP") <= 4);
    let start = crowd.now();
    let calls = crowd.each(0, |_, vi| Call::Disconnect(vi));
    crowd.finish(&calls, Result::is_ok);
    crowd.drain();
    assert!(crowd.now() - start < PROMPTLY);
    assert_eq!(["DREQ", "DREP"].map(|kind| crowd.sent(kind)), [MANY; 2]);
    assert_eq!(crowd.rig.notices(crowd.users[1]), [Cause::PeerLeft; MANY]);
}

#[test]
fn both_ends_leave_at_once_in_opposite_orders_with_no_resend() {
    let mut crowd = Crowd::new(2000);
    crowd.connect();
    crowd.vis[1].reverse();
    crowd.rig.agents[0].disconnect(crowd.users[0].1);
    let calls = crowd.each(1, |_, vi| Call::Disconnect(vi));
    crowd.finish(&calls, Result::is_ok);
    crowd.drain();
    assert_eq!(crowd.rig.agents[0].usage(), Usage::default());
    // A few DREQs cross.
    assert!(crowd.sent("DREQ") <= 2000 + 32, "{}", crowd.sent("DREQ"));
}

/// With one discriminator for all too.
#[test]
fn requests_that_are_early_are_sent_once_and_pair_at_once_later() {
    for (early, alike) in [(0, false), (1, false), (0, true)] {
        let mut crowd = Crowd::new(2000);
        let seek = |crowd: &mut Crowd, node: usize| match alike {
            true => crowd.each(node, |_, vi| peer(vi, b"", 1 - node, b"")),
            false => crowd.seek(node),
        };
        let first = seek(&mut crowd, early);
        while crowd.sent("MRA") < 2000 {
            crowd.step();
        }
        assert_eq!(crowd.sent("REQ"), 2000);
        let calls = [first, seek(&mut crowd, 1 - early)].concat();
        assert!(crowd.finish(&calls, Result::is_ok) < Duration::from_millis(60));
        assert_eq!(crowd.sent("REP"), 2000);
    }
}

#[test]
fn all_connect_and_part_under_five_percent_of_each_fault() {
    let mut crowd = Crowd::new(3000);
    crowd.rig.weather = Some(fastrand::Rng::with_seed(1));
    assert!(crowd.connect() < Duration::from_secs(1));
    crowd.each(1, |_, vi| Call::Disconnect(vi));
    crowd.drain();
    assert_eq!(crowd.rig.notices(crowd.users[0]).len(), 3000);
}

#[test]
fn every_vi_may_seek_its_own_host_and_dead_ones_do_not_hold_up_the_rest() {
    let mut crowd = Crowd::new(16_384);
    crowd.lives = |host| host.octets()[1] == 1 && host.to_bits() % 8 != 0;
    let calls = crowd.each(0, |index, vi| connect(vi, far_host(index)));
    let (dead, live): (Vec<_>, Vec<_>) = calls
        .iter()
        .partition(|id| (id.0 - calls[0].0).is_multiple_of(8));
    let refused = |reply: &Result<_, _>| *reply == Err(Refusal::NoMatch);
    assert!(crowd.finish(&live, refused) < Duration::from_millis(50));
    let unreachable = |reply: &Result<_, _>| *reply == Err(Refusal::Unreachable);
    assert!(crowd.finish(&dead, unreachable) < Duration::from_secs(3));
    assert!(crowd.burst <= 64);

    // Every address is still known, so each request takes one frame.
    crowd.rig.wire.clear();
    let calls = crowd.each(0, |index, vi| connect(vi, far_host(index | 1)));
    crowd.finish(&calls, refused);
    assert_eq!(crowd.rig.wire.len(), 16_384);
}

#[test]
fn thousands_of_requests_to_one_dead_host_do_not_delay_another() {
    let mut crowd = Crowd::new(MANY as u32);
    let calls = crowd.each(0, |index, vi| {
        connect(vi, address(if index < 8000 { 9 } else { 1 }))
    });
    let refused = |reply: &Result<_, _>| *reply == Err(Refusal::NoMatch);
    assert!(crowd.finish(&calls[8000..], refused) < Duration::from_millis(1));
    let unreachable = |reply: &Result<_, _>| *reply == Err(Refusal::Unreachable);
    assert!(crowd.finish(&calls[..8000], unreachable) < Duration::from_secs(4));
}

#[test]
fn a_listener_may_gather_thousands_and_then_accept_or_refuse_them_all_at_once() {
    let mut crowd = Crowd::new(4000);
    let (listener, to) = (crowd.users[1], SocketAddrV4::new(address(1), 80));
    crowd.rig.send(
        listener,
        Call::OpenPort {
            port: 80,
            backlog: 4000,
        },
    );
    let calls = crowd.each(0, |_, vi| Call::ConnectPort {
        start: start(vi),
        to,
        data: Vec::new(),
    });
    while crowd.rig.inbox.len() < 4000 {
        crowd.step();
    }
    for ((_, message), vi) in crowd
        .rig
        .inbox
        .split_off(2000)
        .into_iter()
        .zip(&crowd.vis[1])
    {
        let Message::Requested(connection, PortPeer { data, .. }) = message else {
            panic!("{message:?}");
        };
        crowd.rig.send(
            listener,
            Call::AcceptPort {
                connection,
                start: start(*vi),
                data,
            },
        );
    }
    crowd.rig.send(listener, Call::ClosePort(80));
    assert!(crowd.finish(&calls, |_| true) < PROMPTLY);
    let accepted = calls.iter().filter(|id| crowd.replies[id].0.is_ok());
    assert_eq!(
        [accepted.count(), crowd.sent("REP"), crowd.sent("REJ")],
        [2000; 3]
    );
    assert_eq!([0, 1].map(|node| crowd.rig.card(node).dropped), [0; 2]);
}

#[test]
fn when_a_node_dies_every_vi_breaks_for_its_own_cause() {
    let mut crowd = Crowd::new(16_384);
    crowd.connect();
    crowd.rig.copies = Box::new(|_| 0);
    for fault in [fault::DESCRIPTOR, fault::COMPLETION_PROTECTION, fault::RING] {
        for vi in &crowd.vis[0] {
            crowd.rig.card(0).report(vi.0, kind::FAULT, fault);
        }
    }
    let start = crowd.now();
    while crowd.rig.inbox.len() < 16_384 {
        crowd.step();
    }
    assert!(crowd.now() - start < PROMPTLY);
    let causes = crowd.rig.notices(crowd.users[0]);
    assert!(
        causes
            .iter()
            .all(|cause| *cause == Cause::Fault(fault::DESCRIPTOR))
    );
    assert!(crowd.rig.card(0).pinned_bytes() <= 2150 << 10);
}

#[test]
fn a_client_cannot_queue_commands_without_end() {
    let mut rig = Rig::new();
    let user = rig.user(0);
    let vi = rig.vi(user, SERVICE);
    rig.card(0).stalled = true;
    (0..MAX_REQUESTS_IN_FLIGHT).for_each(|_| _ = rig.send(user, Call::InspectVi(vi)));
    assert_eq!(rig.call(user, Call::InspectVi(vi)), Err(Refusal::Exhausted));
    rig.card(0).stalled = false;
    rig.settle();
    assert!(rig.call(user, Call::InspectVi(vi)).is_ok());
}
