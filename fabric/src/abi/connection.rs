//! Connection management, and passive endpoints.

use std::ffi::c_int;
use std::net::SocketAddrV4;

use libc::sockaddr_in;
use vipl::raw::PORT_DATA_BYTES;

use super::info::{ADDRESS_BYTES, read_address, socket_address};
use super::object::{Class, NO_OPS, body, head, identity, plain_ops, publish};
use super::{UNSUPPORTED, copy, endpoint, give, given, info, log, slice, status};
use crate::endpoint::Endpoint;
use crate::eq::Eq;
use crate::error::{Errno, Result, ensure};
use crate::fabric::Fabric;
use crate::passive::Passive;
use crate::sys::*;

impl Class for Passive {
    type Head = fid_pep;
    const CLASS: usize = FI_CLASS_PEP;
}

/// What the handle of a connection request points to. The provider never reads it.
#[repr(transparent)]
pub struct RequestHead(fid);

// SAFETY: it never changes, and its pointers are to a constant table of functions.
unsafe impl Send for RequestHead {}
// SAFETY: likewise.
unsafe impl Sync for RequestHead {}

impl RequestHead {
    pub fn new() -> Self {
        Self(fid {
            fclass: FI_CLASS_CONNREQ,
            context: 0,
            ops: &NO_OPS,
        })
    }
}

const FID_OPS: fi_ops = fi_ops {
    bind: bind as Op,
    control: control as Op,
    ..plain_ops::<Passive>()
};

/// For endpoints of both kinds.
pub const OPS: fi_ops_cm = fi_ops_cm {
    size: size_of::<fi_ops_cm>(),
    setname: setname as Op,
    getname: getname as Op,
    getpeer: getpeer as Op,
    connect: connect as Op,
    listen: listen as Op,
    accept: accept as Op,
    reject: reject as Op,
    shutdown: shutdown as Op,
    join: UNSUPPORTED,
};

pub unsafe extern "C" fn open_passive(
    fabric: *const fid,
    info: *const fi_info,
    place: *mut *mut fid_pep,
    context: Address,
) -> c_int {
    status(|| {
        let passive = Passive::open(body::<Fabric>(fabric)?.clone(), info::read(given(info)?)?)?;
        let head = fid_pep {
            fid: head::<Passive>(context, &FID_OPS),
            ops: &endpoint::OPS,
            cm: &OPS,
        };
        publish(place, head, passive)
    })
}

unsafe extern "C" fn bind(fid: *const fid, eq: *const fid, _flags: u64) -> c_int {
    status(|| body::<Passive>(fid)?.bind(body::<Eq>(eq)?.clone(), identity(fid)?))
}

unsafe extern "C" fn control(fid: *const fid, command: c_int, backlog: *const c_int) -> c_int {
    status(|| match command {
        FI_BACKLOG => body::<Passive>(fid)?.set_backlog(*given(backlog)?),
        _ => Err(Errno(FI_ENOSYS)),
    })
}

/// The card chooses the port of an active endpoint.
unsafe extern "C" fn setname(fid: *const fid, address: *const sockaddr_in, length: usize) -> c_int {
    status(|| {
        let passive = body::<Passive>(fid).map_err(|_| Errno(FI_ENOSYS))?;
        passive.set_name(read_address(address, length)?.ok_or(Errno(FI_EINVAL))?)
    })
}

unsafe fn give_address(address: SocketAddrV4, place: *mut u8, length: *mut usize) -> Result<()> {
    let address = socket_address(address);
    let copied = copy(
        slice((&raw const address).cast(), ADDRESS_BYTES)?,
        place,
        *given(length)?,
    );
    give(length, ADDRESS_BYTES)?;
    ensure(copied == ADDRESS_BYTES, FI_ETOOSMALL)
}

unsafe extern "C" fn getname(fid: *const fid, place: *mut u8, length: *mut usize) -> c_int {
    status(|| match body::<Passive>(fid) {
        Ok(passive) => give_address(passive.name(), place, length),
        Err(_) => give_address(body::<Endpoint>(fid)?.names()?.0, place, length),
    })
}

unsafe extern "C" fn getpeer(fid: *const fid, place: *mut u8, length: *mut usize) -> c_int {
    status(|| {
        let (_, peer) = body::<Endpoint>(fid)?.names()?;
        give_address(peer.ok_or(Errno(FI_ENOTCONN))?, place, length)
    })
}

/// The manual has what does not fit cut off, with no error.
unsafe fn private_data<'a>(data: *const u8, length: usize) -> Result<&'a [u8]> {
    if length > PORT_DATA_BYTES {
        let text = format!("private data is cut from {length} bytes to {PORT_DATA_BYTES}");
        log(FI_LOG_WARN, &text);
    }
    slice(data, length.min(PORT_DATA_BYTES))
}

unsafe extern "C" fn connect(
    fid: *const fid,
    to: *const sockaddr_in,
    data: *const u8,
    length: usize,
) -> c_int {
    status(|| {
        body::<Endpoint>(fid)?.connect(
            read_address(to, ADDRESS_BYTES)?,
            private_data(data, length)?,
        )
    })
}

unsafe extern "C" fn listen(fid: *const fid) -> c_int {
    status(|| body::<Passive>(fid)?.listen())
}

unsafe extern "C" fn accept(fid: *const fid, data: *const u8, length: usize) -> c_int {
    status(|| body::<Endpoint>(fid)?.accept(private_data(data, length)?))
}

unsafe extern "C" fn reject(
    fid: *const fid,
    handle: Address,
    data: *const u8,
    length: usize,
) -> c_int {
    status(|| body::<Passive>(fid)?.reject(handle, private_data(data, length)?))
}

unsafe extern "C" fn shutdown(fid: *const fid, _flags: u64) -> c_int {
    status(|| body::<Endpoint>(fid)?.shutdown())
}
