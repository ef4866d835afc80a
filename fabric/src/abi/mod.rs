//! All that libfabric and its programs call.
//!
//! # Safety
//! Every `unsafe` function here has one contract: its arguments are as libfabric's manual says for
//! that call, and the objects that they name are open. Each reads them, calls the safe object
//! behind, and writes the results. Null pointers and objects of the wrong class give `FI_EINVAL`.

#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "whole functions share the contract above"
)]

mod connection;
mod cq;
mod domain;
mod endpoint;
mod eq;
mod fabric;
mod host;
mod info;
mod object;
mod transfer;

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use connection::RequestHead;
pub use host::log;

use crate::error::{Errno, Result};
use crate::sys::*;

/// Runs a call that returns a count. No panic leaves it.
fn count(call: impl FnOnce() -> Result<usize>) -> isize {
    match catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(Errno(FI_EOTHER))) {
        Ok(count) => count as isize,
        Err(Errno(errno)) => -errno as isize,
    }
}

/// The same for one that returns 0.
fn status(call: impl FnOnce() -> Result<()>) -> c_int {
    count(|| call().map(|()| 0)) as c_int
}

/// Stands for any operation that is not offered. In C's convention the caller clears away the
/// arguments, and an `int` is the low half of this result.
const UNSUPPORTED: Op = {
    extern "C" fn unsupported() -> isize {
        -FI_ENOSYS as isize
    }
    unsupported as Op
};

unsafe fn given<'a, T>(pointer: *const T) -> Result<&'a T> {
    pointer.as_ref().ok_or(Errno(FI_EINVAL))
}

unsafe fn give<T>(place: *mut T, value: T) -> Result<()> {
    crate::error::ensure(!place.is_null(), FI_EINVAL)?;
    place.write_unaligned(value);
    Ok(())
}

unsafe fn slice<'a, T>(start: *const T, length: usize) -> Result<&'a [T]> {
    match length {
        0 => Ok(&[]),
        _ if start.is_null() => Err(Errno(FI_EINVAL)),
        _ => Ok(std::slice::from_raw_parts(start, length)),
    }
}

/// Copies as much as fits, and says how much that was.
unsafe fn copy(bytes: &[u8], to: *mut u8, room: usize) -> usize {
    let length = if to.is_null() {
        0
    } else {
        bytes.len().min(room)
    };
    if length > 0 {
        to.copy_from(bytes.as_ptr(), length);
    }
    length
}
