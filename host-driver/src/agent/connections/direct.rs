//! Connecting with no handshake, from values that the clients have exchanged.

use std::time::Duration;

use viaduct_abi::commands::reserved;
use viaduct_abi::{Psn, ViNumber};

use super::{Connection, Manner, Peer, State};
use crate::addresses::GROUP_BIT;
use crate::agent::config::is_path_mtu;
use crate::agent::wire::cm::{self, NO_DATA};
use crate::agent::{Agent, Caller, LATER, Outcome};
use crate::protocol::{Answer, Refusal, Start, ViAddress};
use crate::{Device, Page};

/// The card's first ACK time-out.
const SHORTEST_TIMEOUT: Duration = Duration::from_nanos(4096 << cm::LOG_ACK_TIMEOUT);
/// It can be doubled this often.
const MAX_LOG_TIMEOUT: u8 = 15;
/// No packet is under way for this long.
const PACKET_LIFETIME: Duration = Duration::from_millis(10);
/// QPNs and PSNs are below this.
const NUMBERS: u32 = 1 << 24;
const MAC_ADDRESSES: u64 = 1 << 48;

impl<D: Device> Agent<D> {
    pub(in crate::agent) fn address(&mut self, page: Page, vi: ViNumber) -> Outcome {
        self.idle_vi(page, vi)?;
        Ok(Some(Answer::Address(ViAddress {
            host: self.card.address,
            mac: Some(self.card.mac),
            qpn: vi.0.into(),
            psn: self.connections.history.publish(vi).get(),
            mtu: self.card.mtu,
        })))
    }

    /// Frees the number of an idle VI, whose address then holds no more.
    pub(in crate::agent) fn free_vi(&mut self, vi: ViNumber) {
        self.connections.history.destroyed(vi);
        self.vis.give_back(vi.0);
    }

    pub(in crate::agent) fn connect_directly(
        &mut self,
        caller: Caller,
        start: Start,
        to: ViAddress,
        ack_timeout: Option<Duration>,
    ) -> Outcome {
        check_address(&to)?;
        let least = ack_timeout.unwrap_or_default();
        let log_timeout = (0..=MAX_LOG_TIMEOUT).find(|log| SHORTEST_TIMEOUT * (1 << log) >= least);
        let log_timeout = log_timeout.ok_or(Refusal::Invalid)?;
        let spec = self.idle_vi(caller.page, start.vi)?;
        let host = self.reachable(to.host)?;

        let connections = &mut self.connections;
        let is_neighbour = connections.neighbours.next_hop(host) == Some(host);
        let given = to.mac.filter(|_| is_neighbour && host != self.card.address);
        let mac = given.or(connections.neighbours.find(host));
        let (history, expected) = (&connections.history, Psn::new(to.psn));
        let is_reliable = spec.service.reliability.is_reliable();
        let is_safe = !history.could_take_stale(start.vi, host, expected, is_reliable);
        let peer = Peer {
            id: 0,
            qpn: to.qpn,
            psn: history.first_sent(start.vi),
            service: spec.service,
            // A slow peer may be a verbs program, which need serve only one Read at a time.
            is_foreign: !least.is_zero(),
            reads_served: 1,
            reads_issued: 0,
            log_timeout,
            data: NO_DATA,
        };
        let id = connections.add(Connection {
            manner: Manner::Direct,
            log_mtu: to.mtu.min(self.card.mtu).ilog2() as u8,
            mac,
            is_mac_given: given.is_some(),
            peer: Some(peer),
            ..Connection::new(State::Requesting(caller), caller.page, host)
        });
        self.attach(id, caller, start, spec);
        self.connections.get(id).psn = expected;
        if is_safe && mac.is_some() {
            self.start_vi(id, caller);
            return LATER;
        }
        self.connections.send_until_answered(id, None);
        if !is_safe {
            self.connections
                .rest(id, self.device.now() + PACKET_LIFETIME);
        }
        LATER
    }
}

fn check_address(address: &ViAddress) -> Result<(), Refusal> {
    let is_unicast = |mac| (1..MAC_ADDRESSES).contains(&mac) && mac & GROUP_BIT == 0;
    let is_sound = (reserved::FIRST_USER_VI.into()..NUMBERS).contains(&address.qpn)
        && address.psn < NUMBERS
        && is_path_mtu(address.mtu)
        && address.mac.is_none_or(is_unicast);
    is_sound.then_some(()).ok_or(Refusal::Invalid)
}
