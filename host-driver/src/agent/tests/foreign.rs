//! A peer that is no Viaduct card. Its messages are those of a capture of Linux, with bytes changed.

use std::net::SocketAddrV4;
use std::time::Duration;

use super::super::TrafficClass;
use super::super::wire::cm::Datagram;
use super::super::wire::datagram_frame;
use super::super::wire::tests::{CLIENT, DATAGRAM, SERVER, captured};
use super::ports::{PORT, join, listening, open, requested};
use super::silence::{only_arp, pass_alone};
use super::*;

/// The frames of the capture.
const REQ: usize = 17;
const REP: usize = 18;
const RTU: usize = 19;
/// Where the body of a datagram starts.
const B: usize = BODY - DATAGRAM;

/// Bytes to put at offsets of a datagram.
type Changes<'a> = &'a [(usize, &'a [u8])];

/// Node 1 has the address of the capture's server, and listens on its port.
fn server() -> Pair {
    let server = Config {
        mac: SERVER.mac,
        address: SERVER.ip,
        mtu: 1024,
        class: TrafficClass::new(Some(26), None, None, None),
        ..config(1)
    };
    let mut pair = Pair::on(Rig::with([config(0), server]), 1);
    open(&mut pair, PORT, 1).unwrap();
    pair
}

fn datagram(frame: &[u8]) -> Datagram {
    *frame[DATAGRAM..].first_chunk().unwrap()
}

fn changed(number: usize, changes: Changes) -> Datagram {
    let mut datagram = datagram(&captured(number));
    for (offset, bytes) in changes {
        datagram[*offset..][..bytes.len()].copy_from_slice(bytes);
    }
    datagram
}

/// Lets node 1 work, and returns the frames that it has sent.
fn sent(pair: &mut Pair) -> Vec<Vec<u8>> {
    let mut frames = Vec::new();
    loop {
        pair.rig.agents[1].poll();
        while let Some((page, message)) = pair.rig.agents[1].take_message() {
            pair.rig.inbox.push(((1, page), message));
        }
        let before = frames.len();
        frames.extend(std::iter::from_fn(|| pair.rig.card(1).transmit()));
        if !pair.rig.card(1).answer() && frames.len() == before {
            return frames;
        }
    }
}

fn answers(pair: &mut Pair, to: &Datagram) -> Vec<Datagram> {
    (pair.rig.card(1)).deliver(&datagram_frame(CLIENT, SERVER, to));
    sent(pair).iter().map(|frame| datagram(frame)).collect()
}

/// Accepts the capture's REQ, and returns the call and the REP.
fn accept(pair: &mut Pair, changes: Changes) -> (RequestId, Datagram) {
    assert!(answers(pair, &changed(REQ, changes)).is_empty());
    let call = Call::AcceptPort {
        connection: requested(&mut pair.rig).0,
        start: start(pair.vis[1]),
        data: Vec::new(),
    };
    let call = pair.rig.send(pair.users[1], call);
    (call, datagram(&sent(pair)[0]))
}

/// A message with this attribute, for the connection that sent `reply`.
fn following(reply: &Datagram, attribute: u8) -> Datagram {
    changed(RTU, &[(17, &[attribute]), (B + 4, &reply[B..][..4])])
}

/// A server that has a connection, which nothing is to disturb.
fn connected() -> (Pair, Datagram) {
    let mut pair = server();
    let (call, reply) = accept(&mut pair, &[]);
    answers(&mut pair, &following(&reply, 0x14));
    assert_eq!(pair.rig.finish(call), Ok(Answer::Done));
    (pair, reply)
}

fn assert_undisturbed(mut pair: Pair) {
    while pair.rig.advance() {}
    assert_eq!(pair.report(1).phase, Phase::Connected);
    assert_eq!(pair.rig.agents[1].usage().connections, 1);
    let is_news = |(_, message): &(_, Message)| !matches!(message, Message::Reply(..));
    assert!(!pair.rig.inbox.iter().any(is_news));
}

#[test]
fn a_request_for_what_the_card_lacks_gets_the_protocols_reason() {
    let (mut pair, _) = connected();
    let cases: [(&str, Changes, u8); 12] = [
        ("MTU 2048", &[(B + 50, &[0x47])], 26),
        ("MTU code 0", &[(B + 50, &[0x07])], 26),
        ("MTU code 15", &[(B + 50, &[0xF7])], 26),
        ("RD", &[(B + 43, &[0xA4])], 9),
        ("XRC", &[(B + 43, &[0xA6]), (B + 51, &[0xF1])], 9),
        ("another port", &[(B + 15, &[0])], 8),
        ("the UDP port space", &[(B + 13, &[0x11])], 8),
        ("another service", &[(B + 8, &[0x10])], 8),
        ("IPv6 GIDs", &[(B + 56, &[0xFE, 0x80])], 12),
        ("IP version 6", &[(B + 141, &[0x60])], 28),
        ("a later IP header", &[(B + 140, &[0x10])], 28),
        ("class version 3", &[(2, &[3])], 31),
    ];
    for (id, (name, changes, reason)) in (0..).zip(cases) {
        let request = changed(REQ, &[changes, &[(B, &[1, 1, 1, id])]].concat());
        for _repeat in 0..2 {
            let [answer] = answers(&mut pair, &request)[..] else {
                panic!("{name}");
            };
            assert_eq!(answer[..4], [1, 7, 2, 3], "{name}");
            assert_eq!(answer[8..18], [&request[8..16], &[0, 0x12]].concat());
            let body = [0, 0, 0, 0, 1, 1, 1, id, 0, 0, 0, reason];
            assert_eq!(answer[B..][..12], body, "{name}");
        }
    }
    assert_undisturbed(pair);
}

#[test]
fn a_datagram_service_and_an_alternate_path_are_declined() {
    let (mut pair, reply) = connected();
    for (version, status) in [(2, 1), (1, 5)] {
        let lookup = changed(REQ, &[(2, &[version]), (17, &[0x17])]);
        let answer = answers(&mut pair, &lookup)[0];
        assert_eq!(answer[8..18], [&lookup[8..16], &[0, 0x18]].concat());
        assert_eq!(answer[B..][..5], [&lookup[B..][..4], &[status]].concat());
        assert_eq!(answer[B + 12..][..8], lookup[B + 8..][..8]);
    }
    let answer = answers(&mut pair, &following(&reply, 0x19))[0];
    assert_eq!(answer[17], 0x1A);
    assert_eq!(answer[B..][..10], [&reply[B..][..8], &[0, 2]].concat());
    assert_undisturbed(pair);
}

#[test]
fn a_get_or_a_set_is_told_that_it_is_unsupported_and_all_else_is_ignored() {
    let (mut pair, reply) = connected();
    let with_header = |attribute, header: [u8; 4]| {
        let mut datagram = following(&reply, attribute);
        datagram[..4].copy_from_slice(&header);
        datagram
    };
    for (header, status) in [
        ([1, 7, 2, 1], 0x0C),
        ([1, 4, 1, 2], 0x0C),
        ([1, 7, 3, 1], 0x04),
        ([2, 4, 1, 1], 0x04),
    ] {
        let mut expected = with_header(1, header);
        let answer = answers(&mut pair, &expected);
        (expected[3], expected[5]) = (0x81, status);
        assert_eq!(answer, [expected]);
    }
    // With the right header, the first five would be a REJ that ends the connection.
    for (attribute, header) in [
        (0x12, [2, 7, 2, 3]),
        (0x12, [1, 4, 2, 3]),
        (0x12, [1, 7, 1, 3]),
        (0x12, [1, 7, 2, 5]),
        (0x12, [1, 7, 2, 0x81]),
        (0x18, [1, 7, 2, 3]),
        (0x1A, [1, 7, 2, 3]),
        (0xFF, [1, 7, 2, 3]),
    ] {
        assert!(answers(&mut pair, &with_header(attribute, header)).is_empty());
    }
    assert_undisturbed(pair);
}

#[test]
fn a_foreign_requester_gets_slow_time_outs_and_no_more_than_the_card_can_repeat() {
    for (remote_atomic, served) in [(false, 16), (true, 1)] {
        let mut pair = server();
        let service = Service {
            remote_atomic,
            ..SERVICE
        };
        pair.set(1, service).unwrap();
        // It serves 4 Reads, issues 128, and allows 3 RNR retries.
        let terms: Changes = &[(B + 35, &[4]), (B + 39, &[128]), (B + 50, &[0x33])];
        let (_, reply) = accept(&mut pair, terms);
        assert_eq!(reply[B + 24..][..4], [served, 4, 16 << 3, 7 << 5]);
        let setup = pair.setup(1);
        assert_eq!((setup.log_timeout, setup.flow_control), (12, true));
        assert_eq!((setup.read_limit, setup.single_nak), (4, true));
    }
}

#[test]
fn a_foreign_listener_is_asked_for_slow_time_outs_and_gets_them() {
    let mut pair = server();
    let call = Call::ConnectPort {
        start: start(pair.vis[1]),
        to: SocketAddrV4::new(CLIENT.ip, PORT),
        data: Vec::new(),
    };
    // The client's ARP request tells its address.
    pair.rig.card(1).deliver(&captured(15));
    sent(&mut pair);
    let call = pair.rig.send(pair.users[1], call);
    let request = datagram(&sent(&mut pair)[0]);
    assert_eq!((request[B + 92], request[B + 95] >> 3), (104, 16));
    let reply = changed(REP, &[(B + 4, &request[B..][..4])]);
    assert_eq!(answers(&mut pair, &reply)[0][17], 0x14);
    assert!(matches!(pair.rig.finish(call), Ok(Answer::Accepted(_))));
    assert_eq!(pair.setup(1).log_timeout, 12);
}

#[test]
fn two_cards_at_a_port_keep_their_short_time_outs() {
    let mut pair = listening(1);
    join(&mut pair);
    for setup in [0, 1].map(|end| pair.setup(end)) {
        let terms = (setup.log_timeout, setup.read_limit, setup.single_nak);
        assert_eq!(terms, (0, 0, false));
    }
}

#[test]
fn a_foreign_requester_has_most_of_a_minute_to_confirm_and_more_if_it_asks() {
    for (asks, expected) in [(false, 55..60), (true, 100..130)] {
        let mut pair = server();
        let (call, reply) = accept(&mut pair, &[]);
        let start = pair.rig.card(1).now;
        let waited = |pair: &mut Pair| pair.rig.card(1).now - start;
        let frames = pair.rig.wire.len();
        while pair.rig.wire.len() == frames {
            assert!(pair.rig.advance());
        }
        assert!(waited(&mut pair) >= Duration::from_millis(268));
        while waited(&mut pair) < Duration::from_secs(45) {
            assert!(pair.rig.advance());
        }
        if asks {
            answers(&mut pair, &following(&reply, 0x11));
        }
        assert_eq!(pair.rig.finish(call), Err(Refusal::Unreachable));
        let seconds = waited(&mut pair).as_secs();
        assert!(expected.contains(&seconds), "{seconds}");
    }
}

#[test]
fn a_foreign_host_lives_while_it_refuses_probes_or_ignores_them_and_answers_arp() {
    // As InfiniBand has it: the same datagram, as a GetResp with the status "unsupported".
    fn refuses(frame: &[u8]) -> Option<Vec<u8>> {
        let mut answer: Datagram = *frame.get(DATAGRAM..)?.first_chunk()?;
        let is_get = answer[3] == 1;
        (answer[3], answer[5]) = (0x81, 0x0C);
        is_get.then(|| datagram_frame(CLIENT, SERVER, &answer))
    }
    for host in [refuses, |frame: &[u8]| only_arp(CLIENT, frame)] {
        let (mut pair, _) = connected();
        pass_alone(&mut pair.rig, 1, Duration::from_secs(60), host);
        assert_eq!(pair.rig.notices(pair.users[1]), []);
        pass_alone(&mut pair.rig, 1, Duration::from_secs(10), |_| None);
        assert_eq!(pair.rig.notices(pair.users[1]), [Cause::Unreachable]);
    }
}
