//! The first check of a post: where its descriptor lies.

use std::mem::offset_of;

use viaduct_abi::via::{DataSegment, control, descriptor};

use crate::raw::memory::Regions;
use crate::raw::{Descriptor, MemoryHandle, Tag};

/// A descriptor whose control segment is aligned, and in a writable region that has the VI's tag.
#[derive(Clone, Copy)]
pub(in crate::raw) struct Located {
    pointer: *mut Descriptor,
    handle: MemoryHandle,
    /// The bytes from its start to the end of the region.
    room: u64,
    /// `SegCount`, `Control` and `Reserved`, from the low bits up. The card is little-endian, and
    /// so is every host that it serves.
    shape: u64,
}

const _: () = assert!(
    cfg!(target_endian = "little")
        && offset_of!(Descriptor, control) == offset_of!(Descriptor, segment_count) + 2
        && offset_of!(Descriptor, reserved) == offset_of!(Descriptor, segment_count) + 4
);

impl Located {
    /// `None` too if the region ends before so many `segments` do.
    ///
    /// # Safety
    /// If the descriptor is in a region, it must be allocated.
    #[inline(always)]
    pub unsafe fn new(
        regions: &Regions,
        tag: Tag,
        pointer: *mut Descriptor,
        handle: MemoryHandle,
        segments: u16,
    ) -> Option<Self> {
        let region = regions.get(handle).filter(|region| region.writable)?;
        let room = region.room(tag, pointer as u64)?;
        if !pointer.is_aligned() || room < bytes_with(segments) {
            return None;
        }
        let shape = pointer.wrapping_byte_add(offset_of!(Descriptor, segment_count));
        Some(Self {
            pointer,
            handle,
            room,
            // SAFETY: the control segment is registered, so the caller vouches for it.
            shape: unsafe { shape.cast::<u64>().read_unaligned() },
        })
    }

    /// The same again, if it is a Send or a receive with one segment, as most are. The compiler then
    /// knows its shape, and drops the code for all others.
    #[inline(always)]
    pub fn plain(self) -> Option<Self> {
        const IMMEDIATE: u64 = (control::IMMEDIATE as u64) << 16;
        let shape = 1 | self.shape & IMMEDIATE;
        (self.shape & !IMMEDIATE == 1).then_some(Self { shape, ..self })
    }

    #[inline]
    pub fn pointer(self) -> *mut Descriptor {
        self.pointer
    }

    #[inline]
    pub fn handle(self) -> MemoryHandle {
        self.handle
    }

    /// Its `SegCount`, `Control` and `Reserved`.
    #[inline]
    pub fn shape(self) -> (u16, u16, u32) {
        let shape = self.shape;
        (shape as u16, (shape >> 16) as u16, (shape >> 32) as u32)
    }

    /// Whether its first `segments` lie in the region.
    #[inline]
    pub fn holds(self, segments: u16) -> bool {
        bytes_with(segments) <= self.room
    }
}

#[inline]
fn bytes_with(segments: u16) -> u64 {
    u64::from(descriptor::SEGMENTS) + u64::from(segments) * DataSegment::BYTES as u64
}
