//! From the MAC to the receive buffer and the engines.

use pcap_file::pcap::PcapReader;

use super::rig::{Delivery, Rig};
use super::wire::{
    self, ACKNOWLEDGE, CARD, DATAGRAM_SEND, Host, PEER, Packet, READ_REQUEST, READ_RESPONSE_ONLY,
    SEND_ONLY, WRITE_ONLY_IMMEDIATE,
};

/// Queues a good packet, and returns what it should become.
fn good(rig: &mut Rig, opcode: u8, length: usize) -> Delivery {
    let packet = Packet::random(&mut rig.rng, opcode, length);
    rig.receive(&packet.inbound());
    Delivery::from_peer(packet)
}

/// A Send whose frame fills this many rows of the buffer.
fn send_of_rows(rig: &mut Rig, rows: usize) -> Delivery {
    good(rig, SEND_ONLY, (64 * rows - 60).min(4096))
}

/// A packet's frame with some bytes replaced, and checksum and ICRC made to match.
fn edited(packet: &Packet, edits: &[(usize, u8)]) -> Vec<u8> {
    let mut frame = packet.inbound();
    for (place, byte) in edits {
        frame[*place] = *byte;
    }
    wire::seal(&mut frame);
    frame
}

/// Checks that a frame is counted once, and harms neither of two that touch it.
#[track_caller]
fn assert_dropped(rig: &mut Rig, frame: &[u8], reason: &str) {
    let before = good(rig, SEND_ONLY, 3);
    rig.receive_marked(frame, reason == "rx_bad_fcs");
    let after = good(rig, READ_RESPONSE_ONLY, 70);
    rig.settle();
    assert_eq!(rig.drops(), [(reason, 1)], "{frame:02x?}");
    rig.engines.expect([before, after]);
}

#[test]
fn the_known_packets_are_accepted() {
    let mut rig = Rig::new(0.0);
    for (bytes, packet) in wire::known_packets() {
        let (from, to) = if bytes[15] == 1 {
            (CARD, PEER)
        } else {
            (PEER, CARD)
        };
        rig.set_station(to);
        rig.receive(&[&packet.frame(from, to, 0)[..14], &bytes].concat());
        rig.settle();
        rig.engines.expect([Delivery::Packet {
            source_ip: from.ip,
            packet,
        }]);
    }
}

#[test]
fn all_53_packets_from_linux_soft_roce_are_accepted() {
    let capture = include_bytes!("../../../data/soft-roce-rping.pcap");
    let mut reader = PcapReader::new(&capture[..]).expect("a capture");
    let mut frames = Vec::new();
    while let Some(record) = reader.next_packet() {
        frames.push(wire::padded(record.expect("a frame").data.into_owned()));
    }

    let mut packets = 0;
    for (station, other) in [(CARD, PEER), (PEER, CARD)] {
        let mut rig = Rig::new(0.0);
        rig.set_station(station);
        let (mut expected, mut foreign) = (Vec::new(), 0);
        for frame in &frames {
            rig.receive(frame);
            let is_roce = frame[12..14] == [0x08, 0x00];
            if frame[..6] == other.mac.to_be_bytes()[2..] {
                foreign += 1;
                continue;
            }
            packets += usize::from(is_roce);
            expected.push(match is_roce && frame[42] != DATAGRAM_SEND {
                true => Delivery::Packet {
                    source_ip: other.ip,
                    packet: Packet::parse(frame),
                },
                false => Delivery::Raw(frame.clone()),
            });
        }
        rig.settle();
        rig.engines.expect(expected);
        assert_eq!(rig.drops(), [("rx_not_ours", foreign)]);
    }
    assert_eq!(packets, 53);
}

#[test]
fn every_opcode_is_parsed_at_every_length_around_the_beats() {
    let mut rig = Rig::new(0.0);
    let mut expected = Vec::new();
    for opcode in wire::opcodes() {
        for length in (0..140).chain([4093, 4096]) {
            expected.push(good(&mut rig, opcode, length));
        }
    }
    rig.settle();
    assert_eq!(rig.count("rx_frames"), expected.len() as u64);
    rig.engines.expect(expected);
    assert_eq!(rig.drops(), []);
}

#[test]
fn other_senders_habits_and_trailers_are_accepted() {
    let mut rig = Rig::new(0.3);
    let mut expected = Vec::new();
    for _ in 0..400 {
        let packet = Packet::any(&mut rig.rng);
        // DSCP and ECN, identification, TTL, source port, UDP checksum, and congestion bits.
        let free = [15, 18, 19, 22, 34, 35, 40, 41, 46];
        let mut edits = free.map(|place| (place, rig.rng.u8(..))).to_vec();
        // Marks of congestion have tests of their own.
        edits[0].1 &= !(1 << rig.rng.u8(..2));
        // Don't-fragment, and the solicited and migration bits.
        edits.push((20, rig.rng.u8(..) & 0x40));
        edits.push((43, packet.inbound()[43] | rig.rng.u8(..) & 0xC0));
        let mut frame = edited(&packet, &edits);
        let trailer = rig.rng.usize(..140.min(4225 - frame.len()));
        frame.extend(wire::random_bytes(&mut rig.rng, trailer));
        rig.receive(&frame);
        expected.push(Delivery::from_peer(packet));
    }
    rig.settle();
    rig.engines.expect(expected);
    assert_eq!(rig.drops(), []);
}

#[test]
fn other_frames_and_connection_management_go_whole_to_the_raw_vi() {
    let mut rig = Rig::new(0.2);
    let destinations = [CARD.mac, 0xFFFF_FFFF_FFFF, 0x3333_0000_0016];
    let mut frames: Vec<_> = ((60..200).chain([4223, 4224]))
        .map(|length| wire::raw_frame(&mut rig.rng, destinations[length % 3], length))
        .collect();
    let mut packet = Packet::random(&mut rig.rng, SEND_ONLY, 264);
    // Another Ethernet type, IP version, IP header length, protocol and UDP port.
    for edit in [(13, 0x06), (14, 0x65), (14, 0x46), (23, 6), (37, 0xB8)] {
        frames.push(edited(&packet, &[edit]));
    }
    (packet.opcode, packet.qpn) = (DATAGRAM_SEND, 1);
    frames.push(packet.inbound());

    frames.iter().for_each(|frame| rig.receive(frame));
    rig.settle();
    assert_eq!(rig.count("rx_bytes"), frames.concat().len() as u64);
    rig.engines.expect(frames.into_iter().map(Delivery::Raw));

    rig.set_vis(0, 0, 1);
    let raw = wire::raw_frame(&mut rig.rng, CARD.mac, 60);
    rig.receive(&raw);
    rig.receive(&packet.inbound());
    rig.settle();
    rig.engines.expect([]);
    assert_eq!(rig.drops(), [("rx_no_connection", 2)]);
}

#[test]
fn unknown_requests_are_passed_on_and_other_services_dropped() {
    let mut rig = Rig::new(0.0);
    for opcode in (0..=u8::MAX).filter(|opcode| wire::opcodes().all(|known| known != *opcode)) {
        let packet = Packet::random(&mut rig.rng, opcode, 28);
        match opcode {
            0x15..0x20 => {
                rig.receive(&packet.inbound());
                rig.settle();
                let Packet { qpn, psn, .. } = packet;
                rig.engines.expect([Delivery::Unsupported { qpn, psn }]);
            }
            DATAGRAM_SEND => assert_dropped(&mut rig, &packet.inbound(), "rx_no_connection"),
            _ => assert_dropped(&mut rig, &packet.inbound(), "rx_bad_header"),
        }
    }
}

#[test]
fn frames_for_others_are_dropped() {
    let mut rig = Rig::new(0.0);
    let packet = Packet::random(&mut rig.rng, SEND_ONLY, 40);
    // Bit 40 would make a multicast address.
    let macs = (0..48).filter(|bit| *bit != 40).map(|bit| Host {
        mac: CARD.mac ^ 1 << bit,
        ..CARD
    });
    let ips = (0..32).map(|bit| Host {
        ip: CARD.ip ^ 1 << bit,
        ..CARD
    });
    for host in macs.chain(ips) {
        assert_dropped(&mut rig, &packet.frame(PEER, host, 9), "rx_not_ours");
    }
    let raw = wire::raw_frame(&mut rig.rng, PEER.mac, 100);
    assert_dropped(&mut rig, &raw, "rx_not_ours");
}

#[test]
fn packets_for_no_vi_are_dropped() {
    let mut rig = Rig::new(0.0);
    let mut packet = Packet::random(&mut rig.rng, SEND_ONLY, 40);
    for qpn in [0, 1, 1024, 0x1_0002, 0x80_0002, 0xFF_FFFF] {
        packet.qpn = qpn;
        assert_dropped(&mut rig, &packet.inbound(), "rx_no_connection");
    }
    for (vi_count, qpn) in [(1024, 1023), (3, 2), (0x1_0000, 0xFFFF)] {
        rig.set_vis(0, 0, vi_count);
        packet.qpn = qpn;
        rig.receive(&packet.inbound());
        rig.settle();
        rig.engines.expect([Delivery::from_peer(packet.clone())]);
    }
}

#[test]
fn bad_header_fields_are_dropped() {
    let mut rig = Rig::new(0.0);
    // Its IP length is 84 and its UDP length 64.
    let packet = Packet::random(&mut rig.rng, SEND_ONLY, 40);
    let faults: [&[(usize, u8)]; 13] = [
        &[(20, 0x20)],             // More fragments.
        &[(21, 1)],                // A fragment offset.
        &[(43, 1)],                // BTH version.
        &[(44, 0x7F)],             // Partition key.
        &[(45, 0xFE)],             // Likewise.
        &[(17, 80)],               // IP shorter than UDP.
        &[(39, 60)],               // UDP shorter than IP.
        &[(17, 88), (39, 68)],     // Both longer than the frame.
        &[(16, 0x20), (38, 0x20)], // Likewise, by 8 KiB.
        &[(17, 83), (39, 63)],     // Not whole words.
        &[(17, 82), (39, 62)],     // Likewise.
        &[(17, 40), (39, 20)],     // No room for the ICRC.
        &[(17, 20), (39, 0)],      // No room for anything.
    ];
    for edits in faults {
        assert_dropped(&mut rig, &edited(&packet, edits), "rx_bad_header");
    }
    for bit in 0..16 {
        let mut frame = packet.inbound();
        frame[24 + bit / 8] ^= 1 << (bit % 8);
        assert_dropped(&mut rig, &frame, "rx_bad_header");
    }
}

#[test]
fn lengths_that_do_not_fit_the_opcode_or_ethernet_are_dropped() {
    let mut rig = Rig::new(0.0);
    // The opcode, the bytes that follow the BTH, and the pad among them.
    let misfits = [
        (SEND_ONLY, 0, 1),
        (wire::CNP, 12, 0),
        (WRITE_ONLY_IMMEDIATE, 16, 0),
        (READ_REQUEST, 12, 0),
        (READ_REQUEST, 20, 0),
        (ACKNOWLEDGE, 0, 0),
        (ACKNOWLEDGE, 8, 3),
        (wire::FETCH_ADD, 24, 0),
        (wire::FETCH_ADD, 28, 1),
        (wire::COMPARE_SWAP, 32, 0),
        (wire::ATOMIC_ACKNOWLEDGE, 4, 0),
        (wire::ATOMIC_ACKNOWLEDGE, 16, 0),
        (DATAGRAM_SEND, 4, 0),
    ];
    for (opcode, length, pad) in misfits {
        let packet = Packet::random(&mut rig.rng, SEND_ONLY, length);
        let frame = edited(&packet, &[(42, opcode), (43, pad << 4)]);
        assert_dropped(&mut rig, &frame, "rx_bad_header");
    }
    for length in [1, 14, 59, 4225, 8192 + 64, 9000, 140_000] {
        let frame = wire::raw_frame(&mut rig.rng, CARD.mac, length);
        assert_dropped(&mut rig, &frame, "rx_bad_header");
    }
}

#[test]
fn damage_anywhere_is_caught() {
    let mut rig = Rig::new(0.0);
    for beats in 1..=65 {
        let length = (64 * beats - 60 - rig.rng.usize(..5)).min(4096);
        let mut frame = Packet::random(&mut rig.rng, SEND_ONLY, length).inbound();
        assert_dropped(&mut rig, &frame, "rx_bad_fcs");
        frame[54 + length.saturating_sub(1)] ^= 1 << rig.rng.u8(..8);
        assert_dropped(&mut rig, &frame, "rx_bad_icrc");
    }
    // Every byte from the PSN on, with an ICRC that straddles two beats.
    let frame = Packet::random(&mut rig.rng, SEND_ONLY, 135).inbound();
    for place in 50..frame.len() {
        let mut frame = frame.clone();
        frame[place] ^= 1 << rig.rng.u8(..8);
        assert_dropped(&mut rig, &frame, "rx_bad_icrc");
    }
}

#[test]
fn one_beat_frames_can_follow_each_other_good_or_bad() {
    let mut rig = Rig::new(0.0);
    let (mut expected, mut damaged) = (Vec::new(), 0);
    for _ in 0..1500 {
        let (opcode, length) = (
            [SEND_ONLY, ACKNOWLEDGE][rig.rng.usize(..2)],
            rig.rng.usize(..=4),
        );
        let packet = Packet::random(&mut rig.rng, opcode, length);
        let mut frame = packet.inbound();
        if rig.rng.u8(..3) == 0 {
            frame[53] ^= 1;
            damaged += 1;
        } else {
            expected.push(Delivery::from_peer(packet));
        }
        rig.receive(&frame);
    }
    rig.settle();
    rig.engines.expect(expected);
    assert_eq!(rig.drops(), [("rx_bad_icrc", damaged)]);
}

#[test]
fn a_packet_is_on_offer_six_cycles_after_its_last_beat() {
    let mut rig = Rig::new(0.0);
    send_of_rows(&mut rig, 2);
    rig.settle();
    assert_eq!(
        rig.engines.requests.stream.cycles(),
        [rig.rx.cycles()[1] + 6]
    );
}

#[test]
fn a_frame_that_overflows_at_any_beat_is_dropped_whole() {
    let mut rig = Rig::new(0.0);
    rig.engines.requests.reluctance = 1.0;
    let mut expected: Vec<_> = (0..31).map(|_| send_of_rows(&mut rig, 64)).collect();
    for _free_rows in (1..=64).rev() {
        send_of_rows(&mut rig, 65);
        expected.push(send_of_rows(&mut rig, 1));
    }
    send_of_rows(&mut rig, 1);
    // These need no room.
    for opcode in [ACKNOWLEDGE, READ_REQUEST, SEND_ONLY] {
        expected.push(good(&mut rig, opcode, 0));
    }
    rig.settle();
    rig.engines.expect(expected);
    assert_eq!(rig.drops(), [("rx_overflow", 65)]);

    rig.engines.requests.reluctance = 0.0;
    rig.settle();
    rig.engines.requests.reluctance = 1.0;
    let expected: Vec<_> = (0..32).map(|_| send_of_rows(&mut rig, 64)).collect();
    rig.settle();
    rig.engines.expect(expected);
}

#[test]
fn released_rows_stay_taken_behind_an_older_packet() {
    let mut rig = Rig::new(0.0);
    rig.engines.responses.reluctance = 1.0;
    let mut expected = vec![good(&mut rig, READ_RESPONSE_ONLY, 6 + 64)];
    expected.extend((0..2045).map(|_| send_of_rows(&mut rig, 1)));
    send_of_rows(&mut rig, 1);
    rig.settle();
    assert_eq!(rig.drops(), [("rx_overflow", 1)]);

    rig.engines.responses.reluctance = 0.0;
    rig.settle();
    rig.engines.requests.reluctance = 1.0;
    expected.extend((0..32).map(|_| send_of_rows(&mut rig, 64)));
    rig.settle();
    rig.engines.expect(expected);
}

#[test]
fn a_full_queue_does_not_block_the_other() {
    for (blocked, open) in [
        (SEND_ONLY, READ_RESPONSE_ONLY),
        (READ_RESPONSE_ONLY, SEND_ONLY),
    ] {
        let mut rig = Rig::new(0.0);
        let stream = match blocked {
            SEND_ONLY => rig.engines.requests.stream.clone(),
            _ => rig.engines.responses.stream.clone(),
        };
        stream.set_stall(1.0);
        let mut queued: Vec<_> = (0..1032).map(|_| good(&mut rig, blocked, 0)).collect();
        let passing = good(&mut rig, open, 4);
        rig.run(1100);
        rig.engines.expect([passing]);
        assert_eq!(rig.drops(), [("rx_overflow", 8)]);

        stream.set_stall(0.0);
        rig.settle();
        queued.truncate(1024);
        rig.engines.expect(queued);
    }
}

#[test]
fn slow_interleaved_releases_lose_only_what_is_counted() {
    let mut rig = Rig::new(0.1);
    rig.engines.requests.reluctance = 0.96;
    rig.engines.responses.reluctance = 0.98;
    let offered: Vec<_> = (0..800)
        .map(|_| {
            let (opcode, length) = (wire::any_opcode(&mut rig.rng), rig.rng.usize(..2500));
            good(&mut rig, opcode, length)
        })
        .collect();
    rig.settle();

    let mut lost = offered.len() as u64;
    for engine in [&rig.engines.requests, &rig.engines.responses] {
        let mut remaining = offered.iter();
        assert!((engine.deliveries.iter()).all(|delivery| remaining.any(|it| it == delivery)));
        lost -= engine.deliveries.len() as u64;
    }
    assert!(lost < 500, "the buffer wrapped several times");
    assert_eq!(rig.drops(), [("rx_overflow", lost)]);
}
