//! The record of one connection, or of an attempt at one.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use viaduct_abi::{Psn, ViNumber};

use super::repeats::Repeat;
use super::stopping::Ending;
use super::{Aim, Errand};
use crate::Page;
use crate::agent::Caller;
use crate::agent::wire::Station;
use crate::agent::wire::cm::{self, Body, Data, End, NO_DATA, Target};
use crate::agent::wire::via::{Greeting, Receipt};
use crate::protocol::{Answer, ConnectionId, Denial, PortPeer, Service, Start, ViSpec};

#[derive(Debug)]
pub(super) struct Connection {
    pub state: State,
    pub page: Page,
    /// Whether this end's REQ is the one that counts.
    pub requester: bool,
    pub manner: Manner,
    /// What its client asked for, if it began as a REQ.
    pub errand: Option<Errand>,
    /// The call that gave it its VI.
    pub maker: Option<Caller>,
    /// What the listener on a port answers.
    pub data: Data,
    /// Its time ran out too late to call it off. Should it fail, it is not made again.
    pub overdue: bool,
    pub transaction: u64,
    pub log_mtu: u8,
    /// The first PSN to expect, once it has a VI.
    pub psn: Psn,
    /// What the VI's faults suggest that it refused, should it turn out to have stopped receiving.
    pub denial: Option<Denial>,
    /// A fault that the card reported before it said that the VI had started.
    pub early_fault: Option<u8>,
    /// What the peer is told at the end.
    pub receipt: Option<Receipt>,
    /// `None` until it is accepted.
    pub local: Option<(Start, ViSpec)>,
    pub host: Ipv4Addr,
    /// `None` until ARP has found it.
    pub mac: Option<u64>,
    /// Its client gave that, so nothing shows that the host answers ARP.
    pub is_mac_given: bool,
    /// `None` until the peer's REQ or REP has been taken up.
    pub peer: Option<Peer>,
    pub repeat: Option<Repeat>,
    /// The time by which its warnings so far would have been due, had they been spread out.
    pub warned_until: Duration,
}

/// How a connection is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Manner {
    Via,
    /// Between these two ports.
    Port {
        local: u16,
        remote: u16,
    },
    /// No message is sent for it, and none is taken.
    Direct,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Peer {
    /// Its communication ID.
    pub id: u32,
    pub qpn: u32,
    /// The first PSN that it expects.
    pub psn: Psn,
    pub service: Service,
    /// It is not known to be a Viaduct card. So it may be slow, gives no receipt, may spend a
    /// retry on each NAK, and holds the card to the Reads that it has agreed to serve.
    pub is_foreign: bool,
    pub reads_served: u8,
    pub reads_issued: u8,
    /// How long its ACKs may take, in the card's terms.
    pub log_timeout: u8,
    pub data: Data,
}

impl Peer {
    pub fn new(id: u32, end: &End, service: Service) -> Self {
        Self {
            id,
            qpn: end.qpn,
            psn: end.psn,
            service,
            is_foreign: false,
            reads_served: end.reads_served,
            reads_issued: end.reads_issued,
            log_timeout: 0,
            data: end.data,
        }
    }
}

#[derive(Debug)]
pub(super) enum State {
    /// The REQ is being repeated, or a direct connection waits for ARP or for old packets to die.
    Requesting(Caller),
    /// A listener has the request, and has yet to accept or reject it.
    Offered,
    /// The card is starting the VI.
    Starting(Caller),
    /// The VI runs, and the REP is being repeated.
    Replying(Caller),
    Established,
    /// The VI is on its way to being stopped.
    Ending(Ending),
    /// The VI is free again, and the DREQ is being repeated.
    Closing,
}

impl Connection {
    pub fn new(state: State, page: Page, host: Ipv4Addr) -> Self {
        Self {
            requester: matches!(state, State::Requesting(_)),
            state,
            page,
            manner: Manner::Via,
            errand: None,
            maker: None,
            data: NO_DATA,
            overdue: false,
            transaction: 0,
            log_mtu: 0,
            psn: Psn::default(),
            receipt: None,
            denial: None,
            early_fault: None,
            local: None,
            host,
            mac: None,
            is_mac_given: false,
            peer: None,
            repeat: None,
            warned_until: Duration::ZERO,
        }
    }

    pub fn message(&self, id: ConnectionId, body: Body) -> cm::Message {
        cm::Message {
            transaction: self.transaction,
            sender: id.0,
            receiver: self.peer.map_or(0, |peer| peer.id),
            body,
        }
    }

    pub fn vi(&self) -> Option<ViNumber> {
        self.local.map(|(start, _)| start.vi)
    }

    /// Whether it has a VI whose packets are acknowledged.
    pub fn is_reliable(&self) -> bool {
        let reliable = |(_, spec): (_, ViSpec)| spec.service.reliability.is_reliable();
        self.local.is_some_and(reliable)
    }

    /// Where its messages go, once that is known.
    pub fn station(&self) -> Option<Station> {
        self.mac.map(|mac| Station { mac, ip: self.host })
    }

    /// Whether either end has asked for flow control.
    pub fn has_flow_control(&self) -> bool {
        let own = self
            .local
            .is_some_and(|(_, spec)| spec.service.flow_control);
        own || self.is_reliable() && self.peer.is_some_and(|peer| peer.service.flow_control)
    }

    pub fn is_foreign(&self) -> bool {
        self.peer.is_some_and(|peer| peer.is_foreign)
    }

    /// Who waits for it to be made.
    pub fn caller(&self) -> Option<Caller> {
        match self.state {
            State::Requesting(caller) | State::Starting(caller) | State::Replying(caller) => {
                Some(caller)
            }
            State::Ending(ref ending) => ending.retry,
            State::Offered | State::Established | State::Closing => None,
        }
    }

    /// The REQ for an errand.
    pub fn request(&self, aim: &Aim, dscp: u8) -> Body {
        let peer_to_peer = matches!(aim, Aim::Peer { .. });
        let end = match aim {
            Aim::Listener { own, sought } | Aim::Peer { own, sought } => End {
                log_ack_wait: cm::LOG_ACK_TIMEOUT,
                ..self.greet(peer_to_peer, own, sought)
            },
            // Anyone may listen there, and only another agent will heed the mark.
            Aim::Port(_, data) => End {
                is_marked: true,
                ..self.end_for_strangers(*data)
            },
        };
        Body::Request(cm::Request {
            end,
            log_mtu: self.log_mtu,
            dscp,
            is_reliable: self.is_reliable(),
            target: match self.manner {
                Manner::Port { local, remote } => {
                    Target::Port(SocketAddrV4::new(self.host, remote), local)
                }
                _ => Target::Via,
            },
        })
    }

    /// The REP. A foreign requester takes all its terms from that, so it gives those agreed.
    pub fn reply(&self) -> Body {
        let (Manner::Port { .. }, Some(peer)) = (self.manner, self.peer) else {
            return Body::Reply(self.greet(false, &[], &[]));
        };
        let offer = match peer.is_foreign {
            true => self.end_for_strangers(self.data),
            false => self.end(self.data),
        };
        Body::Reply(End {
            reads_served: peer.reads_issued.min(offer.reads_served),
            reads_issued: peer.reads_served.min(offer.reads_issued),
            flow_control: self.has_flow_control(),
            is_marked: !peer.is_foreign,
            ..offer
        })
    }

    /// The terms for a peer that may be foreign. The card can repeat only a VI's latest atomic, and
    /// the CM has one number for Reads and atomics, so a VI that allows atomics serves one at a time.
    fn end_for_strangers(&self, data: Data) -> End {
        let (_, spec) = self.local.expect("the connection has a VI");
        let end = self.end(data);
        End {
            reads_served: match spec.service.remote_atomic {
                true => 1,
                false => end.reads_served,
            },
            log_ack_wait: cm::LOG_FOREIGN_ACK_TIMEOUT,
            ..end
        }
    }

    fn greet(&self, peer_to_peer: bool, own: &[u8], sought: &[u8]) -> End {
        let (_, ViSpec { service, .. }) = self.local.expect("the connection has a VI");
        let (own, sought) = (own.into(), sought.into());
        self.end(
            Greeting {
                service,
                peer_to_peer,
                own,
                sought,
            }
            .to_data(),
        )
    }

    fn end(&self, data: Data) -> End {
        let (start, spec) = self.local.expect("the connection has a VI");
        let reads = cm::READS * u8::from(self.is_reliable());
        End {
            qpn: start.vi.0.into(),
            psn: self.psn,
            reads_served: reads,
            reads_issued: reads,
            flow_control: spec.service.flow_control,
            log_ack_wait: 0,
            is_marked: false,
            data,
        }
    }

    /// What the call that made it gives, once both ends can receive.
    pub fn outcome(&self, own: Ipv4Addr) -> Answer {
        let Peer { service, data, .. } = self.peer.expect("the peer has spoken");
        match self.manner {
            Manner::Via if self.errand.is_some() => Answer::Connected(service),
            Manner::Port { local, remote } if self.requester => Answer::Accepted(PortPeer {
                local: SocketAddrV4::new(own, local),
                remote: SocketAddrV4::new(self.host, remote),
                service,
                data: data.into(),
            }),
            _ => Answer::Done,
        }
    }
}
