//! Protection tags and regions.

use std::ffi::c_ulong;

use super::handles::Object;
use super::{Handle, MemoryAttributes, Output, Result, Return, call, input};
use crate::raw::{self, MemoryHandle};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipCreatePtag(nic: Handle, tag: *mut Handle) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(tag) }?;
        let tag = nic.nic()?.nic.create_tag()?;
        output.set(Handle::new(nic, Object::Tag(tag))?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipDestroyPtag(nic: Handle, tag: Handle) -> Return {
    call(|| {
        nic.nic()?.nic.destroy_tag(tag.tag(nic)?)?;
        tag.forget()
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipRegisterMem(
    nic: Handle,
    address: *const u8,
    length: c_ulong,
    attributes: *const MemoryAttributes,
    handle: *mut MemoryHandle,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (given, output) =
            unsafe { (input(attributes).unwrap_or_default(), Output::new(handle)?) };
        let open = nic.nic()?;
        let attributes = given.to_raw(nic)?;
        // SAFETY: VIPL asks of its caller what `register` does.
        output.set(unsafe { open.nic.register(address, length as usize, &attributes) }?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipDeregisterMem(
    nic: Handle,
    address: *const u8,
    handle: MemoryHandle,
) -> Return {
    call(|| Ok(nic.nic()?.nic.deregister(address, handle)?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipQueryMem(
    nic: Handle,
    address: *const u8,
    handle: MemoryHandle,
    attributes: *mut MemoryAttributes,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(attributes) }?;
        let attributes = nic.nic()?.nic.memory_attributes(address, handle)?;
        output.set(MemoryAttributes::from_raw(&attributes, nic));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipSetMemAttributes(
    nic: Handle,
    address: *const u8,
    handle: MemoryHandle,
    attributes: *const MemoryAttributes,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let given = unsafe { input(attributes) }?;
        let (open, attributes) = (nic.nic()?, given.to_raw(nic)?);
        // SAFETY: VIPL asks of its caller what `set_memory_attributes` does.
        Ok(unsafe { open.nic.set_memory_attributes(address, handle, &attributes) }?)
    })
}

impl MemoryAttributes {
    pub(super) fn from_raw(attributes: &raw::MemoryAttributes, nic: Handle) -> Self {
        Self {
            tag: Handle::of_tag(nic, attributes.tag),
            remote_write: attributes.remote_write.into(),
            remote_read: attributes.remote_read.into(),
        }
    }

    fn to_raw(self, nic: Handle) -> Result<raw::MemoryAttributes> {
        Ok(raw::MemoryAttributes {
            tag: self.tag.optional_tag(nic)?,
            remote_write: self.remote_write != 0,
            remote_read: self.remote_read != 0,
        })
    }
}
