//! Giving a connection its VI, and starting that.

use viaduct_abi::Psn;
use viaduct_abi::commands::{ViSetup, level, reserved};

use super::{Manner, State};
use crate::Device;
use crate::agent::commands::Command;
use crate::agent::wire::cm::{self, Body};
use crate::agent::{Agent, Caller, Then};
use crate::protocol::{ConnectionId, RETRY_LIMIT, Refusal, Reliability, Start, ViSpec};

impl<D: Device> Agent<D> {
    /// Gives an idle VI to a connection.
    pub(super) fn attach(&mut self, id: ConnectionId, maker: Caller, start: Start, spec: ViSpec) {
        let connections = &mut self.connections;
        let psn = connections.history.first_expected(start.vi);
        let psn = psn.unwrap_or_else(|| Psn::new(connections.random.u32(..)));
        connections.by_vi.insert(start.vi, id);
        connections.by_maker.insert(maker, id);
        let connection = connections.get(id);
        connection.maker = Some(maker);
        connection.local = Some((start, spec));
        connection.psn = psn;
        let client = self.client(maker.page);
        client.connections += 1;
        if let Some(vi) = client.vis.get_mut(&start.vi) {
            vi.connection = Some(id);
            vi.wreck = None;
        }
    }

    /// Takes from a connection its VI, which the card is not running.
    pub(super) fn detach(&mut self, id: ConnectionId) {
        self.unwatch(id);
        let connection = self.connections.get(id);
        let page = connection.page;
        let Some(((start, _), maker)) = connection.local.take().zip(connection.maker) else {
            return;
        };
        self.connections.by_vi.remove(&start.vi);
        if self.connections.by_maker.get(&maker) == Some(&id) {
            self.connections.by_maker.remove(&maker);
        }
        let client = self.client(page);
        client.connections -= 1;
        if let Some(vi) = client.vis.get_mut(&start.vi) {
            vi.connection = None;
        }
        self.go_on_closing(page);
    }

    /// Starts the VI of a connection that knows both its ends.
    pub(super) fn start_vi(&mut self, id: ConnectionId, caller: Caller) {
        self.connections.stop_repeating(id);
        self.connections.stop_seeking(id);
        self.watch(id);
        let connection = self.connections.get(id);
        connection.state = State::Starting(caller);
        let (start, spec) = connection.local.expect("the connection has a VI");
        let (peer, mac) = (connection.peer.zip(connection.mac)).expect("the peer has spoken");
        let receive_ring = spec.receive.ring.unwrap_or(spec.send.ring);
        let setup = ViSetup {
            send_ring: spec.send.ring.iova.0,
            receive_ring: receive_ring.iova.0,
            send_index: start.send_index,
            receive_index: start.receive_index,
            send_cq: spec.send.cq.map_or(reserved::NO_CQ, |cq| cq.0),
            receive_cq: spec.receive.cq.map_or(reserved::NO_CQ, |cq| cq.0),
            peer_mac: mac,
            tag: spec.tag.0,
            peer_ip: connection.host.to_bits(),
            peer_qpn: peer.qpn,
            log_send_depth: spec.send.ring.log_depth,
            log_receive_depth: receive_ring.log_depth,
            send_psn: peer.psn.get(),
            page: connection.page.0,
            remote_write: spec.service.remote_write,
            remote_read: spec.service.remote_read,
            receive_psn: connection.psn.get(),
            log_mtu: connection.log_mtu,
            retry_limit: RETRY_LIMIT,
            max_transfer: spec.service.max_transfer,
            log_timeout: peer.log_timeout,
            level: match spec.service.reliability {
                Reliability::Unreliable => level::UNRELIABLE,
                Reliability::Delivery => level::DELIVERY,
                Reliability::Reception => level::RECEPTION,
            },
            flow_control: connection.has_flow_control(),
            remote_atomic: spec.service.remote_atomic,
            no_receive_queue: spec.receive.ring.is_none(),
            has_pool: spec.receive.pool.is_some(),
            pool: spec.receive.pool.map_or(0, |pool| pool.0 as u8),
            read_limit: match peer.is_foreign {
                // To the card 0 is no limit. A peer that serves none refuses the first itself.
                true => peer.reads_served.clamp(1, cm::READS),
                false => 0,
            },
            single_nak: peer.is_foreign,
            ..ViSetup::default()
        };
        self.submit(Command::StartVi(start.vi.0, setup), Then::ViStarted(id));
    }

    pub(in crate::agent) fn vi_started(&mut self, id: ConnectionId, accepted: bool) {
        let connection = self.connections.get(id);
        let State::Starting(caller) = connection.state else {
            return;
        };
        if !accepted {
            self.abort(id, Refusal::Invalid, cm::reason::NO_RESOURCES);
        } else if connection.requester {
            connection.state = State::Established;
            let outcome = connection.outcome(self.card.address);
            let early_fault = connection.vi().zip(connection.early_fault);
            if connection.manner != Manner::Direct {
                self.send(id, Body::Ready);
            }
            self.reply(caller, Ok(outcome));
            if let Some((vi, fault)) = early_fault {
                self.vi_failed(vi, fault);
            }
        } else {
            connection.state = State::Replying(caller);
            let reply = connection.message(id, connection.reply());
            self.connections.send_until_answered(id, Some(reply));
        }
    }

    /// Completes an accept, upon the RTU or any other sign that the requester has the REP.
    pub(super) fn confirm(&mut self, id: ConnectionId) {
        let connection = self.connections.get(id);
        if let State::Replying(caller) = connection.state {
            connection.state = State::Established;
            let answer = connection.outcome(self.card.address);
            self.connections.stop_repeating(id);
            self.reply(caller, Ok(answer));
        }
    }
}
