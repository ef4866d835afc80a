//! The agent's settings file.

use std::path::Path;

use anyhow::Result;
use viaduct_driver::agent::{Route, TrafficClass};

use super::{Options, values};
use crate::settings::{self, Entry, Kind, Mistake};
use crate::simulation::values::{boolean, peer_timeout, time_scale};

const KIND: Kind = Kind {
    name: "settings file",
    example: "address = \"10.0.0.1/24\"",
    least: "for the defaults, write version = 1",
};
const KEYS: &str = "version, pci, address, gateway, mac, mtu, tap, fec, dscp, priority, ecn, \
    obey-pause, peer-timeout, group, socket, hosts, profiles and time-scale";

pub fn read(path: &Path) -> Result<Options> {
    Ok(KIND.read(path, |entries| parse(entries, path))?)
}

fn parse(entries: &[Entry], file: &Path) -> Result<Options, Mistake> {
    let (mut options, path) = (Options::default(), settings::path_beside(file));
    for entry in entries {
        match entry.key.as_str() {
            "pci" => options.pci = Some(entry.parse(str::parse)?),
            "address" => options.address = Some(entry.parse(values::address)?),
            "gateway" => options.gateway = Some(entry.parse(values::host)?),
            "mac" => options.mac = Some(entry.parse(values::mac)?),
            "mtu" => options.mtu = Some(entry.parse(values::mtu)?),
            "tap" => options.tap = Some(entry.parse(str::parse)?),
            "fec" => options.fec = Some(entry.parse(values::fec)?),
            "dscp" => options.dscp = Some(entry.parse(TrafficClass::parse_dscp)?),
            "priority" => options.priority = Some(entry.parse(TrafficClass::parse_priority)?),
            "ecn" => options.ecn = Some(entry.parse(boolean)?),
            "obey-pause" => options.obey_pause = Some(entry.parse(boolean)?),
            "peer-timeout" => options.peer_timeout = Some(entry.parse(peer_timeout)?),
            "group" => options.group = Some(entry.parse(values::group)?),
            "socket" => options.socket = Some(entry.parse(path)?),
            "hosts" => options.hosts = Some(entry.parse(path)?),
            "profiles" => options.profiles = Some(entry.parse(path)?),
            "time-scale" => options.time_scale = Some(entry.parse(time_scale)?),
            _ => return Err(entry.unknown(&format!("the keys are {KEYS}"))),
        }
        // The settings before this one agree, so any complaint is about this one.
        if let (Some((address, prefix)), gateway) = (options.address, options.gateway) {
            let agreed = Route { prefix, gateway }.check_gateway(address);
            agreed.map_err(|it| entry.mistake(it))?;
        }
    }
    Ok(options)
}
