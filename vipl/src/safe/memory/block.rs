//! Registered memory that is freed only once the card is known to have let go of it.

use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::Arc;

use viaduct_driver::memory::PAGE_BYTES;

use crate::error::{Error, Result};
use crate::raw::{self, MemoryAttributes, MemoryHandle};

const PAGE: usize = PAGE_BYTES as usize;

/// Zeroed bytes in one region, which no peer can reach. They share no page with anything else.
pub(in crate::safe) struct Block {
    /// Leaked with the memory, which keeps the rings of the handle's VIs allocated too.
    nic: ManuallyDrop<Arc<raw::Nic>>,
    allocation: (NonNull<u8>, Layout),
    start: NonNull<u8>,
    handle: MemoryHandle,
}

// SAFETY: a block owns its allocation and never touches the bytes; its users divide those up.
unsafe impl Send for Block {}
// SAFETY: likewise.
unsafe impl Sync for Block {}

impl Block {
    pub fn new(nic: &Arc<raw::Nic>, bytes: usize) -> Result<Self> {
        let pages = bytes.checked_next_multiple_of(PAGE);
        let pages = pages.filter(|pages| *pages as u64 <= nic.attributes().max_registered_bytes);
        // It is aligned by hand, since the allocator would then have to write all the zeros.
        let layout = pages.and_then(|pages| Layout::array::<u8>(pages + PAGE).ok());
        let layout = layout.ok_or(Error::InvalidParameter(
            "that is more memory than the card can register",
        ))?;
        // SAFETY: the size is at least a page.
        let allocation = NonNull::new(unsafe { alloc::alloc_zeroed(layout) });
        let allocation = allocation.ok_or(Error::InvalidParameter(
            "that is more memory than this process can allocate",
        ))?;
        // SAFETY: there is a page to spare.
        let start = unsafe { allocation.add(allocation.addr().get().wrapping_neg() % PAGE) };
        // SAFETY: the memory stays allocated until it has been deregistered.
        match unsafe { nic.register(start.as_ptr(), bytes, &MemoryAttributes::default()) } {
            Ok(handle) => Ok(Self {
                nic: ManuallyDrop::new(nic.clone()),
                allocation: (allocation, layout),
                start,
                handle,
            }),
            Err(error) => {
                // SAFETY: it was allocated so, and no descriptor has ever named it.
                unsafe { alloc::dealloc(allocation.as_ptr(), layout) };
                Err(error)
            }
        }
    }

    #[inline]
    pub fn nic(&self) -> &Arc<raw::Nic> {
        &self.nic
    }

    /// The address of a byte. That of the first is a multiple of the page size.
    #[inline]
    pub fn at(&self, offset: usize) -> *mut u8 {
        self.start.as_ptr().wrapping_add(offset)
    }

    #[inline]
    pub fn handle(&self) -> MemoryHandle {
        self.handle
    }
}

impl Drop for Block {
    /// A card can outlive its agent, so a failure or an unwinding here leaks everything.
    fn drop(&mut self) {
        if self.nic.deregister(self.at(0), self.handle).is_ok() {
            let (allocation, layout) = self.allocation;
            // SAFETY: the card has let go, and neither field is used again.
            unsafe {
                alloc::dealloc(allocation.as_ptr(), layout);
                ManuallyDrop::drop(&mut self.nic);
            }
        }
    }
}
