//! The names of the cluster's hosts. The rest of the name service is in the library.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use crate::protocol::{Answer, HOSTS_PER_ANSWER, MAX_HOST_NAME_BYTES, Refusal};

/// Of hosts that share a name or an address, the first is found.
#[derive(Debug)]
pub(super) struct Names {
    hosts: Vec<(String, Ipv4Addr)>,
    /// Places in `hosts`, by the name in lower case.
    by_name: BTreeMap<String, usize>,
    by_address: BTreeMap<Ipv4Addr, usize>,
    /// The card's own address, if it has no name.
    nameless: Option<Ipv4Addr>,
}

impl Names {
    pub fn new(hosts: Vec<(String, Ipv4Addr)>, own: Ipv4Addr) -> Self {
        let (mut by_name, mut by_address) = (BTreeMap::new(), BTreeMap::new());
        for (place, (name, address)) in hosts.iter().enumerate().rev() {
            by_name.insert(name.to_ascii_lowercase(), place);
            by_address.insert(*address, place);
        }
        Self {
            nameless: (!by_address.contains_key(&own)).then_some(own),
            hosts,
            by_name,
            by_address,
        }
    }

    /// Finds a host by its name in any letter case.
    pub fn by_name(&self, name: &str) -> Result<Answer, Refusal> {
        self.answer(self.by_name.get(&name.to_ascii_lowercase()))
    }

    pub fn by_address(&self, address: Ipv4Addr) -> Result<Answer, Refusal> {
        self.answer(self.by_address.get(&address))
    }

    /// One answer's worth of addresses. The card's own is on the list even if it has no name.
    pub fn list(&self, skip: u32) -> Answer {
        let named = self.hosts.get(skip as usize..);
        let last = named.and(self.nameless);
        let rest = named.into_iter().flatten().map(|host| host.1).chain(last);
        Answer::Hosts(rest.take(HOSTS_PER_ANSWER).collect())
    }

    fn answer(&self, place: Option<&usize>) -> Result<Answer, Refusal> {
        let host = place.map(|place| &self.hosts[*place]);
        let host = host.filter(|(name, _)| name.len() <= MAX_HOST_NAME_BYTES);
        let (name, address) = host.ok_or(Refusal::UnknownHost)?;
        Ok(Answer::Host(name.clone(), *address))
    }
}
