//! The name service.

use std::ffi::{CStr, OsStr, c_char, c_ulong, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::address::Address;
use super::handles::OpenNic;
use super::nic::text;
use super::{Handle, NetAddress, Output, Result, Return, call, input};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipNSInit(nic: Handle, info: *mut c_void) -> Return {
    call(|| {
        let open = nic.nic()?;
        // SAFETY: the caller vouches that it is a string.
        let path = (!info.is_null()).then(|| unsafe { CStr::from_ptr(info.cast()) });
        let path = path.filter(|path| !path.is_empty());
        let path = path.map(|path| Path::new(OsStr::from_bytes(path.to_bytes())));
        open.nic.read_hosts(path)?;
        open.name_service_running.store(true, Ordering::Relaxed);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn VipNSShutdown(nic: Handle) -> Return {
    call(|| {
        running(nic)?
            .name_service_running
            .store(false, Ordering::Relaxed);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipNSGetHostByName(
    nic: Handle,
    name: *const c_char,
    address: *mut NetAddress,
    index: c_ulong,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (name, address) = unsafe { (text(name)?, Address::new(address)?) };
        let host = running(nic)?.nic.card_by_name(&name, index as usize)?;
        address.set_host(host);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipNSGetHostByAddr(
    nic: Handle,
    address: *mut NetAddress,
    name: *mut c_char,
    length: *mut c_ulong,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (address, room, length) =
            unsafe { (Address::new(address)?, input(length)?, Output::new(length)?) };
        let found = running(nic)?.nic.host_by_address(address.host()?)? + "\0";
        let needed = found.len() as c_ulong;
        if name.is_null() || room < needed {
            length.set(needed);
            return Err(Return::InvalidParameter);
        }
        // SAFETY: the caller said that the buffer has this much room.
        unsafe { name.copy_from(found.as_ptr().cast(), found.len()) };
        length.set(needed - 1);
        Ok(())
    })
}

fn running(nic: Handle) -> Result<Arc<OpenNic>> {
    let open = nic.nic()?;
    let running = open.name_service_running.load(Ordering::Relaxed);
    running.then_some(open).ok_or(Return::ErrorNameService)
}
