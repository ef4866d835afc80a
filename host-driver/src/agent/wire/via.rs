//! What VIA adds to a REQ or a REP, in 56 bytes of their private data.

use super::Field;
use crate::protocol::{MAX_DISCRIMINATOR_BYTES, Reliability, Service};

/// "VI" and the version of this format.
const MAGIC: Field = Field::at(0, 3);
const VERSION_1: u64 = 0x56_4901;
const RELIABILITY: Field = Field::at(3, 1);
const FLAGS: Field = Field::at(4, 1);
const REMOTE_WRITE: u64 = 1;
const REMOTE_READ: u64 = 2;
const MAX_TRANSFER: Field = Field::at(8, 4);
/// The length and the offset of each discriminator.
const OWN: (Field, usize) = (Field::at(5, 1), 16);
const SOUGHT: (Field, usize) = (Field::at(6, 1), 36);

/// A VI's attributes, and in a request the two discriminators.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Greeting {
    pub service: Service,
    /// The sender's discriminator.
    pub own: Vec<u8>,
    /// The one that a listener must wait on.
    pub sought: Vec<u8>,
}

impl Greeting {
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let flags = FLAGS.get(bytes);
        if MAGIC.get(bytes) != VERSION_1 || flags & !(REMOTE_WRITE | REMOTE_READ) != 0 {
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
        };
        Some(Self {
            service,
            own: discriminator(OWN)?,
            sought: discriminator(SOUGHT)?,
        })
    }

    pub(super) fn write(&self, bytes: &mut [u8]) {
        let write = u64::from(self.service.remote_write) * REMOTE_WRITE;
        let read = u64::from(self.service.remote_read) * REMOTE_READ;
        MAGIC.set(bytes, VERSION_1);
        RELIABILITY.set(bytes, self.service.reliability as u8);
        FLAGS.set(bytes, write | read);
        MAX_TRANSFER.set(bytes, self.service.max_transfer);
        for ((length, offset), discriminator) in [(OWN, &self.own), (SOUGHT, &self.sought)] {
            length.set(bytes, discriminator.len() as u8);
            bytes[offset..][..discriminator.len()].copy_from_slice(discriminator);
        }
    }
}
