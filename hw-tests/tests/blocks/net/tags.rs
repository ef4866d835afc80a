//! Adapters' frames on the wire: their addresses, their VLAN tags and what they are charged.

use super::rig::{Delivery, Payload, Rig, Sending, adapter, assert_same};
use super::wire::{self, CARD, Host, PEER, Packet, SEND_ONLY, in_vlan};

const VLANS: [u16; 9] = [0, 0, 1, 1, 0x0FF, 0x100, 0xABC, 0xFFE, 0x800];

fn any_member(rig: &mut Rig) -> (u8, u16) {
    let function = rig.rng.u8(..9);
    (function, VLANS[usize::from(function)])
}

#[test]
fn frames_leave_with_their_functions_addresses_and_tag() {
    for stall in [0.0, 0.4] {
        let mut rig = Rig::shared(stall, VLANS);
        let (mut expected, mut sent) = (Vec::new(), Vec::new());
        for length in (14..210).chain([4093, 4096]).flat_map(|length| [length; 3]) {
            let (function, vlan) = any_member(&mut rig);
            let how = Sending::between(function, PEER);
            let opcode = wire::any_opcode(&mut rig.rng);
            let packet = Packet::random(&mut rig.rng, opcode, length - 14);
            let raw = wire::own_frame(&mut rig.rng, adapter(function), PEER.mac, length);
            let frame = rig.send(&packet, how);
            rig.send_raw(&raw, how);
            for frame in [frame, wire::padded(raw)].map(|frame| in_vlan(&frame, vlan)) {
                sent.push((function, frame.len()));
                expected.push(frame);
            }
        }
        rig.settle();
        assert_same(&rig.frames(), &expected);
        assert_same(&rig.passages("sent"), &sent);
        assert_eq!(rig.count("tx_bytes"), expected.concat().len() as u64);

        // The preamble, the FCS and the gap take 24 bytes.
        let charges: Vec<_> = sent.iter().map(|(who, bytes)| (*who, bytes + 24)).collect();
        assert_same(&rig.passages("granted"), &charges);
        assert_eq!(rig.passages("acknowledged"), []);
    }
}

#[test]
fn acks_are_tagged_and_charged_and_cancelled_packets_are_not() {
    let mut rig = Rig::shared(0.2, VLANS);
    let (mut expected, mut charges) = (Vec::new(), Vec::new());
    for _ in 0..100 {
        let (function, vlan) = any_member(&mut rig);
        expected.push(in_vlan(&rig.acknowledge_from(function, PEER).1, vlan));
        charges.push((function, if vlan == 0 { 86 } else { 90 }));
        let packet = Packet::random(&mut rig.rng, SEND_ONLY, 100);
        let how = Sending {
            payload: Payload::Cancelled(1),
            ..Sending::between(8 - function, PEER)
        };
        rig.send(&packet, how);
    }
    rig.settle();
    assert_same(&rig.frames(), &expected);
    assert_same(&rig.passages("acknowledged"), &charges);
    assert_eq!(rig.passages("granted"), []);
}

#[test]
fn tagged_frames_outrun_the_wire() {
    // The tag pushes the end of the first two into a further beat.
    for length in [68, 260, 4096] {
        let mut rig = Rig::shared(0.0, VLANS);
        let packet = Packet::random(&mut rig.rng, SEND_ONLY, length);
        for _ in 0..100 {
            rig.send(&packet, Sending::between(2, PEER));
        }
        rig.settle();
        let wire_cycles = 99 * (length as u64 + 86) / 50;
        assert!(rig.sent[99].cycle - rig.sent[0].cycle <= wire_cycles);
    }
}

#[test]
fn frames_lose_their_tag_and_reach_their_functions_window() {
    for stall in [0.0, 0.3] {
        let mut rig = Rig::shared(stall, VLANS);
        let (mut expected, mut received) = (Vec::new(), Vec::new());
        for length in (60..260).chain([4093, 4096]).flat_map(|length| [length; 3]) {
            let (function, vlan) = any_member(&mut rig);
            let opcode = wire::any_opcode(&mut rig.rng);
            let packet = Packet::random(&mut rig.rng, opcode, length - 60);
            let raw = wire::raw_frame(&mut rig.rng, adapter(function).mac, length);
            for frame in [&packet.frame(PEER, adapter(function), 9), &raw] {
                // The priority means nothing, even in a tag that has no VLAN.
                let frame = in_vlan(frame, vlan | rig.rng.u16(..3) << 14);
                rig.receive(&frame);
                received.push((function, frame.len()));
            }
            expected.push((function, Delivery::from_peer(packet)));
            expected.push((function, Delivery::Raw(raw)));
        }
        rig.settle();
        assert_eq!(rig.drops(), []);
        rig.engines.expect_for(expected);
        assert_same(&rig.passages("received"), &received);
        let bytes: usize = received.iter().map(|(_, bytes)| bytes).sum();
        assert_eq!(rig.count("rx_bytes"), bytes as u64);
    }
}

#[test]
fn a_tagged_frame_is_judged_like_any_other() {
    let mut rig = Rig::shared(0.0, VLANS);
    for (length, good) in [(55, false), (56, true), (4224, true), (4225, false)] {
        let raw = wire::raw_frame(&mut rig.rng, adapter(2).mac, length);
        rig.receive(&in_vlan(&raw, 1));
        rig.settle();
        rig.engines
            .expect_for(good.then_some((2, Delivery::Raw(raw))));
    }
    assert_eq!(rig.drops(), [("rx_bad_header", 2)]);

    // The MAC's mark comes with a last beat, which some of these lose with their tag.
    for length in 120..136 {
        let raw = wire::raw_frame(&mut rig.rng, adapter(2).mac, length);
        rig.receive_marked(&in_vlan(&raw, 1), true);
    }
    rig.settle();
    assert_eq!(rig.drops(), [("rx_bad_fcs", 16)]);
}

#[test]
fn a_packet_needs_the_vlan_both_addresses_and_a_vi_of_one_function() {
    let mut rig = Rig::shared(0.0, VLANS);
    let mut packet = Packet::random(&mut rig.rng, SEND_ONLY, 40);
    let with_ip = |ip| Host { ip, ..adapter(2) };
    let with_mac = |mac| Host { mac, ..adapter(2) };
    let strays = [
        (adapter(2), 0),
        (adapter(2), 0x801),
        (adapter(1), 1),
        (with_ip(adapter(3).ip), 1),
        (with_mac(PEER.mac), 1),
        (with_mac(wire::BROADCAST), 1),
    ];
    for (to, vlan) in strays {
        rig.receive(&in_vlan(&packet.frame(PEER, to, 9), vlan));
        rig.settle();
        assert_eq!(rig.drops(), [("rx_not_ours", 1)], "{to:x?} in {vlan}");
    }
    // The second would be a VI of the next function, and the third wrap into the one before.
    for qpn in [1024, 1102, 0xFF00] {
        packet.qpn = qpn;
        rig.receive(&in_vlan(&packet.frame(PEER, adapter(2), 9), 1));
    }
    rig.settle();
    assert_eq!(rig.drops(), [("rx_no_connection", 3)]);
    rig.engines.expect_for([]);
    assert_eq!(rig.passages("received"), []);
}

#[test]
fn an_unshared_card_knows_no_tags_and_no_adapters() {
    let mut rig = Rig::shared(0.0, VLANS);
    rig.bench.set("sharing.shared", false);
    let packet = Packet::random(&mut rig.rng, SEND_ONLY, 40);
    let tagged = in_vlan(&packet.frame(PEER, CARD, 9), 1);
    rig.receive(&tagged);
    rig.receive(&packet.frame(PEER, adapter(1), 9));
    let frame = rig.send(&packet, Sending::between(0, adapter(1)));
    rig.settle();
    rig.engines.expect([Delivery::Raw(tagged)]);
    assert_eq!(rig.drops(), [("rx_not_ours", 1)]);
    assert_eq!(rig.frames(), [frame]);
}

#[test]
fn sharing_costs_no_cycle_but_three_to_take_a_tag_off() {
    for (function, receiving_cycles) in [(1, 6), (2, 9)] {
        let mut rig = Rig::shared(0.0, VLANS);
        let packet = Packet::random(&mut rig.rng, SEND_ONLY, 16);
        let frame = packet.frame(PEER, adapter(function), 9);
        rig.receive(&in_vlan(&frame, VLANS[usize::from(function)]));
        let how = Sending {
            payload: Payload::Inline,
            ..Sending::between(function, PEER)
        };
        rig.send(&packet, how);
        rig.settle();
        assert_eq!(rig.sent[0].cycle, rig.fragments[0].cycles()[0] + 10);
        let offered = rig.engines.requests.stream.cycles();
        assert_eq!(offered, [rig.rx.cycles()[1] + receiving_cycles]);
    }
}
