//! Frames that are nearly right, made from those of live connections.

use std::net::Ipv4Addr;

use viaduct_abi::wire::{AtomicEth, Bth, Ethernet, Reth, ethernet, header, ipv4, opcode, syndrome};
use viaduct_fuzz::spoil::{self, one_in, pick};
use viaduct_fuzz::{Rng, Tally, frame};
use viaduct_sim::Frame;

use crate::memory::{Area, Memory};
use crate::wire::extension_bytes;

/// Neither node has this address.
const STRANGER: Ipv4Addr = Ipv4Addr::new(10, 0, 9, 9);

pub struct Mutator {
    pub random: Rng,
    pub tally: Tally,
    /// Each node's address and memory.
    pub nodes: [(Ipv4Addr, Memory); 2],
    pub mtu: u32,
    pub bystander: u32,
    /// One frame in so many is spoilt.
    pub rarity: usize,
    /// The mutants that may yet be made. They draw answers, from which more are made.
    pub budget: usize,
    /// The frames that each node has been sent.
    pub history: [Vec<Vec<u8>>; 2],
}

/// A frame in its parts.
struct Packet {
    /// Ethernet, IPv4 and UDP.
    outer: Vec<u8>,
    bth: Bth,
    extension: Vec<u8>,
    payload_bytes: usize,
}

impl Mutator {
    /// Gives what travels in the place of a frame. Unless it `may_be_lost`, it is among them.
    pub fn pass(&mut self, frame: Frame, may_be_lost: bool) -> Vec<Frame> {
        let node = usize::from(frame::ip(&frame.bytes).destination == self.nodes[1].0.to_bits());
        self.history[node].push(frame.bytes.clone());
        if self.budget == 0 || !one_in(&mut self.random, self.rarity) {
            return vec![frame];
        }
        let mut frames = Vec::new();
        for _ in 0..pick(&mut self.random, &[1, 1, 1, 2, 3, 8]).min(self.budget) {
            self.budget -= 1;
            self.tally.count("mutants");
            frames.push(match self.random.u8(..40) {
                0 => self.pause(),
                1..8 => {
                    let old = pick(&mut self.random, &self.history[node]);
                    self.mutant(&old, node)
                }
                _ => self.mutant(&frame.bytes, node),
            });
        }
        if !may_be_lost || !one_in(&mut self.random, 3) {
            frames.insert(self.random.usize(..=frames.len()), frame);
        }
        frames
    }

    fn mutant(&mut self, original: &[u8], node: usize) -> Frame {
        let open = frame::open(original);
        let (bth, rest) = Bth::split(&open[header::BTH..]).unwrap();
        let (extension, rest) = rest.split_at(extension_bytes(bth.opcode));
        let mut packet = Packet {
            outer: open[..header::BTH].to_vec(),
            bth,
            extension: extension.to_vec(),
            payload_bytes: rest.len() - usize::from(bth.pad),
        };
        for _ in 0..pick(&mut self.random, &[0, 1, 1, 1, 1, 2, 2, 3]) {
            self.change(&mut packet, node);
        }
        let (mut bytes, random) = (packet.assemble(), &mut self.random);
        if one_in(random, 5) {
            let end = bytes.len().min(header::EXTENSION + AtomicEth::BYTES);
            let start = pick(random, &[0, header::BTH]);
            spoil::field(random, &mut bytes[start..end]);
        }
        // RoCE has no authentication, so only a stranger's packets must leave the bystander alone.
        if Bth::split(&bytes[header::BTH..]).unwrap().0.destination_qpn == self.bystander {
            frame::edit_ip(&mut bytes, |ip| ip.source = STRANGER.to_bits());
        }
        damage(random, frame::seal(bytes))
    }

    fn change(&mut self, packet: &mut Packet, node: usize) {
        let (random, bth) = (&mut self.random, &mut packet.bth);
        match random.u8(..16) {
            0..4 => {
                bth.opcode = match random.u8(..12) {
                    0 => opcode::CNP,
                    1 => random.u8(..),
                    // One of these can reach memory whatever came before it.
                    2..5 => bth.opcode & opcode::UNRELIABLE | opcode::WRITE_ONLY,
                    5 => pick(random, &[opcode::READ_REQUEST, opcode::FETCH_ADD]),
                    _ => bth.opcode & opcode::UNRELIABLE | random.u8(..=opcode::FETCH_ADD + 1),
                };
                packet.payload_bytes = match bth.opcode & !opcode::UNRELIABLE {
                    opcode::READ_REQUEST | opcode::ACKNOWLEDGE.. => 0,
                    _ => pick(random, &[packet.payload_bytes, self.mtu as usize, 8]),
                };
                self.extend(packet, node);
            }
            4..8 => self.extend(packet, node),
            8 | 9 => bth.psn = spoil::number(random, bth.psn.into(), 24) as u32,
            10 => bth.psn = bth.psn.wrapping_add_signed(random.i32(-3..4)),
            11 => {
                let near = spoil::number(random, bth.destination_qpn.into(), 24) as u32;
                let alias = self.bystander | 1 << random.u32(10..24);
                bth.destination_qpn = pick(random, &[near, near, alias, self.bystander]);
            }
            12 | 13 => {
                let from = pick(random, &[packet.payload_bytes as u64, self.mtu.into()]);
                packet.payload_bytes = spoil::number(random, from, 13) as usize;
            }
            14 => bth.ack_request ^= true,
            _ => frame::edit_ip(&mut packet.outer, |ip| ip.ecn = ipv4::ECN_MARKED),
        }
    }

    /// Gives a packet new headers of the kind that its opcode calls for.
    fn extend(&mut self, packet: &mut Packet, node: usize) {
        use opcode::*;
        let (random, memory) = (&mut self.random, &self.nodes[node].1);
        let (code, payload) = (packet.bth.opcode, packet.payload_bytes as u32);
        let mut reth = |area, length| {
            let aim = memory.aim(random, area, length);
            let reth = Reth {
                address: aim.address,
                handle: aim.handle.0,
                length: aim.length,
            };
            reth.to_bytes().to_vec()
        };
        packet.extension = match code & !UNRELIABLE {
            WRITE_FIRST => reth(Area::Target, 2 * payload),
            WRITE_ONLY | WRITE_ONLY_IMMEDIATE => reth(Area::Target, payload),
            READ_REQUEST => reth(Area::Source, self.mtu * (packet.bth.psn % 3) + 5),
            COMPARE_SWAP | FETCH_ADD => {
                let aim = memory.aim(random, Area::Words, 8);
                let atomic = AtomicEth {
                    address: aim.address & pick(random, &[!7, !7, !7, !0]),
                    handle: aim.handle.0,
                    operand: random.u64(..256),
                    compare: 0,
                };
                atomic.to_bytes().to_vec()
            }
            READ_RESPONSE_FIRST..=ATOMIC_ACKNOWLEDGE => {
                let (any, error) = (random.u8(..), syndrome::SEQUENCE_ERROR + random.u8(..5));
                let wait = syndrome::NOT_READY + random.u8(..8);
                vec![pick(random, &[syndrome::ACK, any, error, wait])]
            }
            _ => Vec::new(),
        };
        packet.extension.resize(extension_bytes(code), 0);
    }

    /// A MAC control frame. A long pause would be in order too, but takes long to simulate.
    fn pause(&mut self) -> Frame {
        let link = Ethernet {
            destination: ethernet::PAUSE_ADDRESS,
            source: 0x0200_0000_0909,
            ether_type: ethernet::TYPE_CONTROL,
        };
        let kind = pick(
            &mut self.random,
            &[ethernet::PAUSE, ethernet::PRIORITY_PAUSE, 2],
        );
        let times = (0..22).flat_map(|_| [0, self.random.u8(..)]);
        let start = link.to_bytes().into_iter().chain(kind.to_be_bytes());
        Vec::from_iter(start.chain(times)).into()
    }
}

impl Packet {
    fn assemble(mut self) -> Vec<u8> {
        self.bth.pad = (self.payload_bytes.wrapping_neg() % 4) as u8;
        let mut bytes = [&self.outer[..], &self.bth.to_bytes(), &self.extension].concat();
        bytes.resize(bytes.len() + self.payload_bytes, 0x33);
        bytes.resize(bytes.len() + usize::from(self.bth.pad), 0);
        frame::measure(&mut bytes);
        bytes
    }
}

/// Now and then does to a finished frame what a link or a switch might.
fn damage(random: &mut Rng, mut bytes: Vec<u8>) -> Frame {
    let kind = random.u8(..50);
    match kind {
        0 => bytes.truncate(random.usize(1..bytes.len())),
        1 => bytes.resize(bytes.len() + random.usize(1..200), 0x44),
        2 => *bytes.last_mut().unwrap() ^= 1,
        3 => {
            let tag = [ethernet::TYPE_VLAN, pick(random, &[0, 7])].map(u16::to_be_bytes);
            bytes.splice(12..12, tag.concat());
        }
        _ => {}
    }
    let bad_fcs = kind == 4;
    Frame { bytes, bad_fcs }
}
