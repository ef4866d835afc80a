//! Every access that the library makes to an application's descriptors and buffers.
//!
//! Each one is checked against the list of regions first, and made while that list is locked.

use std::sync::atomic::{AtomicU32, Ordering};

use viaduct_abi::queues::{WorkEntry, limit};
use viaduct_abi::via::{DataSegment, control, descriptor, status};
use viaduct_driver::protocol::Denial;
use viaduct_driver::words::Words;

use super::located::Located;
use crate::error::{Error, Result};
use crate::raw::memory::{Epoch, Regions};
use crate::raw::{Atomic, MemoryHandle, Queue, Segment, Tag};

/// What `WorkEntry::segments` can count up to.
const MANY_SEGMENTS: u16 = 511;

/// A descriptor whose owner has promised to keep it allocated until it is dequeued or deregistered.
#[derive(Clone, Copy, Debug)]
pub(in crate::raw) struct Posted {
    address: usize,
    handle: MemoryHandle,
    /// When it was found in its region; never, once it is settled.
    epoch: Epoch,
    /// The operation, as `Status` gives it. Once the library has no more reason to touch the
    /// descriptor it is settled, and this is its final `Status`.
    status: u32,
}

impl Posted {
    /// Clears a descriptor's `Status`, and makes its work queue entry. `None` if a segment that the
    /// entry needs lies outside the region.
    ///
    /// Nothing else is refused here: the card checks the rest, and reports in `Status`.
    ///
    /// # Safety
    /// The descriptor and its buffers must be as [`Vi::post_send`] requires, and it must have been
    /// located in `regions`.
    ///
    /// [`Vi::post_send`]: crate::raw::Vi::post_send
    #[inline(always)]
    pub unsafe fn new(
        regions: &Regions,
        tag: Tag,
        queue: Queue,
        located: Located,
    ) -> Option<(Self, WorkEntry)> {
        let (pointer, handle) = (located.pointer(), located.handle());
        let (count, flags, reserved) = located.shape();
        let operation = match (queue, flags & control::OP_MASK) {
            (Queue::Receive, _) => status::OP_RECEIVE,
            (Queue::Send, control::OP_RDMA_WRITE) => status::OP_RDMA_WRITE,
            (Queue::Send, control::OP_RDMA_READ) => status::OP_RDMA_READ,
            (Queue::Send, _) => status::OP_SEND,
        };
        let rdma = matches!(operation, status::OP_RDMA_WRITE | status::OP_RDMA_READ);
        let remotes = u16::from(rdma).min(count);
        let locals = count - remotes;
        if !located.holds(remotes + u16::from(locals == 1)) {
            return None;
        }
        // SAFETY: the control segment is registered, so the caller vouches for it.
        let (immediate, length) = unsafe { ((*pointer).immediate, (*pointer).length) };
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
            descriptor: pointer as u64,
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
            let payload = outgoing
                .then(|| unsafe { copy(regions, tag, local, length) })
                .flatten();
            entry.inline = payload.is_some();
            entry.data = payload.unwrap_or_else(|| pack(local));
        }
        // SAFETY: it has just been found in its region.
        Some((unsafe { Self::begin(regions, located, operation) }, entry))
    }

    /// As `new`, for an atomic. The card would break the connection for what this refuses.
    ///
    /// # Safety
    /// As for `new`, and the descriptor must have been located with two segments.
    pub unsafe fn atomic(
        regions: &Regions,
        located: Located,
        operation: Atomic,
    ) -> Result<(Self, WorkEntry)> {
        let (count, flags, reserved) = located.shape();
        // SAFETY: both are registered, so the caller vouches for them.
        let [target, result] = unsafe { (*located.pointer()).segments };
        let is_aligned = |it: Segment| it.address.is_multiple_of(limit::ATOMIC_BYTES.into());
        if (count, flags & !control::FENCE, reserved, target.length) != (2, 0, 0, 0) {
            return Err(Error::InvalidParameter(
                "an atomic has an address segment and one data segment, and no flag but the fence",
            ));
        } else if !is_aligned(target) {
            return Err(Error::InvalidParameter(
                "the target of an atomic must lie at a multiple of 8",
            ));
        } else if !is_aligned(result) || result.length != limit::ATOMIC_BYTES {
            return Err(Error::InvalidParameter(
                "the result of an atomic takes 8 bytes, at a multiple of 8",
            ));
        }
        let (atomic, data) = operation.encode();
        let entry = WorkEntry {
            atomic,
            control: flags,
            descriptor: located.pointer() as u64,
            descriptor_handle: located.handle().0,
            data,
            remote_address: target.address,
            remote_handle: target.handle.0,
            result_address: result.address,
            result_handle: result.handle.0,
            ..WorkEntry::default()
        };
        // SAFETY: it has just been found in its region.
        Ok((
            unsafe { Self::begin(regions, located, status::OP_ATOMIC) },
            entry,
        ))
    }

    /// # Safety
    /// The descriptor must have been located in `regions`.
    #[inline(always)]
    unsafe fn begin(regions: &Regions, located: Located, operation: u32) -> Self {
        let posted = Self {
            address: located.pointer() as usize,
            handle: located.handle(),
            epoch: regions.epoch(),
            status: operation,
        };
        // SAFETY: the caller's promise is the same.
        unsafe { posted.status_word() }.store(0, Ordering::Relaxed);
        posted
    }

    /// Clears the `Status` of one that the card has finished, and is to be given again.
    pub fn renew(&self, regions: &Regions) {
        if self.is_registered(regions) {
            // SAFETY: its region is still there.
            unsafe { self.status_word() }.store(0, Ordering::Relaxed);
        }
    }

    #[inline]
    pub fn address(&self) -> usize {
        self.address
    }

    /// Its `Status`, unless it is settled or some region has gone since it was posted.
    #[inline(always)]
    pub fn undisturbed_status(&self, regions: &Regions) -> Option<u32> {
        // SAFETY: its region is still there.
        let load = || unsafe { self.status_word() }.load(Ordering::Acquire);
        (self.epoch == regions.epoch()).then(load)
    }

    /// Its `Status`, if it is done. One whose region has gone can never be seen to finish, so it
    /// counts as failed.
    #[inline]
    pub fn outcome(&self, regions: &Regions) -> Option<u32> {
        let status = match self.undisturbed_status(regions) {
            Some(status) => status,
            None if self.is_settled() => self.status,
            None if self.is_registered(regions) => {
                // SAFETY: its region is still there.
                unsafe { self.status_word() }.load(Ordering::Acquire)
            }
            None => status::DONE | status::PROTECTION_ERROR | self.status,
        };
        (status & status::DONE != 0).then_some(status)
    }

    /// Marks it as flushed, or as the peer denied it, unless it is done; and never touches it again.
    /// The card must have let go. Returns whether that made it done.
    pub fn flush(&mut self, regions: &Regions, denial: Option<Denial>) -> bool {
        if let Some(status) = self.outcome(regions) {
            (self.status, self.epoch) = (status, Epoch::NEVER);
            return false;
        }
        let error = match (denial, self.status) {
            (Some(Denial::Receive), status::OP_SEND | status::OP_RDMA_WRITE) => {
                status::REMOTE_DESCRIPTOR_ERROR
            }
            (Some(Denial::Write), status::OP_RDMA_WRITE)
            | (Some(Denial::Read), status::OP_RDMA_READ)
            | (Some(Denial::Atomic), status::OP_ATOMIC) => status::RDMA_PROTECTION_ERROR,
            _ => status::FLUSHED_ERROR,
        };
        let flushed = self.settle(error);
        // SAFETY: without its region it would have counted as done.
        unsafe { self.status_word() }.store(flushed, Ordering::Release);
        true
    }

    /// Counts it as flushed without touching it.
    pub fn abandon(&mut self) {
        self.settle(status::FLUSHED_ERROR);
    }

    fn settle(&mut self, error: u32) -> u32 {
        self.epoch = Epoch::NEVER;
        self.status |= status::DONE | error;
        self.status
    }

    pub fn is_settled(&self) -> bool {
        self.epoch == Epoch::NEVER
    }

    /// The range is checked again, as a handle comes round after 65,534 uses of its slot.
    fn is_registered(&self, regions: &Regions) -> bool {
        let word = self.address as u64 + u64::from(descriptor::STATUS);
        let region = regions.get(self.handle);
        region.is_some_and(|region| region.writable && region.allows(region.tag, word, 4))
    }

    /// # Safety
    /// Its region must stay in the list while the reference is used.
    #[inline]
    unsafe fn status_word(&self) -> &AtomicU32 {
        // SAFETY: the word is aligned, posted and still registered, so it is allocated, and only
        // the card and this library write it.
        unsafe { AtomicU32::from_ptr((self.address + descriptor::STATUS as usize) as *mut u32) }
    }
}

/// A payload that is short enough to travel in its entry, if the card would be allowed to read it
/// and the descriptor's `length` agrees.
///
/// # Safety
/// If the buffer is in a region, it must be allocated.
#[inline(always)]
unsafe fn copy(regions: &Regions, tag: Tag, buffer: Segment, length: u32) -> Option<u128> {
    if !(1..=limit::INLINE_BYTES).contains(&length) {
        return None;
    }
    let region = regions.get(buffer.handle)?;
    if buffer.length != length || !region.allows(tag, buffer.address, length.into()) {
        return None;
    }
    // SAFETY: the source is registered, so the caller vouches for it.
    Some(unsafe { load(buffer.address as *const u8, length as usize) })
}

/// Reads 1 to 16 bytes, in pieces that overlap. That is much quicker than a call of `memcpy`.
///
/// # Safety
/// They must be readable.
#[inline(always)]
unsafe fn load(start: *const u8, length: usize) -> u128 {
    const _: () = assert!(limit::INLINE_BYTES == 16);
    // SAFETY: each piece lies within the `length` bytes.
    unsafe {
        let byte = |at: usize| u64::from(start.add(at).read()) << (8 * at);
        let four =
            |at: usize| u64::from(u32::from_le_bytes(start.add(at).cast::<[u8; 4]>().read()));
        let eight = |at: usize| u64::from_le_bytes(start.add(at).cast::<[u8; 8]>().read());
        let (low, high) = match length {
            8 => (eight(0), 0),
            9.. => (eight(0), eight(length - 8) >> (8 * (16 - length))),
            4.. => (four(0) | four(length - 4) << (8 * (length - 4)), 0),
            _ => (byte(0) | byte(length / 2) | byte(length - 1), 0),
        };
        u128::from(high) << 64 | u128::from(low)
    }
}

#[inline]
fn pack(buffer: Segment) -> u128 {
    let [low, high] = DataSegment {
        address: buffer.address,
        handle: buffer.handle.0,
        length: buffer.length,
    }
    .words();
    u128::from(high) << 64 | u128::from(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payload_of_each_length_is_read_whole_and_alone() {
        let source: [u8; 18] = std::array::from_fn(|index| 0xFF - index as u8);
        for length in 1..=16 {
            let mut expected = [0; 16];
            expected[..length].copy_from_slice(&source[1..][..length]);
            // SAFETY: there are that many bytes.
            let read = unsafe { load(source[1..].as_ptr(), length) };
            assert_eq!(read.to_le_bytes(), expected, "{length}");
        }
    }
}
