//! A completion queue's file descriptor.

use std::ffi::c_int;
use std::os::fd::AsRawFd;

use crate::ffi::{Handle, Output, Return, call};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtCQFd(cq: Handle, fd: *mut c_int) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(fd) }?;
        output.set(cq.cq()?.fd()?.as_raw_fd());
        Ok(())
    })
}
