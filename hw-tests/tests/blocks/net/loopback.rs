//! Frames that the card sends to itself.

use super::rig::{Delivery, Rig, Sending, assert_same};
use super::wire::{self, CARD, PEER, Packet, SEND_ONLY};

fn to_self() -> Sending {
    Sending {
        to: CARD,
        ..Sending::default()
    }
}

fn from_self(packet: Packet) -> Delivery {
    let source_ip = CARD.ip;
    Delivery::Packet { source_ip, packet }
}

/// Takes the packets that came from the card itself out of those delivered, requests first.
fn take_looped(rig: &mut Rig) -> Vec<Delivery> {
    let looped = |it: &mut Delivery| matches!(it, Delivery::Packet { source_ip, .. } if *source_ip == CARD.ip);
    let engines = [&mut rig.engines.requests, &mut rig.engines.responses];
    (engines.into_iter())
        .flat_map(|engine| engine.deliveries.extract_if(.., looped))
        .collect()
}

#[test]
fn they_turn_round_even_with_the_link_down() {
    let mut rig = Rig::new(0.0);
    rig.bench.set("link_up", false);
    rig.tx_stall = 1.0;
    let (ack, _) = rig.acknowledge(CARD);
    let raw = wire::raw_frame(&mut rig.rng, CARD.mac, 42);
    rig.send_raw(&raw, Sending::default());
    let packet = Packet::random(&mut rig.rng, SEND_ONLY, 4096);
    rig.send(&packet, to_self());
    rig.settle();
    (rig.engines).expect([
        from_self(ack),
        Delivery::Raw(wire::padded(raw)),
        from_self(packet),
    ]);
    assert_eq!((rig.count("tx_frames"), rig.count("rx_frames")), (3, 3));
}

#[test]
fn they_mix_with_traffic_in_both_directions() {
    // At 0.22 the MAC brings as many beats as 100 Gb/s does.
    for stall in [0.22, 0.6] {
        let mut rig = Rig::new(stall);
        let (mut arriving, mut leaving, mut looped) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..500 {
            let packet = Packet::any(&mut rig.rng);
            if rig.rng.bool() {
                rig.send(&packet, to_self());
                looped.push(packet);
            } else {
                leaving.push(rig.send(&packet, Sending::default()));
            }
            for _ in 0..2 {
                let packet = Packet::any(&mut rig.rng);
                rig.receive(&packet.inbound());
                arriving.push(Delivery::from_peer(packet));
            }
        }
        rig.settle();
        assert_eq!(rig.drops(), []);
        assert_same(&rig.frames(), &leaving);
        looped.sort_by_key(|packet| {
            (wire::READ_REQUEST + 1..=wire::ATOMIC_ACKNOWLEDGE).contains(&packet.opcode)
        });
        let looped: Vec<_> = looped.into_iter().map(from_self).collect();
        assert_same(&take_looped(&mut rig), &looped);
        rig.engines.expect(arriving);
    }
}

#[test]
fn a_flood_from_the_wire_costs_only_looped_frames() {
    let mut rig = Rig::new(0.0);
    let mut arriving = Vec::new();
    for _ in 0..100 {
        let packet = Packet::random(&mut rig.rng, SEND_ONLY, 4096);
        rig.receive(&packet.inbound());
        arriving.push(Delivery::from_peer(packet));
    }
    let packet = Packet::random(&mut rig.rng, SEND_ONLY, 4096);
    for _ in 0..4 {
        rig.send(&packet, to_self());
    }
    let (_, ack) = rig.acknowledge(PEER);
    let behind = rig.send(&packet, Sending::default());
    rig.run_until(|rig| rig.sent.len() == 2);
    assert!(!rig.rx.is_empty(), "a frame for the wire sat out the flood");
    rig.settle();

    assert_eq!(rig.frames(), [ack, behind]);
    assert_same(&take_looped(&mut rig), &[from_self(packet)]);
    assert_eq!(rig.drops(), [("rx_overflow", 3)]);
    rig.engines.expect(arriving);
}

#[test]
fn they_are_dropped_whole_when_the_receive_buffer_is_full() {
    let mut rig = Rig::new(0.0);
    rig.engines.requests.reluctance = 1.0;
    let mut expected = Vec::new();
    for _ in 0..35 {
        let packet = Packet::random(&mut rig.rng, SEND_ONLY, 4096);
        rig.send(&packet, to_self());
        expected.push(from_self(packet));
    }
    rig.settle();
    // Each takes 65 of the 2,048 rows.
    expected.truncate(31);
    rig.engines.expect(expected);
    assert_eq!(rig.drops(), [("rx_overflow", 4)]);
    assert!(rig.sent.is_empty());
}

#[test]
fn without_the_shortcut_they_leave_and_are_taken_when_they_come_back() {
    let mut rig = Rig::new(0.3);
    rig.bench.set("port_control.no_shortcut", true);
    let packet = Packet::random(&mut rig.rng, SEND_ONLY, 1000);
    let frame = rig.send(&packet, to_self());
    rig.settle();
    assert_eq!(rig.count("rx_frames"), 0);
    assert_eq!(rig.frames(), std::slice::from_ref(&frame));
    rig.receive(&frame);
    rig.settle();
    rig.engines.expect([from_self(packet)]);
}

#[test]
fn each_goes_one_way_whole_whenever_the_shortcut_is_switched() {
    let mut rig = Rig::new(0.3);
    let packet = Packet::random(&mut rig.rng, SEND_ONLY, 500);
    let frames: Vec<_> = (0..60).map(|_| rig.send(&packet, to_self())).collect();
    for _ in 0..2000 {
        rig.bench.set("port_control.no_shortcut", rig.rng.bool());
        rig.step();
    }
    rig.settle();
    let left = rig.frames();
    assert!((1..60).contains(&left.len()));
    assert_same(&left, &frames[..left.len()]);
    (rig.engines).expect((left.len()..60).map(|_| from_self(packet.clone())));
    assert_eq!(rig.drops(), []);
}
