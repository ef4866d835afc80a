//! The names of the cluster's hosts. The rest of the name service is in the library.

use std::net::Ipv4Addr;

use crate::protocol::{Answer, HOSTS_PER_ANSWER, MAX_HOST_NAME_BYTES, Refusal};

/// Finds a host by its name in any letter case.
pub(super) fn by_name(hosts: &[(String, Ipv4Addr)], name: &str) -> Result<Answer, Refusal> {
    answer(
        hosts
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name)),
    )
}

/// Finds the first host that has this address.
pub(super) fn by_address(
    hosts: &[(String, Ipv4Addr)],
    address: Ipv4Addr,
) -> Result<Answer, Refusal> {
    answer(hosts.iter().find(|(_, known)| *known == address))
}

/// One answer's worth of addresses. The card's own is on the list even if it has no name.
pub(super) fn list(hosts: &[(String, Ipv4Addr)], own: Ipv4Addr, skip: u32) -> Answer {
    let named = hosts.iter().map(|host| host.1);
    let nameless = named.clone().all(|address| address != own).then_some(own);
    let rest = named.chain(nameless).skip(skip as usize);
    Answer::Hosts(rest.take(HOSTS_PER_ANSWER).collect())
}

fn answer(host: Option<&(String, Ipv4Addr)>) -> Result<Answer, Refusal> {
    let host = host.filter(|(name, _)| name.len() <= MAX_HOST_NAME_BYTES);
    let (name, address) = host.ok_or(Refusal::UnknownHost)?;
    Ok(Answer::Host(name.clone(), *address))
}
