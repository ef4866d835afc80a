//! Ping, and the frames that pass to and from the host's network stack.

use super::super::wire::Station;
use super::super::wire::arp::Arp;
use super::*;

/// From 10.0.0.9 to 10.0.0.1, with three bytes of data. Scapy made both.
const REQUEST: &str = "02000000000102000000000908004500001f0007000009019dce0a0000090a000001\
    0800339200050006616263000000000000000000000000000000";
const REPLY: &str = "02000000000902000000000108004500001f00070000400166ce0a0000010a000009\
    00003b9200050006616263000000000000000000000000000000";

fn bytes(hex: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    (0..hex.len()).step_by(2).map(byte).collect()
}

fn changed(changes: &[(usize, u8)]) -> Vec<u8> {
    let mut frame = bytes(REQUEST);
    changes.iter().for_each(|&(at, byte)| frame[at] = byte);
    frame
}

fn udp(port: u16) -> Vec<u8> {
    let [high, low] = port.to_be_bytes();
    changed(&[(23, 17), (36, high), (37, low)])
}

fn sent(rig: &mut Rig) -> Vec<Vec<u8>> {
    std::iter::from_fn(|| rig.card(0).transmit()).collect()
}

/// What the agent sends when a frame arrives, and whether the host gets that frame.
fn outcome(frame: &[u8]) -> (Vec<Vec<u8>>, bool) {
    let mut rig = Rig::new();
    rig.agents[0].keep_frames();
    rig.card(0).deliver(frame);
    rig.agents[0].poll();
    let kept = rig.agents[0].take_frame();
    assert!(kept.as_ref().is_none_or(|kept| kept == frame));
    (sent(&mut rig), kept.is_some())
}

#[test]
fn ping_and_arp_get_one_answer_and_all_else_but_roce_goes_to_the_host() {
    assert_eq!(outcome(&bytes(REQUEST)), (vec![bytes(REPLY)], false));
    // With a bad checksum of either kind, too long, too short, and from a group.
    for change in [(24, 0), (44, 0), (16, 1), (17, 3), (6, 3)] {
        assert_eq!(outcome(&changed(&[change])), (vec![], true), "{change:?}");
    }
    // Each pair keeps its sum: for another host, a fragment, from no host, and a reply.
    for changes in [
        [(33, 2), (19, 6)],
        [(21, 1), (19, 6)],
        [(26, 0), (18, 10)],
        [(34, 0), (38, 8)],
    ] {
        assert_eq!(outcome(&changed(&changes)), (vec![], true), "{changes:?}");
    }
    assert_eq!(outcome(&udp(53)), (vec![], true));
    assert_eq!(outcome(&udp(4791)), (vec![], false));

    let station = |node| Station {
        mac: config(node).mac,
        ip: address(node),
    };
    let (question, answer) = (Arp::request(station(1), address(0)), Arp::reply);
    let expected = vec![answer(station(0), station(1)).frame()];
    assert_eq!(outcome(&question.frame()), (expected, false));
    let for_both = answer(station(1), station(0)).frame();
    assert_eq!(outcome(&for_both), (vec![], true));
}

#[test]
fn the_host_can_send_neither_roce_nor_a_pause_frame() {
    let inserted = |mut frame: Vec<u8>, at, more: [u8; 4]| {
        frame.splice(at..at, more);
        frame
    };
    let mut with_options = inserted(udp(4791), 34, [1; 4]);
    with_options[14] += 1;
    let mut rig = Rig::new();
    rig.agents[0].send_frames(vec![
        udp(4791),
        with_options,
        inserted(udp(4791), 12, [0x81, 0, 0, 0]),
        changed(&[(12, 0x88), (13, 0x08)]),
        vec![0; 13],
        [udp(53), vec![0; 2000]].concat(),
        udp(53)[..45].to_vec(),
    ]);
    assert_eq!(sent(&mut rig), [udp(53)]);
}

#[test]
fn floods_in_either_direction_take_bounded_room() {
    let mut rig = Rig::new();
    rig.agents[0].keep_frames();
    for _ in 0..1000 {
        rig.card(0).deliver(&bytes(REQUEST));
        rig.card(0).deliver(&udp(53));
        rig.agents[0].poll();
    }
    let kept = std::iter::from_fn(|| rig.agents[0].take_frame());
    assert_eq!(kept.count(), 256);
    assert_eq!(rig.agents[0].room_for_frames(), 0);
    assert_eq!(sent(&mut rig).len(), 64);
    rig.agents[0].poll();
    assert_eq!(rig.agents[0].room_for_frames(), 64);
}
