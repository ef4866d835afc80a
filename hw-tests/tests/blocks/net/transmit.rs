//! From fragments and ACKs to the MAC.

use viaduct_hw::bundles::Report;

use super::rig::{Payload, Rig, Sending, assert_same};
use super::wire::{self, ACKNOWLEDGE, CARD, Host, PEER, Packet, SEND_ONLY};

fn with(payload: Payload) -> Sending {
    Sending {
        payload,
        ..Sending::default()
    }
}

fn send(rig: &mut Rig, opcode: u8, length: usize, how: Sending) -> Vec<u8> {
    let packet = Packet::random(&mut rig.rng, opcode, length);
    rig.send(&packet, how)
}

fn is_ack(frame: &[u8]) -> bool {
    frame[42] == ACKNOWLEDGE
}

#[test]
fn frames_match_the_known_packets() {
    let mut rig = Rig::new(0.0);
    for (expected, packet) in wire::known_packets() {
        let (from, to) = if expected[15] == 1 {
            (CARD, PEER)
        } else {
            (PEER, CARD)
        };
        rig.set_station(from);
        rig.send(
            &packet,
            Sending {
                vi: 0,
                to,
                ..Sending::default()
            },
        );
        rig.settle();
        assert_eq!(rig.frames()[0][14..], expected);
    }
}

#[test]
fn every_opcode_is_framed_at_every_length_around_the_beats() {
    let mut rig = Rig::new(0.0);
    let mut expected = Vec::new();
    for opcode in wire::opcodes() {
        for length in (0..140).chain([4093, 4096]) {
            expected.push(send(&mut rig, opcode, length, Sending::default()));
        }
        for length in 0..=16 {
            expected.push(send(&mut rig, opcode, length, with(Payload::Inline)));
        }
    }
    rig.settle();
    assert_same(&rig.frames(), &expected);
    assert_eq!(rig.count("tx_frames"), expected.len() as u64);
    assert_eq!(rig.count("tx_bytes"), expected.concat().len() as u64);
}

#[test]
fn the_ip_checksum_takes_in_every_carry() {
    let mut rig = Rig::new(0.0);
    rig.set_station(Host {
        ip: u32::MAX,
        ..CARD
    });
    // The other words of an empty Send's header add up to 0xC53D, so these straddle a carry.
    let destinations = (0x3AB8..0x3AD0).flat_map(|low| [low, 0xFFFF_0000 | low]);
    let expected: Vec<_> = destinations
        .map(|ip| {
            let to = Host { ip, ..PEER };
            send(
                &mut rig,
                SEND_ONLY,
                0,
                Sending {
                    to,
                    ..Sending::default()
                },
            )
        })
        .collect();
    rig.settle();
    assert_same(&rig.frames(), &expected);
}

#[test]
fn raw_frames_leave_as_they_are_but_padded() {
    let mut rig = Rig::new(0.3);
    let mut expected = Vec::new();
    for length in (0..200).chain([1514, 4095, 4096]) {
        let frame = wire::raw_frame(&mut rig.rng, PEER.mac, length);
        rig.send_raw(&frame, with(Payload::Gathered(3)));
        expected.push(wire::padded(frame));
        expected.push(send(
            &mut rig,
            SEND_ONLY,
            length % 17,
            with(Payload::Inline),
        ));
    }
    rig.settle();
    assert_same(&rig.frames(), &expected);
}

#[test]
fn random_packets_leave_in_order_or_are_dropped_and_all_are_reported() {
    for stall in [0.0, 0.3, 0.7] {
        let mut rig = Rig::new(stall);
        let mut frames = [Vec::new(), Vec::new()];
        let mut departures = [Vec::new(), Vec::new()];
        for _ in 0..400 {
            let packet = Packet::any(&mut rig.rng);
            let (stream, pieces) = (rig.rng.usize(..2), rig.rng.usize(1..6));
            let (payload, leaves) = match (rig.rng.u8(..8), packet.payload.len()) {
                (0, _) => (Payload::Cancelled(pieces - 1), false),
                (1, 1..) => (Payload::Unreadable(pieces), false),
                (2..5, ..=16) => (Payload::Inline, true),
                _ => (Payload::Gathered(pieces), true),
            };
            // The lowest bit of the VI, and so of the source port, tells the streams apart.
            let vi = rig.rng.u16(..) & !1 | stream as u16;
            let to = Host {
                ip: rig.rng.u32(..),
                mac: rig.rng.u64(..1 << 48),
            };
            let report = [Report::Nobody, Report::Completer, Report::Responder][rig.rng.usize(..3)];
            let frame = rig.send(
                &packet,
                Sending {
                    function: 0,
                    stream,
                    vi,
                    to,
                    payload,
                    report,
                },
            );
            frames[stream].extend(leaves.then_some(frame));
            if report != Report::Nobody {
                departures[stream].push((format!("{report:?}"), vi.into(), packet.psn.into()));
            }
        }
        rig.settle();
        let (even, odd): (Vec<_>, _) = rig.frames().into_iter().partition(|it| it[35] % 2 == 0);
        assert_same(&even, &frames[0]);
        assert_same(&odd, &frames[1]);
        let (even, odd): (Vec<_>, _) = rig.departures.drain(..).partition(|it| it.1 % 2 == 0);
        assert_same(&even, &departures[0]);
        assert_same(&odd, &departures[1]);
    }
}

#[test]
fn busy_streams_take_turns_by_whole_packets() {
    let mut rig = Rig::new(0.0);
    let expected: Vec<_> = (0..40)
        .map(|index| {
            let payload = Payload::Gathered(1 + index % 5);
            send(
                &mut rig,
                SEND_ONLY,
                100,
                Sending {
                    stream: index % 2,
                    ..with(payload)
                },
            )
        })
        .collect();
    rig.settle();
    assert_same(&rig.frames(), &expected);
}

#[test]
fn it_reads_ahead_by_20_kib_or_64_packets() {
    for (length, granted) in [(4096, 5), (8, 64)] {
        let mut rig = Rig::new(0.0);
        rig.reader.paused = true;
        let expected: Vec<_> = (0..granted + 10)
            .map(|_| send(&mut rig, SEND_ONLY, length, Sending::default()))
            .collect();
        rig.run(300);
        assert_eq!(rig.reader.outstanding(), granted);
        rig.reader.paused = false;
        rig.settle();
        assert_same(&rig.frames(), &expected);
    }
}

#[test]
fn an_ack_passes_a_packet_that_waits_for_its_payload() {
    let mut rig = Rig::new(0.0);
    rig.reader.paused = true;
    let packet = send(&mut rig, SEND_ONLY, 100, Sending::default());
    rig.run(10);
    let (_, ack) = rig.acknowledge(PEER);
    rig.run(20);
    assert_eq!(rig.frames(), [ack]);
    rig.reader.paused = false;
    rig.settle();
    assert_eq!(rig.frames(), [packet]);
}

#[test]
fn acks_leave_at_the_next_frame_boundary() {
    let mut rig = Rig::new(0.0);
    let mut expected: Vec<_> = (0..3)
        .map(|_| send(&mut rig, SEND_ONLY, 4096, Sending::default()))
        .collect();
    rig.run_until(|rig| rig.bench.flag("tx_tvalid"));
    rig.tx_stall = 1.0;
    rig.run(200);
    let acks: Vec<_> = (0..10).map(|_| rig.acknowledge(PEER).1).collect();
    expected.splice(1..1, acks);
    rig.tx_stall = 0.0;
    rig.settle();
    assert_same(&rig.frames(), &expected);
}

#[test]
fn no_packet_passes_an_earlier_ack_and_neither_starves() {
    for (input_stall, mac_stall) in [(0.0, 0.0), (0.0, 0.8), (0.8, 0.0), (0.85, 0.5)] {
        let mut rig = Rig::new(input_stall);
        rig.tx_stall = mac_stall;
        let acks: Vec<_> = (0..400).map(|_| rig.acknowledge(PEER).1).collect();
        let packets: Vec<_> = (0..400)
            .map(|_| send(&mut rig, SEND_ONLY, 8, with(Payload::Inline)))
            .collect();
        rig.settle();

        let frames = rig.frames();
        let ack_cycles = rig.acknowledgements.cycles();
        let places = (0..frames.len()).filter(|place| !is_ack(&frames[*place]));
        let mut acks_gone_before = 0;
        for (index, (place, cycle)) in places.zip(rig.fragments[0].cycles()).enumerate() {
            let acks_gone = place - index;
            assert!(acks_gone >= ack_cycles.partition_point(|taken| *taken <= cycle));
            assert!(acks_gone - acks_gone_before <= 32, "packet {index} starved");
            acks_gone_before = acks_gone;
        }
        let (sent_acks, sent_packets): (Vec<_>, _) = frames.into_iter().partition(|it| is_ack(it));
        assert_same(&sent_acks, &acks);
        assert_same(&sent_packets, &packets);
    }
}

#[test]
fn a_frame_starts_ten_cycles_after_it_is_complete() {
    let mut rig = Rig::new(0.0);
    send(&mut rig, SEND_ONLY, 8, with(Payload::Inline));
    rig.settle();
    send(&mut rig, SEND_ONLY, 4096, Sending::default());
    rig.settle();
    rig.acknowledge(PEER);
    rig.settle();
    let complete = [
        rig.fragments[0].cycles()[0],
        rig.reader.answers[0],
        rig.acknowledgements.cycles()[0],
    ];
    let starts: Vec<_> = rig.sent.iter().map(|frame| frame.cycle).collect();
    assert_eq!(starts, complete.map(|cycle| cycle + 10));
}

#[test]
fn it_outruns_the_wire_when_reads_take_600_ns() {
    for length in [256, 1024, 4096] {
        let mut rig = Rig::new(0.0);
        rig.reader.latency = 150;
        for _ in 0..100 {
            send(&mut rig, SEND_ONLY, length, Sending::default());
        }
        rig.settle();
        // 100 Gb/s is 50 bytes a cycle, and a Send costs 82 beyond its payload.
        let wire_cycles = 99 * (length as u64 + 82) / 50;
        assert!(rig.sent[99].cycle - rig.sent[0].cycle <= wire_cycles);
    }
}

#[test]
fn small_sends_leave_every_three_cycles() {
    let mut rig = Rig::new(0.0);
    for _ in 0..200 {
        send(&mut rig, SEND_ONLY, 8, with(Payload::Inline));
    }
    rig.settle();
    assert_eq!(rig.sent[199].cycle - rig.sent[0].cycle, 3 * 199);
}

#[test]
fn frames_are_discarded_while_the_link_is_down() {
    let mut rig = Rig::new(0.0);
    rig.bench.set("link_up", false);
    rig.tx_stall = 1.0;
    for _ in 0..20 {
        send(
            &mut rig,
            SEND_ONLY,
            2000,
            Sending {
                report: Report::Completer,
                ..Sending::default()
            },
        );
    }
    rig.settle();
    assert_eq!((rig.departures.len(), rig.count("tx_frames")), (20, 0));

    rig.bench.set("link_up", true);
    rig.tx_stall = 0.0;
    let frame = send(&mut rig, SEND_ONLY, 2000, Sending::default());
    rig.settle();
    assert_eq!(rig.frames(), [frame]);
}

#[test]
fn a_flapping_link_gets_whole_frames_or_ones_marked_bad() {
    let mut rig = Rig::new(0.0);
    let queued: Vec<_> = (0..600)
        .map(|index| send(&mut rig, SEND_ONLY, index, Sending::default()))
        .collect();
    while !rig.fragments[0].is_empty() {
        rig.bench.set("link_up", rig.rng.bool());
        rig.tx_stall = [0.0, 0.5, 1.0][rig.rng.usize(..3)];
        let cycles = rig.rng.usize(1..20);
        rig.run(cycles);
    }
    rig.bench.set("link_up", true);
    rig.tx_stall = 0.0;
    rig.settle();

    let (cut, whole): (Vec<_>, Vec<_>) = rig.sent.iter().partition(|frame| frame.aborted);
    assert!(!cut.is_empty());
    assert_eq!(rig.count("tx_frames"), whole.len() as u64);
    assert_eq!(whole.last().map(|frame| &frame.bytes), queued.last());
    let mut remaining = queued.iter();
    assert!(
        whole
            .iter()
            .all(|frame| remaining.any(|it| *it == frame.bytes))
    );
}

#[test]
fn the_byte_that_an_ack_reads_is_not_sent() {
    let mut rig = Rig::new(0.3);
    let mut expected = Vec::new();
    for length in 0..20 {
        let opcode = [ACKNOWLEDGE, wire::ATOMIC_ACKNOWLEDGE][length % 2];
        expected.push(send(&mut rig, opcode, 0, with(Payload::Flush)));
        expected.push(send(&mut rig, SEND_ONLY, 9 * length, Sending::default()));
    }
    rig.settle();
    assert_same(&rig.frames(), &expected);
}
