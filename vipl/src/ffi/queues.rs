//! Work queues and completion queues.

use std::ffi::{c_int, c_ulong};
use std::ptr::null_mut;

use super::handles::{Name, Object};
use super::{Handle, Output, Return, call, timeout_of};
use crate::raw::{Completion, Cq, Descriptor, MemoryHandle, Queue, Vi};
use crate::{Error, error};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipPostSend(
    vi: Handle,
    descriptor: *mut Descriptor,
    handle: MemoryHandle,
) -> Return {
    // SAFETY: VIPL asks of its caller what `post_send` does.
    call(|| Ok(unsafe { vi.vi()?.post_send(descriptor, handle) }?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipPostRecv(
    vi: Handle,
    descriptor: *mut Descriptor,
    handle: MemoryHandle,
) -> Return {
    // SAFETY: VIPL asks of its caller what `post_receive` does.
    call(|| Ok(unsafe { vi.vi()?.post_receive(descriptor, handle) }?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipSendDone(vi: Handle, descriptor: *mut *mut Descriptor) -> Return {
    // SAFETY: the caller vouches for its pointer.
    unsafe { take_descriptor(vi, descriptor, Vi::send_done) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipRecvDone(vi: Handle, descriptor: *mut *mut Descriptor) -> Return {
    // SAFETY: the caller vouches for its pointer.
    unsafe { take_descriptor(vi, descriptor, Vi::receive_done) }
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

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipCreateCQ(nic: Handle, entries: c_ulong, cq: *mut Handle) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(cq) }?;
        let cq = nic.nic()?.nic.create_cq(entries as usize)?;
        output.set(Handle::new(nic, Object::Cq(cq))?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipDestroyCQ(cq: Handle) -> Return {
    call(|| {
        cq.cq()?.destroy()?;
        cq.forget()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipResizeCQ(cq: Handle, entries: c_ulong) -> Return {
    call(|| Ok(cq.cq()?.resize(entries as usize)?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipCQDone(cq: Handle, vi: *mut Handle, is_receive: *mut c_int) -> Return {
    // SAFETY: the caller vouches for its pointers.
    unsafe { take_entry(cq, vi, is_receive, Cq::done) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipCQWait(
    cq: Handle,
    timeout: c_ulong,
    vi: *mut Handle,
    is_receive: *mut c_int,
) -> Return {
    let wait = |cq: &Cq| cq.wait(timeout_of(timeout)).map(Some);
    // SAFETY: the caller vouches for its pointers.
    unsafe { take_entry(cq, vi, is_receive, wait) }
}

#[inline]
unsafe fn take_entry(
    cq: Handle,
    vi: *mut Handle,
    is_receive: *mut c_int,
    take: impl Fn(&Cq) -> error::Result<Option<Completion>>,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (vi, is_receive) = unsafe { (Output::new(vi)?, Output::new(is_receive)?) };
        let (nic, cq) = (cq.owner()?, cq.cq()?);
        loop {
            let completion = take(&cq)?.ok_or(Return::NotDone)?;
            // Otherwise another thread has just destroyed that VI.
            if let Some(handle) = nic.child(Name::Vi(completion.vi)) {
                vi.set(handle);
                is_receive.set((completion.queue == Queue::Receive).into());
                return Ok(());
            }
        }
    })
}
