//! The agent's settings, from its options, its file and the defaults.

use std::net::Ipv4Addr;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use viaduct_driver::addresses::local_mac;
use viaduct_driver::agent::{Config, Route, TrafficClass};
use viaduct_driver::channel::{Access, Group};
use viaduct_driver::hosts::HostsFile;
use viaduct_driver::tap::TapName;
use viaduct_driver::vfio::{self, Fec, Host, PciAddress};

use super::{file, values};
use crate::simulation::values::{ETHERNET_MTU, PeerTimeout, boolean, peer_timeout, time_scale};

const STATE_FOLDER: &str = "/var/lib/viaduct";

#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// The card's PCI address, such as 01:00.0
    #[arg(long, value_name = "ADDRESS")]
    pub(super) pci: Option<PciAddress>,
    /// The card's IPv4 address and prefix length, such as 10.0.0.1/24
    #[arg(long, value_name = "IP/LENGTH", value_parser = values::address)]
    pub(super) address: Option<(Ipv4Addr, u8)>,
    /// The router to hosts on other subnets [default: none]
    #[arg(long, value_name = "IP", value_parser = values::host)]
    pub(super) gateway: Option<Ipv4Addr>,
    /// The card's MAC address [default: made from the machine's ID and the PCI address]
    #[arg(long, value_parser = values::mac)]
    pub(super) mac: Option<u64>,
    /// The path MTU: 256, 512, 1024, or with jumbo frames 2048 or 4096 [default: 1024]
    #[arg(long, value_name = "BYTES", value_parser = values::mtu, allow_negative_numbers = true)]
    pub(super) mtu: Option<u32>,
    /// Show the card to Linux as this TAP interface, so that it carries ordinary IP too
    #[arg(long, value_name = "NAME")]
    pub(super) tap: Option<TapName>,
    /// Forward error correction: rs, off, or auto for rs if the port has it [default: auto]
    #[arg(long, value_name = "MODE", value_parser = values::fec)]
    pub(super) fec: Option<Fec>,
    /// The DSCP of the VIs' packets, from 0 to 63 [default: 0]
    #[arg(long, value_name = "N", value_parser = TrafficClass::parse_dscp, allow_negative_numbers = true)]
    pub(super) dscp: Option<u8>,
    /// The priority whose pause frames are obeyed, and that of VLAN tags [default: the DSCP divided by 8]
    #[arg(long, value_name = "N", value_parser = TrafficClass::parse_priority, allow_negative_numbers = true)]
    pub(super) priority: Option<u8>,
    /// Send the packets of reliable VIs as ECN-capable [default: true]
    #[arg(long, value_name = "BOOL", value_parser = boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(super) ecn: Option<bool>,
    /// Obey pause and priority pause frames [default: true]
    #[arg(long, value_name = "BOOL", value_parser = boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(super) obey_pause: Option<bool>,
    /// Break the connections to a host that is silent for this long; 0 or `off` for never [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = peer_timeout, allow_negative_numbers = true)]
    pub(super) peer_timeout: Option<PeerTimeout>,
    /// Serve this group's members, as well as root and the agent's own user
    #[arg(long, value_parser = values::group)]
    pub(super) group: Option<Group>,
    /// The socket, which is the programs' VIADUCT_NIC [default: the PCI address, in /run/viaduct]
    #[arg(long, value_name = "PATH")]
    pub(super) socket: Option<PathBuf>,
    /// The cards' names for the name service, in the form of /etc/hosts
    #[arg(long, value_name = "FILE")]
    pub(super) hosts: Option<PathBuf>,
    /// Where function 0 keeps its adapters' profiles [default: the PCI address, in /var/lib/viaduct]
    #[arg(long, value_name = "FOLDER")]
    pub(super) profiles: Option<PathBuf>,
    /// Make VIPL time-outs last this many times as long, for a simulated card [default: 1]
    #[arg(long, value_name = "N", value_parser = time_scale, allow_negative_numbers = true)]
    pub(super) time_scale: Option<f64>,
    /// Read these options from a TOML file; options given here win
    #[arg(long, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,
}

/// All that an agent is started with.
#[derive(Debug)]
pub(super) struct Settings {
    pub pci: PciAddress,
    pub config: Config,
    pub tap: Option<TapName>,
    pub fec: Fec,
    pub access: Access,
    pub socket: PathBuf,
    pub profiles: PathBuf,
    pub time_scale: f64,
}

impl Options {
    pub(super) fn settings(&self, host: &Host) -> Result<Settings> {
        let file = self.config.as_deref().map(file::read).transpose()?;
        let (flags, file) = (self.clone(), file.unwrap_or_default());
        let Some(pci) = flags.pci.or(file.pci) else {
            let cards: Vec<_> = host.cards().iter().map(PciAddress::to_string).collect();
            match cards.is_empty() {
                true => bail!("no card is named; give --pci ADDRESS, or see `viaduct doctor`"),
                false => bail!("no card is named; give --pci {}", cards.join(" or ")),
            }
        };
        let (address, prefix) = flags.address.or(file.address).context(
            "the card has no IP address; give one such as --address 10.0.0.1/24, or `address` in \
             the settings file",
        )?;
        let gateway = flags.gateway.or(file.gateway);
        let route = Route { prefix, gateway };
        route.check_gateway(address).map_err(anyhow::Error::msg)?;
        let hosts = flags.hosts.or(file.hosts).map(|it| HostsFile::read(&it));
        let hosts = (hosts.transpose()).map_err(|mistake| anyhow!("the hosts file {mistake}"))?;
        let mac = flags.mac.or(file.mac);
        let socket = flags.socket.or(file.socket);
        let profiles = flags.profiles.or(file.profiles);
        let profiles = profiles.unwrap_or_else(|| Path::new(STATE_FOLDER).join(pci.to_string()));
        Ok(Settings {
            pci,
            config: Config {
                mac: mac.unwrap_or_else(|| default_mac(host, pci, address)),
                address,
                route,
                mtu: flags.mtu.or(file.mtu).unwrap_or(ETHERNET_MTU),
                class: TrafficClass::new(
                    flags.dscp.or(file.dscp),
                    flags.priority.or(file.priority),
                    flags.ecn.or(file.ecn),
                    flags.obey_pause.or(file.obey_pause),
                ),
                peer_timeout: flags
                    .peer_timeout
                    .or(file.peer_timeout)
                    .unwrap_or_default()
                    .0,
                hosts: hosts.unwrap_or_default().0,
                // Each start draws its own.
                seed: 0,
            },
            tap: flags.tap.or(file.tap),
            fec: flags.fec.or(file.fec).unwrap_or_default(),
            access: Access::new(flags.group.or(file.group)),
            socket: path::absolute(socket.unwrap_or_else(|| vfio::socket_of(pci)))?,
            profiles: path::absolute(profiles)?,
            time_scale: flags.time_scale.or(file.time_scale).unwrap_or(1.0),
        })
    }
}

/// An address that is locally administered, the same at each start, and another for each slot and
/// machine. A machine that has no ID is told from others by the card's IP address.
///
/// Networks come to know it, so it must stay the same in every release.
fn default_mac(host: &Host, pci: PciAddress, address: Ipv4Addr) -> u64 {
    let machine = host.machine_id().unwrap_or_else(|| address.to_string());
    // FNV-1a, of which the top bits are the best.
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3);
    let text = format!("{pci} {machine} viaduct");
    let hash = text.bytes().fold(0xCBF2_9CE4_8422_2325, step);
    local_mac(hash >> 16)
}
