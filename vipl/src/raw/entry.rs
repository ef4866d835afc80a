//! Every access that the library makes to an application's descriptors and buffers.
//!
//! Each one is checked against the list of regions first, and made while that list is locked.

use std::sync::atomic::{AtomicU32, Ordering};

use viaduct_abi::queues::{WorkEntry, limit};
use viaduct_abi::via::{DataSegment, control, descriptor, status};
use viaduct_driver::protocol::Denial;

use super::regions::Regions;
use super::{Descriptor, MemoryHandle, Queue, Segment, Tag};
use crate::error::{Error, Result};

/// What `WorkEntry::segments` can count up to.
const MANY_SEGMENTS: u16 = 511;
const MISPLACED: Error = Error::InvalidParameter(
    "a descriptor must be 64-byte aligned, in a writable region that has the handle given and the VI's tag",
);

/// A descriptor whose owner has promised to keep it allocated until it is dequeued or deregistered.
#[derive(Debug)]
pub(super) struct Posted {
    address: usize,
    handle: MemoryHandle,
    /// The operation, as `Status` gives it.
    operation: u32,
    /// Its final `Status`, once the library has no more reason to touch it.
    settled: Option<u32>,
}

impl Posted {
    /// Checks where a descriptor lies, clears its `Status`, and makes its work queue entry.
    ///
    /// Nothing else is refused here: the card checks the rest, and reports in `Status`.
    ///
    /// # Safety
    /// If the descriptor is in a region, it and its buffers must be as [`Vi::post_send`] requires.
    ///
    /// [`Vi::post_send`]: super::Vi::post_send
    #[inline]
    pub unsafe fn new(
        regions: &Regions,
        tag: Tag,
        queue: Queue,
        pointer: *mut Descriptor,
        handle: MemoryHandle,
    ) -> Result<(Self, WorkEntry)> {
        let address = pointer as u64;
        let region = regions.get(handle).filter(|region| region.writable);
        let holds = |segments: u16| {
            let bytes =
                u64::from(descriptor::SEGMENTS) + u64::from(segments) * DataSegment::BYTES as u64;
            region.is_some_and(|region| region.allows(tag, address, bytes))
        };
        if !pointer.is_aligned() || !holds(0) {
            return Err(MISPLACED);
        }
        // SAFETY: the control segment is registered, so the caller vouches for it.
        let (count, flags, reserved, immediate, length) = unsafe {
            (
                (*pointer).segment_count,
                (*pointer).control,
                (*pointer).reserved,
                (*pointer).immediate,
                (*pointer).length,
            )
        };
        let operation = match (queue, flags & control::OP_MASK) {
            (Queue::Receive, _) => status::OP_RECEIVE,
            (Queue::Send, control::OP_RDMA_WRITE) => status::OP_RDMA_WRITE,
            (Queue::Send, control::OP_RDMA_READ) => status::OP_RDMA_READ,
            (Queue::Send, _) => status::OP_SEND,
        };
        let rdma = matches!(operation, status::OP_RDMA_WRITE | status::OP_RDMA_READ);
        let remotes = u16::from(rdma).min(count);
        let locals = count - remotes;
        if !holds(remotes + u16::from(locals == 1)) {
            return Err(MISPLACED);
        }
        // SAFETY: it is called only for the segments that were just found to be registered.
        let segment = |index: u16| unsafe { (*pointer).segments[usize::from(index)] };
        let remote = if remotes == 1 {
            segment(0)
        } else {
            Segment::default()
        };
        let reserved_flags = queue == Queue::Send && flags & control::RESERVED != 0;
        let mut entry = WorkEntry {
            malformed: reserved != 0 || reserved_flags || rdma && count == 0 || remote.length != 0,
            segments: locals.min(MANY_SEGMENTS),
            control: flags,
            immediate,
            descriptor: address,
            descriptor_handle: handle.0,
            length,
            remote_address: remote.address,
            remote_handle: remote.handle.0,
            ..WorkEntry::default()
        };
        if locals == 1 {
            let local = segment(remotes);
            // A fenced payload may be what an earlier Read has yet to fetch.
            let outgoing = matches!(operation, status::OP_SEND | status::OP_RDMA_WRITE)
                && flags & control::FENCE == 0;
            // SAFETY: the caller vouches for the buffer.
            let payload =
                (outgoing && local.length == length).then(|| unsafe { copy(regions, tag, local) });
            let payload = payload.flatten();
            entry.inline = payload.is_some();
            entry.data = payload.unwrap_or_else(|| pack(local));
        }
        let posted = Self {
            address: pointer as usize,
            handle,
            operation,
            settled: None,
        };
        posted.with_status(regions, |status| status.store(0, Ordering::Relaxed));
        Ok((posted, entry))
    }

    pub fn address(&self) -> usize {
        self.address
    }

    /// Its `Status`, if it is done. One whose region has gone can never be seen to finish, so it
    /// counts as failed.
    #[inline]
    pub fn outcome(&self, regions: &Regions) -> Option<u32> {
        let current = || self.with_status(regions, |status| status.load(Ordering::Acquire));
        let lost = status::DONE | status::PROTECTION_ERROR | self.operation;
        let outcome = self.settled.or_else(current).unwrap_or(lost);
        (outcome & status::DONE != 0).then_some(outcome)
    }

    /// Marks it as flushed, or as the peer denied it, unless it is done; and never touches it again.
    /// The card must have let go. Returns whether that made it done.
    pub fn flush(&mut self, regions: &Regions, denial: Option<Denial>) -> bool {
        self.settled = self.outcome(regions);
        if self.settled.is_some() {
            return false;
        }
        let error = match (denial, self.operation) {
            (Some(Denial::Receive), status::OP_SEND | status::OP_RDMA_WRITE) => {
                status::REMOTE_DESCRIPTOR_ERROR
            }
            (Some(Denial::Write), status::OP_RDMA_WRITE)
            | (Some(Denial::Read), status::OP_RDMA_READ) => status::RDMA_PROTECTION_ERROR,
            _ => status::FLUSHED_ERROR,
        };
        let flushed = self.settle(error);
        self.with_status(regions, |status| status.store(flushed, Ordering::Release));
        true
    }

    /// Counts it as flushed without touching it.
    pub fn abandon(&mut self) {
        self.settle(status::FLUSHED_ERROR);
    }

    fn settle(&mut self, error: u32) -> u32 {
        *(self.settled).insert(status::DONE | error | self.operation)
    }

    pub fn is_settled(&self) -> bool {
        self.settled.is_some()
    }

    #[inline]
    fn with_status<T>(&self, regions: &Regions, act: impl FnOnce(&AtomicU32) -> T) -> Option<T> {
        let word = (self.address + descriptor::STATUS as usize) as *mut u32;
        let region = regions.get(self.handle);
        // The range is checked again, as a handle comes round after 65,534 uses of its slot.
        region.filter(|region| region.writable && region.allows(region.tag, word as u64, 4))?;
        // SAFETY: the word is aligned, posted and still registered, so it is allocated, and only
        // the card and this library write it.
        Some(act(unsafe { AtomicU32::from_ptr(word) }))
    }
}

/// A payload that is short enough to travel in its entry, if the card would be allowed to read it.
///
/// # Safety
/// If the buffer is in a region, it must be allocated.
#[inline]
unsafe fn copy(regions: &Regions, tag: Tag, buffer: Segment) -> Option<u128> {
    if !(1..=limit::INLINE_BYTES).contains(&buffer.length) {
        return None;
    }
    let region = regions.get(buffer.handle);
    region.filter(|region| region.allows(tag, buffer.address, buffer.length.into()))?;
    let mut bytes = [0; limit::INLINE_BYTES as usize];
    let source = buffer.address as *const u8;
    // SAFETY: the source is registered, so the caller vouches for it, and it fits in `bytes`.
    unsafe { source.copy_to_nonoverlapping(bytes.as_mut_ptr(), buffer.length as usize) };
    Some(u128::from_le_bytes(bytes))
}

#[inline]
fn pack(buffer: Segment) -> u128 {
    let segment = DataSegment {
        address: buffer.address,
        handle: buffer.handle.0,
        length: buffer.length,
    };
    u128::from_le_bytes(segment.to_bytes())
}
