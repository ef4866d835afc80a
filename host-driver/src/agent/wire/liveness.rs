//! The probe that asks whether a host lives and still has its connections, and the echo to it.
//!
//! A probe is a Get in a vendor's class. InfiniBand has a host that does not know it answer
//! "unsupported", which shows that it lives just as well.

use viaduct_abi::Psn;

use super::Field;
use super::cm::{DATAGRAM_BYTES, Datagram, HEADER_BYTES};
use super::layout::header;

/// The base version, a vendor's class, its version, and no method yet.
const KIND: u64 = 0x010F_0100;
/// "VI".
const ATTRIBUTE: u64 = 0x5649;
const DIGEST: Field = Field::at(HEADER_BYTES, 8);
const COUNT: Field = Field::at(HEADER_BYTES + 8, 1);
const FORGOTTEN: Field = Field::at(HEADER_BYTES + 10, 2);
const LIST_OFFSET: usize = HEADER_BYTES + 16;
const ENTRY_BYTES: usize = 16;
/// The most connections that one probe asks about.
pub const MOST_ASKED: usize = (DATAGRAM_BYTES - LIST_OFFSET) / ENTRY_BYTES;

/// What both hosts know one end of a connection by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(pub u64);

impl Name {
    const DIRECT: u64 = 1 << 48;

    /// That of an end with this communication ID.
    pub fn of_id(id: u32) -> Self {
        Self(id.into())
    }

    /// That of an end which had no handshake, by its QPN and the first PSN that it sent.
    pub fn of_address(qpn: u32, psn: Psn) -> Self {
        Self(Self::DIRECT | u64::from(qpn) << 24 | u64::from(psn.get()))
    }

    pub fn id(self) -> Option<u32> {
        self.0.try_into().ok()
    }

    pub fn address(self) -> Option<(u32, Psn)> {
        let low = |bits: u64| bits as u32 & 0xFF_FFFF;
        (self.0 >> 48 == 1).then(|| (low(self.0 >> 24), Psn::new(low(self.0))))
    }
}

/// A connection, as a probe names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ends {
    pub prober: Name,
    pub probed: Name,
}

impl Ends {
    /// What it adds to a digest, modulo 2^64. IDs count up, so their plain sums would often agree.
    pub fn weight(self) -> u64 {
        self.prober.0.wrapping_mul(self.probed.0 << 1 | 1)
    }

    pub fn reversed(self) -> Self {
        Self {
            prober: self.probed,
            probed: self.prober,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    pub transaction: u64,
    /// At most [`MOST_ASKED`], and none unless the two hosts' digests have differed.
    pub asked: Vec<Ends>,
}

/// The answer to a probe, which it repeats.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Echo {
    pub probe: Probe,
    /// `None` from a host that does not know what a probe is.
    pub findings: Option<Findings>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Findings {
    /// The sum of the weights of its connections with the prober.
    pub digest: u64,
    /// A bit for each that was asked about, set if it has no such connection.
    pub forgotten: u16,
}

impl Probe {
    pub(super) fn parse(datagram: &[u8]) -> Option<Self> {
        Self::read(datagram, header::GET)
    }

    pub fn to_bytes(&self) -> Datagram {
        self.write(header::GET)
    }

    fn read(datagram: &[u8], method: u64) -> Option<Self> {
        let is_wanted = datagram.len() == DATAGRAM_BYTES
            && header::KIND.get(datagram) == KIND | method
            && header::ATTRIBUTE.get(datagram) == ATTRIBUTE
            && COUNT.get(datagram) as usize <= MOST_ASKED;
        let entry = |index| {
            let [prober, probed] = entry_fields(index).map(|field| Name(field.get(datagram)));
            Ends { prober, probed }
        };
        is_wanted.then(|| Self {
            transaction: header::TRANSACTION.get(datagram),
            asked: (0..COUNT.get(datagram) as usize).map(entry).collect(),
        })
    }

    fn write(&self, method: u64) -> Datagram {
        let mut datagram = [0; DATAGRAM_BYTES];
        header::KIND.set(&mut datagram, KIND | method);
        header::TRANSACTION.set(&mut datagram, self.transaction);
        header::ATTRIBUTE.set(&mut datagram, ATTRIBUTE);
        COUNT.set(&mut datagram, self.asked.len() as u8);
        for (index, ends) in self.asked.iter().enumerate() {
            let [prober, probed] = entry_fields(index);
            prober.set(&mut datagram, ends.prober.0);
            probed.set(&mut datagram, ends.probed.0);
        }
        datagram
    }

    /// The datagram that answers it.
    pub fn answer(&self, findings: Findings) -> Datagram {
        let mut datagram = self.write(header::GET_RESPONSE);
        DIGEST.set(&mut datagram, findings.digest);
        FORGOTTEN.set(&mut datagram, findings.forgotten);
        datagram
    }
}

impl Echo {
    pub(super) fn parse(datagram: &[u8]) -> Option<Self> {
        Some(Self {
            probe: Probe::read(datagram, header::GET_RESPONSE)?,
            findings: (header::STATUS.get(datagram) == 0).then(|| Findings {
                digest: DIGEST.get(datagram),
                forgotten: FORGOTTEN.get(datagram) as u16,
            }),
        })
    }
}

fn entry_fields(index: usize) -> [Field; 2] {
    [0, 8].map(|offset| Field::at(LIST_OFFSET + index * ENTRY_BYTES + offset, 8))
}
