//! `fi_getinfo`, and the conversions of `fi_info` and of socket addresses.

use std::ffi::{CStr, c_char, c_int};
use std::net::SocketAddrV4;

use libc::sockaddr_in;

use super::{give, host, status};
use crate::error::{Errno, Result, ensure};
use crate::info::{Info, NAME, Query, no_offer};
use crate::sys::*;

pub const ADDRESS_BYTES: usize = size_of::<sockaddr_in>();

pub unsafe extern "C" fn getinfo(
    version: u32,
    node: *const c_char,
    service: *const c_char,
    flags: u64,
    hints: *const fi_info,
    info: *mut *mut fi_info,
) -> c_int {
    let text = |text: *const c_char| {
        let text = (!text.is_null()).then(|| CStr::from_ptr(text).to_str());
        text.transpose().map_err(no_offer)
    };
    status(|| {
        let hints = hints.as_ref().map_or(Ok(Info::anything()), |it| read(it));
        let query = Query {
            version,
            node: text(node)?,
            service: text(service)?,
            flags,
            hints: hints.map_err(|_| no_offer("another fabric, domain or kind of address"))?,
        };
        give(info, write(&query.answer()?)?)
    })
}

/// Whether a name is this provider's, or is left open.
pub unsafe fn is_ours(name: Address) -> bool {
    name == 0 || CStr::from_ptr(name as _) == NAME
}

pub unsafe fn read(info: &fi_info) -> Result<Info> {
    let domain = (info.domain_attr.as_ref().copied()).unwrap_or(Info::anything().domain);
    let fabric = info.fabric_attr.as_ref().copied().unwrap_or_default();
    ensure(is_ours(domain.name) && is_ours(fabric.name), FI_EINVAL)?;
    ensure(
        matches!(info.addr_format, 0 | FI_SOCKADDR | FI_SOCKADDR_IN),
        FI_EINVAL,
    )?;
    Ok(Info {
        caps: info.caps,
        mode: info.mode,
        source: read_address(info.src_addr, info.src_addrlen)?,
        destination: read_address(info.dest_addr, info.dest_addrlen)?,
        handle: info.handle,
        tx: info.tx_attr.as_ref().copied().unwrap_or_default(),
        rx: info.rx_attr.as_ref().copied().unwrap_or_default(),
        endpoint: info.ep_attr.as_ref().copied().unwrap_or_default(),
        domain,
        fabric,
    })
}

/// Makes what `fi_freeinfo` frees. No pointer that `read` copied is passed on.
pub unsafe fn write(info: &Info) -> Result<*mut fi_info> {
    let name = || libc::strdup(NAME.as_ptr()) as Address;
    let new = host::allocate_info()?;
    (new.caps, new.mode) = (info.caps, info.mode);
    (new.addr_format, new.handle) = (FI_SOCKADDR_IN, info.handle);
    (new.src_addr, new.src_addrlen) = allocate_address(info.source);
    (new.dest_addr, new.dest_addrlen) = allocate_address(info.destination);
    (*new.tx_attr, *new.rx_attr) = (info.tx, info.rx);
    *new.ep_attr = fi_ep_attr {
        auth_key: 0,
        auth_key_size: 0,
        ..info.endpoint
    };
    *new.domain_attr = fi_domain_attr {
        domain: 0,
        name: name(),
        auth_key: 0,
        auth_key_size: 0,
        ..info.domain
    };
    *new.fabric_attr = fi_fabric_attr {
        fabric: 0,
        name: name(),
        // libfabric names the provider of an offer itself, but never sees a connection request.
        prov_name: if info.handle == 0 { 0 } else { name() },
        prov_version: host::VERSION,
        api_version: info.fabric.api_version,
    };
    Ok(new)
}

pub unsafe fn read_address(
    address: *const sockaddr_in,
    length: usize,
) -> Result<Option<SocketAddrV4>> {
    if address.is_null() {
        return Ok(None);
    }
    ensure(length >= ADDRESS_BYTES, FI_EINVAL)?;
    let address = address.read_unaligned();
    let (host, port) = (
        u32::from_be(address.sin_addr.s_addr),
        u16::from_be(address.sin_port),
    );
    match c_int::from(address.sin_family) {
        libc::AF_INET => Ok(Some(SocketAddrV4::new(host.into(), port))),
        _ => Err(Errno(FI_EINVAL)),
    }
}

pub fn socket_address(address: SocketAddrV4) -> sockaddr_in {
    let s_addr = address.ip().to_bits().to_be();
    sockaddr_in {
        sin_family: libc::AF_INET as _,
        sin_port: address.port().to_be(),
        sin_addr: libc::in_addr { s_addr },
        sin_zero: [0; 8],
    }
}

unsafe fn allocate_address(address: Option<SocketAddrV4>) -> (*mut sockaddr_in, usize) {
    let allocated = address.and_then(|address| {
        let place = libc::malloc(ADDRESS_BYTES).cast();
        give(place, socket_address(address)).ok()?;
        Some((place, ADDRESS_BYTES))
    });
    allocated.unwrap_or((std::ptr::null_mut(), 0))
}
