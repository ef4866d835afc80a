//! The calls that take a handler.
//!
//! A context is kept as a number: the library never follows it, and the caller knows that the
//! handler runs on another thread.

use std::ffi::{c_int, c_void};

use super::handles::Name;
use super::{
    CqCallback, ErrorDescriptor, ErrorHandler, Handle, Resource, Return, ViCallback, call,
};
use crate::raw::{Cq, Descriptor, ErrorCode, ErrorReport, Queue, Vi};
use crate::{Error, error};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipErrorCallback(
    nic: Handle,
    context: *mut c_void,
    handler: Option<ErrorHandler>,
) -> Return {
    let context = context as usize;
    call(|| {
        let open = nic.nic()?;
        let Some(handler) = handler else {
            return Ok(open.nic.log_errors()?);
        };
        Ok(open.nic.on_error(move |report| {
            if let Some(mut error) = describe(nic, report) {
                // SAFETY: the caller vouches for its handler.
                unsafe { handler(context as *mut c_void, &mut error) }
            }
        })?)
    })
}

/// `None` if another thread has just destroyed what the report concerns.
fn describe(nic: Handle, report: &ErrorReport) -> Option<ErrorDescriptor> {
    let handle = |name: Option<Name>| name.map_or(Some(Handle::NULL), |name| nic.child(name));
    Some(ErrorDescriptor {
        nic,
        vi: handle(report.vi.map(Name::Vi))?,
        cq: handle(report.cq.map(Name::Cq))?,
        descriptor: report.descriptor.unwrap_or(0) as *mut Descriptor,
        operation: report.operation.into(),
        resource: match (report.code, report.vi, report.cq) {
            (ErrorCode::PostDescriptor, ..) => Resource::Descriptor,
            (_, Some(_), _) => Resource::Vi,
            (_, _, Some(_)) => Resource::Cq,
            _ => Resource::Nic,
        },
        code: report.code as c_int,
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipSendNotify(
    vi: Handle,
    context: *mut c_void,
    handler: Option<ViCallback>,
) -> Return {
    // SAFETY: the caller vouches for its handler.
    unsafe { notify_of_descriptor(vi, Queue::Send, context as usize, handler) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipRecvNotify(
    vi: Handle,
    context: *mut c_void,
    handler: Option<ViCallback>,
) -> Return {
    // SAFETY: the caller vouches for its handler.
    unsafe { notify_of_descriptor(vi, Queue::Receive, context as usize, handler) }
}

unsafe fn notify_of_descriptor(
    vi: Handle,
    queue: Queue,
    context: usize,
    handler: Option<ViCallback>,
) -> Return {
    call(|| {
        let (nic, handler) = (vi.owner()?, handler.ok_or(Return::InvalidParameter)?);
        let handler = move |_: &Vi, taken: error::Result<*mut Descriptor>| {
            let descriptor = match taken {
                Ok(descriptor) => descriptor,
                Err(Error::Descriptor { address, .. }) => address as *mut Descriptor,
                Err(_) => return,
            };
            // SAFETY: the caller vouches for its handler.
            unsafe { handler(context as *mut c_void, nic, vi, descriptor) }
        };
        Ok(match queue {
            Queue::Send => vi.vi()?.send_notify(handler),
            Queue::Receive => vi.vi()?.receive_notify(handler),
        }?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipCQNotify(
    cq: Handle,
    context: *mut c_void,
    handler: Option<CqCallback>,
) -> Return {
    call(|| {
        let handler = handler.ok_or(Return::InvalidParameter)?;
        // SAFETY: the caller vouches for its handler.
        Ok(unsafe { notify_of_entry(cq.owner()?, &cq.cq()?, context as usize, handler) }?)
    })
}

unsafe fn notify_of_entry(
    nic: Handle,
    cq: &Cq,
    context: usize,
    handler: CqCallback,
) -> error::Result<()> {
    cq.notify(move |cq, entry| {
        let is_receive = (entry.queue == Queue::Receive).into();
        // SAFETY: the caller vouches for its handler.
        unsafe {
            match nic.child(Name::Vi(entry.vi)) {
                Some(vi) => handler(context as *mut c_void, nic, vi, is_receive),
                // Another thread has just destroyed that VI.
                None => drop(notify_of_entry(nic, cq, context, handler)),
            }
        }
    })
}
