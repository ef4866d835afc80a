//! Taking a RoCE frame apart, and making it whole again so that a receiver takes it in.

use viaduct_abi::wire::{Bth, Ethernet, Ipv4, Udp, ethernet, header, icrc, ipv4, roce};

const ICRC_BYTES: usize = roce::ICRC_BYTES as usize;
const UDP_LENGTH: usize = header::UDP + 4;

/// The transport header of a frame for RoCE's port.
pub fn transport(frame: &[u8]) -> Option<Bth> {
    let (link, rest) = Ethernet::split(frame)?;
    let (ip, rest) = Ipv4::split(rest)?;
    let (udp, rest) = Udp::split(rest)?;
    let is_roce = link.ether_type == ethernet::TYPE_IPV4
        && ip.protocol == ipv4::PROTOCOL_UDP
        && udp.destination_port == roce::UDP_PORT;
    Some(Bth::split(rest).filter(|_| is_roce)?.0)
}

/// The IPv4 header of a frame that has one.
pub fn ip(frame: &[u8]) -> Ipv4 {
    let split = Ipv4::split(&frame[header::IPV4..]);
    split.expect("the frame has an IPv4 header").0
}

/// Changes that header, and gives it the right checksum.
pub fn edit_ip(frame: &mut [u8], edit: impl FnOnce(&mut Ipv4)) {
    let mut ip = ip(frame);
    edit(&mut ip);
    frame[header::IPV4..header::UDP].copy_from_slice(&ip.with_checksum().to_bytes());
}

/// A well-formed RoCE frame without its ICRC, or the padding after that.
pub fn open(frame: &[u8]) -> Vec<u8> {
    let end = header::IPV4 + usize::from(ip(frame).total_length) - ICRC_BYTES;
    frame[..end.min(frame.len())].to_vec()
}

/// Gives an open frame the lengths that it will have.
pub fn measure(frame: &mut [u8]) {
    let length = (frame.len() + ICRC_BYTES - header::UDP) as u16;
    frame[UDP_LENGTH..][..2].copy_from_slice(&length.to_be_bytes());
    edit_ip(frame, |ip| ip.total_length = length + Ipv4::BYTES as u16);
}

/// Gives an open frame its IP checksum, its ICRC and its padding, whatever its lengths say.
pub fn seal(mut frame: Vec<u8>) -> Vec<u8> {
    edit_ip(&mut frame, |_| {});
    frame.extend(icrc(&frame[header::IPV4..]));
    frame.resize(frame.len().max(ethernet::MIN_FRAME_BYTES as usize), 0);
    frame
}

/// Whether a RoCE frame has the right lengths, IP checksum, ICRC and padding.
pub fn is_whole(frame: &[u8]) -> bool {
    let mut again = open(frame);
    measure(&mut again);
    seal(again) == frame
}
