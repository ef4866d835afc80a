//! What peers may do with memory, and how they name it.

use crate::raw::MemoryHandle;

/// What a peer may do by RDMA. Both the VI and the [`Window`](crate::Window) must allow it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Access {
    /// Nothing.
    #[default]
    None,
    /// RDMA Reads.
    Read,
    /// RDMA Writes.
    Write,
    /// Both.
    ReadWrite,
}

impl Access {
    pub(in crate::safe) fn new(reads: bool, writes: bool) -> Self {
        match (reads, writes) {
            (false, false) => Self::None,
            (true, false) => Self::Read,
            (false, true) => Self::Write,
            (true, true) => Self::ReadWrite,
        }
    }

    pub(in crate::safe) fn reads(self) -> bool {
        matches!(self, Self::Read | Self::ReadWrite)
    }

    pub(in crate::safe) fn writes(self) -> bool {
        matches!(self, Self::Write | Self::ReadWrite)
    }
}

/// Names a range of a peer's memory, for RDMA.
///
/// It is plain data, and gives no right: the peer's card checks each use. So one that is stale or
/// made up can only fail, or reach another window that the peer has open.
///
/// ```
/// let remote = vipl::Remote { address: 0x1000, length: 100, handle: 7 };
/// let sent = remote.to_bytes();
/// assert_eq!(vipl::Remote::from_bytes(&sent), Some(remote));
/// assert_eq!(remote.skip(40), vipl::Remote { address: 0x1028, length: 60, handle: 7 });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Remote {
    /// The peer's virtual address of the first byte.
    pub address: u64,
    /// In bytes.
    pub length: u64,
    /// The peer's `VIP_MEM_HANDLE` for the region.
    pub handle: u32,
}

impl Remote {
    /// The size of the packed form.
    pub const BYTES: usize = 20;

    /// What is left of the range after its first `bytes`, which may be nothing.
    #[must_use]
    #[inline]
    pub fn skip(self, bytes: u64) -> Self {
        let bytes = bytes.min(self.length);
        Self {
            address: self.address.wrapping_add(bytes),
            length: self.length - bytes,
            handle: self.handle,
        }
    }

    /// Packs the address, the length and the handle, in that order and little-endian.
    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        bytes[..8].copy_from_slice(&self.address.to_le_bytes());
        bytes[8..16].copy_from_slice(&self.length.to_le_bytes());
        bytes[16..].copy_from_slice(&self.handle.to_le_bytes());
        bytes
    }

    /// Unpacks exactly [`BYTES`](Self::BYTES) bytes.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (address, rest) = bytes.split_first_chunk()?;
        let (length, handle) = rest.split_first_chunk()?;
        Some(Self {
            address: u64::from_le_bytes(*address),
            length: u64::from_le_bytes(*length),
            handle: u32::from_le_bytes(handle.try_into().ok()?),
        })
    }

    #[inline]
    pub(in crate::safe) fn segment(self) -> crate::raw::Segment {
        crate::raw::Segment {
            address: self.address,
            handle: MemoryHandle(self.handle),
            length: 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REMOTE: Remote = Remote {
        address: 0x0807_0605_0403_0201,
        length: 0x100F_0E0D_0C0B_0A09,
        handle: 0x1413_1211,
    };

    #[test]
    fn the_packed_form_is_fixed_and_no_other_length_unpacks() {
        let bytes = Vec::from_iter(1..=21);
        assert_eq!(REMOTE.to_bytes(), bytes[..20]);
        for length in 0..=21 {
            let expected = (length == 20).then_some(REMOTE);
            assert_eq!(Remote::from_bytes(&bytes[..length]), expected);
        }
    }

    #[test]
    fn skipping_past_the_end_leaves_nothing() {
        let end = REMOTE.skip(u64::MAX);
        assert_eq!((end.address, end.length), (0x1816_1412_100E_0C0A, 0));
    }
}
