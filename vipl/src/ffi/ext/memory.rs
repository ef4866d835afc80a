//! Finding regions, and their right to atomics.

use std::ffi::{c_int, c_ulong};

use crate::ffi::{Handle, MemoryAttributes, Output, Return, call};
use crate::raw::MemoryHandle;

/// `VIP_EXT_REGION`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Region {
    pub address: *mut u8,
    pub length: c_ulong,
    pub handle: MemoryHandle,
    pub attributes: MemoryAttributes,
    pub writable: c_int,
    pub remote_atomic: c_int,
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtFindRegion(
    nic: Handle,
    address: *const u8,
    length: c_ulong,
    tag: Handle,
    region: *mut Region,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(region) }?;
        let found = (nic.nic()?.nic).find_region(address, length as usize, tag.optional_tag(nic)?);
        let found = found?.ok_or(Return::NoMatch)?;
        output.set(Region {
            address: found.address as *mut u8,
            length: found.length as c_ulong,
            handle: found.handle,
            attributes: MemoryAttributes::from_raw(&found.attributes, nic),
            writable: found.writable.into(),
            remote_atomic: found.remote_atomic.into(),
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtSetMemAtomic(
    nic: Handle,
    address: *const u8,
    handle: MemoryHandle,
    allowed: c_int,
) -> Return {
    // SAFETY: the header asks of its caller what `set_remote_atomic` does.
    call(|| Ok(unsafe { (nic.nic()?.nic).set_remote_atomic(address, handle, allowed != 0) }?))
}
