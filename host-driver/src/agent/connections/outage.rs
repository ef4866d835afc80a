//! Which peers are left once the Ethernet link has gone down.
//!
//! Probes would take the whole peer time-out to show that. So the agent calls the roll by ARP at
//! once. Adapters of the same card answer without the link, and so does everybody once it is back.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::time::Duration;

use super::{Connections, State};
use crate::Device;
use crate::agent::Agent;
use crate::agent::wire::arp::Arp;
use crate::protocol::ConnectionId;

/// Before each call, and after the last.
const WAIT: Duration = Duration::from_millis(50);
const CALLS: u8 = 4;

#[derive(Debug, Default)]
pub(super) struct RollCall {
    /// The hosts and gateways that have not been heard since the link went down.
    silent: BTreeSet<Ipv4Addr>,
    calls: u8,
    due: Duration,
}

impl RollCall {
    pub fn deadline(&self) -> Option<Duration> {
        (!self.silent.is_empty()).then_some(self.due)
    }

    pub fn hear(&mut self, host: Ipv4Addr) {
        self.silent.remove(&host);
    }
}

impl Connections {
    /// Those that are established with other hosts, and whom ARP seeks for each.
    fn outward(&self) -> impl Iterator<Item = (ConnectionId, Ipv4Addr)> {
        let all = self.all.iter();
        all.filter(|(_, it)| matches!(it.state, State::Established) && it.host != self.own.ip)
            .map(|(id, it)| (*id, self.neighbours.sought(it.host)))
    }
}

impl<D: Device> Agent<D> {
    /// Says that the Ethernet link has gone down. The connections to hosts that stay out of reach
    /// for a quarter of a second then break.
    pub fn link_lost(&mut self) {
        self.connections.roll_call = RollCall {
            silent: self.connections.outward().map(|(_, host)| host).collect(),
            calls: 0,
            due: self.device.now() + WAIT,
        };
    }

    pub(in crate::agent) fn call_the_roll(&mut self) {
        let (own, roll_call) = (self.connections.own, &mut self.connections.roll_call);
        if (roll_call.deadline()).is_none_or(|due| due > self.device.now()) {
            return;
        }
        if roll_call.calls < CALLS {
            (roll_call.calls, roll_call.due) = (roll_call.calls + 1, self.device.now() + WAIT);
            for host in &roll_call.silent {
                self.port.send(Arp::request(own, *host).frame());
            }
            return;
        }
        let silent = std::mem::take(&mut roll_call.silent);
        let cut_off = (self.connections.outward()).filter(|(_, host)| silent.contains(host));
        self.sever(cut_off.map(|(id, _)| id).collect(), true);
    }
}
