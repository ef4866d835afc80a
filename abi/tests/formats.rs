//! The formats against bytes that were worked out by other means.

use viaduct_abi::counters::counter;
use viaduct_abi::queues::{CompletionEntry, WorkEntry};
use viaduct_abi::wire::{Bth, Ipv4, Udp, icrc, not_ready_wait_us, opcode, roce};

/// An RC Send Only of "hello", from the IPv4 header on.
const SEND: &str = "45020034000040004011b6b3c0000201c0000202c00012b700200000\
                    0430ffff0000001280ffffff68656c6c6f000000bf604dd9";

fn unhex(text: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
    (0..text.len()).step_by(2).map(byte).collect()
}

#[test]
fn wire_headers_read_and_write_a_known_packet() {
    let packet = unhex(SEND);
    let (ip, rest) = Ipv4::split(&packet).unwrap();
    let (udp, rest) = Udp::split(rest).unwrap();
    let (bth, rest) = Bth::split(rest).unwrap();
    assert_eq!(
        (ip.version, ip.ecn, ip.total_length, ip.dont_fragment),
        (4, 2, 52, true)
    );
    assert_eq!(ip.with_checksum().checksum, 0xb6b3);
    assert_eq!(udp.destination_port, roce::UDP_PORT);
    assert_eq!(
        (bth.opcode, bth.pad, bth.destination_qpn),
        (opcode::SEND_ONLY, 3, 0x12)
    );
    assert_eq!((bth.ack_request, bth.psn), (true, 0xFF_FFFF));
    assert_eq!(
        [&ip.to_bytes()[..], &udp.to_bytes(), &bth.to_bytes(), rest].concat(),
        packet
    );
}

#[test]
fn icrc_matches_a_known_packet() {
    let packet = unhex(SEND);
    let (covered, expected) = packet.split_at(packet.len() - 4);
    assert_eq!(icrc(covered), expected);
}

#[test]
fn a_work_entry_packs_from_the_low_bit_of_its_first_byte() {
    let entry = WorkEntry {
        phase: true,
        segments: 0x103,
        control: 0x0405,
        descriptor: 0x1122_3344_5566_7788,
        ..WorkEntry::default()
    };
    let bytes = entry.to_bytes();
    assert_eq!(bytes[..16], unhex("81810504000000008877665544332211"));
    assert_eq!(WorkEntry::from_bytes(&bytes), entry);
}

#[test]
fn counters_are_numbered_without_gaps() {
    for (place, (name, number)) in counter::GROUP.members.iter().enumerate() {
        assert_eq!(*number, place as u64, "{name}");
    }
}

#[test]
fn a_completion_entry_ends_with_its_sequence_number() {
    let entry = CompletionEntry {
        vi: 0x1122,
        detail: 0x3344,
        kind: 5,
        sequence: u32::MAX,
    };
    assert_eq!(entry.to_bytes()[..], unhex("22114433f5ffffff"));
    let sequence = CompletionEntry::from_bytes(&entry.to_bytes()).sequence;
    assert_eq!(sequence.count_ones(), CompletionEntry::SEQUENCE_BITS);
}

#[test]
fn rnr_timer_codes_are_those_of_infiniband() {
    let waits = [
        655_360, 10, 20, 30, 40, 60, 80, 120, 160, 240, 320, 480, 640, 960, 1280, 1920, 2560, 3840,
        5120, 7680, 10_240, 15_360, 20_480, 30_720, 40_960, 61_440, 81_920, 122_880, 163_840,
        245_760, 327_680, 491_520,
    ];
    assert!((0x20..0x40).map(not_ready_wait_us).eq(waits));
}
