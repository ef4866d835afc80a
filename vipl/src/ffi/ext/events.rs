//! Event queues.

use std::ffi::{c_int, c_ulong, c_void};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use super::Endpoint;
use crate::error;
use crate::ffi::handles::{Name, Object};
use crate::ffi::{Handle, Output, Result, Return, call, timeout_of};
use crate::raw::{self, EventQueue, PORT_DATA_BYTES};

/// `VIP_EXT_EVENT_KIND`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum EventKind {
    Request,
    Connected,
    Rejected,
    Failed,
    Disconnected,
    Broken,
    PoolLow,
}

/// `VIP_EXT_EVENT`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Event {
    pub kind: EventKind,
    pub status: Return,
    pub context: *mut c_void,
    pub vi: Handle,
    pub pool: Handle,
    pub request: Handle,
    pub reliable: c_int,
    pub local: Endpoint,
    pub peer: Endpoint,
    pub data: [u8; PORT_DATA_BYTES],
}

impl Event {
    /// `None` if another thread has just destroyed what it concerns.
    fn from_raw(event: raw::Event, nic: Handle) -> Result<Option<Self>> {
        let Some(vi) = event
            .vi()
            .map_or(Some(Handle::NULL), |vi| nic.child(Name::Vi(vi)))
        else {
            return Ok(None);
        };
        let context = event.context() as *mut c_void;
        let plain = |kind| Self {
            kind,
            status: Return::Success,
            context,
            vi,
            pool: Handle::NULL,
            request: Handle::NULL,
            reliable: 0,
            local: Endpoint::default(),
            peer: Endpoint::default(),
            data: [0; PORT_DATA_BYTES],
        };
        Ok(Some(match event {
            raw::Event::Request { request, .. } => Self {
                reliable: request.is_reliable().into(),
                local: request.endpoints().local.into(),
                peer: request.endpoints().peer.into(),
                data: *request.data(),
                request: Handle::new(nic, Object::PortRequest(Arc::new(request)))?,
                ..plain(EventKind::Request)
            },
            raw::Event::Connected {
                endpoints, data, ..
            } => Self {
                local: endpoints.local.into(),
                peer: endpoints.peer.into(),
                data,
                ..plain(EventKind::Connected)
            },
            raw::Event::Rejected { data, .. } => Self {
                status: Return::Reject,
                data,
                ..plain(EventKind::Rejected)
            },
            raw::Event::Failed { error, .. } => Self {
                status: error.into(),
                ..plain(EventKind::Failed)
            },
            raw::Event::Disconnected { .. } => plain(EventKind::Disconnected),
            raw::Event::Broken { .. } => plain(EventKind::Broken),
            raw::Event::PoolLow { pool, .. } => {
                let low = |pool| Self {
                    pool,
                    ..plain(EventKind::PoolLow)
                };
                return Ok(nic.child(Name::Pool(pool)).map(low));
            }
        }))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtCreateEventQueue(nic: Handle, events: *mut Handle) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(events) }?;
        let events = nic.nic()?.nic.create_event_queue()?;
        output.set(Handle::new(nic, Object::EventQueue(Arc::new(events)))?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipExtDestroyEventQueue(events: Handle) -> Return {
    call(|| {
        let queue = events.event_queue()?;
        events.forget().map(|()| queue.close())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtEventQueueFd(events: Handle, fd: *mut c_int) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(fd) }?;
        output.set(events.event_queue()?.as_raw_fd());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtEventDone(events: Handle, event: *mut Event) -> Return {
    // SAFETY: the caller vouches for its pointer.
    unsafe { take(events, event, EventQueue::done) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtEventWait(
    events: Handle,
    timeout: c_ulong,
    event: *mut Event,
) -> Return {
    // SAFETY: the caller vouches for its pointer.
    unsafe {
        take(events, event, |queue| {
            queue.wait(timeout_of(timeout)).map(Some)
        })
    }
}

unsafe fn take(
    events: Handle,
    event: *mut Event,
    next: impl Fn(&EventQueue) -> error::Result<Option<raw::Event>>,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(event) }?;
        let (nic, queue) = (events.owner()?, events.event_queue()?);
        loop {
            if let Some(event) = Event::from_raw(next(&queue)?.ok_or(Return::NotDone)?, nic)? {
                output.set(event);
                return Ok(());
            }
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipExtWatchVi(vi: Handle, events: Handle, context: *mut c_void) -> Return {
    call(|| Ok(vi.vi()?.watch(&*events.event_queue()?, context as u64)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn VipExtArmPool(
    pool: Handle,
    mark: c_ulong,
    events: Handle,
    context: *mut c_void,
) -> Return {
    call(|| Ok((pool.pool()?).arm(mark as usize, &*events.event_queue()?, context as u64)?))
}
