//! Frames between the functions of one card.

use super::rig::{Delivery, Rig, Sending, adapter, assert_same};
use super::wire::{self, BROADCAST, PEER, Packet, SEND_ONLY, in_vlan};

const VLANS: [u16; 9] = [0, 0, 0, 7, 7, 7, 7, 8, 0];

fn vlan_of(function: u8) -> u16 {
    VLANS[usize::from(function)]
}

fn members(vlan: u16) -> impl Iterator<Item = u8> {
    (0..9).filter(move |function| vlan_of(*function) == vlan)
}

#[test]
fn frames_stay_inside_within_a_vlan_and_leave_for_another() {
    for link_up in [true, false] {
        let mut rig = Rig::shared(0.2, VLANS);
        rig.bench.set("link_up", link_up);
        rig.tx_stall = if link_up { 0.2 } else { 1.0 };
        let (mut inside, mut leaving, mut senders) = (Vec::new(), Vec::new(), Vec::new());
        for (from, to) in (0..4 * 81).map(|index| ((index / 9 % 9) as u8, (index % 9) as u8)) {
            let packet = Packet::any(&mut rig.rng);
            let frame = rig.send(&packet, Sending::between(from, adapter(to)));
            if vlan_of(from) == vlan_of(to) {
                inside.push((to, Delivery::from(adapter(from), packet)));
                senders.push(from);
            } else if link_up {
                leaving.push(in_vlan(&frame, vlan_of(from)));
                senders.push(from);
            }
        }
        rig.settle();
        assert_eq!(rig.drops(), []);
        assert_same(&rig.frames(), &leaving);
        rig.engines.expect_for(inside);
        let counted: Vec<_> = rig.passages("sent").iter().map(|it| it.0).collect();
        assert_same(&counted, &senders);
    }
}

#[test]
fn they_mix_with_tagged_frames_from_the_wire() {
    // At 0.22 the MAC brings as many beats as 100 Gb/s does.
    let mut rig = Rig::shared(0.22, VLANS);
    let mut expected: [Vec<_>; 9] = Default::default();
    for index in 0..900 {
        let length = rig.rng.usize(..600);
        let packet = Packet::random(&mut rig.rng, SEND_ONLY, length);
        let to = [0, 3, 7, 4][index % 4];
        expected[usize::from(to)].push(if to == 4 {
            rig.send(&packet, Sending::between(5, adapter(to)));
            Delivery::from(adapter(5), packet)
        } else {
            rig.receive(&in_vlan(&packet.frame(PEER, adapter(to), 9), vlan_of(to)));
            Delivery::from_peer(packet)
        });
        // The sender keeps to what the wire leaves of the receive path.
        if index % 40 == 39 {
            rig.run_until(|rig| rig.rx.is_empty());
        }
    }
    rig.settle();
    assert_eq!(rig.drops(), []);
    let mut arrived: [Vec<_>; 9] = Default::default();
    for (function, delivery) in rig.engines.requests.take() {
        arrived[usize::from(function)].push(delivery);
    }
    for (arrived, expected) in arrived.iter().zip(&expected) {
        assert_same(arrived, expected);
    }
}

#[test]
fn a_flapping_link_costs_no_frame_that_stays_inside() {
    let mut rig = Rig::shared(0.0, VLANS);
    let mut inside = Vec::new();
    for length in 0..400 {
        let packet = Packet::random(&mut rig.rng, SEND_ONLY, length);
        rig.send(&packet, Sending::between(5, PEER));
        rig.send(&packet, Sending::between(3, adapter(4)));
        inside.push((4, Delivery::from(adapter(3), packet)));
    }
    while rig.fragments[0].len() > 100 {
        rig.bench.set("link_up", rig.rng.bool());
        rig.tx_stall = [0.0, 0.5, 1.0][rig.rng.usize(..3)];
        let cycles = rig.rng.usize(1..20);
        rig.run(cycles);
    }
    // The MAC stops for good, and may be in the middle of a frame.
    rig.bench.set("link_up", false);
    rig.tx_stall = 1.0;
    rig.settle();
    assert!(rig.sent.iter().any(|frame| frame.aborted));
    rig.engines.expect_for(inside);
}

#[test]
fn a_broadcast_leaves_and_reaches_the_rest_of_its_vlan() {
    for link_up in [true, false] {
        let mut rig = Rig::shared(0.3, VLANS);
        rig.bench.set("link_up", link_up);
        for (from, length) in (0..9).flat_map(|from| [42, 64, 200, 4096].map(|it| (from, it))) {
            let to = [BROADCAST, 0x0100_5E00_0001][rig.rng.usize(..2)];
            let frame = wire::own_frame(&mut rig.rng, adapter(from), to, length);
            rig.send_raw(&frame, Sending::between(from, PEER));
            rig.settle();

            let (frame, vlan) = (wire::padded(frame), vlan_of(from));
            let others = || members(vlan).filter(|other| *other != from);
            (rig.engines).expect_for(others().map(|to| (to, Delivery::Raw(frame.clone()))));
            let receipts: Vec<_> = others().map(|to| (to, frame.len())).collect();
            assert_eq!(rig.passages("received"), receipts);
            let on_wire = in_vlan(&frame, vlan);
            assert_eq!(rig.passages("acknowledged"), [(from, on_wire.len() + 24)]);
            assert_eq!(rig.passages("sent").len(), usize::from(link_up));
            assert_eq!(rig.frames(), Vec::from_iter(link_up.then_some(on_wire)));
        }
        assert_eq!(rig.drops(), []);
    }
}

#[test]
fn a_broadcast_from_the_wire_keeps_its_rows_until_its_whole_vlan_has_it() {
    let mut rig = Rig::shared(0.3, VLANS);
    rig.engines.requests.reluctance = 0.9;
    // This one has no agent.
    rig.set_vis(5, 5500, 0);
    // In all they go round the buffer twice.
    for _ in 0..20 {
        let mut expected = Vec::new();
        for vlan in [0, 7, 8, 9, 7, 0] {
            let length = rig.rng.usize(60..4096);
            let frame = wire::raw_frame(&mut rig.rng, BROADCAST, length);
            rig.receive(&in_vlan(&frame, vlan));
            let listeners = members(vlan).filter(|function| *function != 5);
            expected.extend(listeners.map(|to| (to, Delivery::Raw(frame.clone()))));
        }
        rig.settle();
        assert_eq!(rig.passages("received").len(), expected.len());
        rig.engines.expect_for(expected);
        assert_eq!(rig.drops(), [("rx_not_ours", 1)]);
    }
}

#[test]
fn a_cut_function_neither_sends_nor_receives_but_its_packets_drain() {
    let mut rig = Rig::shared(0.2, VLANS);
    rig.bench.set("sharing.cut", 1 << 4);
    let packet = Packet::random(&mut rig.rng, SEND_ONLY, 300);
    for to in [PEER, adapter(3)] {
        let how = Sending {
            report: viaduct_hw::bundles::Report::Completer,
            ..Sending::between(4, to)
        };
        rig.send(&packet, how);
        rig.acknowledge_from(4, to);
    }
    let own = wire::own_frame(&mut rig.rng, adapter(4), BROADCAST, 60);
    rig.send_raw(&own, Sending::between(4, PEER));
    // Its address may have moved to another card.
    let leaving = rig.send(&packet, Sending::between(3, adapter(4)));
    rig.receive(&in_vlan(&packet.frame(PEER, adapter(4), 9), 7));
    let broadcast = wire::raw_frame(&mut rig.rng, BROADCAST, 60);
    rig.receive(&in_vlan(&broadcast, 7));
    rig.settle();
    assert_eq!(rig.departures.len(), 2);
    assert_eq!(rig.frames(), [in_vlan(&leaving, 7)]);
    (rig.engines).expect_for([3, 5, 6].map(|to| (to, Delivery::Raw(broadcast.clone()))));
    assert_eq!(rig.drops(), [("rx_not_ours", 1)]);
    assert_eq!(rig.passages("forged"), []);

    rig.bench.set("sharing.cut", 0);
    rig.send(&packet, Sending::between(4, adapter(3)));
    rig.settle();
    (rig.engines).expect_for([(3, Delivery::from(adapter(4), packet))]);
}
