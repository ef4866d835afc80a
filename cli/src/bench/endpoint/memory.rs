//! Memory that a card may touch.

use std::ops::Range;

use anyhow::{Context, Result};
use memmap2::{MmapMut, MmapRaw};
use vipl::raw::{MemoryAttributes, MemoryHandle, Nic, Segment};

/// Registered memory that starts on a page, so that no figure depends on the allocator.
pub struct Region {
    pages: MmapRaw,
    pub handle: MemoryHandle,
}

impl Region {
    /// Registers a copy of `contents`.
    ///
    /// # Safety
    /// Once a descriptor or a peer has been told of the region, it must outlive `nic`.
    pub unsafe fn new(nic: &Nic, contents: &[u8], attributes: MemoryAttributes) -> Result<Self> {
        let mut pages = MmapMut::map_anon(contents.len())
            .context("cannot allocate a buffer; free some memory, or give a smaller --size")?;
        pages.copy_from_slice(contents);
        let pages = MmapRaw::from(pages);
        // SAFETY: the caller keeps the pages for as long as the card may use them.
        let handle = unsafe { nic.register(pages.as_ptr(), pages.len(), &attributes) }?;
        Ok(Self { pages, handle })
    }

    /// The start of `range`, which must lie within the region.
    pub fn pointer(&self, range: &Range<usize>) -> *mut u8 {
        assert!(range.start <= range.end && range.end <= self.pages.len());
        self.pages.as_mut_ptr().wrapping_add(range.start)
    }

    pub fn segment(&self, range: Range<usize>) -> Segment {
        Segment::new(self.pointer(&range), self.handle, range.len() as u32)
    }

    /// Copies `contents` to `start`.
    ///
    /// # Safety
    /// The card must not touch those bytes meanwhile.
    pub unsafe fn write(&mut self, start: usize, contents: &[u8]) {
        let place = self.pointer(&(start..start + contents.len()));
        // SAFETY: the range is mapped, no slice of it is alive, and the caller rules out the card.
        unsafe { place.copy_from_nonoverlapping(contents.as_ptr(), contents.len()) };
    }

    /// What `range` holds now.
    ///
    /// # Safety
    /// The card must not write there while the slice lasts.
    pub unsafe fn read(&self, range: Range<usize>) -> &[u8] {
        // SAFETY: the range is mapped and initialised, and the caller rules out writes.
        unsafe { std::slice::from_raw_parts(self.pointer(&range), range.len()) }
    }
}
