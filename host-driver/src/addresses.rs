//! MAC and IPv4 addresses as text. A MAC address is a number whose top byte goes first on the wire.

use std::net::Ipv4Addr;

use viaduct_abi::wire::ethernet;

use crate::settings::Parsed;

/// Set in a MAC address that names several cards.
pub const GROUP_BIT: u64 = 1 << 40;
/// Set in a MAC address that no maker has assigned.
const LOCAL_BIT: u64 = 1 << 41;

pub fn ip(text: &str) -> Parsed<Ipv4Addr> {
    let remedy = "give an IPv4 address with no leading zeros, such as 192.168.1.10";
    text.parse().or(Err(remedy))
}

/// Six bytes, set apart by colons, or by dashes as Windows does.
pub fn mac(text: &str) -> Parsed<u64> {
    let parts: Vec<_> = text.split([':', '-']).collect();
    let is_byte = |part: &&str| part.len() == 2 && part.bytes().all(|it| it.is_ascii_hexdigit());
    let number = u64::from_str_radix(&parts.concat(), 16).ok();
    let number = number.filter(|_| parts.len() == 6 && parts.iter().all(is_byte));
    number.ok_or("give six bytes in hexadecimal, such as 02:00:00:00:00:01")
}

/// An IPv4 address that one host may have.
pub fn host(text: &str) -> Parsed<Ipv4Addr> {
    check_host(ip(text.trim())?)
}

pub(crate) fn check_host(address: Ipv4Addr) -> Parsed<Ipv4Addr> {
    let is_host = matches!(address.octets()[0], 1..=126 | 128..=223);
    let remedy = "give the address of one host, such as 10.0.0.1";
    is_host.then_some(address).ok_or(remedy)
}

/// A MAC address that one card may have.
pub fn own_mac(text: &str) -> Parsed<u64> {
    check_own_mac(mac(text.trim())?)
}

pub(crate) fn check_own_mac(mac: u64) -> Parsed<u64> {
    let is_card = (1..ethernet::BROADCAST).contains(&mac) && mac & GROUP_BIT == 0;
    let remedy = "give the address of one card, with an even first byte, such as 02:00:00:00:00:01";
    is_card.then_some(mac).ok_or(remedy)
}

/// Makes the low 48 bits of any number a locally administered address of one card.
pub fn local_mac(bits: u64) -> u64 {
    bits & ethernet::BROADCAST & !GROUP_BIT | LOCAL_BIT
}

pub fn mac_text(mac: u64) -> String {
    mac.to_be_bytes().map(|byte| format!("{byte:02x}"))[2..].join(":")
}
