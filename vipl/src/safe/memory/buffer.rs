//! Registered bytes with one owner.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::{fmt, slice};

use super::block::Block;
use super::heap::{self, Heap};
use crate::error::{Error, Result};
use crate::safe::Nic;

/// Buffers start on cache lines of their own.
const ALIGNMENT: usize = 64;

/// Registered bytes, which belong either to the program or to the card.
///
/// A buffer has a fixed capacity, and derefs to its first [`len`](slice::len) bytes. A Send or an
/// RDMA Write carries those bytes, and an RDMA Read replaces them. A receive offers the whole
/// capacity, and sets the length to what arrived.
///
/// Making and dropping a buffer may take system calls, so keep yours and post them again. Those of
/// up to 4 KiB share regions; a larger one takes a region, unless [`Nic::buffers`] makes it.
///
/// ```
/// # viaduct_sim::Stepped::run_on_each(Default::default(), |_| -> Result<(), vipl::Error> {
/// let nic = vipl::Nic::open()?;
/// let mut buffer = nic.buffer(64)?;
/// assert_eq!(buffer[..], [0; 64]);
///
/// buffer.set(b"hello");
/// buffer[0] = b'j';
/// assert_eq!((&buffer[..], buffer.capacity()), (&b"jello"[..], 64));
/// # Ok(()) }).unwrap().into_iter().for_each(Result::unwrap);
/// ```
pub struct Buffer {
    /// No other buffer of the block overlaps this one.
    block: Arc<Block>,
    /// Where its bytes go when it is dropped, if they are used again.
    heap: Option<Arc<Heap>>,
    offset: usize,
    capacity: usize,
    length: usize,
}

impl Nic {
    /// Allocates and registers a buffer of zeros, whose length is its capacity.
    pub fn buffer(&self, capacity: usize) -> Result<Buffer> {
        if !(1..=heap::LARGEST).contains(&capacity) {
            return Ok(self.buffers(1, capacity)?.remove(0));
        }
        let (block, offset) = self.1.heap.take(&self.0, capacity)?;
        Ok(Buffer {
            block,
            heap: Some(self.1.heap.clone()),
            offset,
            capacity,
            length: capacity,
        })
    }

    /// Makes `count` such buffers, packed at multiples of 64 bytes into at most one new region.
    /// That is freed with the last of them.
    pub fn buffers(&self, count: usize, capacity: usize) -> Result<Vec<Buffer>> {
        if capacity == 0 {
            return Err(Error::InvalidParameter(
                "a buffer needs a capacity; an empty message needs no buffer",
            ));
        }
        let stride = capacity.div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT);
        if stride.saturating_mul(count) <= heap::LARGEST {
            return (0..count).map(|_| self.buffer(capacity)).collect();
        }
        let block = Arc::new(Block::new(&self.0, stride.saturating_mul(count))?);
        let buffer = |index| Buffer {
            block: block.clone(),
            heap: None,
            offset: index * stride,
            capacity,
            length: capacity,
        };
        Ok((0..count).map(buffer).collect())
    }
}

impl Buffer {
    /// The most bytes that it can hold.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Changes the length, and no byte.
    ///
    /// # Panics
    /// If `length` is above the capacity.
    #[inline]
    #[track_caller]
    pub fn set_len(&mut self, length: usize) {
        let capacity = self.capacity;
        assert!(
            length <= capacity,
            "{length} bytes do not fit in a buffer of {capacity}"
        );
        self.length = length;
    }

    /// Copies `bytes` in, and takes their length.
    ///
    /// # Panics
    /// If they are more than the capacity.
    #[inline]
    #[track_caller]
    pub fn set(&mut self, bytes: &[u8]) {
        self.set_len(bytes.len());
        self.copy_from_slice(bytes);
    }

    #[inline]
    pub(in crate::safe) fn block(&self) -> &Block {
        &self.block
    }

    /// Its address and its length. Unlike a slice, they may be had while the card owns the bytes.
    #[inline]
    pub(in crate::safe) fn extent(&self) -> (*mut u8, usize) {
        (self.block.at(self.offset), self.length)
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if let Some(heap) = &self.heap {
            heap.give_back(&self.block, self.offset, self.capacity);
        }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        let (start, length) = self.extent();
        // SAFETY: the bytes are initialised and this buffer's alone. While the card or a peer can
        // reach them, a work queue or a window holds the buffer, and neither derefs it.
        unsafe { slice::from_raw_parts(start, length) }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        let (start, length) = self.extent();
        // SAFETY: as for `deref`.
        unsafe { slice::from_raw_parts_mut(start, length) }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl AsMut<[u8]> for Buffer {
    fn as_mut(&mut self) -> &mut [u8] {
        self
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Buffer({} of {})", self.length, self.capacity)
    }
}
