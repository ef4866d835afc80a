//! Making and binding endpoints and shared receive contexts.

use std::ffi::{c_int, c_void};

use vipl::raw::PORT_DATA_BYTES;

use super::object::{Class, body, head, identity, plain_ops, publish};
use super::{UNSUPPORTED, connection, give, given, info, status, transfer};
use crate::cq::Cq;
use crate::domain::Domain;
use crate::endpoint::Endpoint;
use crate::eq::Eq;
use crate::error::{Errno, ensure};
use crate::shared::Shared;
use crate::sys::*;

impl Class for Endpoint {
    type Head = fid_ep;
    const CLASS: usize = FI_CLASS_EP;
}

impl Class for Shared {
    type Head = fid_ep;
    const CLASS: usize = FI_CLASS_SRX_CTX;
}

const FID_OPS: fi_ops = fi_ops {
    bind: bind as Op,
    control: control as Op,
    ..plain_ops::<Endpoint>()
};

const SHARED_FID_OPS: fi_ops = fi_ops {
    control: control as Op,
    ..plain_ops::<Shared>()
};

/// Passive endpoints have these too.
pub const OPS: fi_ops_ep = fi_ops_ep {
    size: size_of::<fi_ops_ep>(),
    cancel: UNSUPPORTED,
    getopt: getopt as Op,
    setopt: setopt as Op,
    tx_ctx: UNSUPPORTED,
    rx_ctx: UNSUPPORTED,
    rx_size_left: UNSUPPORTED,
    tx_size_left: UNSUPPORTED,
};

const NONE: AnyOps = AnyOps {
    size: size_of::<AnyOps>(),
    ops: [UNSUPPORTED; 16],
};

fn with_tables(fid: fid) -> fid_ep {
    fid_ep {
        fid,
        ops: &OPS,
        cm: &connection::OPS,
        msg: &transfer::MSG_OPS,
        rma: &transfer::RMA_OPS,
        tagged: &NONE,
        atomic: &NONE,
        collective: &NONE,
    }
}

pub unsafe extern "C" fn open(
    domain: *const fid,
    info: *const fi_info,
    place: *mut *mut fid_ep,
    context: Address,
) -> c_int {
    status(|| {
        let endpoint = Endpoint::open(body::<Domain>(domain)?.clone(), info::read(given(info)?)?)?;
        publish(
            place,
            with_tables(head::<Endpoint>(context, &FID_OPS)),
            endpoint,
        )
    })
}

pub unsafe extern "C" fn open_shared(
    domain: *const fid,
    attr: *const fi_rx_attr,
    place: *mut *mut fid_ep,
    context: Address,
) -> c_int {
    status(|| {
        let attr = attr.as_ref().copied().unwrap_or_default();
        let shared = Shared::open(body::<Domain>(domain)?.clone(), &attr)?;
        publish(
            place,
            with_tables(head::<Shared>(context, &SHARED_FID_OPS)),
            shared,
        )
    })
}

unsafe extern "C" fn bind(fid: *const fid, other: *const fid, flags: u64) -> c_int {
    status(|| {
        let endpoint = body::<Endpoint>(fid)?;
        match given(other)?.fclass {
            FI_CLASS_EQ => endpoint.bind_eq(body::<Eq>(other)?.clone(), identity(fid)?),
            FI_CLASS_CQ => endpoint.bind_cq(body::<Cq>(other)?.clone(), flags),
            _ => endpoint.bind_shared(body::<Shared>(other)?.clone()),
        }
    })
}

unsafe extern "C" fn control(fid: *const fid, command: c_int, _: *mut c_void) -> c_int {
    status(|| match (command, given(fid)?.fclass) {
        (FI_ENABLE, FI_CLASS_SRX_CTX) => Ok(()),
        (FI_ENABLE, _) => body::<Endpoint>(fid)?.enable(),
        _ => Err(Errno(FI_ENOSYS)),
    })
}

unsafe extern "C" fn getopt(
    _: *const fid,
    level: c_int,
    name: c_int,
    value: *mut usize,
    length: *mut usize,
) -> c_int {
    status(|| {
        ensure(
            (level, name) == (FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE),
            FI_ENOPROTOOPT,
        )?;
        let room = *given(length)?;
        give(length, size_of::<usize>())?;
        ensure(room >= size_of::<usize>(), FI_ETOOSMALL)?;
        give(value, PORT_DATA_BYTES)
    })
}

extern "C" fn setopt(
    _: *const fid,
    _level: c_int,
    _name: c_int,
    _value: Address,
    _: usize,
) -> c_int {
    -FI_ENOPROTOOPT
}
