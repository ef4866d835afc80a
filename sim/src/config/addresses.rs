//! How nodes are known on the network.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use viaduct_driver::addresses::GROUP_BIT;
use viaduct_driver::agent::Route;
use viaduct_driver::protocol::MAX_HOST_NAME_BYTES;

/// How a node is known on the network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeAddress {
    pub name: String,
    /// As a number whose top byte goes first on the wire.
    pub mac: u64,
    pub ip: Ipv4Addr,
    pub route: Route,
}

/// One part of a [`NodeAddress`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressPart {
    Name,
    Ip,
    Mac,
}

/// A part of a node's address that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{complaint}")]
pub struct AddressError {
    pub node: usize,
    pub part: AddressPart,
    /// The earlier node that has the same.
    pub rival: Option<usize>,
    complaint: String,
}

impl NodeAddress {
    /// Node 0 is `node0`, at 10.0.0.1 and 02:00:0a:00:00:01; the others count up from there.
    pub fn of(node: usize) -> Self {
        let ip = Ipv4Addr::new(10, 0, 0, 1).to_bits() + node as u32;
        Self::at(node, ip.into())
    }

    /// The same at another IPv4 address, from which it makes a locally administered MAC address.
    pub fn at(node: usize, ip: Ipv4Addr) -> Self {
        Self {
            name: format!("node{node}"),
            mac: 0x02 << 40 | u64::from(ip.to_bits()),
            ip,
            route: Route::default(),
        }
    }

    /// Finds the first part that no node may have, or that an earlier node has too.
    pub fn check_all(nodes: &[Self]) -> Result<(), AddressError> {
        let (mut names, mut ips, mut macs) = (HashMap::new(), HashMap::new(), HashMap::new());
        for (node, own) in nodes.iter().enumerate() {
            for part in [AddressPart::Name, AddressPart::Ip, AddressPart::Mac] {
                let rival = match part {
                    AddressPart::Name => names.insert(own.name.to_ascii_lowercase(), node),
                    AddressPart::Ip => ips.insert(own.ip, node),
                    AddressPart::Mac => macs.insert(own.mac, node),
                };
                let complaint = match (own.remedy(node, part), rival) {
                    (Some(remedy), _) => {
                        let (kind, text) = own.describe(part);
                        let text: String = text.chars().take(MAX_HOST_NAME_BYTES + 1).collect();
                        format!("a node's {kind} cannot be {text:?}; {remedy}")
                    }
                    (None, Some(rival)) => {
                        let (kind, text) = own.describe(part);
                        format!(
                            "node{rival} and node{node} both have the {kind} {text:?}; give each its own"
                        )
                    }
                    (None, None) => continue,
                };
                return Err(AddressError {
                    node,
                    part,
                    rival,
                    complaint,
                });
            }
        }
        Ok(())
    }

    /// What a part is called, and its value as text.
    fn describe(&self, part: AddressPart) -> (&'static str, String) {
        match part {
            AddressPart::Name => ("name", self.name.to_ascii_lowercase()),
            AddressPart::Ip => ("address", self.ip.to_string()),
            AddressPart::Mac => {
                let bytes = self.mac.to_be_bytes().map(|byte| format!("{byte:02x}"));
                ("MAC address", bytes[2..].join(":"))
            }
        }
    }

    /// What to give in place of a part, if it is not valid for `node`.
    fn remedy(&self, node: usize, part: AddressPart) -> Option<String> {
        let Self {
            name,
            mac,
            ip,
            route,
        } = self;
        match part {
            AddressPart::Name => {
                let name = name.to_ascii_lowercase();
                let allowed = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
                let number = name
                    .strip_prefix("node")
                    .and_then(|it| it.parse::<u8>().ok());
                let owner = number.map(usize::from);
                let owner = owner.filter(|it| *it != node && Self::of(*it).name == name);
                if name.len() > MAX_HOST_NAME_BYTES
                    || !name.chars().all(allowed)
                    || !name.chars().any(|it| it.is_ascii_alphabetic())
                {
                    return Some(format!(
                        "give up to {MAX_HOST_NAME_BYTES} letters, digits, dots, dashes and \
                         underscores, with at least one letter"
                    ));
                }
                owner.map(|_| {
                    format!(
                        "nodes are numbered from 0, so call this one node{node} or another word"
                    )
                })
            }
            AddressPart::Ip => {
                let is_host = matches!(ip.octets()[0], 1..=126 | 128..=223);
                let remedy = if !is_host {
                    "give the address of one host, such as 192.168.1.10"
                } else if route.is_end(*ip) {
                    "give a host's address, which is neither the subnet's first nor its last"
                } else if route.gateway.is_some() && route.prefix == 0 {
                    "with a gateway, give a prefix length too, such as 10.0.0.1/24"
                } else {
                    return route.check_gateway(*ip).err();
                };
                Some(remedy.into())
            }
            AddressPart::Mac => (*mac == 0 || mac & GROUP_BIT != 0 || mac >> 48 != 0)
                .then(|| "give the address of one card, such as 02:00:00:00:00:01".into()),
        }
    }
}
