//! Opening, closing and querying a card.

use std::ffi::{CStr, c_char, c_ulong};
use std::sync::{Arc, OnceLock};

use super::address::{HOST_BYTES, host_bytes};
use super::handles::{Object, OpenNic};
use super::{
    Handle, NicAttributes, Output, RELIABLE_DELIVERY, RELIABLE_RECEPTION, Result, Return,
    UNRELIABLE, call,
};
use crate::raw::Nic;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipOpenNic(name: *const c_char, nic: *mut Handle) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (name, output) = unsafe { (text(name)?, Output::new(nic)?) };
        let nic = Nic::open(&name)?;
        let open = OpenNic {
            address: host_bytes(nic.attributes().address),
            hosts: OnceLock::new(),
            nic,
            name,
            name_service_running: true.into(),
        };
        output.set(Handle::new(Handle::NULL, Object::Nic(Arc::new(open)))?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipCloseNic(nic: Handle) -> Return {
    call(|| {
        let open = nic.nic()?;
        nic.forget_with_children()?;
        open.nic.close();
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipQueryNic(nic: Handle, attributes: *mut NicAttributes) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(attributes) }?;
        let open = nic.nic()?;
        let card = open.nic.attributes();
        let mut name = open.name.bytes();
        output.set(NicAttributes {
            name: std::array::from_fn(|_| name.next().unwrap_or(0) as c_char),
            hardware_version: card.hardware_version,
            provider_version: provider_version(),
            address_length: HOST_BYTES as u16,
            address: open.address.as_ptr(),
            thread_safe: true.into(),
            max_discriminator: card.max_discriminator as u16,
            max_registered_bytes: card.max_registered_bytes,
            max_regions: card.max_regions as c_ulong,
            max_region_bytes: card.max_registered_bytes,
            max_vis: card.max_vis as c_ulong,
            max_descriptors: card.max_descriptors as c_ulong,
            max_segments: card.max_segments as c_ulong,
            max_cqs: card.max_cqs as c_ulong,
            max_cq_entries: card.max_cq_entries as c_ulong,
            max_transfer: card.max_transfer.into(),
            mtu: card.mtu.into(),
            max_tags: card.max_tags as c_ulong,
            reliability_levels: UNRELIABLE | RELIABLE_DELIVERY | RELIABLE_RECEPTION,
            rdma_read_levels: RELIABLE_DELIVERY | RELIABLE_RECEPTION,
        });
        Ok(())
    })
}

/// The library's major, minor and patch numbers, a byte each.
fn provider_version() -> c_ulong {
    let parts = env!("CARGO_PKG_VERSION").split(['.', '-']).take(3);
    parts.fold(0, |version, part| version << 8 | part.parse().unwrap_or(0))
}

/// Copies a C string in.
///
/// # Safety
/// The pointer is null, or points to a string that ends in a NUL.
pub(super) unsafe fn text(pointer: *const c_char) -> Result<String> {
    if pointer.is_null() {
        return Err(Return::InvalidParameter);
    }
    // SAFETY: the caller vouches for it.
    Ok(unsafe { CStr::from_ptr(pointer) }
        .to_string_lossy()
        .into_owned())
}
