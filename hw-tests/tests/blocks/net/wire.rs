//! RoCEv2 as bytes. This shares nothing with `viaduct-abi`, so that a fault there shows.

use fastrand::Rng;
use viaduct_hw::bundles::Operation;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Host {
    pub mac: u64,
    pub ip: u32,
}

/// The card under test.
pub const CARD: Host = Host {
    mac: 0x0200_0000_0001,
    ip: 0xC000_0201,
};

pub const PEER: Host = Host {
    mac: 0x0200_0000_0002,
    ip: 0xC000_0202,
};

pub const BROADCAST: u64 = 0xFFFF_FFFF_FFFF;

pub const SEND_ONLY: u8 = 0x04;
pub const WRITE_ONLY_IMMEDIATE: u8 = 0x0B;
pub const READ_REQUEST: u8 = 0x0C;
pub const READ_RESPONSE_ONLY: u8 = 0x10;
pub const ACKNOWLEDGE: u8 = 0x11;
pub const ATOMIC_ACKNOWLEDGE: u8 = 0x12;
pub const COMPARE_SWAP: u8 = 0x13;
pub const FETCH_ADD: u8 = 0x14;
pub const DATAGRAM_SEND: u8 = 0x64;
pub const CNP: u8 = 0x81;

/// The opcodes that the card sends and takes.
pub fn opcodes() -> impl Iterator<Item = u8> {
    (0x00..0x15).chain(0x20..0x2C)
}

pub fn any_opcode(rng: &mut Rng) -> u8 {
    rng.choice(opcodes().collect::<Vec<_>>()).unwrap()
}

pub fn is_unreliable(opcode: u8) -> bool {
    opcode >> 5 == 1
}

/// The opcode of the reliable service that has the same meaning.
fn reliable(opcode: u8) -> u8 {
    if is_unreliable(opcode) {
        opcode - 0x20
    } else {
        opcode
    }
}

/// The operation of one of [`opcodes`], and whether it starts and ends its message.
pub fn meaning(opcode: u8) -> (Operation, bool, bool) {
    let opcode = reliable(opcode);
    let operation = match opcode {
        0x00..=0x05 => Operation::Send,
        0x06..=0x0B => Operation::Write,
        READ_REQUEST => Operation::ReadRequest,
        0x0D..=0x10 => Operation::ReadResponse,
        ATOMIC_ACKNOWLEDGE => Operation::AtomicAcknowledge,
        COMPARE_SWAP => Operation::CompareSwap,
        FETCH_ADD => Operation::FetchAdd,
        _ => Operation::Acknowledge,
    };
    let middle = matches!(opcode, 0x01 | 0x07 | 0x0E);
    let only_first = matches!(opcode, 0x00 | 0x06 | 0x0D);
    let only_last = matches!(opcode, 0x02 | 0x03 | 0x08 | 0x09 | 0x0F);
    (operation, !middle && !only_last, !middle && !only_first)
}

pub fn has_reth(opcode: u8) -> bool {
    matches!(reliable(opcode), 0x06 | 0x0A | 0x0B | 0x0C)
}

pub fn has_aeth(opcode: u8) -> bool {
    matches!(opcode, 0x0D | 0x0F | 0x10 | 0x11 | 0x12)
}

pub fn is_atomic(opcode: u8) -> bool {
    matches!(opcode, COMPARE_SWAP | FETCH_ADD)
}

pub fn has_immediate(opcode: u8) -> bool {
    matches!(reliable(opcode), 0x03 | 0x05 | 0x09 | 0x0B)
}

pub fn has_payload(opcode: u8) -> bool {
    !matches!(opcode, READ_REQUEST | ACKNOWLEDGE..=FETCH_ADD)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Packet {
    pub opcode: u8,
    pub qpn: u32,
    pub ack_request: bool,
    pub psn: u32,
    /// Address, key and length.
    pub reth: Option<(u64, u32, u32)>,
    /// Syndrome and MSN.
    pub aeth: Option<(u8, u32)>,
    /// Address, key, what to swap in or add, and what to compare with.
    pub atomic: Option<(u64, u32, u64, u64)>,
    pub original: Option<u64>,
    pub immediate: Option<u32>,
    pub payload: Vec<u8>,
}

pub fn random_bytes(rng: &mut Rng, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    rng.fill(&mut bytes);
    bytes
}

fn number(bytes: &[u8]) -> u64 {
    (bytes.iter()).fold(0, |high, low| high << 8 | u64::from(*low))
}

impl Packet {
    /// A packet for a VI below 1,024, with `length` bytes of payload if its opcode has any.
    pub fn random(rng: &mut Rng, opcode: u8, length: usize) -> Self {
        Self {
            opcode,
            qpn: rng.u32(2..1024),
            ack_request: opcode != ACKNOWLEDGE && rng.bool(),
            psn: rng.u32(..1 << 24),
            reth: has_reth(opcode).then(|| (rng.u64(..), rng.u32(..), rng.u32(..))),
            aeth: has_aeth(opcode).then(|| (rng.u8(..), rng.u32(..1 << 24))),
            atomic: is_atomic(opcode).then(|| (rng.u64(..), rng.u32(..), rng.u64(..), rng.u64(..))),
            original: (opcode == ATOMIC_ACKNOWLEDGE).then(|| rng.u64(..)),
            immediate: has_immediate(opcode).then(|| rng.u32(..)),
            payload: random_bytes(rng, if has_payload(opcode) { length } else { 0 }),
        }
    }

    /// Any of [`opcodes`], and mostly short.
    pub fn any(rng: &mut Rng) -> Self {
        let longest = [0, 16, 16, 200, 200, 200, 1000, 4096][rng.usize(..8)];
        let (opcode, length) = (any_opcode(rng), rng.usize(..=longest));
        Self::random(rng, opcode, length)
    }

    /// Reads a well-formed frame.
    pub fn parse(frame: &[u8]) -> Self {
        let (opcode, pad) = (frame[42], usize::from(frame[43] >> 4 & 3));
        let mut rest = &frame[54..icrc_offset(frame) - pad];
        let mut take = |bytes| number(rest.split_off(..bytes).expect("a whole header"));
        Self {
            opcode,
            qpn: number(&frame[47..50]) as u32,
            ack_request: frame[50] >> 7 == 1,
            psn: number(&frame[51..54]) as u32,
            reth: has_reth(opcode).then(|| (take(8), take(4) as u32, take(4) as u32)),
            aeth: has_aeth(opcode).then(|| (take(1) as u8, take(3) as u32)),
            atomic: is_atomic(opcode).then(|| (take(8), take(4) as u32, take(8), take(8))),
            original: (opcode == ATOMIC_ACKNOWLEDGE).then(|| take(8)),
            immediate: has_immediate(opcode).then(|| take(4) as u32),
            payload: rest.to_vec(),
        }
    }

    /// The frame that VI `vi` of `from` sends.
    pub fn frame(&self, from: Host, to: Host, vi: u16) -> Vec<u8> {
        let pad = self.payload.len().next_multiple_of(4) - self.payload.len();
        let mut transport = vec![self.opcode, (pad as u8) << 4, 0xFF, 0xFF];
        transport.extend(self.qpn.to_be_bytes());
        transport.extend((u32::from(self.ack_request) << 31 | self.psn).to_be_bytes());
        if let Some((address, key, length)) = self.reth {
            transport.extend(address.to_be_bytes());
            transport.extend(key.to_be_bytes());
            transport.extend(length.to_be_bytes());
        }
        if let Some((syndrome, msn)) = self.aeth {
            transport.extend((u32::from(syndrome) << 24 | msn).to_be_bytes());
        }
        if let Some((address, key, operand, compare)) = self.atomic {
            transport.extend(address.to_be_bytes());
            transport.extend(key.to_be_bytes());
            transport.extend(operand.to_be_bytes());
            transport.extend(compare.to_be_bytes());
        }
        transport.extend(self.original.into_iter().flat_map(u64::to_be_bytes));
        transport.extend(self.immediate.into_iter().flat_map(u32::to_be_bytes));
        transport.extend(&self.payload);
        transport.resize(transport.len() + pad + 4, 0);

        let udp_length = 8 + transport.len() as u16;
        let mut frame = [
            &to.mac.to_be_bytes()[2..],
            &from.mac.to_be_bytes()[2..],
            // Reliable packets are ECN-capable.
            &[0x08, 0x00, 0x45, 2 * u8::from(self.opcode < 0x20)],
            &(20 + udp_length).to_be_bytes(),
            &[0, 0, 0x40, 0, 64, 17, 0, 0],
            &from.ip.to_be_bytes(),
            &to.ip.to_be_bytes(),
            &(0xC000 | vi).to_be_bytes(),
            &4791_u16.to_be_bytes(),
            &udp_length.to_be_bytes(),
            &[0, 0],
            &transport,
        ]
        .concat();
        seal(&mut frame);
        padded(frame)
    }

    /// The frame that the peer sends to the card.
    pub fn inbound(&self) -> Vec<u8> {
        self.frame(PEER, CARD, 9)
    }
}

fn icrc_offset(frame: &[u8]) -> usize {
    34 + number(&frame[38..40]) as usize - 4
}

/// Fills in the IPv4 checksum, and the ICRC if the UDP length puts it within the frame.
pub fn seal(frame: &mut [u8]) {
    frame[24..26].fill(0);
    let mut sum: u64 = frame[14..34].chunks(2).map(number).sum();
    while sum > 0xFFFF {
        sum = (sum & 0xFFFF) + (sum >> 16);
    }
    frame[24..26].copy_from_slice(&(!sum as u16).to_be_bytes());

    let end = icrc_offset(frame);
    if (48..=frame.len() - 4).contains(&end) {
        let mut covered = [&[0xFF; 8], &frame[14..end]].concat();
        for variant in [1, 8, 10, 11, 26, 27, 32] {
            covered[8 + variant] = 0xFF;
        }
        frame[end..end + 4].copy_from_slice(&crc32fast::hash(&covered).to_le_bytes());
    }
}

/// Brings a frame up to Ethernet's minimum.
pub fn padded(mut frame: Vec<u8>) -> Vec<u8> {
    frame.resize(frame.len().max(60), 0);
    frame
}

/// A frame of an experimental Ethernet type, which may be too short even for that.
pub fn raw_frame(rng: &mut Rng, to: u64, length: usize) -> Vec<u8> {
    let (source, body) = (random_bytes(rng, 6), random_bytes(rng, length));
    let mut frame = [&to.to_be_bytes()[2..], &source, &[0x88, 0xB5], &body].concat();
    frame.truncate(length);
    frame
}

/// A [`raw_frame`] that has its sender's true address.
pub fn own_frame(rng: &mut Rng, from: Host, to: u64, length: usize) -> Vec<u8> {
    let mut frame = raw_frame(rng, to, length);
    frame[6..12].copy_from_slice(&from.mac.to_be_bytes()[2..]);
    frame
}

/// A frame with an 802.1Q tag whose control field is this.
pub fn with_tag(frame: &[u8], control: u16) -> Vec<u8> {
    [
        &frame[..12],
        &[0x81, 0x00],
        &control.to_be_bytes(),
        &frame[12..],
    ]
    .concat()
}

/// A frame as a member of this VLAN has it on the wire, where 0 stands for none.
pub fn in_vlan(frame: &[u8], vlan: u16) -> Vec<u8> {
    match vlan {
        0 => frame.to_vec(),
        _ => with_tag(frame, vlan),
    }
}

/// Packets with ICRCs from outside this project, from the IPv4 header on, and what they say.
/// Scapy made the three of atomics, and their fields are as tshark reads them.
pub fn known_packets() -> [(Vec<u8>, Packet); 6] {
    let bytes = |text: &str| {
        let pairs = (0..text.len()).step_by(2).map(|at| &text[at..at + 2]);
        let bytes = pairs.map(|pair| u8::from_str_radix(pair, 16).expect("hexadecimal"));
        bytes.collect()
    };
    let send = "45020034000040004011b6b3c0000201c0000202c00012b700200000\
                0430ffff0000001280ffffff68656c6c6f000000bf604dd9";
    let ack = "45020030000040004011b6b7c0000202c0000201c00012b7001c0000\
               1100ffff0000001100ffffff1f00000118549c8c";
    let write = "45020044000040004011b6a3c0000201c0000202c00012b700300000\
                 0b00ffff000000128000000000000000000010000000020000000004\
                 1122334401020304c007b623";
    let swap = "45020048000040004011b69fc0000201c0000202c00012b700340000\
                 1300ffff000000128000000100007f00000010080005000311223344\
                 5566778899aabbccddeeff007e740726";
    let add = "45020048000040004011b69fc0000201c0000202c00012b700340000\
                 1400ffff000000128000000100007f00000010080005000300000001\
                 000000020000000000000000a325ee53";
    let answer = "45020038000040004011b6afc0000202c0000201c00012b700240000\
                 1200ffff00000011000000011f00000201020304050607082a63747a";
    let request = Packet {
        qpn: 0x12,
        ack_request: true,
        ..Packet::default()
    };
    let sent = Packet {
        opcode: SEND_ONLY,
        psn: 0xFF_FFFF,
        payload: b"hello".to_vec(),
        ..request
    };
    let acknowledged = Packet {
        opcode: ACKNOWLEDGE,
        qpn: 0x11,
        psn: 0xFF_FFFF,
        aeth: Some((0x1F, 1)),
        ..Packet::default()
    };
    let written = Packet {
        opcode: WRITE_ONLY_IMMEDIATE,
        reth: Some((0x1000, 0x200, 4)),
        immediate: Some(0x1122_3344),
        payload: vec![1, 2, 3, 4],
        ..request
    };
    let atomic = |opcode, operand, compare| Packet {
        opcode,
        psn: 1,
        atomic: Some((0x7F00_0000_1008, 0x5_0003, operand, compare)),
        ..request.clone()
    };
    let answered = Packet {
        opcode: ATOMIC_ACKNOWLEDGE,
        psn: 1,
        aeth: Some((0x1F, 2)),
        original: Some(0x0102_0304_0506_0708),
        ..acknowledged.clone()
    };
    [
        (send, sent),
        (ack, acknowledged),
        (write, written),
        (
            swap,
            atomic(COMPARE_SWAP, 0x1122_3344_5566_7788, 0x99AA_BBCC_DDEE_FF00),
        ),
        (add, atomic(FETCH_ADD, 0x1_0000_0002, 0)),
        (answer, answered),
    ]
    .map(|(text, it)| (bytes(text), it))
}
