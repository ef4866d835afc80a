//! InfiniBand's connection management messages.

use std::net::Ipv4Addr;

use viaduct_abi::Psn;
use viaduct_abi::wire::{ipv4, roce};

use super::via::{Greeting, Receipt};
use super::{Field, Station};

/// How often a message is repeated before its sender gives up.
pub const RETRIES: u8 = 15;
/// The longest wait for an answer. Times are exponents: 4.096 µs times 2 to that power.
pub const LOG_LONGEST_WAIT: u8 = 16;
/// The most resends that a REQ can announce.
const TRANSPORT_RETRIES: u8 = 7;
/// The card's first ACK time-out, 65.5 µs.
const LOG_ACK_TIMEOUT: u8 = 4;
/// The RDMA Reads that each end may have under way.
const READS: u8 = 16;
/// The service that VIA listeners offer: "VI", in the locally administered range.
const VIA_SERVICE: u64 = 0x0200_0000_0000_5649;

const DATAGRAM_BYTES: usize = 256;
const HEADER_BYTES: usize = 24;

/// Why a connection is refused.
pub mod reason {
    pub const NO_RESOURCES: u16 = 3;
    pub const TIMEOUT: u16 = 4;
    /// "Unsupported request": two peers differ in their longest message.
    pub const OTHER_TRANSFER_SIZE: u16 = 5;
    pub const NO_LISTENER: u16 = 8;
    /// "Invalid transport service type": two peers differ in their reliability level.
    pub const OTHER_LEVEL: u16 = 9;
    pub const STALE: u16 = 10;
    pub const BAD_MTU: u16 = 26;
    pub const BY_APPLICATION: u16 = 28;
}

mod header {
    use super::Field;
    /// The base version, class, class version and method.
    pub const KIND: Field = Field::at(0, 4);
    pub const CM_SEND: u64 = 0x0107_0203;
    pub const TRANSACTION: Field = Field::at(8, 8);
    pub const ATTRIBUTE: Field = Field::at(16, 2);
}

// All other offsets count from the start of the body.
const SENDER_ID: Field = Field::at(0, 4);
const RECEIVER_ID: Field = Field::at(4, 4);

mod req {
    use super::Field;
    pub const ATTRIBUTE: u64 = 0x10;
    pub const SERVICE: Field = Field::at(8, 8);
    pub const GUID: Field = Field::at(16, 8);
    pub const QPN: Field = Field::at(32, 3);
    pub const READS_SERVED: Field = Field::at(35, 1);
    pub const READS_ISSUED: Field = Field::at(39, 1);
    pub const PEER_WAIT_AND_TRANSPORT: Field = Field::at(43, 1);
    pub const PSN: Field = Field::at(44, 3);
    pub const OWN_WAIT_AND_RETRIES: Field = Field::at(47, 1);
    pub const PARTITION_KEY: Field = Field::at(48, 2);
    pub const MTU_AND_RNR_RETRIES: Field = Field::at(50, 1);
    pub const CM_RETRIES: Field = Field::at(51, 1);
    pub const LIDS: Field = Field::at(52, 4);
    pub const GIDS: usize = 56;
    pub const HOP_LIMIT: Field = Field::at(93, 1);
    pub const ACK_TIMEOUT: Field = Field::at(95, 1);
    pub const PRIVATE: usize = 140;
    /// MTU code 1 stands for 2^8 bytes.
    pub const MTU_CODE_BIAS: u8 = 7;
    /// The transport service; 0 is the reliable connected one.
    pub const UNRELIABLE_CONNECTED: u8 = 1 << 1;
}

mod mra {
    use super::Field;
    pub const ATTRIBUTE: u64 = 0x11;
    pub const WAIT: Field = Field::at(9, 1);
}

mod rej {
    use super::Field;
    pub const ATTRIBUTE: u64 = 0x12;
    pub const REFUSED: Field = Field::at(8, 1);
    pub const REASON: Field = Field::at(10, 2);
}

mod rep {
    use super::Field;
    pub const ATTRIBUTE: u64 = 0x13;
    pub const QPN: Field = Field::at(12, 3);
    pub const PSN: Field = Field::at(20, 3);
    pub const READS_SERVED: Field = Field::at(24, 1);
    pub const READS_ISSUED: Field = Field::at(25, 1);
    pub const RNR_RETRIES: Field = Field::at(27, 1);
    pub const GUID: Field = Field::at(28, 8);
    pub const PRIVATE: usize = 36;
}

mod dreq {
    use super::Field;
    pub const ATTRIBUTE: u64 = 0x15;
    pub const QPN: Field = Field::at(8, 3);
    pub const PRIVATE: usize = 12;
}

mod drep {
    pub const ATTRIBUTE: u64 = 0x16;
    pub const PRIVATE: usize = 8;
}

const RTU_ATTRIBUTE: u64 = 0x14;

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
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct End {
    pub qpn: u32,
    /// The first PSN that it expects to receive.
    pub psn: Psn,
    /// `None` from a peer that does not speak VIA.
    pub greeting: Option<Greeting>,
}

/// What a message says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// REQ.
    Request { end: End, log_mtu: u8 },
    /// MRA: the request has arrived, and its answer will take a while.
    Patience,
    /// REJ, for one of [`reason`].
    Reject(Refused, u16),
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
        let end = |qpn: Field, psn: Field, private: usize, rnr: u64| End {
            qpn: qpn.get(bytes) as u32,
            psn: Psn::new(psn.get(bytes) as u32),
            greeting: Greeting::parse(&bytes[private..]).map(|mut it| {
                it.service.flow_control = rnr & 7 == 7;
                it
            }),
        };
        let body = match header::ATTRIBUTE.get(datagram) {
            req::ATTRIBUTE => {
                let mut end = end(
                    req::QPN,
                    req::PSN,
                    req::PRIVATE,
                    req::MTU_AND_RNR_RETRIES.get(bytes),
                );
                end.greeting
                    .take_if(|_| req::SERVICE.get(bytes) != VIA_SERVICE);
                let code = req::MTU_AND_RNR_RETRIES.get(bytes) as u8 >> 4;
                let log_mtu = code + req::MTU_CODE_BIAS;
                Body::Request { end, log_mtu }
            }
            mra::ATTRIBUTE => Body::Patience,
            rej::ATTRIBUTE => {
                let refused = match rej::REFUSED.get(bytes) >> 6 {
                    0 => Refused::Request,
                    1 => Refused::Reply,
                    _ => Refused::Nothing,
                };
                Body::Reject(refused, rej::REASON.get(bytes) as u16)
            }
            rep::ATTRIBUTE => Body::Reply(end(
                rep::QPN,
                rep::PSN,
                rep::PRIVATE,
                rep::RNR_RETRIES.get(bytes) >> 5,
            )),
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
        Some(Self {
            transaction: header::TRANSACTION.get(datagram),
            sender: SENDER_ID.get(bytes) as u32,
            receiver: RECEIVER_ID.get(bytes) as u32,
            body,
        })
    }

    pub(super) fn to_bytes(&self, from: Station, to: Ipv4Addr) -> [u8; DATAGRAM_BYTES] {
        let mut datagram = [0; DATAGRAM_BYTES];
        let bytes = &mut datagram[HEADER_BYTES..];
        SENDER_ID.set(bytes, self.sender);
        RECEIVER_ID.set(bytes, self.receiver);
        let attribute = match &self.body {
            Body::Request { end, log_mtu } => {
                write_request(bytes, end, *log_mtu, from, to);
                req::ATTRIBUTE
            }
            Body::Patience => {
                mra::WAIT.set(bytes, LOG_LONGEST_WAIT << 3);
                mra::ATTRIBUTE
            }
            Body::Reject(refused, reason) => {
                rej::REFUSED.set(bytes, (*refused as u8) << 6);
                rej::REASON.set(bytes, *reason);
                rej::ATTRIBUTE
            }
            Body::Reply(end) => {
                end.write(bytes, rep::QPN, rep::PSN, rep::PRIVATE);
                rep::READS_SERVED.set(bytes, end.reads());
                rep::READS_ISSUED.set(bytes, end.reads());
                rep::RNR_RETRIES.set(bytes, end.rnr_retries() << 5);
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

impl End {
    fn is_reliable(&self) -> bool {
        let greeting = self.greeting.as_ref();
        greeting.is_none_or(|greeting| greeting.service.reliability.is_reliable())
    }

    fn rnr_retries(&self) -> u8 {
        7 * u8::from(
            self.greeting
                .as_ref()
                .is_some_and(|it| it.service.flow_control),
        )
    }

    fn reads(&self) -> u8 {
        READS * u8::from(self.is_reliable())
    }

    fn write(&self, bytes: &mut [u8], qpn: Field, psn: Field, private: usize) {
        qpn.set(bytes, self.qpn);
        psn.set(bytes, self.psn.get());
        if let Some(greeting) = &self.greeting {
            greeting.write(&mut bytes[private..]);
        }
    }
}

fn write_request(bytes: &mut [u8], end: &End, log_mtu: u8, from: Station, to: Ipv4Addr) {
    end.write(bytes, req::QPN, req::PSN, req::PRIVATE);
    req::SERVICE.set(bytes, VIA_SERVICE);
    req::GUID.set(bytes, guid(from.mac));
    req::READS_SERVED.set(bytes, end.reads());
    req::READS_ISSUED.set(bytes, end.reads());
    let transport = req::UNRELIABLE_CONNECTED * u8::from(!end.is_reliable());
    req::PEER_WAIT_AND_TRANSPORT.set(bytes, LOG_LONGEST_WAIT << 3 | transport);
    req::OWN_WAIT_AND_RETRIES.set(bytes, LOG_LONGEST_WAIT << 3 | TRANSPORT_RETRIES);
    req::PARTITION_KEY.set(bytes, roce::PARTITION_KEY);
    req::MTU_AND_RNR_RETRIES.set(
        bytes,
        (log_mtu - req::MTU_CODE_BIAS) << 4 | end.rnr_retries(),
    );
    req::CM_RETRIES.set(bytes, RETRIES << 4);
    req::LIDS.set(bytes, u32::MAX);
    let gids = [from.ip, to].map(|ip| ip.to_ipv6_mapped().octets());
    bytes[req::GIDS..][..size_of_val(&gids)].copy_from_slice(gids.as_flattened());
    req::HOP_LIMIT.set(bytes, ipv4::TIME_TO_LIVE);
    req::ACK_TIMEOUT.set(bytes, LOG_ACK_TIMEOUT << 3);
}

/// The modified EUI-64 of a MAC address.
fn guid(mac: u64) -> u64 {
    (mac >> 24 ^ 0x02_0000) << 40 | 0xFFFE << 24 | mac & 0xFF_FFFF
}
