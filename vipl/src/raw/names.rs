//! The name service. It runs in the caller's thread, so a slow resolver holds up nobody else.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use viaduct_driver::hosts::{HostsFile, host_name};
use viaduct_driver::protocol::{Answer, Call};

use super::session::answer;
use super::{Nic, lock};
use crate::error::{Error, Result};

/// Names the hosts file of a program that names none itself.
const VARIABLE: &str = "VIADUCT_HOSTS";

impl Nic {
    /// Reads the hosts file at `path`, or else the one that `VIADUCT_HOSTS` names, if any. It takes
    /// the place of any that was read before. Without this call, the first look-up does so.
    ///
    /// Each line holds an IPv4 address and its names, as in `/etc/hosts`.
    pub fn read_hosts(&self, path: Option<&Path>) -> Result<()> {
        let hosts = read(path)?;
        *lock(&self.hosts_file) = Some(hosts);
        Ok(())
    }

    /// Finds the address of a host, given a dotted address or a name in any letter case.
    ///
    /// It asks the [hosts file](Self::read_hosts), then the cluster, then the system's resolver.
    pub fn host_by_name(&self, name: &str) -> Result<Ipv4Addr> {
        self.card_by_name(name, 0)
    }

    /// The same, for a host that may have several cards.
    pub(crate) fn card_by_name(&self, name: &str, index: usize) -> Result<Ipv4Addr> {
        let mut addresses = self.addresses(name.trim())?;
        let mut seen = BTreeSet::new();
        addresses.retain(|address| seen.insert(*address));
        addresses.get(index).copied().ok_or(Error::UnknownHost)
    }

    /// Finds the name of a host, from the same sources in the same order.
    pub fn host_by_address(&self, address: Ipv4Addr) -> Result<String> {
        if let Some(name) = self.hosts_file()?.name(address) {
            return Ok(name);
        }
        match self.ask_cluster(Call::HostByAddress(address))? {
            Some((name, _)) => Ok(name),
            // No real host has an address that is set aside for examples.
            None if address.is_documentation() => Err(Error::UnknownHost),
            None => dns_lookup::lookup_addr(&address.into()).map_err(|_| Error::UnknownHost),
        }
    }

    fn addresses(&self, name: &str) -> Result<Vec<Ipv4Addr>> {
        if let Ok(address) = name.parse() {
            return Ok(vec![address]);
        }
        let name = host_name(name).ok_or(Error::UnknownHost)?;
        let listed = self.hosts_file()?.addresses(&name);
        if !listed.is_empty() {
            return Ok(listed);
        }
        match self.ask_cluster(Call::HostByName(name.clone()))? {
            Some((_, address)) => Ok(vec![address]),
            // A cluster that uses such names owns them, so a wrong number finds no stranger.
            None if is_node_name(&name) && self.cluster_has_node_names()? => Ok(Vec::new()),
            None => Ok(ask_system(&name)),
        }
    }

    fn cluster_has_node_names(&self) -> Result<bool> {
        Ok(self
            .ask_cluster(Call::HostByName("node0".into()))?
            .is_some())
    }

    fn ask_cluster(&self, call: Call) -> Result<Option<(String, Ipv4Addr)>> {
        match self.session.call(call) {
            Err(Error::UnknownHost) => Ok(None),
            host => Ok(answer!(host?, Answer::Host(name, address) => Some((name, address)))),
        }
    }

    fn hosts_file(&self) -> Result<Arc<HostsFile>> {
        if let Some(hosts) = &*lock(&self.hosts_file) {
            return Ok(hosts.clone());
        }
        let hosts = read(None)?;
        Ok(lock(&self.hosts_file).get_or_insert(hosts).clone())
    }
}

fn read(path: Option<&Path>) -> Result<Arc<HostsFile>> {
    let variable = std::env::var_os(VARIABLE).filter(|path| !path.is_empty());
    let variable = variable.map(PathBuf::from);
    let hosts = path.or(variable.as_deref()).map(HostsFile::read);
    let hosts = hosts.transpose().map_err(Error::HostsFile)?;
    Ok(Arc::new(hosts.unwrap_or_default()))
}

fn is_node_name(name: &str) -> bool {
    let number = name.strip_prefix("node");
    number.is_some_and(|number| number.parse::<u64>().is_ok())
}

fn ask_system(name: &str) -> Vec<Ipv4Addr> {
    // This top-level domain is reserved, so that no host is ever in it.
    if name.rsplit('.').next() == Some("invalid") {
        return Vec::new();
    }
    let addresses = dns_lookup::lookup_host(name).into_iter().flatten();
    let ours = addresses.filter_map(|address| match address {
        IpAddr::V4(address) => Some(address),
        IpAddr::V6(_) => None,
    });
    ours.collect()
}
