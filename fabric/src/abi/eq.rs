//! The calls on an event queue.

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;
use std::ptr::null_mut;

use super::object::{Class, body, control_wait, head, plain_ops, publish, tell};
use super::{copy, count, give, given, info, slice, status};
use crate::eq::{Eq, Event, Identity};
use crate::error::{Errno, Result, ensure};
use crate::fabric::Fabric;
use crate::info::API_1_5;
use crate::sys::*;
use crate::{lock, wait};

impl Class for Eq {
    type Head = fid_eq;
    const CLASS: usize = FI_CLASS_EQ;
}

const FID_OPS: fi_ops = fi_ops {
    control: control as Op,
    ..plain_ops::<Eq>()
};

const OPS: fi_ops_eq = fi_ops_eq {
    size: size_of::<fi_ops_eq>(),
    read: read as Op,
    readerr: readerr as Op,
    write: write as Op,
    sread: sread as Op,
    strerror: strerror as Op,
};

pub unsafe extern "C" fn open(
    fabric: *const fid,
    attr: *const fi_eq_attr,
    place: *mut *mut fid_eq,
    context: Address,
) -> c_int {
    status(|| {
        let eq = Eq::open(body::<Fabric>(fabric)?.clone(), given(attr)?)?;
        let fid = head::<Eq>(context, &FID_OPS);
        publish(place, fid_eq { fid, ops: &OPS }, eq)
    })
}

unsafe extern "C" fn control(eq: *const fid, command: c_int, argument: *mut c_void) -> c_int {
    status(|| control_wait(body::<Eq>(eq)?.bell.as_ref(), command, argument))
}

/// Writes an event, with as much of its private data as fits. Gives its kind and its length.
unsafe fn put(who: Identity, event: &Event, buffer: *mut u8, room: usize) -> Result<(u32, usize)> {
    const HEAD: usize = size_of::<fi_eq_cm_entry>();
    let (kind, data) = match event {
        Event::Written(kind, bytes) => {
            ensure(room >= bytes.len(), FI_ETOOSMALL)?;
            return Ok((*kind, copy(bytes, buffer, room)));
        }
        Event::Request(request) => (FI_CONNREQ, &request.raw.data()[..]),
        Event::Connected(data) => (FI_CONNECTED, &data[..]),
        Event::Shutdown => (FI_SHUTDOWN, &[][..]),
    };
    ensure(room >= HEAD && !buffer.is_null(), FI_ETOOSMALL)?;
    let info = match event {
        Event::Request(request) => info::write(&request.info())?,
        _ => null_mut(),
    };
    give(buffer.cast(), fi_eq_cm_entry { fid: who.fid, info })?;
    Ok((kind, HEAD + copy(data, buffer.add(HEAD), room - HEAD)))
}

unsafe extern "C" fn read(
    eq: *const fid,
    kind: *mut u32,
    buffer: *mut u8,
    room: usize,
    flags: u64,
) -> isize {
    sread(eq, kind, buffer, room, 0, flags)
}

unsafe extern "C" fn sread(
    eq: *const fid,
    kind: *mut u32,
    buffer: *mut u8,
    room: usize,
    timeout: c_int,
    flags: u64,
) -> isize {
    count(|| {
        let eq = body::<Eq>(eq)?;
        ensure(!kind.is_null(), FI_EINVAL)?;
        let attempt = || {
            eq.read(flags & FI_PEEK != 0, |who, event| {
                put(who, event, buffer, room)
            })
        };
        let (found, length) = wait::block(eq.bell.as_ref(), timeout, attempt)?;
        give(kind, found).map(|()| length)
    })
}

unsafe extern "C" fn readerr(eq: *const fid, place: *mut fi_eq_err_entry, flags: u64) -> isize {
    count(|| {
        let eq = body::<Eq>(eq)?;
        ensure(!place.is_null(), FI_EINVAL)?;
        let has_size = eq.fabric.api_version >= API_1_5;
        let bytes = match has_size {
            true => size_of::<fi_eq_err_entry>(),
            false => offset_of!(fi_eq_err_entry, err_data_size),
        };
        eq.read_error(flags & FI_PEEK != 0, |who, failure| {
            let mut own = lock(&eq.error_data);
            let (err_data, room) = match has_size && (*place).err_data_size > 0 {
                true => ((*place).err_data, (*place).err_data_size),
                false if failure.data.is_empty() => (null_mut(), 0),
                false => (own.as_mut_ptr(), own.len()),
            };
            let Errno(err) = failure.error;
            let entry = fi_eq_err_entry {
                fid: who.fid,
                context: who.context,
                data: 0,
                err,
                prov_errno: err,
                err_data,
                err_data_size: copy(&failure.data, err_data, room),
            };
            place
                .cast::<u8>()
                .copy_from((&raw const entry).cast(), bytes);
        })?;
        Ok(bytes)
    })
}

unsafe extern "C" fn write(
    eq: *const fid,
    kind: u32,
    bytes: *const u8,
    length: usize,
    flags: u64,
) -> isize {
    count(|| {
        ensure(flags == 0, FI_EBADFLAGS)?;
        body::<Eq>(eq)?.write(kind, slice(bytes, length)?);
        Ok(length)
    })
}

unsafe extern "C" fn strerror(
    _: *const fid,
    errno: c_int,
    _data: Address,
    buffer: *mut u8,
    room: usize,
) -> *const c_char {
    let text = match errno {
        FI_ECONNREFUSED => c"the peer refused, nobody listens on the port, or the backlog is full",
        FI_EHOSTUNREACH => c"the host does not answer; check its address, and that its agent runs",
        FI_ENETUNREACH => c"the host is not on the card's subnet, and the card has no gateway",
        FI_ETIMEDOUT | FI_ECONNABORTED => c"one end gave up the attempt to connect",
        _ => c"the card's agent has gone, or could not connect",
    };
    tell(text, buffer, room)
}
