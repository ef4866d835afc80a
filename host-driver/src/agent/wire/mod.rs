//! The frames that the agent itself sends and receives: ARP, connection management and probes.

pub(super) mod arp;
pub(super) mod cm;
mod layout;
pub(super) mod liveness;
mod refusals;
#[cfg(test)]
pub(super) mod tests;
pub(super) mod via;

use std::net::Ipv4Addr;

use viaduct_abi::wire::{self, Bth, Deth, Ethernet, Ipv4, Udp, ethernet, ipv4, opcode, roce};

use arp::Arp;
use liveness::{Echo, Probe};

/// The queue key of every management datagram.
const MANAGEMENT_QUEUE_KEY: u32 = 0x8001_0000;

/// A host, and the MAC address through which it is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Station {
    pub mac: u64,
    pub ip: Ipv4Addr,
}

/// A frame that means something to the agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Frame {
    Arp(Arp),
    /// A message and its sender.
    Cm(Station, cm::Message),
    Probe(Station, Probe),
    Echo(Station, Echo),
    /// The sender of a datagram that asks for what Viaduct does not have, and the answer to it.
    Refusal(Station, Box<cm::Datagram>),
}

impl Frame {
    /// Decodes a frame, if it is well formed and meant for `own`.
    pub fn parse(bytes: &[u8], own: Ipv4Addr) -> Option<Self> {
        let (header, payload) = Ethernet::split(bytes)?;
        match header.ether_type {
            ethernet::TYPE_ARP => Arp::parse(payload)
                .filter(|arp| arp.target.ip == own)
                .map(Self::Arp),
            ethernet::TYPE_IPV4 => {
                let (ip, datagram) = management_datagram(payload, own)?;
                let mac = header.source;
                let from = Station { mac, ip };
                (cm::Message::parse(datagram).map(|message| Self::Cm(from, message)))
                    .or_else(|| Some(Self::Probe(from, Probe::parse(datagram)?)))
                    .or_else(|| Some(Self::Echo(from, Echo::parse(datagram)?)))
                    .or_else(|| Some(Self::Refusal(from, refusals::answer(datagram)?.into())))
            }
            _ => None,
        }
    }
}

/// The sender and the payload of an IPv4 packet that is an intact datagram for queue pair 1.
fn management_datagram(packet: &[u8], own: Ipv4Addr) -> Option<(Ipv4Addr, &[u8])> {
    let (ip, _) = Ipv4::split(packet)?;
    let (covered, icrc) = packet.get(..ip.total_length.into())?.split_last_chunk()?;
    let (udp, rest) = Udp::split(covered.get(Ipv4::BYTES..)?)?;
    let (bth, rest) = Bth::split(rest)?;
    let (deth, datagram) = Deth::split(rest)?;
    let wanted = ip.version == ipv4::VERSION
        && ip.header_words == ipv4::HEADER_WORDS
        && ip.protocol == ipv4::PROTOCOL_UDP
        && ip.destination == own.to_bits()
        && udp.destination_port == roce::UDP_PORT
        && bth.opcode == opcode::DATAGRAM_SEND
        && bth.destination_qpn == roce::CM_QPN
        && deth.queue_key == MANAGEMENT_QUEUE_KEY
        && wire::icrc(covered) == *icrc;
    wanted.then_some((Ipv4Addr::from_bits(ip.source), datagram))
}

/// The frame that carries a connection management message.
pub(super) fn cm_frame(from: Station, to: Station, message: &cm::Message) -> Vec<u8> {
    datagram_frame(from, to, &message.to_bytes(from, to.ip))
}

/// The frame that carries any management datagram.
pub(super) fn datagram_frame(from: Station, to: Station, datagram: &cm::Datagram) -> Vec<u8> {
    let udp_length =
        Udp::BYTES + Bth::BYTES + Deth::BYTES + datagram.len() + roce::ICRC_BYTES as usize;
    let ip = Ipv4 {
        version: ipv4::VERSION,
        header_words: ipv4::HEADER_WORDS,
        total_length: (Ipv4::BYTES + udp_length) as u16,
        dont_fragment: true,
        time_to_live: ipv4::TIME_TO_LIVE,
        protocol: ipv4::PROTOCOL_UDP,
        source: from.ip.to_bits(),
        destination: to.ip.to_bits(),
        ..Ipv4::default()
    };
    let udp = Udp {
        source_port: roce::SOURCE_PORT_BASE | roce::CM_QPN as u16,
        destination_port: roce::UDP_PORT,
        length: udp_length as u16,
        checksum: 0,
    };
    let bth = Bth {
        opcode: opcode::DATAGRAM_SEND,
        partition_key: roce::PARTITION_KEY,
        destination_qpn: roce::CM_QPN,
        ..Bth::default()
    };
    let deth = Deth {
        queue_key: MANAGEMENT_QUEUE_KEY,
        reserved: 0,
        source_qpn: roce::CM_QPN,
    };
    let header = Ethernet {
        destination: to.mac,
        source: from.mac,
        ether_type: ethernet::TYPE_IPV4,
    };
    let mut frame = [
        &header.to_bytes()[..],
        &ip.with_checksum().to_bytes(),
        &udp.to_bytes(),
        &bth.to_bytes(),
        &deth.to_bytes(),
        datagram,
        &[0; roce::ICRC_BYTES as usize],
    ]
    .concat();
    let (covered, icrc) =
        frame[Ethernet::BYTES..].split_at_mut(Ipv4::BYTES + udp_length - roce::ICRC_BYTES as usize);
    icrc.copy_from_slice(&wire::icrc(covered));
    frame
}

fn ethernet_frame(source: u64, destination: u64, ether_type: u16, payload: &[u8]) -> Vec<u8> {
    let header = Ethernet {
        destination,
        source,
        ether_type,
    };
    let mut frame = [&header.to_bytes(), payload].concat();
    frame.resize(frame.len().max(ethernet::MIN_FRAME_BYTES as usize), 0);
    frame
}

/// A big-endian number of up to eight bytes, at a fixed place in a message.
#[derive(Clone, Copy)]
struct Field {
    offset: usize,
    bytes: usize,
}

impl Field {
    const fn at(offset: usize, bytes: usize) -> Self {
        Self { offset, bytes }
    }

    fn get(self, message: &[u8]) -> u64 {
        let bytes = message[self.offset..][..self.bytes].iter();
        bytes.fold(0, |value, byte| value << 8 | u64::from(*byte))
    }

    fn set(self, message: &mut [u8], value: impl Into<u64>) {
        let bytes = value.into().to_be_bytes();
        message[self.offset..][..self.bytes].copy_from_slice(&bytes[8 - self.bytes..]);
    }
}
