//! The command line of `viaduct adapter`.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use viaduct_driver::adapters::{Draft, Name, Portion, Tables, values};
use viaduct_driver::addresses::own_mac;

/// A value that `none` takes away. Under this name, clap does not take it for one that may be left out.
type OrNone<T> = Option<T>;

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    pub(super) command: Command,
    /// Print one JSON object
    #[arg(long, global = true)]
    pub(super) json: bool,
}

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Make an adapter
    Create {
        /// Its name: up to 64 bytes of any visible text
        name: Name,
        /// Its PCIe function, 1 to 8 [default: the first that is free]
        #[arg(long, value_name = "N", value_parser = values::function)]
        function: Option<u8>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Show the adapters, and what they leave to the management function
    List,
    /// Change an adapter; its name, bandwidth and read tags can change under traffic
    Set {
        /// The adapter's name
        name: Name,
        /// Give it this name
        #[arg(long = "name", value_name = "NAME")]
        new_name: Option<Name>,
        #[command(flatten)]
        settings: Settings,
        /// Reset it if the change needs that, even though it is in use
        #[arg(long)]
        force: bool,
    },
    /// Delete an adapter and its profile
    Delete {
        /// The adapter's name
        name: Name,
        /// Do so even though it is in use
        #[arg(long)]
        force: bool,
    },
    /// Write an adapter's profile, to keep or to import on another card
    Export {
        /// The adapter's name
        name: Name,
        /// The file to write or replace [default: standard output]
        file: Option<PathBuf>,
    },
    /// Make an adapter from a profile; options given here win
    Import {
        /// The profile, or - for standard input
        file: PathBuf,
        /// Give it this name
        #[arg(long)]
        name: Option<Name>,
        /// Its PCIe function, 1 to 8 [default: the first that is free]
        #[arg(long, value_name = "N", value_parser = values::function)]
        function: Option<u8>,
        #[command(flatten)]
        settings: Settings,
        /// If an adapter has its name, give that the profile
        #[arg(long, conflicts_with = "function")]
        replace: bool,
        /// Reset that adapter if the change needs it, even though it is in use
        #[arg(long, requires = "replace")]
        force: bool,
    },
}

#[derive(clap::Args)]
pub(super) struct Settings {
    /// The part of the line rate that it is guaranteed [a new adapter's default: 10%]
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true)]
    minimum: Option<Portion>,
    /// The part of the line rate that it may not exceed, or none
    #[arg(long, value_name = "PERCENT", value_parser = values::cap, allow_hyphen_values = true)]
    cap: Option<OrNone<Portion>>,
    /// Its MAC address [a new adapter's default: a random local one]
    #[arg(long, value_parser = own_mac)]
    mac: Option<u64>,
    /// Its VLAN, 1 to 4094, or none
    #[arg(long, value_name = "N", value_parser = values::vlan, allow_negative_numbers = true)]
    vlan: Option<OrNone<u16>>,
    /// The only IPv4 address that it may have, or none to let its host choose
    #[arg(long, value_name = "IP", value_parser = values::address)]
    address: Option<OrNone<Ipv4Addr>>,
    /// Its quota of VIs [a new adapter's default, as for the next three: a ninth of the card's]
    #[arg(long, value_name = "N", value_parser = values::quota, allow_negative_numbers = true)]
    vis: Option<u32>,
    /// Its quota of memory regions
    #[arg(long, value_name = "N", value_parser = values::quota, allow_negative_numbers = true)]
    regions: Option<u32>,
    /// Its quota of completion queues
    #[arg(long, value_name = "N", value_parser = values::quota, allow_negative_numbers = true)]
    cqs: Option<u32>,
    /// Its quota of receive pools
    #[arg(long, value_name = "N", value_parser = values::quota, allow_negative_numbers = true)]
    pools: Option<u32>,
    /// The DMA reads that it may have in flight, 32 to 128 [a new adapter's default: 64]
    #[arg(long, value_name = "N", value_parser = values::read_tags, allow_negative_numbers = true)]
    read_tags: Option<u8>,
}

impl Settings {
    /// These, and for all that they leave out, `base`.
    pub fn over(&self, name: Option<&Name>, base: Draft) -> Draft {
        Draft {
            name: name.cloned().or(base.name),
            mac: self.mac.or(base.mac),
            vlan: self.vlan.or(base.vlan),
            address: self.address.or(base.address),
            quotas: Tables {
                vis: self.vis.or(base.quotas.vis),
                regions: self.regions.or(base.quotas.regions),
                cqs: self.cqs.or(base.quotas.cqs),
                pools: self.pools.or(base.quotas.pools),
            },
            read_tags: self.read_tags.or(base.read_tags),
            minimum: self.minimum.or(base.minimum),
            cap: self.cap.or(base.cap),
        }
    }
}
