//! VIs with options.

use std::ffi::c_ulong;

use crate::ffi::handles::Object;
use crate::ffi::{Handle, Output, Result, Return, ViAttributes, call, input};
use crate::raw;

/// `VIP_EXT_FLOW_CONTROL`.
pub const FLOW_CONTROL: c_ulong = 1;
/// `VIP_EXT_REMOTE_ATOMIC`.
pub const REMOTE_ATOMIC: c_ulong = 2;

/// A `Size` above this is a mistake, and no later release's.
const MOST_OPTION_BYTES: usize = 1024;

/// `VIP_EXT_VI_OPTIONS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ViOptions {
    pub size: c_ulong,
    pub send_depth: c_ulong,
    pub receive_depth: c_ulong,
    pub pool: Handle,
    pub flags: c_ulong,
}

impl ViOptions {
    /// # Safety
    /// The pointer is null, or as many bytes can be read as its `size` says.
    pub(super) unsafe fn read(pointer: *const Self) -> Result<raw::ViOptions> {
        if pointer.is_null() {
            return Ok(raw::ViOptions::new());
        }
        // SAFETY: the size comes first, and the rest is read only as far as that says.
        let (given, unknown) = unsafe {
            let size = input(pointer.cast::<c_ulong>())? as usize;
            if !(size_of::<Self>()..=MOST_OPTION_BYTES).contains(&size) {
                return Err(Return::InvalidParameter);
            }
            let bytes = std::slice::from_raw_parts(pointer.cast::<u8>(), size);
            (input(pointer)?, &bytes[size_of::<Self>()..])
        };
        if given.flags & !(FLOW_CONTROL | REMOTE_ATOMIC) != 0 || unknown.iter().any(|it| *it != 0) {
            return Err(Return::InvalidParameter);
        }
        let options = raw::ViOptions::new()
            .send_depth(given.send_depth as usize)
            .receive_depth(given.receive_depth as usize)
            .flow_control(given.flags & FLOW_CONTROL != 0)
            .remote_atomic(given.flags & REMOTE_ATOMIC != 0);
        Ok(match given.pool {
            Handle::NULL => options,
            pool => options.pool(&pool.pool()?),
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtCreateVi(
    nic: Handle,
    attributes: *const ViAttributes,
    options: *const ViOptions,
    send_cq: Handle,
    receive_cq: Handle,
    vi: *mut Handle,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (attributes, options, output) = unsafe {
            (
                input(attributes)?,
                ViOptions::read(options)?,
                Output::new(vi)?,
            )
        };
        let open = nic.nic()?;
        let (send_cq, receive_cq) = (send_cq.optional_cq()?, receive_cq.optional_cq()?);
        let (send_cq, receive_cq) = (send_cq.as_ref(), receive_cq.as_ref());
        let attributes = attributes.to_raw(nic)?;
        let vi = (open.nic).create_vi_with(&attributes, &options, send_cq, receive_cq)?;
        output.set(Handle::new(nic, Object::Vi(vi))?);
        Ok(())
    })
}
