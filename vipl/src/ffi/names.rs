//! The name service.

use std::ffi::{c_char, c_ulong, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::address::Address;
use super::handles::OpenNic;
use super::nic::text;
use super::{Handle, NetAddress, Output, Result, Return, call, input};

#[unsafe(no_mangle)]
pub extern "C" fn VipNSInit(nic: Handle, _info: *mut c_void) -> Return {
    call(|| {
        nic.nic()?
            .name_service_running
            .store(true, Ordering::Relaxed);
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
        let host = running(nic)?.nic.host_by_name(&name)?;
        // A name stands for one card.
        if index != 0 {
            return Err(Return::ErrorNameService);
        }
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
