//! Completion queues.

use std::ffi::{c_int, c_ulong};

use super::handles::{Name, Object};
use super::{Handle, Output, Return, call, timeout_of};
use crate::error;
use crate::raw::{Completion, Cq, Queue};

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
        let queue = cq.cq()?;
        loop {
            let completion = take(&queue)?.ok_or(Return::NotDone)?;
            // Otherwise another thread has just destroyed that VI.
            if let Some(handle) = cq.sibling(Name::Vi(completion.vi)) {
                vi.set(handle);
                is_receive.set((completion.queue == Queue::Receive).into());
                return Ok(());
            }
        }
    })
}
