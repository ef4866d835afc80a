//! Connection with no handshake.

use std::time::Duration;

use viaduct_abi::queues::{fault, kind};

use super::*;

pub fn addresses(pair: &mut Pair) -> [ViAddress; 2] {
    [0, 1].map(
        |end| match pair.rig.call(pair.users[end], Call::Address(pair.vis[end])) {
            Ok(Answer::Address(address)) => address,
            other => panic!("{other:?}"),
        },
    )
}

pub fn direct(vi: ViNumber, peer: ViAddress) -> Call {
    Call::ConnectDirect {
        start: start(vi),
        peer,
        ack_timeout: None,
    }
}

pub fn begin(pair: &mut Pair, end: usize, peer: ViAddress) -> RequestId {
    pair.rig.begin(pair.users[end], direct(pair.vis[end], peer))
}

/// Checks that both ends connect with no time passing.
pub fn join(pair: &mut Pair, addresses: [ViAddress; 2]) {
    for end in 0..2 {
        let request = begin(pair, end, addresses[1 - end]);
        assert_eq!(pair.rig.reply(request), Some(Ok(Answer::Done)));
        assert_eq!(pair.setup(end).send_psn, addresses[end].psn, "as in verbs");
    }
    pair.assert_connected();
}

#[test]
fn two_vis_connect_on_the_smaller_mtu_and_end_with_no_frame() {
    let mut pair = Pair::on(
        Rig::with([
            config(0),
            Config {
                mtu: 512,
                ..config(1)
            },
        ]),
        1,
    );
    let both = addresses(&mut pair);
    assert_eq!(addresses(&mut pair), both);
    join(&mut pair, both);
    assert_eq!([0, 1].map(|end| pair.setup(end).log_mtu), [9; 2]);
    let again = pair.rig.call(pair.users[0], Call::Address(pair.vis[0]));
    assert_eq!(again, Err(Refusal::InvalidState));

    pair.state(0).posted += 1;
    pair.disconnect(0);
    assert_eq!(pair.running(), [false, true]);
    pair.rig
        .card(1)
        .report(pair.vis[1].0, kind::FAULT, fault::DESCRIPTOR);
    pair.rig.settle();
    assert_eq!(
        pair.rig.notices(pair.users[1]),
        [Cause::Fault(fault::DESCRIPTOR)]
    );
    pair.assert_nothing_is_left();
    assert!(pair.rig.wire.is_empty(), "{:?}", pair.rig.wire);
}

#[test]
fn without_a_mac_address_only_arp_is_sent_and_it_may_fail_or_be_cancelled() {
    let mut pair = Pair::new();
    let both = addresses(&mut pair).map(|address| ViAddress {
        mac: None,
        ..address
    });
    let nobody = ViAddress {
        host: address(9),
        ..both[1]
    };
    let request = begin(&mut pair, 0, nobody);
    assert_eq!(pair.rig.finish(request), Err(Refusal::Unreachable));
    let request = begin(&mut pair, 0, nobody);
    pair.rig.call(pair.users[0], Call::Cancel(request)).unwrap();
    assert_eq!(pair.rig.reply(request), Some(Err(Refusal::TimedOut)));
    pair.rig.wire.clear();
    join(&mut pair, both);
    assert_eq!(pair.rig.wire, ["ARP", "ARP"]);
}

#[test]
fn values_out_of_range_are_refused_and_a_time_out_is_rounded_up() {
    let mut pair = Pair::new();
    let ([_, good], user, vi) = (addresses(&mut pair), pair.users[0], pair.vis[0]);
    let patient = |micros| Call::ConnectDirect {
        start: start(vi),
        peer: good,
        ack_timeout: Some(Duration::from_micros(micros)),
    };
    for call in [
        direct(vi, ViAddress { qpn: 1, ..good }),
        direct(
            vi,
            ViAddress {
                qpn: 1 << 24,
                ..good
            },
        ),
        direct(
            vi,
            ViAddress {
                psn: 1 << 24,
                ..good
            },
        ),
        direct(vi, ViAddress { mtu: 1500, ..good }),
        direct(
            vi,
            ViAddress {
                mac: Some(0xFFFF_FFFF_FFFF),
                ..good
            },
        ),
        direct(
            vi,
            ViAddress {
                mac: Some(1 << 48),
                ..good
            },
        ),
        patient(3_000_000),
    ] {
        assert_eq!(
            pair.rig.call(user, call.clone()),
            Err(Refusal::Invalid),
            "{call:?}"
        );
    }
    for (micros, log_timeout) in [(65, 0), (66, 1), (1000, 4), (2_000_000, 15)] {
        pair.rig.call(user, patient(micros)).unwrap();
        assert_eq!(pair.setup(0).log_timeout, log_timeout);
        assert_eq!(pair.setup(0).read_limit, 1);
        pair.disconnect(0);
    }
}

#[test]
fn the_packets_of_the_last_connection_are_behind_or_are_waited_out() {
    let mut pair = Pair::new();
    let old = addresses(&mut pair);
    join(&mut pair, old);
    (0..2).for_each(|end| pair.disconnect(end));
    let new = addresses(&mut pair);
    assert_ne!(old[1].psn.wrapping_sub(new[1].psn) & 1 << 23, 0);
    join(&mut pair, new);

    // As from a verbs program that always begins at one PSN.
    pair.disconnect(0);
    let request = begin(&mut pair, 0, new[1]);
    assert_eq!((pair.rig.reply(request), pair.running()[0]), (None, false));
    assert_eq!(pair.rig.finish(request), Ok(Answer::Done));
    assert_eq!(pair.rig.card(0).now, Duration::from_millis(10));
}

#[test]
fn a_fault_that_overtakes_the_start_still_breaks_the_connection() {
    let mut pair = Pair::new();
    let [_, peer] = addresses(&mut pair);
    pair.rig.card(0).stalled = true;
    let request = begin(&mut pair, 0, peer);
    pair.rig
        .card(0)
        .report(pair.vis[0].0, kind::FAULT, fault::RECEIVE_QUEUE_EMPTY);
    pair.rig.card(0).stalled = false;
    pair.rig.settle();
    assert_eq!(pair.rig.reply(request), Some(Ok(Answer::Done)));
    assert_eq!(
        pair.rig.notices(pair.users[0]),
        [Cause::Fault(fault::RECEIVE_QUEUE_EMPTY)]
    );
}
