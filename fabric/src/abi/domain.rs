//! The calls on a domain, and memory registration.

use std::ffi::c_int;

use libc::iovec;

use super::object::{Class, body, head, plain_ops, publish};
use super::{UNSUPPORTED, cq, endpoint, given, info, slice, status};
use crate::domain::Domain;
use crate::error::ensure;
use crate::fabric::Fabric;
use crate::info::API_1_5;
use crate::region::Region;
use crate::sys::*;

impl Class for Domain {
    type Head = fid_domain;
    const CLASS: usize = FI_CLASS_DOMAIN;
}

impl Class for Region {
    type Head = fid_mr;
    const CLASS: usize = FI_CLASS_MR;
}

const OPS: fi_ops_domain = fi_ops_domain {
    size: size_of::<fi_ops_domain>(),
    av_open: UNSUPPORTED,
    cq_open: cq::open as Op,
    endpoint: endpoint::open as Op,
    scalable_ep: UNSUPPORTED,
    cntr_open: UNSUPPORTED,
    poll_open: UNSUPPORTED,
    stx_ctx: UNSUPPORTED,
    srx_ctx: endpoint::open_shared as Op,
    query_atomic: UNSUPPORTED,
    query_collective: UNSUPPORTED,
    endpoint2: UNSUPPORTED,
};

const MR_OPS: fi_ops_mr = fi_ops_mr {
    size: size_of::<fi_ops_mr>(),
    reg: reg as Op,
    regv: regv as Op,
    regattr: regattr as Op,
};

pub unsafe extern "C" fn open(
    fabric: *const fid,
    info: *const fi_info,
    place: *mut *mut fid_domain,
    context: Address,
) -> c_int {
    status(|| {
        info::read(given(info)?)?;
        let head = fid_domain {
            fid: head::<Domain>(context, const { &plain_ops::<Domain>() }),
            ops: &OPS,
            mr: &MR_OPS,
        };
        publish(place, head, Domain::open(body::<Fabric>(fabric)?.clone())?)
    })
}

unsafe extern "C" fn reg(
    domain: *const fid,
    address: Address,
    length: usize,
    access: u64,
    offset: u64,
    _requested_key: u64,
    flags: u64,
    place: *mut *mut fid_mr,
    context: Address,
) -> c_int {
    status(|| {
        // The top four bits are libfabric's own. With one, a layer asks that nothing be cached.
        ensure(flags << 4 == 0, FI_EBADFLAGS)?;
        ensure(offset == 0, FI_EINVAL)?;
        let region = Region::register(body::<Domain>(domain)?.clone(), address, length, access)?;
        let head = fid_mr {
            fid: head::<Region>(context, const { &plain_ops::<Region>() }),
            mem_desc: region.handle.0 as Address,
            key: region.handle.0.into(),
        };
        publish(place, head, region)
    })
}

unsafe extern "C" fn regv(
    domain: *const fid,
    iov: *const iovec,
    count: usize,
    access: u64,
    offset: u64,
    key: u64,
    flags: u64,
    place: *mut *mut fid_mr,
    context: Address,
) -> c_int {
    let Ok([only]) = slice(iov, count) else {
        return -FI_EINVAL;
    };
    let (address, length) = (only.iov_base as Address, only.iov_len);
    reg(
        domain, address, length, access, offset, key, flags, place, context,
    )
}

unsafe extern "C" fn regattr(
    domain: *const fid,
    attr: *const fi_mr_attr,
    flags: u64,
    place: *mut *mut fid_mr,
) -> c_int {
    // Programs for older versions pass a shorter struct, so only its first fields are read.
    let (Ok(owner), false) = (body::<Domain>(domain), attr.is_null()) else {
        return -FI_EINVAL;
    };
    if owner.fabric.api_version >= (1 << 16 | 10) && (*attr).iface != FI_HMEM_SYSTEM {
        return -FI_ENOSYS;
    }
    if owner.fabric.api_version >= API_1_5 && (*attr).auth_key_size != 0 {
        return -FI_ENOSYS;
    }
    let (iov, count, context) = ((*attr).mr_iov, (*attr).iov_count, (*attr).context);
    regv(
        domain,
        iov,
        count,
        (*attr).access,
        (*attr).offset,
        0,
        flags,
        place,
        context,
    )
}
