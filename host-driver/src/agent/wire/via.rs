//! What VIA adds to connection management messages, in their private data.

use viaduct_abi::Psn;

use super::Field;
use super::cm::{Data, End, NO_DATA};
use crate::protocol::{Denial, MAX_DISCRIMINATOR_BYTES, Reliability, Service};

/// "VI" and the version of this format.
const MAGIC: Field = Field::at(0, 3);
const VERSION_1: u64 = 0x56_4901;
const RELIABILITY: Field = Field::at(3, 1);
const FLAGS: Field = Field::at(4, 1);
const REMOTE_WRITE: u64 = 1;
const REMOTE_READ: u64 = 2;
const PEER_TO_PEER: u64 = 4;
const REMOTE_ATOMIC: u64 = 8;
const MAX_TRANSFER: Field = Field::at(8, 4);
/// The length and the offset of each discriminator.
const OWN: (Field, usize) = (Field::at(5, 1), 16);
const SOUGHT: (Field, usize) = (Field::at(6, 1), 36);

/// The fields of a receipt.
const RECEIVED: Field = Field::at(3, 3);
const DENIED: Field = Field::at(6, 1);

/// In a DREQ or DREP, what the last ACK or NAK of its sender's VI said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    /// Every Send and Write before this has been carried out.
    pub psn: Psn,
    /// What was refused after those.
    pub denial: Option<Denial>,
}

impl Receipt {
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let mut denials =
            [Denial::Receive, Denial::Write, Denial::Read, Denial::Atomic].into_iter();
        (MAGIC.get(bytes) == VERSION_1).then(|| Self {
            psn: Psn::new(RECEIVED.get(bytes) as u32),
            denial: denials.find(|denial| *denial as u64 == DENIED.get(bytes)),
        })
    }

    pub(super) fn write(&self, bytes: &mut [u8]) {
        MAGIC.set(bytes, VERSION_1);
        RECEIVED.set(bytes, self.psn.get());
        DENIED.set(bytes, self.denial.map_or(0, |denial| denial as u8));
    }
}

/// A VI's attributes, and in a request the two discriminators: 56 bytes of a REQ or a REP.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Greeting {
    pub service: Service,
    /// The request is for a peer's request, and not for a listener.
    pub peer_to_peer: bool,
    /// The sender's discriminator.
    pub own: Vec<u8>,
    /// The one that a listener must wait on.
    pub sought: Vec<u8>,
}

impl Greeting {
    /// The greeting of an end that speaks VIA.
    pub fn of(end: &End) -> Option<Self> {
        let bytes = &end.data[..];
        let flags = FLAGS.get(bytes);
        if MAGIC.get(bytes) != VERSION_1
            || flags & !(REMOTE_WRITE | REMOTE_READ | PEER_TO_PEER | REMOTE_ATOMIC) != 0
        {
            return None;
        }
        let discriminator = |(length, offset): (Field, usize)| {
            let room = &bytes[offset..][..MAX_DISCRIMINATOR_BYTES];
            room.get(..length.get(bytes) as usize).map(Vec::from)
        };
        let service = Service {
            reliability: Reliability::from_bit(RELIABILITY.get(bytes) as u16)?,
            max_transfer: MAX_TRANSFER.get(bytes) as u32,
            remote_write: flags & REMOTE_WRITE != 0,
            remote_read: flags & REMOTE_READ != 0,
            remote_atomic: flags & REMOTE_ATOMIC != 0,
            flow_control: end.flow_control,
        };
        Some(Self {
            service,
            peer_to_peer: flags & PEER_TO_PEER != 0,
            own: discriminator(OWN)?,
            sought: discriminator(SOUGHT)?,
        })
    }

    /// All but flow control, for which InfiniBand has a field.
    pub fn to_data(&self) -> Data {
        let mut data = NO_DATA;
        let bytes = &mut data[..];
        let write = u64::from(self.service.remote_write) * REMOTE_WRITE;
        let read = u64::from(self.service.remote_read) * REMOTE_READ;
        let peer = u64::from(self.peer_to_peer) * PEER_TO_PEER;
        let atomic = u64::from(self.service.remote_atomic) * REMOTE_ATOMIC;
        MAGIC.set(bytes, VERSION_1);
        RELIABILITY.set(bytes, self.service.reliability as u8);
        FLAGS.set(bytes, write | read | peer | atomic);
        MAX_TRANSFER.set(bytes, self.service.max_transfer);
        for ((length, offset), discriminator) in [(OWN, &self.own), (SOUGHT, &self.sought)] {
            length.set(bytes, discriminator.len() as u8);
            bytes[offset..][..discriminator.len()].copy_from_slice(discriminator);
        }
        data
    }
}
