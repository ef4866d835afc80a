//! The options that join a free-running cluster to real networks.

use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;

use toml::de::DeValue;
use viaduct_driver::addresses::{host, own_mac};
use viaduct_driver::tap::TapName;
use viaduct_sim::{NodeAddress, Outside, Surroundings};

use super::values;
use crate::settings::{Entry, Mistake};

#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
#[group(id = "network")]
#[command(next_help_heading = "Real networks")]
pub struct Network {
    /// Give the switch a port to tap:NAME, or to QEMU's stream socket at unix:PATH,
    /// unix-listen:PATH, tcp:HOST:PORT or tcp-listen:HOST:PORT; repeat it for more
    #[arg(long, value_name = "PORT")]
    pub(super) outside: Vec<Outside>,
    /// The wall-clock time that an outside peer gets to answer, before anything is resent [default: 0.3]
    #[arg(long, value_name = "SECONDS")]
    #[arg(value_parser = values::wait, allow_negative_numbers = true)]
    pub(super) outside_wait: Option<Duration>,
    /// The first node's address, from which the others count up [default: 10.0.0.1]
    #[arg(long, value_name = "IP[/LENGTH]", value_parser = values::address)]
    address: Option<(Ipv4Addr, Option<u8>)>,
    /// The first node's MAC address, likewise [default: 02:00 and the IP address]
    #[arg(long, value_parser = own_mac)]
    mac: Option<u64>,
    /// The nodes' router to other subnets [default: none]
    #[arg(long, value_name = "IP", value_parser = host)]
    gateway: Option<Ipv4Addr>,
    /// Show the first node's card to Linux as this TAP interface; repeat it for the next nodes
    #[arg(long, value_name = "NAME")]
    tap: Vec<TapName>,
    /// Those of the cluster file, with their nodes.
    #[arg(skip)]
    pub(super) node_taps: Vec<(usize, TapName)>,
}

impl Network {
    /// These options, with their gaps filled from those of a cluster file.
    pub(super) fn or(self, file: Self) -> Self {
        Self {
            outside: match self.outside.is_empty() {
                true => file.outside,
                false => self.outside,
            },
            outside_wait: self.outside_wait.or(file.outside_wait),
            node_taps: file.node_taps,
            ..self
        }
    }

    pub(super) fn surroundings(&self, nodes: usize) -> Surroundings {
        let unnamed = |(node, _): &&(usize, _)| (self.tap.len()..nodes).contains(node);
        let rest = self.node_taps.iter().filter(unnamed).cloned();
        Surroundings {
            ports: self.outside.clone(),
            wait: self.outside_wait.unwrap_or(Surroundings::default().wait),
            taps: self.tap.iter().cloned().enumerate().chain(rest).collect(),
        }
    }

    /// The addresses of the first nodes: those `given` by the cluster file, as the options change them.
    pub(super) fn addresses(&self, given: &[NodeAddress], nodes: usize) -> Vec<NodeAddress> {
        if (self.address, self.mac, self.gateway) == (None, None, None) {
            return given.to_vec();
        }
        let address = |node: usize| {
            let mut own = (given.get(node).cloned()).unwrap_or_else(|| NodeAddress::of(node));
            if let Some((first, prefix)) = self.address {
                let moved = NodeAddress::at(node, (first.to_bits() + node as u32).into());
                if own.mac == NodeAddress::at(node, own.ip).mac {
                    own.mac = moved.mac;
                }
                (own.ip, own.route.prefix) = (moved.ip, prefix.unwrap_or(own.route.prefix));
            }
            own.mac = self.mac.map_or(own.mac, |first| first + node as u64);
            own.route.gateway = self.gateway.or(own.route.gateway);
            own
        };
        // More nodes than this are refused.
        (0..nodes.min(u8::MAX.into())).map(address).collect()
    }
}

/// Reads the key `outside` of the cluster file at `file`, which has one port or a list.
pub(super) fn ports(entry: &Entry, file: &Path) -> Result<Vec<Outside>, Mistake> {
    let port = |value: &DeValue| {
        let (key, at) = (entry.key.clone(), entry.at);
        let mut port = Entry { key, at, value }.parse(str::parse)?;
        if let Outside::Unix { path, .. } = &mut port {
            *path = file.parent().unwrap_or(Path::new("")).join(&*path);
        }
        Ok(port)
    };
    match entry.value.as_array() {
        Some(items) => items.iter().map(|item| port(item.get_ref())).collect(),
        None => Ok(vec![port(entry.value)?]),
    }
}
