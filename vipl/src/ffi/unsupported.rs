//! The calls that Viaduct does not offer. Each checks its handle, and does nothing else.

use std::ffi::{c_ulong, c_void};

use super::{Handle, MemoryAttributes, NetAddress, Return, ViAttributes, call};
use crate::raw::MemoryHandle;

#[unsafe(no_mangle)]
pub extern "C" fn VipQuerySystemManagementInfo(
    nic: Handle,
    _type: c_ulong,
    _info: *mut c_void,
) -> Return {
    call(|| nic.nic().and(Err(Return::ErrorNotSupported)))
}

#[unsafe(no_mangle)]
pub extern "C" fn VipErrorCallback(
    nic: Handle,
    _context: *mut c_void,
    _handler: *const c_void,
) -> Return {
    call(|| nic.nic().and(Err(Return::ErrorNotSupported)))
}

#[unsafe(no_mangle)]
pub extern "C" fn VipSetMemAttributes(
    nic: Handle,
    _address: *const u8,
    _handle: MemoryHandle,
    _attributes: *const MemoryAttributes,
) -> Return {
    call(|| nic.nic().and(Err(Return::ErrorNotSupported)))
}

#[unsafe(no_mangle)]
pub extern "C" fn VipSetViAttributes(vi: Handle, _attributes: *const ViAttributes) -> Return {
    call(|| vi.vi().and(Err(Return::ErrorNotSupported)))
}

#[unsafe(no_mangle)]
pub extern "C" fn VipConnectPeerRequest(
    vi: Handle,
    _local: *mut NetAddress,
    _remote: *mut NetAddress,
    _timeout: c_ulong,
) -> Return {
    call(|| vi.vi().and(Err(Return::ErrorNotSupported)))
}

#[unsafe(no_mangle)]
pub extern "C" fn VipConnectPeerDone(vi: Handle, _remote_attributes: *mut ViAttributes) -> Return {
    call(|| vi.vi().and(Err(Return::ErrorNotSupported)))
}

#[unsafe(no_mangle)]
pub extern "C" fn VipConnectPeerWait(vi: Handle, _remote_attributes: *mut ViAttributes) -> Return {
    call(|| vi.vi().and(Err(Return::ErrorNotSupported)))
}

#[unsafe(no_mangle)]
pub extern "C" fn VipSendNotify(
    vi: Handle,
    _context: *mut c_void,
    _handler: *const c_void,
) -> Return {
    call(|| vi.vi().and(Err(Return::ErrorNotSupported)))
}

#[unsafe(no_mangle)]
pub extern "C" fn VipRecvNotify(
    vi: Handle,
    _context: *mut c_void,
    _handler: *const c_void,
) -> Return {
    call(|| vi.vi().and(Err(Return::ErrorNotSupported)))
}

#[unsafe(no_mangle)]
pub extern "C" fn VipResizeCQ(cq: Handle, _entries: c_ulong) -> Return {
    call(|| cq.cq().and(Err(Return::ErrorNotSupported)))
}

#[unsafe(no_mangle)]
pub extern "C" fn VipCQNotify(
    cq: Handle,
    _context: *mut c_void,
    _handler: *const c_void,
) -> Return {
    call(|| cq.cq().and(Err(Return::ErrorNotSupported)))
}
