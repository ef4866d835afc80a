//! A part of the BAR, mapped into this process.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, BorrowedFd};

use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::mm::{self, MapFlags, ProtFlags};

use crate::channel::{Generation, without_forks};

/// Registers of 64 bits. A forked child does not inherit them: to it, the card has gone.
#[derive(Debug)]
pub(super) struct Window {
    map: ManuallyDrop<MmapRaw>,
    generation: Generation,
}

impl Window {
    /// Maps `bytes` of the device's file, from `offset`. The mapping keeps the device open.
    pub fn new(device: BorrowedFd, offset: u64, bytes: u32) -> io::Result<Self> {
        without_forks(|| {
            let mut options = MmapOptions::new();
            let map = (options.offset(offset).len(bytes as usize)).map_raw(device.as_raw_fd())?;
            map.advise(Advice::DontFork)?;
            Ok(Self {
                map: ManuallyDrop::new(map),
                generation: Generation::current(),
            })
        })
    }

    pub fn read(&self, offset: u32) -> u64 {
        // SAFETY: the register is mapped and aligned.
        let read = |register: *mut u64| u64::from_le(unsafe { register.read_volatile() });
        self.registers(offset, 1).map_or(u64::MAX, read)
    }

    /// Writes to registers in a row, each in one piece and after all earlier stores.
    #[inline]
    pub fn write(&self, offset: u32, words: &[u64]) {
        if let Some(first) = self.registers(offset, words.len()) {
            order_stores();
            for (index, word) in words.iter().enumerate() {
                // SAFETY: so many registers are mapped and aligned.
                unsafe { first.add(index).write_volatile(word.to_le()) };
            }
        }
    }

    /// Puts plain memory in the registers' place, and so lets go of the device. That happens in one
    /// step, so a thread that is writing needs no lock and meets no hole.
    pub fn revoke(&self) -> io::Result<()> {
        let (start, bytes) = (self.map.as_mut_ptr().cast(), self.map.len());
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the range is this window's own, and no reference points into it.
        unsafe { mm::mmap_anonymous(start, bytes, access, MapFlags::PRIVATE | MapFlags::FIXED) }?;
        Ok(())
    }

    /// The first register, unless this is a forked child.
    #[inline]
    pub fn start(&self) -> Option<*mut u64> {
        (!self.generation.is_past()).then_some(self.map.as_mut_ptr().cast())
    }

    #[inline]
    fn registers(&self, offset: u32, count: usize) -> Option<*mut u64> {
        let offset = offset as usize;
        assert!(offset.is_multiple_of(8) && offset + 8 * count <= self.map.len());
        self.start().map(|start| start.wrapping_byte_add(offset))
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // A child may by now have something else at these addresses.
        if !self.generation.is_past() {
            // SAFETY: `self` is not used again.
            unsafe { ManuallyDrop::drop(&mut self.map) };
        }
    }
}

/// Makes the card see earlier stores to memory before the next write to a register.
#[inline]
pub(super) fn order_stores() {
    // The processor keeps that order itself for uncached memory, which is how VFIO maps a BAR.
    #[cfg(target_arch = "x86_64")]
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a barrier changes no register and no memory.
    unsafe {
        std::arch::asm!("dmb oshst", options(nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}
