//! Pools of receive buffers.

use std::ffi::{c_ulong, c_void};

use crate::ffi::handles::Object;
use crate::ffi::{Handle, Output, Return, call};
use crate::raw::{Descriptor, MemoryHandle};

/// `VIP_EXT_POOL_CALLBACK`.
pub type PoolCallback = unsafe extern "C" fn(*mut c_void, Handle, Handle);

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtCreatePool(
    nic: Handle,
    depth: c_ulong,
    tag: Handle,
    pool: *mut Handle,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(pool) }?;
        let pool = (nic.nic()?.nic).create_pool(depth as usize, tag.optional_tag(nic)?)?;
        output.set(Handle::new(nic, Object::Pool(pool))?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtDestroyPool(
    pool: Handle,
    descriptors: *mut *mut Descriptor,
    count: *mut c_ulong,
) -> Return {
    call(|| {
        let held = pool.pool()?.destroy()?;
        // SAFETY: the caller vouches for its pointers, and a pool holds no more than its depth.
        unsafe {
            if !descriptors.is_null() {
                descriptors.copy_from(held.as_ptr(), held.len());
            }
            if let Ok(count) = Output::new(count) {
                count.set(held.len() as c_ulong);
            }
        }
        pool.forget()
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtPostPool(
    pool: Handle,
    descriptor: *mut Descriptor,
    handle: MemoryHandle,
) -> Return {
    // SAFETY: the header asks of its caller what `post` does.
    call(|| Ok(unsafe { pool.pool()?.post(descriptor, handle) }?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtQueryPool(
    pool: Handle,
    depth: *mut c_ulong,
    posted: *mut c_ulong,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (depth, posted) = unsafe { (Output::new(depth)?, Output::new(posted)?) };
        let pool = pool.pool()?;
        posted.set(pool.posted()? as c_ulong);
        depth.set(pool.depth() as c_ulong);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtPoolNotify(
    pool: Handle,
    mark: c_ulong,
    context: *mut c_void,
    handler: Option<PoolCallback>,
) -> Return {
    let context = context as usize;
    call(|| {
        let (nic, handler) = (pool.owner()?, handler.ok_or(Return::InvalidParameter)?);
        // SAFETY: the caller vouches for its handler.
        let handler = move |_: &_| unsafe { handler(context as *mut c_void, nic, pool) };
        Ok(pool.pool()?.on_low(mark as usize, handler)?)
    })
}
