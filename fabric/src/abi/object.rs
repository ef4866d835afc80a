//! Objects as programs hold them: a head that libfabric's inline functions read, and a body behind.

use std::ffi::{c_char, c_int, c_void};
use std::sync::Arc;

use super::{UNSUPPORTED, copy, give, given, status};
use crate::eq::Identity;
use crate::error::{Errno, Result, ensure};
use crate::sys::*;
use crate::wait::Bell;

pub trait Class {
    /// It begins with a `fid`.
    type Head;
    const CLASS: usize;
}

#[repr(C)]
struct Object<T: Class> {
    head: T::Head,
    body: Arc<T>,
}

/// The operations of an object that can only be closed.
pub const fn plain_ops<T: Class>() -> fi_ops {
    fi_ops {
        close: close::<T> as Op,
        ..NO_OPS
    }
}

pub const NO_OPS: fi_ops = fi_ops {
    size: size_of::<fi_ops>(),
    close: UNSUPPORTED,
    bind: UNSUPPORTED,
    control: UNSUPPORTED,
    ops_open: UNSUPPORTED,
    tostr: std::ptr::null(),
    ops_set: UNSUPPORTED,
};

pub fn head<T: Class>(context: Address, ops: &'static fi_ops) -> fid {
    let fclass = T::CLASS;
    fid {
        fclass,
        context,
        ops,
    }
}

/// Gives the program a new object.
pub unsafe fn publish<T: Class>(place: *mut *mut T::Head, head: T::Head, body: T) -> Result<()> {
    ensure(!place.is_null(), FI_EINVAL)?;
    let body = Arc::new(body);
    give(place, Box::into_raw(Box::new(Object { head, body })).cast())
}

pub unsafe fn body<'a, T: Class>(fid: *const fid) -> Result<&'a Arc<T>> {
    ensure(given(fid)?.fclass == T::CLASS, FI_EINVAL)?;
    Ok(&(*fid.cast::<Object<T>>()).body)
}

pub unsafe fn identity(fid: *const fid) -> Result<Identity> {
    let (context, fid) = (given(fid)?.context, fid as Address);
    Ok(Identity { fid, context })
}

unsafe extern "C" fn close<T: Class>(fid: *mut fid) -> c_int {
    status(|| {
        body::<T>(fid)?;
        // The body goes first, so that no new object has this address while events still name it.
        let object = Box::from_raw(fid.cast::<Object<T>>());
        drop(object.body);
        Ok(())
    })
}

/// `fi_control` of either kind of queue.
pub unsafe fn control_wait(
    bell: Option<&Bell>,
    command: c_int,
    argument: *mut c_void,
) -> Result<()> {
    match command {
        FI_GETWAIT => give(argument.cast(), bell.ok_or(Errno(FI_ENODATA))?.fd()),
        FI_GETWAITOBJ => give(argument.cast(), bell.map_or(FI_WAIT_NONE, |_| FI_WAIT_FD)),
        _ => Err(Errno(FI_ENOSYS)),
    }
}

/// Returns a text as the `strerror` calls do: in the program's buffer, if it gave one.
pub unsafe fn tell(text: &'static std::ffi::CStr, buffer: *mut u8, room: usize) -> *const c_char {
    if buffer.is_null() || room == 0 {
        return text.as_ptr();
    }
    buffer.add(copy(text.to_bytes(), buffer, room - 1)).write(0);
    buffer.cast()
}
