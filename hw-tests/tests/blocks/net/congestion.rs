//! Traffic classes, marks of congestion, CNPs and pause frames.

use super::rig::{Delivery, Rig, Sending, adapter, assert_same};
use super::wire::{self, ACKNOWLEDGE, CARD, PEER, Packet, READ_RESPONSE_ONLY, SEND_ONLY};

const PAUSE_ADDRESS: [u8; 6] = [0x01, 0x80, 0xC2, 0, 0, 0x01];
const NONE: [u64; 0] = [];

/// A frame whose IPv4 header has this DSCP and ECN field.
fn in_class(mut frame: Vec<u8>, dscp: u8, ecn: u8) -> Vec<u8> {
    frame[15] = dscp << 2 | ecn;
    wire::seal(&mut frame);
    frame
}

/// A CNP from `PEER` to QPN 0x11 of `CARD`, whose ICRC is from outside this project.
fn known_cnp() -> Vec<u8> {
    let text = "02000000000102000000000208004502003c000040004011b6abc0000202c0000201\
                c00012b7002800008100ffff4000001100000000\
                000000000000000000000000000000003bc3750c";
    let byte = |at| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
    (0..text.len()).step_by(2).map(byte).collect()
}

/// A MAC control frame with these words after its type.
fn control(words: &[u16]) -> Vec<u8> {
    let mut frame = [&PAUSE_ADDRESS[..], &[2, 0, 0, 0, 0, 9, 0x88, 0x08]].concat();
    frame.extend(words.iter().flat_map(|word| word.to_be_bytes()));
    wire::padded(frame)
}

/// Gives frames back to back, and returns the pauses that they cause. None may reach an engine.
fn pauses(rig: &mut Rig, frames: &[Vec<u8>]) -> Vec<u64> {
    frames.iter().for_each(|frame| rig.receive(frame));
    rig.settle();
    rig.run(2);
    rig.engines.expect_for([]);
    std::mem::take(&mut rig.pauses)
}

#[test]
fn packets_have_the_ports_dscp_and_priority_and_only_reliable_ones_are_ecn_capable() {
    let mut rig = Rig::shared(0.2, [7; 9]);
    for (dscp, priority, no_ecn) in [(26, 3, false), (63, 7, true), (1, 4, false)] {
        rig.bench.set("port_control.dscp", dscp);
        rig.bench.set("port_control.priority", priority);
        rig.bench.set("port_control.no_ecn", no_ecn);
        let (how, mut expected) = (Sending::between(2, PEER), Vec::new());
        for opcode in wire::opcodes() {
            let packet = Packet::random(&mut rig.rng, opcode, 30);
            let ecn = 2 * u8::from(!no_ecn && !wire::is_unreliable(opcode));
            let frame = in_class(rig.send(&packet, how), dscp, ecn);
            expected.push(wire::with_tag(&frame, priority << 13 | 7));
        }
        let raw = wire::own_frame(&mut rig.rng, adapter(2), PEER.mac, 60);
        rig.send_raw(&raw, how);
        expected.push(wire::with_tag(&raw, 7));
        rig.settle();
        assert_same(&rig.frames(), &expected);
    }
}

#[test]
fn a_cnp_is_sent_and_taken_as_the_known_one() {
    let mut rig = Rig::new(0.0);
    rig.receive(&known_cnp());
    rig.settle();
    rig.engines.expect([Delivery::Notification { qpn: 0x11 }]);

    rig.set_station(PEER);
    let cnp = (rig.acknowledgements.item().randomized(&mut rig.rng))
        .with("notifies", true)
        .with("function", 0)
        .with("vi", 0)
        .with("route.mac", CARD.mac)
        .with("route.ip", CARD.ip)
        .with("route.qpn", 0x11);
    rig.acknowledgements.push(cnp);
    rig.settle();
    let sent = rig.frames();
    assert_eq!(sent, [in_class(known_cnp(), 48, 0)]);
    assert_eq!(sent[0][70..], known_cnp()[70..]);
}

#[test]
fn a_cnps_tag_has_priority_6() {
    let mut rig = Rig::shared(0.0, [7; 9]);
    rig.bench.set("port_control.priority", 3);
    let cnp = (rig.acknowledgements.item().randomized(&mut rig.rng))
        .with("notifies", true)
        .with("function", 2)
        .with("route.mac", PEER.mac);
    rig.acknowledgements.push(cnp);
    rig.settle();
    assert_eq!(rig.frames()[0][12..16], [0x81, 0, 6 << 5, 7]);
}

#[test]
fn marks_are_passed_on_and_a_marked_read_response_is_also_among_the_requests() {
    let mut rig = Rig::new(0.2);
    let (mut requests, mut responses) = (Vec::new(), Vec::new());
    for ecn in 0..4 {
        for opcode in [SEND_ONLY, READ_RESPONSE_ONLY, ACKNOWLEDGE] {
            let packet = Packet::random(&mut rig.rng, opcode, 200);
            rig.receive(&in_class(packet.inbound(), 26, ecn));
            if opcode == SEND_ONLY {
                requests.push((0, Delivery::from_peer(packet)));
                continue;
            }
            responses.push((0, Delivery::from_peer(packet.clone())));
            if (opcode, ecn) == (READ_RESPONSE_ONLY, 3) {
                let payload = Vec::new();
                requests.push((0, Delivery::from_peer(Packet { payload, ..packet })));
            }
        }
    }
    rig.settle();
    assert_same(&rig.engines.requests.take(), &requests);
    assert_same(&rig.engines.responses.take(), &responses);
    let marked = [rig.engines.requests.marked, rig.engines.responses.marked];
    assert_eq!((marked, rig.count("rx_marked")), ([2, 2], 3));
}

#[test]
fn a_payload_beyond_the_largest_mtu_is_left_for_its_vi_to_refuse() {
    let mut rig = Rig::new(0.0);
    let packet = Packet::random(&mut rig.rng, SEND_ONLY, 4164);
    rig.receive(&packet.inbound());
    rig.settle();
    rig.engines.expect([Delivery::from_peer(packet)]);
}

#[test]
fn pause_frames_and_those_for_the_ports_priority_are_obeyed() {
    for mut rig in [Rig::new(0.0), Rig::shared(0.0, [0; 9])] {
        let frames = [0x0102, 0, 0xFFFF].map(|quanta| control(&[1, quanta, 77]));
        assert_eq!(pauses(&mut rig, &frames), [0x0102, 0, 0xFFFF]);
        for priority in 0..8_u64 {
            rig.bench.set("port_control.priority", priority);
            let frames = [1 << priority, 0xFF ^ 1 << priority, 0xFF]
                .map(|named| control(&[0x0101, named, 100, 101, 102, 103, 104, 105, 106, 107]));
            assert_eq!(pauses(&mut rig, &frames), [100 + priority; 2]);
        }
        assert_eq!(rig.count("rx_pauses_ignored"), 8);
        assert_eq!(rig.drops(), []);
    }
}

#[test]
fn no_other_control_frame_pauses_the_port_or_reaches_an_agent() {
    let mut rig = Rig::shared(0.0, [0; 9]);
    let good = control(&[1, 100]);
    let mut frames = Vec::from_iter((0..6).chain(14..16).map(|at| {
        let mut frame = good.clone();
        frame[at] ^= 2;
        frame
    }));
    frames.push(wire::with_tag(&good, 0));
    assert_eq!(pauses(&mut rig, &frames), NONE);

    // Function 0 may send one, and its copy for the adapters pauses nothing.
    rig.send_raw(&good, Sending::default());
    assert_eq!(pauses(&mut rig, &[]), NONE);
    rig.bench.set("port_control.no_pause", true);
    assert_eq!(pauses(&mut rig, std::slice::from_ref(&good)), NONE);
    assert_eq!((rig.count("rx_pauses_ignored"), rig.drops()), (11, vec![]));

    rig.bench.set("port_control.no_pause", false);
    rig.receive_marked(&good, true);
    assert_eq!(pauses(&mut rig, &[good[..59].to_vec()]), NONE);
    assert_eq!(rig.drops(), [("rx_bad_fcs", 1), ("rx_bad_header", 1)]);
}
