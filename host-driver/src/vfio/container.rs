//! The IOMMU, through a VFIO container. `vfio-ioctls` has no read-only mappings and no IOVA ranges,
//! and cannot take over a container that another process has opened.

use std::io;
use std::mem::offset_of;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitOptions, waitpid};
use vfio_bindings::bindings::vfio::{
    VFIO_BASE, VFIO_DMA_MAP_FLAG_READ, VFIO_DMA_MAP_FLAG_WRITE,
    VFIO_IOMMU_TYPE1_INFO_CAP_IOVA_RANGE, VFIO_TYPE, vfio_info_cap_header,
    vfio_iommu_type1_dma_map, vfio_iommu_type1_dma_unmap, vfio_iommu_type1_info,
    vfio_iommu_type1_info_cap_iova_range, vfio_iova_range,
};
use viaduct_abi::Iova;

use crate::Mapping;
use crate::memory::{DmaBuffer, PAGE_BYTES};

/// Commands, counted from `VFIO_BASE`.
const GET_INFO: u32 = 12;
const MAP_DMA: u32 = 13;
const UNMAP_DMA: u32 = 14;

/// Room for what the IOMMU reports, with thousands of ranges.
const INFO_BYTES: usize = 1 << 16;

/// Pins pages of this process, and lets the card reach them.
///
/// # Safety
/// The memory must be treated as shared with the card until it is unmapped.
pub(super) unsafe fn map(container: BorrowedFd, mapping: Mapping) -> io::Result<()> {
    let write = u32::from(mapping.writable) * VFIO_DMA_MAP_FLAG_WRITE;
    let mut argument = vfio_iommu_type1_dma_map {
        argsz: size_of::<vfio_iommu_type1_dma_map>() as u32,
        flags: VFIO_DMA_MAP_FLAG_READ | write,
        vaddr: mapping.address,
        iova: mapping.iova.0,
        size: mapping.bytes,
    };
    // SAFETY: this is the command's argument, and the caller vouches for the memory.
    match unsafe { call(container, MAP_DMA, &mut argument) } {
        Err(error) if error.raw_os_error() == Some(libc::ENOSPC) => Err(io::Error::other(
            "the card has as many mappings as the dma_entry_limit of vfio_iommu_type1 allows",
        )),
        outcome => outcome,
    }
}

/// Removes any mapping in a range, whichever process made it. Gives the bytes that were mapped.
pub(super) fn unmap(container: BorrowedFd, iova: Iova, bytes: u64) -> io::Result<u64> {
    let mut argument = vfio_iommu_type1_dma_unmap {
        argsz: size_of::<vfio_iommu_type1_dma_unmap>() as u32,
        iova: iova.0,
        size: bytes,
        ..Default::default()
    };
    // SAFETY: this is the command's argument.
    unsafe { call(container, UNMAP_DMA, &mut argument) }?;
    Ok(argument.size)
}

/// Finds out, at an IOVA that is free, whether one process can remove another's mapping. An older
/// kernel says that it has, and has not. Its version does not tell, as distributions backport.
pub(super) fn unmaps_for_others(container: BorrowedFd, iova: Iova) -> io::Result<bool> {
    let page = DmaBuffer::new(PAGE_BYTES as usize)?;
    // SAFETY: nothing else uses the page, and it is unmapped below.
    unsafe { map(container, page.mapping(iova)) }?;
    // SAFETY: the child makes two system calls, and neither allocates nor takes a lock.
    let waited = match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            let _ = unmap(container, iova, PAGE_BYTES);
            // SAFETY: this ends the child, and runs none of the parent's code.
            unsafe { libc::_exit(0) }
        }
        child => {
            // Where SIGCHLD is ignored this fails, but only once the child has ended.
            let _ = retry_on_intr(|| waitpid(Pid::from_raw(child), WaitOptions::empty()));
            Ok(())
        }
    };
    let left = unmap(container, iova, PAGE_BYTES)?;
    waited.map(|()| left == 0)
}

/// The IOVAs that the IOMMU can map: what is within its width, less the interrupt window and what
/// the firmware has reserved.
pub(super) fn iova_ranges(container: BorrowedFd) -> io::Result<Vec<Range<u64>>> {
    let mut info = vec![0; INFO_BYTES];
    info[..4].copy_from_slice(&(INFO_BYTES as u32).to_ne_bytes());
    // SAFETY: the argument starts with its own size, and the kernel writes no more than that.
    unsafe { call(container, GET_INFO, &mut info[..]) }?;
    ranges_in(&info).ok_or_else(|| io::Error::other("the kernel reports none; use a later one"))
}

/// Follows the chain of capabilities after a `vfio_iommu_type1_info`.
pub(super) fn ranges_in(info: &[u8]) -> Option<Vec<Range<u64>>> {
    type Ranges = vfio_iommu_type1_info_cap_iova_range;
    fn bytes<const N: usize>(info: &[u8], at: usize) -> Option<[u8; N]> {
        info.get(at..)?.first_chunk().copied()
    }
    let number = |at| bytes(info, at).map(|it| u32::from_ne_bytes(it) as usize);
    let address = |at| bytes(info, at).map(u64::from_ne_bytes);

    let mut at = number(offset_of!(vfio_iommu_type1_info, cap_offset)).filter(|at| *at != 0)?;
    while u32::from(u16::from_ne_bytes(bytes(info, at)?)) != VFIO_IOMMU_TYPE1_INFO_CAP_IOVA_RANGE {
        at = number(at + offset_of!(vfio_info_cap_header, next)).filter(|next| *next > at)?;
    }
    let mut ranges = Vec::new();
    for index in 0..number(at + offset_of!(Ranges, nr_iovas))? {
        let at = at + size_of::<Ranges>() + index * size_of::<vfio_iova_range>();
        // The kernel gives the last byte, which may be the last that there is.
        let end = address(at + offset_of!(vfio_iova_range, end))?.saturating_add(1);
        let start = address(at)?.checked_next_multiple_of(PAGE_BYTES);
        ranges.push(start.unwrap_or(u64::MAX)..end - end % PAGE_BYTES);
    }
    ranges.retain(|range| !range.is_empty());
    Some(ranges)
}

/// # Safety
/// `argument` must be what `command` takes.
unsafe fn call<T: ?Sized>(container: BorrowedFd, command: u32, argument: &mut T) -> io::Result<()> {
    let request = libc::_IO(VFIO_TYPE.into(), VFIO_BASE + command);
    let argument = std::ptr::from_mut(argument).cast::<u8>();
    loop {
        // SAFETY: the caller vouches for the argument.
        if unsafe { libc::ioctl(container.as_raw_fd(), request, argument) } == 0 {
            return Ok(());
        }
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
}
