//! Linux's own frames are the reference here. tshark judges ours in the system tests.

use std::net::{Ipv4Addr, SocketAddrV4};

use pcap_file::pcap::PcapReader;
use viaduct_abi::Psn;

use super::arp::Arp;
use super::cm::{Body, End, Message, NO_DATA, Refused, Request, Target};
use super::via::{Greeting, Receipt};
use super::{Frame, Station, cm_frame};
use crate::protocol::{Denial, Reliability, Service};

const CAPTURE: &[u8] = include_bytes!("../../../../hw-tests/data/soft-roce-rping.pcap");
pub const SERVER: Station = Station {
    mac: 0x0200_0000_0001,
    ip: Ipv4Addr::new(192, 0, 2, 1),
};
pub const CLIENT: Station = Station {
    mac: 0x0200_0000_0002,
    ip: Ipv4Addr::new(192, 0, 2, 2),
};
/// Where the management datagram and its body start in a frame.
pub const DATAGRAM: usize = 62;
pub const BODY: usize = DATAGRAM + 24;

/// A frame of the capture, by the number that tshark gives it.
pub fn captured(number: usize) -> Vec<u8> {
    let mut reader = PcapReader::new(CAPTURE).unwrap();
    let mut frames = std::iter::from_fn(|| Some(reader.next_packet()?.unwrap().data.to_vec()));
    frames.nth(number - 1).unwrap()
}

fn message(frame: &[u8], to: Station) -> Message {
    match Frame::parse(frame, to.ip) {
        Some(Frame::Cm(_, message)) => message,
        other => panic!("{other:?}"),
    }
}

fn greeting() -> Greeting {
    Greeting {
        service: Service {
            reliability: Reliability::Delivery,
            max_transfer: 0x0102_0304,
            remote_write: false,
            remote_read: true,
            remote_atomic: false,
            flow_control: false,
        },
        peer_to_peer: false,
        own: vec![0, 7, 0],
        sought: (1..=20).collect(),
    }
}

fn end() -> End {
    End {
        qpn: 0x11,
        psn: Psn::new(0xA2_9EB4),
        reads_served: 16,
        reads_issued: 16,
        flow_control: false,
        log_ack_wait: 4,
        is_marked: false,
        data: greeting().to_data(),
    }
}

fn request() -> Message {
    Message {
        transaction: 9,
        sender: 0x5ED7_F623,
        receiver: 0,
        body: Body::Request(Request {
            end: end(),
            log_mtu: 10,
            dscp: 26,
            is_reliable: true,
            target: Target::Via,
        }),
    }
}

#[test]
fn arp_frames_are_those_of_linux_with_padding() {
    let both = [
        (15, Arp::request(CLIENT, SERVER.ip)),
        (16, Arp::reply(SERVER, CLIENT)),
    ];
    for (number, arp) in both {
        let mut theirs = captured(number);
        assert_eq!(Frame::parse(&theirs, arp.target.ip), Some(Frame::Arp(arp)));
        assert_eq!(Frame::parse(&theirs, Ipv4Addr::new(192, 0, 2, 3)), None);
        theirs.resize(60, 0);
        assert_eq!(arp.frame(), theirs);
    }
}

#[test]
fn a_linux_handshake_decodes() {
    let request = message(&captured(17), SERVER);
    let Body::Request(Request {
        end,
        log_mtu: 10,
        dscp: 0,
        is_reliable: true,
        target,
    }) = request.body
    else {
        panic!("{request:?}");
    };
    assert_eq!(
        (end.qpn, end.psn, end.data),
        (0x11, Psn::new(0xA2_9EB4), NO_DATA)
    );
    // The port of `rping`.
    assert!(matches!(target, Target::Port(to, _) if to == SocketAddrV4::new(SERVER.ip, 7174)));
    assert_eq!(request.sender, 0x5ED7_F623);
    let reply = message(&captured(18), CLIENT);
    assert_eq!(
        (reply.transaction, reply.receiver),
        (request.transaction, request.sender)
    );
    let Body::Reply(server) = &reply.body else {
        panic!("{reply:?}");
    };
    assert_eq!(message(&captured(19), SERVER), reply.answer(Body::Ready));
    let disconnect = message(&captured(68), SERVER);
    let (qpn, receipt) = (server.qpn, None);
    assert_eq!(disconnect.body, Body::Disconnect { qpn, receipt });
    assert_eq!(
        message(&captured(69), CLIENT),
        disconnect.answer(Body::Disconnected { receipt })
    );
}

#[test]
fn messages_without_choices_encode_as_linux_encodes_them() {
    for (number, from, to) in [
        (19, CLIENT, SERVER),
        (68, CLIENT, SERVER),
        (69, SERVER, CLIENT),
    ] {
        let theirs = captured(number);
        let ours = cm_frame(from, to, &message(&theirs, to));
        assert_eq!(ours.len(), theirs.len());
        assert_eq!(
            ours[DATAGRAM..][..256],
            theirs[DATAGRAM..][..256],
            "frame {number}"
        );
    }
}

#[test]
fn a_request_has_its_fields_where_linux_has_them() {
    let (ours, theirs) = (cm_frame(CLIENT, SERVER, &request()), captured(17));
    // The IDs, the GUID, the QPN, the PSN, the partition key, the LIDs and GIDs, and the hop limit.
    for range in [0..8, 16..35, 44..47, 48..50, 51..88, 93..95, 96..140] {
        assert_eq!(
            ours[BODY..][range.clone()],
            theirs[BODY..][range.clone()],
            "{range:?}"
        );
    }
    assert_eq!(ours[BODY + 50], 0x30, "MTU 1024 and no RNR retries");
    let private = &ours[BODY + 140..][..56];
    assert_eq!(
        private[..20],
        *b"VI\x01\x02\x02\x03\x14\0\x01\x02\x03\x04\0\0\0\0\0\x07\0\0"
    );
    assert_eq!(private[36..], Vec::from_iter(1..=20));
}

#[test]
fn a_request_to_a_port_encodes_as_linux_encodes_it() {
    let theirs = captured(17);
    let ours = cm_frame(CLIENT, SERVER, &message(&theirs, SERVER));
    // All but the CM time-outs, the rate and the flow label.
    for range in [0..43, 44..47, 48..88, 93..232] {
        assert_eq!(
            ours[BODY..][range.clone()],
            theirs[BODY..][range.clone()],
            "{range:?}"
        );
    }
}

#[test]
fn the_receipt_lies_in_the_private_data_of_a_dreq_and_a_drep() {
    let receipt = Some(Receipt {
        psn: Psn::new(0xAB_CDEF),
        denial: Some(Denial::Write),
    });
    for (body, private) in [
        (Body::Disconnect { qpn: 7, receipt }, 12),
        (Body::Disconnected { receipt }, 8),
    ] {
        let sent = Message { body, ..request() };
        let frame = cm_frame(CLIENT, SERVER, &sent);
        assert_eq!(frame[BODY + private..][..8], *b"VI\x01\xAB\xCD\xEF\x02\0");
        assert_eq!(message(&frame, SERVER), sent);
    }
}

#[test]
fn every_kind_of_message_survives_the_wire() {
    for body in [
        request().body,
        Body::Patience,
        Body::Reject(Refused::Request, 8, NO_DATA),
        Body::Reject(Refused::Reply, 10, NO_DATA),
        Body::Reject(Refused::Nothing, 4, [7; 56]),
        Body::Reply(end()),
        Body::Reply(End {
            flow_control: true,
            is_marked: true,
            ..end()
        }),
    ] {
        let sent = Message { body, ..request() };
        let frame = cm_frame(CLIENT, SERVER, &sent);
        assert_eq!(
            Frame::parse(&frame, SERVER.ip),
            Some(Frame::Cm(CLIENT, sent))
        );
    }
}

#[test]
fn a_short_damaged_or_misaddressed_frame_is_ignored() {
    let frame = cm_frame(CLIENT, SERVER, &request());
    assert_eq!(Frame::parse(&frame, CLIENT.ip), None);
    for length in 0..frame.len() {
        assert_eq!(Frame::parse(&frame[..length], SERVER.ip), None, "{length}");
    }
    for offset in DATAGRAM..frame.len() {
        let mut damaged = frame.clone();
        damaged[offset] ^= 1;
        assert_eq!(Frame::parse(&damaged, SERVER.ip), None, "{offset}");
    }
}

#[test]
fn a_discriminator_longer_than_its_room_is_no_greeting() {
    let mut end = end();
    assert_eq!(Greeting::of(&end), Some(greeting()));
    end.data[6] = 21;
    assert_eq!(Greeting::of(&end), None);
}
