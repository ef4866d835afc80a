//! What an agent is told when it starts, and why it may fail to.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use viaduct_abi::registers::identity;

use super::TrafficClass;

/// The default of [`Config::peer_timeout`].
pub const PEER_TIMEOUT: Duration = Duration::from_secs(10);

/// The settings of one card.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// The card's MAC address, as a 48-bit number whose top byte goes first on the wire.
    pub mac: u64,
    /// The card's IPv4 address.
    pub address: Ipv4Addr,
    /// Which hosts the card reaches, and through what.
    pub route: Route,
    /// The path MTU in bytes: a power of two from 256 to 4096.
    pub mtu: u32,
    /// An adapter has that of function 0, whatever this says.
    pub class: TrafficClass,
    /// How long a peer's host may be silent before its connections break. With `None` no host is
    /// probed.
    pub peer_timeout: Option<Duration>,
    /// The hosts that the name service knows.
    pub hosts: Vec<(String, Ipv4Addr)>,
    /// Fixes starting PSNs and communication IDs. Cards may share a seed.
    pub seed: u64,
}

/// The card's subnet, and the way out of it. By default every host is on the subnet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Route {
    /// How many leading bits the addresses of the subnet share: at most 32.
    pub prefix: u8,
    /// The router to all other addresses.
    pub gateway: Option<Ipv4Addr>,
}

impl Route {
    /// The bits that tell the hosts of the subnet apart.
    pub fn host_mask(&self) -> u32 {
        u32::MAX.checked_shr(self.prefix.into()).unwrap_or(0)
    }

    /// Whether two addresses are on one subnet.
    pub fn joins(&self, own: Ipv4Addr, host: Ipv4Addr) -> bool {
        (own.to_bits() ^ host.to_bits()) & !self.host_mask() == 0
    }

    /// Whether an address stands for its whole subnet. One of just two addresses has none such.
    pub fn is_end(&self, address: Ipv4Addr) -> bool {
        let mask = self.host_mask();
        mask > 1 && [0, mask].contains(&(address.to_bits() & mask))
    }

    /// Fails unless the gateway, if there is one, is another host on the subnet of `own`.
    pub fn check_gateway(&self, own: Ipv4Addr) -> Result<(), String> {
        let is_unfit = |it: &Ipv4Addr| *it == own || !self.joins(own, *it) || self.is_end(*it);
        self.gateway.filter(is_unfit).map_or(Ok(()), |gateway| {
            Err(format!(
                "the gateway {gateway} is not another host on the subnet of {own}/{}; correct one of them",
                self.prefix
            ))
        })
    }

    /// Whose MAC address the frames from `own` to `host` go to, if there is a way.
    pub fn next_hop(&self, own: Ipv4Addr, host: Ipv4Addr) -> Option<Ipv4Addr> {
        self.joins(own, host).then_some(host).or(self.gateway)
    }
}

/// Whether RoCE has this path MTU.
pub(super) fn is_path_mtu(bytes: u32) -> bool {
    bytes.is_power_of_two() && (256..=4096).contains(&bytes)
}

/// Why an agent could not take charge of a card.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The identity register is wrong.
    #[error("this is no Viaduct card (it identifies as {0:#018x}); load a Viaduct bitstream")]
    NotViaduct(u64),
    /// Card and driver disagree on the formats.
    #[error(
        "the card has interface version {0} and this driver {ours}; build both from one release",
        ours = identity::VERSION
    )]
    Version(u64),
    /// The capacity register is out of range.
    #[error("the card reports impossible table sizes ({0:#x}); build its bitstream again")]
    Capacity(u64),
    /// The function is a virtual adapter that has not been set up.
    #[error(
        "function {0} of the card has no adapter; make one with \
         `viaduct adapter create NAME --function {0}` on the host that manages the card"
    )]
    NoAdapter(u8),
    /// The adapter's profile gives it another IPv4 address.
    #[error("this adapter's profile allows it only the address {pinned}; give that, not {given}")]
    Pinned { pinned: Ipv4Addr, given: Ipv4Addr },
    /// The MTU is not one of RoCE's.
    #[error("{0} is not a path MTU; use 256, 512, 1024, 2048 or 4096")]
    Mtu(u32),
    /// The agent's own queues could not be allocated or mapped.
    #[error("cannot map the agent's queues ({0}); check the locked-memory limit, `ulimit -l`")]
    Memory(#[from] io::Error),
}
