//! Ordinary IP: the answer to ping, and the frames that pass between the card and its host's own
//! network stack.
//!
//! The agent answers ARP and ping itself whether or not there is such a stack, and keeps those
//! requests from it. So each gets one answer, and RDMA does not depend on how the host is set up.

use std::collections::VecDeque;
use std::net::Ipv4Addr;

use viaduct_abi::adapters::functions;
use viaduct_abi::wire::{Ethernet, Ipv4, Udp, ethernet, ipv4, roce};

use super::Agent;
use super::port::{self, FRAME_BYTES};
use super::wire::Frame;
use crate::Device;
use crate::addresses::{GROUP_BIT, check_host};
use crate::vlan::untagged;

const PROTOCOL_ICMP: u8 = 1;
/// The type and the code.
const ECHO_REQUEST: [u8; 2] = [8, 0];
const ECHO_REPLY: [u8; 2] = [0, 0];
const ECHO_HEADER_BYTES: usize = 8;

/// The frames for the host, if it takes any.
pub(super) type Kept = Option<VecDeque<Vec<u8>>>;

impl<D: Device> Agent<D> {
    /// From now on, keeps the frames that are not its own for [`take_frame`](Self::take_frame).
    pub fn keep_frames(&mut self) {
        self.kept.get_or_insert_default();
    }

    /// The next frame for the host. It holds as many as one [`poll`](Self::poll) can bring.
    pub fn take_frame(&mut self) -> Option<Vec<u8>> {
        self.kept.as_mut()?.pop_front()
    }

    /// How many frames [`send_frames`](Self::send_frames) may be given. An interrupt follows when
    /// there is room again.
    pub fn room_for_frames(&self) -> usize {
        self.port.spare_room()
    }

    /// Sends the host's frames, but for those that it may not send.
    pub fn send_frames(&mut self, frames: Vec<Vec<u8>>) {
        let is_adapter = self.function() != functions::MANAGEMENT;
        let allowed = frames.into_iter().filter(|it| may_send(it, is_adapter));
        for frame in allowed {
            self.port.send(padded(frame));
        }
        self.port.flush(&mut self.device);
    }

    /// Deals with a frame that ARP and connection management have seen.
    pub(super) fn pass_on(&mut self, frame: Vec<u8>) {
        let (mac, ip) = (self.card.mac, self.card.address);
        if let Some(reply) = echo_reply(&frame, mac, ip) {
            if self.port.spare_room() > 0 {
                self.port.send(reply);
            }
        } else if let Some(kept) = &mut self.kept
            && kept.len() < port::DEPTH
            && !is_roce(&frame)
            && !matches!(Frame::parse(&frame, ip), Some(Frame::Arp(arp)) if arp.is_request)
        {
            kept.push_back(frame);
        }
    }
}

/// Any user of the host can send a datagram, and one to RoCE's port would pass for a VI's packet.
///
/// The card itself checks an adapter's frames. But Linux speaks IPv6 unasked, and that is no forgery.
fn may_send(frame: &[u8], is_adapter: bool) -> bool {
    let is_fit = |(header, _): (Ethernet, _)| match header.ether_type {
        ethernet::TYPE_IPV4 | ethernet::TYPE_ARP | ethernet::TYPE_EXPERIMENTAL => true,
        ethernet::TYPE_CONTROL => false,
        _ => !is_adapter,
    };
    frame.len() <= FRAME_BYTES && Ethernet::split(frame).is_some_and(is_fit) && !is_roce(frame)
}

/// Whether a frame has, or begins, an IPv4 datagram for RoCE's port, behind any tags and options.
fn is_roce(frame: &[u8]) -> bool {
    let port = || {
        let (Ethernet { ether_type, .. }, packet) = untagged(frame)?;
        let (ip, _) = Ipv4::split(packet)?;
        let (udp, _) = Udp::split(packet.get(usize::from(ip.header_words) * 4..)?)?;
        let is_udp = ether_type == ethernet::TYPE_IPV4 && ip.protocol == ipv4::PROTOCOL_UDP;
        (is_udp && ip.fragment_offset == 0).then_some(udp.destination_port)
    };
    port() == Some(roce::UDP_PORT)
}

/// The answer to a frame that is a whole, intact echo request from one host to this one. It goes
/// back by the router that brought the request.
fn echo_reply(frame: &[u8], mac: u64, own: Ipv4Addr) -> Option<Vec<u8>> {
    let (link, packet) = Ethernet::split(frame)?;
    let (ip, _) = Ipv4::split(packet)?;
    let request = packet.get(Ipv4::BYTES..ip.total_length.into())?;
    let is_wanted = link.ether_type == ethernet::TYPE_IPV4
        && ip.protocol == PROTOCOL_ICMP
        && (ip.version, ip.header_words) == (ipv4::VERSION, ipv4::HEADER_WORDS)
        && (ip.more_fragments, ip.fragment_offset) == (false, 0)
        && ip.destination == own.to_bits()
        && link.source & GROUP_BIT == 0
        && check_host(ip.source.into()).is_ok()
        && request.len() >= ECHO_HEADER_BYTES
        && request.starts_with(&ECHO_REQUEST)
        && checksum(&packet[..Ipv4::BYTES]) == 0
        && checksum(request) == 0;
    if !is_wanted {
        return None;
    }
    let mut reply = [&ECHO_REPLY, &[0; 2], &request[4..]].concat();
    let sum = checksum(&reply);
    reply[2..4].copy_from_slice(&sum.to_be_bytes());
    let link = Ethernet {
        destination: link.source,
        source: mac,
        ..link
    };
    let ip = Ipv4 {
        ecn: 0,
        time_to_live: ipv4::TIME_TO_LIVE,
        source: ip.destination,
        destination: ip.source,
        ..ip
    };
    let headers = [&link.to_bytes()[..], &ip.with_checksum().to_bytes()].concat();
    Some(padded([headers, reply].concat()))
}

/// The Internet checksum, which is 0 for bytes that hold their own.
fn checksum(bytes: &[u8]) -> u16 {
    let word = |pair: &[u8]| u16::from_be_bytes([pair[0], pair.get(1).copied().unwrap_or(0)]);
    let add = |sum: u16, word| {
        let (sum, carry) = sum.overflowing_add(word);
        sum + u16::from(carry)
    };
    !bytes.chunks(2).map(word).fold(0, add)
}

fn padded(mut frame: Vec<u8>) -> Vec<u8> {
    frame.resize(frame.len().max(ethernet::MIN_FRAME_BYTES as usize), 0);
    frame
}
