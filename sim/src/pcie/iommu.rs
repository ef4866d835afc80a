//! The IOMMU, and the path from it into memory.

use crate::error::Violation;
use crate::memory::Memory;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use viaduct_abi::Iova;

/// A write shorter than this may end in a status word, so nothing is merged onto its end.
const BULK_BYTES: usize = 128;
const BURST_BYTES: usize = 64 << 10;

/// A range of memory that a card may reach.
#[derive(Clone)]
pub struct Mapping {
    pub iova: Iova,
    pub bytes: u64,
    pub memory: Arc<dyn Memory>,
    /// Where the range starts in `memory`.
    pub address: u64,
    pub writable: bool,
}

#[derive(Default)]
pub(crate) struct Iommu {
    mappings: BTreeMap<u64, Mapping>,
    mapped_bytes: u64,
    /// The most that has been mapped at once.
    pub peak_bytes: u64,
    /// Consecutive writes to one mapping, which go to its memory in one call.
    burst: Vec<u8>,
    /// The IOVA of the burst's first byte.
    burst_start: u64,
    /// The IOVA and length of each burst that its memory has refused, until they are logged.
    pub lost: Vec<(u64, usize)>,
}

impl Iommu {
    /// Fails if the range is empty, wraps, or overlaps another.
    pub fn map(&mut self, mapping: Mapping) -> io::Result<()> {
        let start = mapping.iova.0;
        let end = start.checked_add(mapping.bytes).filter(|end| *end > start);
        let end = end.filter(|_| mapping.address.checked_add(mapping.bytes).is_some());
        let end = end.ok_or(io::ErrorKind::InvalidInput)?;
        let below = self.mappings.range(..end).next_back();
        if below.is_some_and(|(iova, other)| iova + other.bytes > start) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        self.mapped_bytes += mapping.bytes;
        self.peak_bytes = self.peak_bytes.max(self.mapped_bytes);
        self.mappings.insert(start, mapping);
        Ok(())
    }

    /// Removes the mapping that starts at `iova`.
    pub fn unmap(&mut self, iova: Iova) -> Option<Mapping> {
        self.flush();
        let mapping = self.mappings.remove(&iova.0)?;
        self.mapped_bytes -= mapping.bytes;
        Some(mapping)
    }

    pub fn mappings(&self) -> impl Iterator<Item = &Mapping> {
        self.mappings.values()
    }

    /// Says whether the memory behind the mapping could be read.
    pub fn read(&mut self, iova: u64, bytes: &mut [u8]) -> Result<bool, Violation> {
        self.flush();
        let (mapping, address) = self.translate(iova, bytes.len())?;
        Ok(mapping.memory.read(address, bytes).is_ok())
    }

    /// The bytes are in memory after the next [`flush`](Self::flush) at the latest.
    pub fn write(&mut self, iova: u64, bytes: &[u8]) -> Result<(), Violation> {
        let (mapping, _) = self.translate(iova, bytes.len())?;
        if !mapping.writable {
            return Err(Violation::ReadOnly { address: iova });
        }
        let follows = iova == self.burst_start + self.burst.len() as u64;
        if self.burst.is_empty() || !follows || iova == mapping.iova.0 {
            self.flush();
            self.burst_start = iova;
        }
        self.burst.extend_from_slice(bytes);
        if bytes.len() < BULK_BYTES || self.burst.len() >= BURST_BYTES {
            self.flush();
        }
        Ok(())
    }

    pub fn flush(&mut self) {
        if !self.burst.is_empty()
            && let Ok((mapping, address)) = self.translate(self.burst_start, self.burst.len())
            && mapping.memory.write(address, &self.burst).is_err()
        {
            // See `Memory` for why this is not an error.
            self.lost.push((self.burst_start, self.burst.len()));
        }
        self.burst.clear();
    }

    /// The mapping that holds a range, and where the range starts in its memory.
    pub fn translate(&self, iova: u64, bytes: usize) -> Result<(&Mapping, u64), Violation> {
        let below = self.mappings.range(..=iova).next_back();
        let found = below.and_then(|(start, mapping)| {
            let room = mapping.bytes.checked_sub(iova - start)?;
            (bytes as u64 <= room).then(|| (mapping, mapping.address + (iova - start)))
        });
        let address = iova;
        found.ok_or(Violation::Unmapped { address, bytes })
    }
}
