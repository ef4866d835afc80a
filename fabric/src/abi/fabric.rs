//! The calls on a fabric.

use std::ffi::c_int;

use super::object::{Class, body, head, plain_ops, publish};
use super::{UNSUPPORTED, connection, domain, eq, given, info, slice, status};
use crate::cq::Cq;
use crate::eq::Eq;
use crate::error::{Result, ensure};
use crate::fabric::Fabric;
use crate::sys::*;

impl Class for Fabric {
    type Head = fid_fabric;
    const CLASS: usize = FI_CLASS_FABRIC;
}

const OPS: fi_ops_fabric = fi_ops_fabric {
    size: size_of::<fi_ops_fabric>(),
    domain: domain::open as Op,
    passive_ep: connection::open_passive as Op,
    eq_open: eq::open as Op,
    wait_open: UNSUPPORTED,
    trywait: trywait as Op,
    domain2: UNSUPPORTED,
};

pub unsafe extern "C" fn open(
    attr: *const fi_fabric_attr,
    place: *mut *mut fid_fabric,
    context: Address,
) -> c_int {
    status(|| {
        let attr = given(attr)?;
        ensure(info::is_ours(attr.name), FI_ENODATA)?;
        let head = fid_fabric {
            fid: head::<Fabric>(context, const { &plain_ops::<Fabric>() }),
            ops: &OPS,
            api_version: attr.api_version,
        };
        publish(place, head, Fabric::open(attr.api_version)?)
    })
}

unsafe extern "C" fn trywait(_: *const fid, fids: *const *const fid, count: c_int) -> c_int {
    let try_wait = |fid: &*const fid| -> Result<()> {
        match body::<Cq>(*fid) {
            Ok(cq) => cq.try_wait(),
            Err(_) => body::<Eq>(*fid)?.try_wait(),
        }
    };
    status(|| {
        slice(fids, count.max(0) as usize)?
            .iter()
            .try_for_each(try_wait)
    })
}
