//! The raw frames that an adapter may send, and those that it may not.

use super::rig::{Delivery, Rig, Sending, adapter};
use super::wire::{self, BROADCAST, DATAGRAM_SEND, Host, PEER, Packet, SEND_ONLY};

const SENDER: u8 = 3;

fn arp(from: Host, to: Host) -> Vec<u8> {
    let mac = &from.mac.to_be_bytes()[2..];
    let format = [0x08, 0x06, 0, 1, 0x08, 0x00, 6, 4, 0, 1];
    let ips = [from.ip, to.ip].map(u32::to_be_bytes);
    let to = &to.mac.to_be_bytes()[2..];
    wire::padded([to, mac, &format, mac, &ips[0], &[0; 6], &ips[1]].concat())
}

fn datagram(rig: &mut Rig, to: Host) -> Vec<u8> {
    let packet = Packet {
        qpn: 1,
        ..Packet::random(&mut rig.rng, DATAGRAM_SEND, 264)
    };
    packet.frame(adapter(SENDER), to, 1)
}

fn flipped(frame: &[u8], place: usize, bits: u8) -> Vec<u8> {
    let mut frame = frame.to_vec();
    frame[place] ^= bits;
    frame
}

fn forgeries(rig: &mut Rig, to: Host) -> Vec<Vec<u8>> {
    let (arp, datagram) = (arp(adapter(SENDER), to), datagram(rig, to));
    let plain = wire::own_frame(&mut rig.rng, adapter(SENDER), to.mac, 100);
    let mut frames = Vec::new();
    // Each bit of the source and the type; of ARP's format and sender; and of the IP version and
    // header length, the fragment offset, the IP source, the opcode and the QPN.
    let fields: [(_, Vec<_>); 3] = [
        (&plain, (6..14).collect()),
        (&arp, (6..20).chain(22..32).collect()),
        (&datagram, vec![14, 21, 26, 27, 28, 29, 42, 47, 48, 49]),
    ];
    for (frame, places) in fields {
        for place in places {
            frames.extend((0..8).map(|bit| flipped(frame, place, 1 << bit)));
        }
    }
    frames.push(flipped(&datagram, 20, 0x20));
    frames.push(self::arp(adapter(4), to));
    frames.push(Packet::random(&mut rig.rng, SEND_ONLY, 40).frame(adapter(SENDER), to, 7));
    frames.extend([0, 5].map(|vlan| wire::with_tag(&plain, vlan)));
    frames.push(plain[..13].to_vec());
    frames
}

#[test]
fn forged_frames_are_counted_once_and_go_nowhere() {
    let mut rig = Rig::shared(0.1, [0; 9]);
    let everyone = Host {
        mac: BROADCAST,
        ..PEER
    };
    for to in [PEER, adapter(5), everyone] {
        let frames = forgeries(&mut rig, to);
        let packet = Packet::random(&mut rig.rng, SEND_ONLY, 4);
        let mut between = Vec::new();
        for frame in &frames {
            rig.send_raw(frame, Sending::between(SENDER, PEER));
            between.push(rig.send(&packet, Sending::between(4, PEER)));
        }
        rig.settle();
        super::rig::assert_same(&rig.frames(), &between);
        let counted = frames.iter().map(|frame| (SENDER, frame.len().max(60)));
        assert_eq!(rig.passages("forged"), Vec::from_iter(counted));
        assert!(rig.passages("sent").iter().all(|sent| sent.0 == 4));
        assert_eq!(rig.count("rx_frames"), 0);
    }
}

#[test]
fn nothing_goes_to_a_link_local_address() {
    let mut rig = Rig::shared(0.0, [0; 9]);
    for mac in 0x0180_C200_0000..=0x0180_C200_000F {
        let raw = wire::own_frame(&mut rig.rng, adapter(SENDER), mac, 60);
        let how = Sending::between(SENDER, Host { mac, ..PEER });
        rig.send_raw(&raw, how);
        let packet = Packet::any(&mut rig.rng);
        rig.send(&packet, how);
    }
    rig.settle();
    assert_eq!(rig.passages("forged").len(), 32);
    assert_eq!((rig.sent.len(), rig.count("rx_frames")), (0, 0));
}

#[test]
fn an_agents_frames_pass() {
    let mut rig = Rig::shared(0.1, [0; 9]);
    for to in [PEER, adapter(5)] {
        let datagram = datagram(&mut rig, to);
        // The last two are UDP to another port, and TCP.
        let others = [flipped(&datagram, 37, 1), flipped(&datagram, 23, 17 ^ 6)];
        let others = others.map(|frame| flipped(&frame, 42, 0xFF));
        let frames = [[arp(adapter(SENDER), to), datagram], others].concat();
        for frame in &frames {
            rig.send_raw(frame, Sending::between(SENDER, PEER));
        }
        rig.settle();
        if to == PEER {
            assert_eq!(rig.frames(), frames);
        } else {
            (rig.engines).expect_for(frames.into_iter().map(|frame| (5, Delivery::Raw(frame))));
        }
    }
    assert_eq!(rig.passages("forged"), []);
}

#[test]
fn the_management_function_may_send_anything() {
    let mut rig = Rig::shared(0.0, [0; 9]);
    let frames = forgeries(&mut rig, PEER);
    for frame in &frames {
        rig.send_raw(frame, Sending::default());
    }
    rig.settle();
    let padded: Vec<_> = frames.into_iter().map(wire::padded).collect();
    super::rig::assert_same(&rig.frames(), &padded);
}
