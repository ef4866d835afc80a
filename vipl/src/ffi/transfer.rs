//! Posting descriptors, and taking them back.
//!
//! The usual post or poll is done under the one lock that finds its VI. Any other changes nothing
//! there, and goes on to a function that can wait, pause and report.

use std::ffi::c_ulong;
use std::ptr::null_mut;

use super::{Handle, Output, Return, call, guarded, timeout_of};
use crate::raw::stripes::Held;
use crate::raw::{Descriptor, MemoryHandle, Queue, Vi};
use crate::{Error, error};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipPostSend(
    vi: Handle,
    descriptor: *mut Descriptor,
    handle: MemoryHandle,
) -> Return {
    // SAFETY: VIPL asks of its caller what `post_send` does.
    guarded(|| unsafe { post(vi, descriptor, handle, Queue::Send) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipPostRecv(
    vi: Handle,
    descriptor: *mut Descriptor,
    handle: MemoryHandle,
) -> Return {
    // SAFETY: VIPL asks of its caller what `post_receive` does.
    guarded(|| unsafe { post(vi, descriptor, handle, Queue::Receive) })
}

#[inline(always)]
unsafe fn post(
    vi: Handle,
    descriptor: *mut Descriptor,
    handle: MemoryHandle,
    queue: Queue,
) -> Return {
    // SAFETY: the caller's promise is the same.
    unsafe {
        let Some(mut held) = vi.stripe().try_lock() else {
            return post_any(vi, descriptor, handle, None, queue);
        };
        let key = held.key();
        if let Some(found) = vi.vi_under(&key)
            && let Some(()) = found.post_plain(key, queue, descriptor, handle)
        {
            drop(held);
            return Return::Success;
        }
        post_any(vi, descriptor, handle, Some(held), queue)
    }
}

#[cold]
#[inline(never)]
unsafe fn post_any(
    vi: Handle,
    descriptor: *mut Descriptor,
    handle: MemoryHandle,
    held: Option<Held>,
    queue: Queue,
) -> Return {
    let mut held = held.unwrap_or_else(|| vi.stripe().lock());
    // SAFETY: the caller's promise is the same.
    call(|| unsafe {
        let key = held.key();
        let found = vi.vi_under(&key).ok_or(Return::InvalidParameter)?;
        if found.post_any(key, queue, descriptor, handle).is_ok() {
            return Ok(());
        }
        // A refusal is reported with no lock held.
        drop(held);
        match queue {
            Queue::Send => Ok(vi.vi()?.post_send(descriptor, handle)?),
            Queue::Receive => Ok(vi.vi()?.post_receive(descriptor, handle)?),
        }
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipSendDone(vi: Handle, descriptor: *mut *mut Descriptor) -> Return {
    // SAFETY: the caller vouches for its pointer.
    guarded(|| unsafe { poll(vi, Queue::Send, descriptor, Vi::send_done) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipRecvDone(vi: Handle, descriptor: *mut *mut Descriptor) -> Return {
    // SAFETY: the caller vouches for its pointer.
    guarded(|| unsafe { poll(vi, Queue::Receive, descriptor, Vi::receive_done) })
}

#[inline(always)]
unsafe fn poll(
    vi: Handle,
    queue: Queue,
    descriptor: *mut *mut Descriptor,
    done: impl FnOnce(&Vi) -> error::Result<Option<*mut Descriptor>>,
) -> Return {
    // SAFETY: the caller vouches for its pointer.
    unsafe {
        let Ok(output) = Output::new(descriptor) else {
            return Return::InvalidParameter;
        };
        let Some(mut held) = vi.stripe().try_lock() else {
            return poll_any(vi, descriptor, None, done);
        };
        let key = held.key();
        if let Some(taken) = vi.vi_under(&key).and_then(|vi| vi.take_plain(key, queue)) {
            output.set(taken);
            drop(held);
            return Return::Success;
        }
        poll_any(vi, descriptor, Some(held), done)
    }
}

#[inline(never)]
unsafe fn poll_any(
    vi: Handle,
    descriptor: *mut *mut Descriptor,
    held: Option<Held>,
    done: impl FnOnce(&Vi) -> error::Result<Option<*mut Descriptor>>,
) -> Return {
    drop(held);
    // SAFETY: the caller vouches for its pointer.
    unsafe { take_descriptor(vi, descriptor, done) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipSendWait(
    vi: Handle,
    timeout: c_ulong,
    descriptor: *mut *mut Descriptor,
) -> Return {
    let wait = |vi: &Vi| vi.send_wait(timeout_of(timeout)).map(Some);
    // SAFETY: the caller vouches for its pointer.
    unsafe { take_descriptor(vi, descriptor, wait) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipRecvWait(
    vi: Handle,
    timeout: c_ulong,
    descriptor: *mut *mut Descriptor,
) -> Return {
    let wait = |vi: &Vi| vi.receive_wait(timeout_of(timeout)).map(Some);
    // SAFETY: the caller vouches for its pointer.
    unsafe { take_descriptor(vi, descriptor, wait) }
}

/// Programs drain a queue until the pointer is null, so it is written whatever the outcome.
#[inline]
unsafe fn take_descriptor(
    vi: Handle,
    descriptor: *mut *mut Descriptor,
    take: impl FnOnce(&Vi) -> error::Result<Option<*mut Descriptor>>,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(descriptor) }?;
        output.set(null_mut());
        let outcome = take(&vi.vi()?);
        if let Err(Error::Descriptor { address, .. }) = outcome {
            output.set(address as *mut Descriptor);
        }
        output.set(outcome?.ok_or(Return::NotDone)?);
        Ok(())
    })
}
