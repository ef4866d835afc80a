//! Connection by port.

use std::net::SocketAddrV4;

use super::super::wire::tests::{CLIENT, SERVER, captured};
use super::*;

pub const PORT: u16 = 7174;

fn padded(data: &[u8]) -> Vec<u8> {
    [data, &vec![0; 56 - data.len()]].concat()
}

pub fn open(pair: &mut Pair, port: u16, backlog: u32) -> Result<Answer, Refusal> {
    pair.rig
        .call(pair.users[1], Call::OpenPort { port, backlog })
}

pub fn listening(backlog: u32) -> Pair {
    let mut pair = Pair::new();
    assert_eq!(open(&mut pair, PORT, backlog), Ok(Answer::Port(PORT)));
    pair
}

pub fn request(pair: &mut Pair, data: &[u8]) -> RequestId {
    let (start, to) = (start(pair.vis[0]), SocketAddrV4::new(address(1), PORT));
    pair.rig.begin(
        pair.users[0],
        Call::ConnectPort {
            start,
            to,
            data: data.into(),
        },
    )
}

/// The one request that has come to the listener.
pub fn requested(rig: &mut Rig) -> (ConnectionId, PortPeer) {
    let is_request = |(_, message): &(_, Message)| matches!(message, Message::Requested(..));
    while !rig.inbox.iter().any(is_request) {
        assert!(rig.advance());
    }
    match &Vec::from_iter(rig.inbox.extract_if(.., |each| is_request(each)))[..] {
        [(_, Message::Requested(id, peer))] => (*id, peer.clone()),
        other => panic!("{other:?}"),
    }
}

pub fn accept(pair: &mut Pair, connection: ConnectionId, data: &[u8]) -> RequestId {
    let call = Call::AcceptPort {
        connection,
        start: start(pair.vis[1]),
        data: data.into(),
    };
    pair.rig.begin(pair.users[1], call)
}

/// Connects, and checks what each end learns of the other.
pub fn join(pair: &mut Pair) {
    let full = Vec::from_iter(1..=56);
    let request = request(pair, &full);
    let (id, requester) = requested(&mut pair.rig);
    let accept = accept(pair, id, b"yes");
    assert_eq!(pair.rig.finish(accept), Ok(Answer::Done));
    let Ok(Answer::Accepted(listener)) = pair.rig.finish(request) else {
        panic!("not accepted");
    };
    assert_eq!((requester.data, listener.data), (full, padded(b"yes")));
    assert_eq!(
        (requester.local, requester.remote),
        (listener.remote, listener.local)
    );
    assert_eq!(
        (requester.local.port(), *requester.remote.ip()),
        (PORT, address(0))
    );
    pair.assert_connected();
}

fn decline(pair: &mut Pair) {
    let request = request(pair, b"");
    let reject = Call::RejectPort(requested(&mut pair.rig).0, b"no".into());
    pair.rig.call(pair.users[1], reject).unwrap();
    assert_eq!(
        pair.rig.finish(request),
        Ok(Answer::Declined(padded(b"no")))
    );
}

#[test]
fn each_request_is_offered_once_and_gets_its_answer_under_five_percent_of_each_fault() {
    for seed in 0..50 {
        let mut pair = listening(1);
        pair.rig.weather = Some(fastrand::Rng::with_seed(seed));
        for round in 0..20 {
            decline(&mut pair);
            join(&mut pair);
            pair.disconnect(round % 2);
            pair.assert_nothing_is_left();
            pair.rig
                .inbox
                .retain(|(_, message)| matches!(message, Message::Requested(..)));
        }
    }
}

#[test]
fn a_port_has_one_listener_and_is_free_again_once_that_has_gone() {
    let mut pair = listening(1);
    let other = pair.rig.user(1);
    let again = Call::OpenPort {
        port: PORT,
        backlog: 1,
    };
    assert_eq!(pair.rig.call(other, again.clone()), Err(Refusal::InUse));
    assert_eq!(
        pair.rig.call(other, Call::ClosePort(PORT)),
        Err(Refusal::Invalid)
    );
    assert_eq!(open(&mut pair, 1, 0), Err(Refusal::Invalid));
    open(&mut pair, 32769, 1).unwrap();
    for free in [32768, 32770] {
        assert_eq!(open(&mut pair, 0, 1), Ok(Answer::Port(free)));
    }
    pair.rig.call(pair.users[1], Call::Close).unwrap();
    let nobody = request(&mut pair, b"");
    assert_eq!(pair.rig.reply(nobody), Some(Err(Refusal::NoMatch)));
    assert_eq!(pair.rig.call(other, again), Ok(Answer::Port(PORT)));
}

#[test]
fn a_request_holds_its_place_in_the_backlog_until_the_listener_answers() {
    let mut pair = listening(1);
    let first = request(&mut pair, b"");
    let (id, _) = requested(&mut pair.rig);
    let stranger = pair.rig.user(1);
    for (user, call) in [
        (stranger, Call::RejectPort(id, Vec::new())),
        (pair.users[1], Call::Reject(id)),
    ] {
        assert_eq!(pair.rig.call(user, call), Err(Refusal::Invalid));
    }
    pair.rig.call(pair.users[0], Call::Cancel(first)).unwrap();
    assert_eq!(pair.rig.reply(first), Some(Err(Refusal::TimedOut)));
    let second = request(&mut pair, b"");
    assert_eq!(pair.rig.reply(second), Some(Err(Refusal::Exhausted)));
    let late = accept(&mut pair, id, b"");
    assert_eq!(pair.rig.reply(late), Some(Err(Refusal::TimedOut)));
    join(&mut pair);
}

#[test]
fn a_listener_that_closes_refuses_those_who_wait_and_keeps_its_connections() {
    let mut pair = listening(4);
    join(&mut pair);
    pair.vis = pair.users.map(|user| pair.rig.vi(user, SERVICE));
    let waiting = request(&mut pair, b"");
    let (id, _) = requested(&mut pair.rig);
    pair.rig.call(pair.users[1], Call::ClosePort(PORT)).unwrap();
    assert_eq!(pair.rig.reply(waiting), Some(Err(Refusal::NoMatch)));
    let late = accept(&mut pair, id, b"");
    assert_eq!(pair.rig.reply(late), Some(Err(Refusal::TimedOut)));
    assert_eq!(pair.rig.agents[1].usage().connections, 1);
}

#[test]
fn too_much_data_or_the_wrong_level_is_refused_and_the_request_still_waits() {
    let mut pair = listening(1);
    let long = request(&mut pair, &[0; 57]);
    assert_eq!(pair.rig.reply(long), Some(Err(Refusal::Invalid)));
    pair.set(
        0,
        Service {
            flow_control: true,
            ..SERVICE
        },
    )
    .unwrap();
    request(&mut pair, b"");
    let (id, peer) = requested(&mut pair.rig);
    assert!(peer.service.flow_control);
    for (reliability, bytes, outcome) in [
        (Reliability::Delivery, 57, Err(Refusal::Invalid)),
        (Reliability::Unreliable, 0, Err(Refusal::InvalidReliability)),
        (Reliability::Reception, 0, Ok(Answer::Done)),
    ] {
        pair.set(
            1,
            Service {
                reliability,
                ..SERVICE
            },
        )
        .unwrap();
        let accept = accept(&mut pair, id, &vec![0; bytes]);
        assert_eq!(pair.rig.reply(accept), Some(outcome));
    }
    assert_eq!([0, 1].map(|end| pair.setup(end).flow_control), [true; 2]);
}

#[test]
fn a_requester_comes_down_to_the_listeners_mtu() {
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
    open(&mut pair, PORT, 1).unwrap();
    join(&mut pair);
    assert_eq!([0, 1].map(|end| pair.setup(end).log_mtu), [9; 2]);
}

/// The agent takes the place of the server in a capture of Linux's `rping`.
#[test]
fn a_request_of_linuxs_rdma_cm_is_accepted_as_linux_accepts_it() {
    let server = Config {
        mac: SERVER.mac,
        address: SERVER.ip,
        ..config(1)
    };
    let mut pair = Pair::on(Rig::with([config(0), server]), 1);
    open(&mut pair, PORT, 1).unwrap();
    let (request, reply) = (captured(17), captured(18));
    pair.rig.card(1).deliver(&request);
    pair.rig.settle();
    let (connection, peer) = requested(&mut pair.rig);
    let port = u16::from_be_bytes(*request[BODY + 142..].first_chunk().unwrap());
    assert_eq!(peer.remote, SocketAddrV4::new(CLIENT.ip, port));
    assert_eq!(peer.service.reliability, Reliability::Delivery);

    let call = Call::AcceptPort {
        connection,
        start: start(pair.vis[1]),
        data: Vec::new(),
    };
    pair.rig.send(pair.users[1], call);
    assert!(pair.rig.card(1).answer());
    pair.rig.agents[1].poll();
    let ours = pair.rig.card(1).transmit().unwrap();
    assert_eq!(ours[..12], reply[..12], "the MAC addresses");
    assert_eq!(
        ours[BODY - 24..BODY],
        reply[BODY - 24..BODY],
        "the datagram's header"
    );
    // The requester's ID, the Reads at once, the GUID and the private data.
    for range in [4..12, 24..26, 28..232] {
        assert_eq!(
            ours[BODY..][range.clone()],
            reply[BODY..][range.clone()],
            "{range:?}"
        );
    }
    let setup = pair.setup(1);
    assert_eq!(
        (setup.peer_qpn, setup.send_psn, setup.log_mtu),
        (0x11, 0xA2_9EB4, 10)
    );
    assert_eq!((setup.peer_mac, setup.log_timeout), (CLIENT.mac, 12));
}
