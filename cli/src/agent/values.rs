//! Reads the values of the agent's settings. Each error says what to give instead.

use std::net::Ipv4Addr;

pub use viaduct_driver::addresses::{host, own_mac as mac};
use viaduct_driver::agent::Route;
use viaduct_driver::channel::Group;
use viaduct_driver::vfio::Fec;

use crate::simulation::values::Parsed;

/// A card's address, and the length of its subnet's prefix.
pub fn address(text: &str) -> Parsed<(Ipv4Addr, u8)> {
    const FORM: &str = "give an address and its prefix length, such as 10.0.0.1/24";
    let (address, prefix) = text.split_once('/').ok_or(FORM)?;
    let prefix = prefix.trim().parse().ok().filter(|it| *it <= 32);
    let (address, prefix) = (host(address)?, prefix.ok_or(FORM)?);
    let gateway = None;
    match (Route { prefix, gateway }).is_end(address) {
        true => Err("give a host's address, which is neither the subnet's first nor its last"),
        false => Ok((address, prefix)),
    }
}

pub fn mtu(text: &str) -> Parsed<u32> {
    let mtu = text.trim().parse().ok();
    mtu.filter(|it| [256, 512, 1024, 2048, 4096].contains(it))
        .ok_or(
            "give a packet's payload: 256, 512 or 1024 on a network whose MTU is 1500, and up to \
             2048 or 4096 with jumbo frames",
        )
}

pub fn fec(text: &str) -> Parsed<Fec> {
    match text.trim().to_ascii_lowercase().as_str() {
        "auto" => Ok(Fec::Auto),
        "rs" | "on" | "true" => Ok(Fec::On),
        "off" | "none" | "false" => Ok(Fec::Off),
        _ => Err("give auto, rs or off"),
    }
}

pub fn group(text: &str) -> Parsed<Group> {
    Group::find(text.trim()).ok_or("give a group that exists, or make it with `groupadd`")
}
