//! The calls on a completion queue.

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;
use std::ptr::null_mut;

use super::object::{Class, body, control_wait, head, plain_ops, publish, tell};
use super::{count, given, status};
use crate::cq::{Cq, Entry};
use crate::domain::Domain;
use crate::error::{Errno, ensure};
use crate::info::API_1_5;
use crate::sys::*;

impl Class for Cq {
    type Head = fid_cq;
    const CLASS: usize = FI_CLASS_CQ;
}

const FID_OPS: fi_ops = fi_ops {
    control: control as Op,
    ..plain_ops::<Cq>()
};

const OPS: fi_ops_cq = fi_ops_cq {
    size: size_of::<fi_ops_cq>(),
    read: read as Op,
    readfrom: readfrom as Op,
    readerr: readerr as Op,
    sread: sread as Op,
    sreadfrom: sreadfrom as Op,
    signal: signal as Op,
    strerror: strerror as Op,
};

pub unsafe extern "C" fn open(
    domain: *const fid,
    attr: *mut fi_cq_attr,
    place: *mut *mut fid_cq,
    context: Address,
) -> c_int {
    status(|| {
        let cq = Cq::open(body::<Domain>(domain)?.clone(), given(attr)?)?;
        if (*attr).format == FI_CQ_FORMAT_UNSPEC {
            (*attr).format = FI_CQ_FORMAT_CONTEXT;
        }
        let fid = head::<Cq>(context, &FID_OPS);
        publish(place, fid_cq { fid, ops: &OPS }, cq)
    })
}

unsafe extern "C" fn control(cq: *const fid, command: c_int, argument: *mut c_void) -> c_int {
    status(|| control_wait(body::<Cq>(cq)?.bell.as_ref(), command, argument))
}

/// Writes one of the entries that a read gives. A connected endpoint has no sources to name.
unsafe fn put(cq: &Cq, entries: *mut u8, sources: *mut u64, index: usize, entry: &Entry) {
    let longest = fi_cq_tagged_entry {
        op_context: entry.context,
        flags: entry.flags,
        len: entry.length,
        buf: 0,
        data: entry.data,
        tag: 0,
    };
    (entries.add(index * cq.entry_bytes)).copy_from((&raw const longest).cast(), cq.entry_bytes);
    if !sources.is_null() {
        sources.add(index).write(FI_ADDR_NOTAVAIL);
    }
}

unsafe extern "C" fn read(cq: *const fid, entries: *mut u8, most: usize) -> isize {
    readfrom(cq, entries, most, null_mut())
}

unsafe extern "C" fn readfrom(
    cq: *const fid,
    entries: *mut u8,
    most: usize,
    sources: *mut u64,
) -> isize {
    count(|| {
        let cq = body::<Cq>(cq)?;
        ensure(most == 0 || !entries.is_null(), FI_EINVAL)?;
        cq.read(most, |index, entry| put(cq, entries, sources, index, entry))
    })
}

unsafe extern "C" fn sread(
    cq: *const fid,
    entries: *mut u8,
    most: usize,
    condition: Address,
    timeout: c_int,
) -> isize {
    sreadfrom(cq, entries, most, null_mut(), condition, timeout)
}

/// The condition is only a hint, and the first entry ends the wait.
unsafe extern "C" fn sreadfrom(
    cq: *const fid,
    entries: *mut u8,
    most: usize,
    sources: *mut u64,
    _condition: Address,
    timeout: c_int,
) -> isize {
    count(|| {
        let cq = body::<Cq>(cq)?;
        ensure(most == 0 || !entries.is_null(), FI_EINVAL)?;
        cq.wait(most, timeout, |index, entry| {
            put(cq, entries, sources, index, entry)
        })
    })
}

unsafe extern "C" fn readerr(cq: *const fid, place: *mut fi_cq_err_entry, _flags: u64) -> isize {
    count(|| {
        let cq = body::<Cq>(cq)?;
        ensure(!place.is_null(), FI_EINVAL)?;
        let entry = cq.read_error()?;
        let mut failure = fi_cq_err_entry {
            op_context: entry.context,
            flags: entry.flags,
            err: entry.error.map_or(0, |Errno(errno)| errno),
            prov_errno: entry.status as c_int,
            ..Default::default()
        };
        let mut bytes = offset_of!(fi_cq_err_entry, err_data_size);
        if cq.domain.fabric.api_version >= API_1_5 {
            bytes = size_of::<fi_cq_err_entry>();
            if (*place).err_data_size > 0 {
                failure.err_data = (*place).err_data;
            }
        }
        place
            .cast::<u8>()
            .copy_from((&raw const failure).cast(), bytes);
        Ok(1)
    })
}

unsafe extern "C" fn signal(cq: *const fid) -> c_int {
    status(|| body::<Cq>(cq).map(|cq| cq.signal()))
}

unsafe extern "C" fn strerror(
    _: *const fid,
    status: c_int,
    _data: Address,
    buffer: *mut u8,
    room: usize,
) -> *const c_char {
    let text = match Errno::of_status(status as u32) {
        _ if status == 0 => c"the card's agent has gone",
        Errno(FI_EACCES) => c"a region does not hold the range, or does not allow the access",
        Errno(FI_ETRUNC) => c"the message is longer than its receive",
        Errno(FI_EREMOTEIO) => c"the peer's receive could not take the message",
        Errno(FI_ECANCELED) => c"the connection ended first",
        _ => c"the peer does not answer, or broke the protocol's rules",
    };
    tell(text, buffer, room)
}
