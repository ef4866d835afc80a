//! Connection by port.

use std::ffi::{c_ulong, c_void};
use std::net::SocketAddrV4;
use std::sync::Arc;

use crate::ffi::handles::Object;
use crate::ffi::{Handle, Output, Result, Return, call, input, timeout_of};
use crate::raw::PORT_DATA_BYTES;

/// `VIP_EXT_ENDPOINT`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Endpoint {
    pub host: [u8; 4],
    pub port: u16,
}

impl From<SocketAddrV4> for Endpoint {
    fn from(address: SocketAddrV4) -> Self {
        Self {
            host: address.ip().octets(),
            port: address.port(),
        }
    }
}

/// Copies the caller's data in.
///
/// # Safety
/// The pointer is null, or so many bytes can be read.
unsafe fn data_at(data: *const c_void, length: c_ulong) -> Result<Vec<u8>> {
    if length as usize > PORT_DATA_BYTES {
        return Err(Return::InvalidParameter);
    }
    // SAFETY: the caller vouches for them, and a null pointer fails at the first.
    let byte = |index| unsafe { input(data.cast::<u8>().wrapping_add(index)) };
    (0..length as usize).map(byte).collect()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtListen(
    nic: Handle,
    port: u16,
    backlog: c_ulong,
    events: Handle,
    context: *mut c_void,
    listener: *mut Handle,
    local: *mut Endpoint,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (output, local) = unsafe { (Output::new(listener)?, Output::new(local).ok()) };
        let (open, events) = (nic.nic()?, events.event_queue()?);
        let listener = (open.nic).listen(port, backlog as usize, &events, context as u64)?;
        local.inspect(|local| local.set(listener.address().into()));
        output.set(Handle::new(nic, Object::Listener(Arc::new(listener)))?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipExtCloseListener(listener: Handle) -> Return {
    call(|| {
        let closing = listener.listener()?;
        listener.forget().map(|()| closing.close())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtConnectPort(
    vi: Handle,
    to: *const Endpoint,
    data: *const c_void,
    length: c_ulong,
    timeout: c_ulong,
    events: Handle,
    context: *mut c_void,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (to, data) = unsafe { (input(to)?, data_at(data, length)?) };
        let (to, events) = (
            SocketAddrV4::new(to.host.into(), to.port),
            events.event_queue()?,
        );
        Ok((vi.vi()?).connect_port(to, &data, timeout_of(timeout), &events, context as u64)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipExtCancelConnect(vi: Handle) -> Return {
    call(|| Ok(vi.vi()?.cancel_connect()?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtAccept(
    request: Handle,
    vi: Handle,
    data: *const c_void,
    length: c_ulong,
    events: Handle,
    context: *mut c_void,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let (data, events) = (unsafe { data_at(data, length) }?, events.event_queue()?);
        (request.port_request()?).accept(&vi.vi()?, &data, &events, context as u64)?;
        request.forget()
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtReject(
    request: Handle,
    data: *const c_void,
    length: c_ulong,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let data = unsafe { data_at(data, length) }?;
        request.port_request()?.reject(&data)?;
        request.forget()
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtQueryEndpoints(
    vi: Handle,
    local: *mut Endpoint,
    peer: *mut Endpoint,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (local, peer) = unsafe { (Output::new(local)?, Output::new(peer)?) };
        let endpoints = vi.vi()?.endpoints()?.ok_or(Return::InvalidState)?;
        local.set(endpoints.local.into());
        peer.set(endpoints.peer.into());
        Ok(())
    })
}
