//! InfiniBand's connection management messages.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddrV4};

use viaduct_abi::Psn;
use viaduct_abi::wire::{ipv4, roce};

use super::Station;
use super::layout::{
    RECEIVER_ID, RTU_ATTRIBUTE, SENDER_ID, drep, dreq, header, ip, mra, rej, rep, req,
};
use super::via::Receipt;
use crate::protocol::PORT_DATA_BYTES;

/// How often a message is repeated before its sender gives up.
pub const RETRIES: u8 = 15;
/// The longest wait for an answer. Times are exponents: 4.096 µs times 2 to that power.
pub const LOG_LONGEST_WAIT: u8 = 16;
/// The most resends that a REQ can announce.
const TRANSPORT_RETRIES: u8 = 7;
/// The card's first ACK time-out, 65.5 µs.
pub const LOG_ACK_TIMEOUT: u8 = 4;
/// The one for a peer that is no Viaduct card, and may answer in software: 268 ms.
pub const LOG_FOREIGN_ACK_TIMEOUT: u8 = 16;
/// The wait that an MRA asks for, 4.3 s. Linux waits that long between its remaining repeats.
const LOG_PATIENT_WAIT: u8 = 20;
/// The queue key by which agents know one another at a port: "VI", and a version. Connected
/// services make no use of that field.
const MARK: u64 = 0x5649_0100;
/// The RDMA Reads that each end may have under way.
pub const READS: u8 = 16;
/// The RNR retry count that means no limit. The card has only that and none, so it takes any count
/// but 0 for this.
const ENDLESS: u8 = 7;
/// The service that VIA listeners offer: "VI", in the locally administered range.
const VIA_SERVICE: u64 = 0x0200_0000_0000_5649;
/// With a port added, the service of a listener in the TCP port space of `rdma_cm`.
const PORT_SERVICE: u64 = 0x0106_0000;

pub(super) const DATAGRAM_BYTES: usize = 256;
pub(super) const HEADER_BYTES: usize = 24;
pub type Datagram = [u8; DATAGRAM_BYTES];

/// Why a connection is refused.
pub mod reason {
    pub const NO_RESOURCES: u16 = 3;
    pub const TIMEOUT: u16 = 4;
    /// "Unsupported request": two peers differ in their longest message.
    pub const OTHER_TRANSFER_SIZE: u16 = 5;
    pub const NO_LISTENER: u16 = 8;
    /// "Invalid transport service type": two peers differ in their reliability level, or the
    /// transport is neither RC nor UC.
    pub const OTHER_LEVEL: u16 = 9;
    pub const STALE: u16 = 10;
    pub const BAD_GID: u16 = 12;
    pub const BAD_MTU: u16 = 26;
    pub const BY_APPLICATION: u16 = 28;
    pub const BAD_CLASS_VERSION: u16 = 31;
}

/// The private data that is used: VIA's greeting, or the caller's own.
pub type Data = [u8; PORT_DATA_BYTES];
pub const NO_DATA: Data = [0; PORT_DATA_BYTES];

/// One management datagram.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub transaction: u64,
    /// The sender's communication ID.
    pub sender: u32,
    /// The receiver's, or 0 if the sender has not learnt it.
    pub receiver: u32,
    pub body: Body,
}

/// One end of a connection, as it announces itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct End {
    pub qpn: u32,
    /// The first PSN that it expects to receive.
    pub psn: Psn,
    /// The Reads and atomics that it serves at once.
    pub reads_served: u8,
    /// Those that it issues.
    pub reads_issued: u8,
    pub flow_control: bool,
    /// In a REQ, the ACK time-out to use. In a REP, how long an ACK may take.
    pub log_ack_wait: u8,
    /// It says that it is a Viaduct card, where there is no greeting to show that.
    pub is_marked: bool,
    pub data: Data,
}

/// What a REQ says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub end: End,
    pub log_mtu: u8,
    /// Linux's listener gives its packets this.
    pub dscp: u8,
    pub is_reliable: bool,
    pub target: Target,
}

/// Whom a REQ is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Its data is a greeting, which says.
    Via,
    /// The listener at this address, and the requester's own port.
    Port(SocketAddrV4, u16),
    /// Something that Viaduct does not have, and the reason with which it is refused.
    Unsupported(u16),
}

/// What a message says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// REQ.
    Request(Request),
    /// MRA: the request has arrived, and its answer will take a while.
    Patience,
    /// REJ, for one of [`reason`].
    Reject(Refused, u16, Data),
    /// REP.
    Reply(End),
    /// RTU.
    Ready,
    /// DREQ, with the receiver's queue pair. Only a reliable VI gives a receipt.
    Disconnect { qpn: u32, receipt: Option<Receipt> },
    /// DREP.
    Disconnected { receipt: Option<Receipt> },
}

/// What a REJ answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refused {
    Request = 0,
    Reply = 1,
    Nothing = 2,
}

impl Message {
    /// The answer to this message, for a receiver that keeps no record of it.
    pub fn answer(&self, body: Body) -> Self {
        Self {
            transaction: self.transaction,
            sender: self.receiver,
            receiver: self.sender,
            body,
        }
    }

    pub(super) fn parse(datagram: &[u8]) -> Option<Self> {
        if datagram.len() != DATAGRAM_BYTES || header::KIND.get(datagram) != header::CM_SEND {
            return None;
        }
        let bytes = &datagram[HEADER_BYTES..];
        let body = match header::ATTRIBUTE.get(datagram) {
            req::ATTRIBUTE => Body::Request(Request::parse(bytes)),
            mra::ATTRIBUTE => Body::Patience,
            rej::ATTRIBUTE => {
                let refused = match rej::REFUSED.get(bytes) >> 6 {
                    0 => Refused::Request,
                    1 => Refused::Reply,
                    _ => Refused::Nothing,
                };
                Body::Reject(
                    refused,
                    rej::REASON.get(bytes) as u16,
                    data_at(bytes, rej::PRIVATE),
                )
            }
            rep::ATTRIBUTE => Body::Reply(End {
                qpn: rep::QPN.get(bytes) as u32,
                psn: Psn::new(rep::PSN.get(bytes) as u32),
                reads_served: rep::READS_SERVED.get(bytes) as u8,
                reads_issued: rep::READS_ISSUED.get(bytes) as u8,
                flow_control: rep::RNR_RETRIES.get(bytes) as u8 >> 5 != 0,
                log_ack_wait: rep::ACK_DELAY.get(bytes) as u8 >> 3,
                is_marked: rep::QUEUE_KEY.get(bytes) == MARK,
                data: data_at(bytes, rep::PRIVATE),
            }),
            RTU_ATTRIBUTE => Body::Ready,
            dreq::ATTRIBUTE => Body::Disconnect {
                qpn: dreq::QPN.get(bytes) as u32,
                receipt: Receipt::parse(&bytes[dreq::PRIVATE..]),
            },
            drep::ATTRIBUTE => Body::Disconnected {
                receipt: Receipt::parse(&bytes[drep::PRIVATE..]),
            },
            _ => return None,
        };
        let receiver = match body {
            // Linux may put a vendor's number there.
            Body::Request(_) => 0,
            _ => RECEIVER_ID.get(bytes) as u32,
        };
        Some(Self {
            transaction: header::TRANSACTION.get(datagram),
            sender: SENDER_ID.get(bytes) as u32,
            receiver,
            body,
        })
    }

    pub(super) fn to_bytes(&self, from: Station, to: Ipv4Addr) -> Datagram {
        let mut datagram = [0; DATAGRAM_BYTES];
        let bytes = &mut datagram[HEADER_BYTES..];
        SENDER_ID.set(bytes, self.sender);
        RECEIVER_ID.set(bytes, self.receiver);
        let attribute = match &self.body {
            Body::Request(request) => {
                request.write(bytes, from, to);
                req::ATTRIBUTE
            }
            Body::Patience => {
                mra::WAIT.set(bytes, LOG_PATIENT_WAIT << 3);
                mra::ATTRIBUTE
            }
            Body::Reject(refused, reason, data) => {
                put(bytes, rej::PRIVATE, data);
                rej::REFUSED.set(bytes, (*refused as u8) << 6);
                rej::REASON.set(bytes, *reason);
                rej::ATTRIBUTE
            }
            Body::Reply(end) => {
                rep::QUEUE_KEY.set(bytes, MARK * u64::from(end.is_marked));
                rep::QPN.set(bytes, end.qpn);
                rep::PSN.set(bytes, end.psn.get());
                rep::READS_SERVED.set(bytes, end.reads_served);
                rep::READS_ISSUED.set(bytes, end.reads_issued);
                rep::ACK_DELAY.set(bytes, end.log_ack_wait << 3);
                rep::RNR_RETRIES.set(bytes, (ENDLESS * u8::from(end.flow_control)) << 5);
                put(bytes, rep::PRIVATE, &end.data);
                rep::GUID.set(bytes, guid(from.mac));
                rep::ATTRIBUTE
            }
            Body::Ready => RTU_ATTRIBUTE,
            Body::Disconnect { qpn, receipt } => {
                dreq::QPN.set(bytes, *qpn);
                receipt.inspect(|receipt| receipt.write(&mut bytes[dreq::PRIVATE..]));
                dreq::ATTRIBUTE
            }
            Body::Disconnected { receipt } => {
                receipt.inspect(|receipt| receipt.write(&mut bytes[drep::PRIVATE..]));
                drep::ATTRIBUTE
            }
        };
        header::KIND.set(&mut datagram, header::CM_SEND);
        header::TRANSACTION.set(&mut datagram, self.transaction);
        header::ATTRIBUTE.set(&mut datagram, attribute);
        datagram
    }
}

impl Request {
    fn parse(bytes: &[u8]) -> Self {
        let (service, prefix) = (req::SERVICE.get(bytes), &bytes[req::PRIVATE..]);
        let transport = req::PEER_WAIT_AND_TRANSPORT.get(bytes) as u8 & req::TRANSPORT_MASK;
        let is_ipv4 = ip::VERSIONS.get(prefix) & ip::VERSIONS_MASK == ip::IPV4;
        let gids = bytes[req::GIDS..].as_chunks::<16>().0.iter().take(2);
        let mut hosts = gids.map(|gid| Ipv6Addr::from(*gid).to_ipv4_mapped());
        let target = match u16::try_from(service ^ PORT_SERVICE) {
            _ if transport > req::UNRELIABLE_CONNECTED => Target::Unsupported(reason::OTHER_LEVEL),
            _ if hosts.any(|host| host.is_none()) => Target::Unsupported(reason::BAD_GID),
            _ if service == VIA_SERVICE => Target::Via,
            Ok(port) if is_ipv4 => {
                let host = Ipv4Addr::from_bits(ip::DESTINATION.get(prefix) as u32);
                Target::Port(
                    SocketAddrV4::new(host, port),
                    ip::SOURCE_PORT.get(prefix) as u16,
                )
            }
            // To the CM that header is private data, so its reader counts as the application.
            Ok(_) => Target::Unsupported(reason::BY_APPLICATION),
            Err(_) => Target::Unsupported(reason::NO_LISTENER),
        };
        let mtu_and_retries = req::MTU_AND_RNR_RETRIES.get(bytes) as u8;
        Self {
            end: End {
                qpn: req::QPN.get(bytes) as u32,
                psn: Psn::new(req::PSN.get(bytes) as u32),
                reads_served: req::READS_SERVED.get(bytes) as u8,
                reads_issued: req::READS_ISSUED.get(bytes) as u8,
                flow_control: mtu_and_retries & ENDLESS != 0,
                log_ack_wait: req::ACK_TIMEOUT.get(bytes) as u8 >> 3,
                is_marked: req::QUEUE_KEY.get(bytes) == MARK,
                data: data_at(bytes, target.data_offset()),
            },
            log_mtu: (mtu_and_retries >> 4) + req::MTU_CODE_BIAS,
            dscp: req::TRAFFIC_CLASS.get(bytes) as u8 >> 2,
            is_reliable: transport == 0,
            target,
        }
    }

    fn write(&self, bytes: &mut [u8], from: Station, to: Ipv4Addr) {
        let end = &self.end;
        match self.target {
            Target::Via => req::SERVICE.set(bytes, VIA_SERVICE),
            Target::Port(listener, own_port) => {
                req::SERVICE.set(bytes, PORT_SERVICE | u64::from(listener.port()));
                let prefix = &mut bytes[req::PRIVATE..];
                ip::VERSIONS.set(prefix, ip::IPV4);
                ip::SOURCE_PORT.set(prefix, own_port);
                ip::SOURCE.set(prefix, from.ip.to_bits());
                ip::DESTINATION.set(prefix, listener.ip().to_bits());
            }
            Target::Unsupported(_) => {}
        }
        put(bytes, self.target.data_offset(), &end.data);
        req::GUID.set(bytes, guid(from.mac));
        req::QUEUE_KEY.set(bytes, MARK * u64::from(end.is_marked));
        req::QPN.set(bytes, end.qpn);
        req::PSN.set(bytes, end.psn.get());
        req::READS_SERVED.set(bytes, end.reads_served);
        req::READS_ISSUED.set(bytes, end.reads_issued);
        let transport = req::UNRELIABLE_CONNECTED * u8::from(!self.is_reliable);
        req::PEER_WAIT_AND_TRANSPORT.set(bytes, LOG_LONGEST_WAIT << 3 | transport);
        req::OWN_WAIT_AND_RETRIES.set(bytes, LOG_LONGEST_WAIT << 3 | TRANSPORT_RETRIES);
        req::PARTITION_KEY.set(bytes, roce::PARTITION_KEY);
        let rnr_retries = ENDLESS * u8::from(end.flow_control);
        req::MTU_AND_RNR_RETRIES.set(
            bytes,
            (self.log_mtu - req::MTU_CODE_BIAS) << 4 | rnr_retries,
        );
        req::CM_RETRIES.set(bytes, RETRIES << 4);
        req::LIDS.set(bytes, u32::MAX);
        let gids = [from.ip, to].map(|ip| ip.to_ipv6_mapped().octets());
        put(bytes, req::GIDS, gids.as_flattened());
        req::TRAFFIC_CLASS.set(bytes, self.dscp << 2);
        req::HOP_LIMIT.set(bytes, ipv4::TIME_TO_LIVE);
        req::ACK_TIMEOUT.set(bytes, end.log_ack_wait << 3);
    }
}

impl Target {
    fn data_offset(self) -> usize {
        match self {
            Self::Port(..) => req::PRIVATE + ip::BYTES,
            Self::Via | Self::Unsupported(_) => req::PRIVATE,
        }
    }
}

fn data_at(bytes: &[u8], offset: usize) -> Data {
    std::array::from_fn(|index| bytes[offset + index])
}

fn put(bytes: &mut [u8], offset: usize, part: &[u8]) {
    bytes[offset..][..part.len()].copy_from_slice(part);
}

/// The modified EUI-64 of a MAC address.
fn guid(mac: u64) -> u64 {
    (mac >> 24 ^ 0x02_0000) << 40 | 0xFFFE << 24 | mac & 0xFF_FFFF
}
