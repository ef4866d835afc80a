//! Management information.

use std::ffi::{c_ulong, c_void};
use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicPtr, AtomicU16};

use super::address::{Address, HOST_BYTES};
use super::{AUTODISCOVERY, AutodiscoveryList, Handle, Output, Result, Return, call};

/// A `VIP_NET_ADDRESS` with no discriminator: the two lengths, and the host.
type Entry = [AtomicU16; 2 + HOST_BYTES / 2];

/// An array of pointers to addresses. C gets it without `const`, hence the atomics.
pub(super) struct Hosts {
    pointers: Vec<AtomicPtr<Entry>>,
    _entries: Vec<Entry>,
}

impl Hosts {
    fn new(hosts: &[Ipv4Addr]) -> Result<Self> {
        let entries: Vec<Entry> = hosts.iter().map(|_| Entry::default()).collect();
        let mut pointers = Vec::new();
        for (entry, host) in entries.iter().zip(hosts) {
            let pointer = std::ptr::from_ref(entry).cast_mut();
            // SAFETY: the entry has room for a host, and may be written through a shared reference.
            unsafe { Address::new(pointer.cast()) }?.set_host(*host);
            pointers.push(pointer.into());
        }
        Ok(Self {
            pointers,
            _entries: entries,
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipQuerySystemManagementInfo(
    nic: Handle,
    kind: c_ulong,
    info: *mut c_void,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(info.cast()) }?;
        let open = nic.nic()?;
        if kind != AUTODISCOVERY {
            return Err(Return::InvalidParameter);
        }
        let fresh = Hosts::new(&open.nic.hosts()?)?;
        let pointers = &open.hosts.get_or_init(|| fresh).pointers;
        output.set(AutodiscoveryList {
            hops: 1,
            addresses: pointers.as_ptr().cast_mut().cast(),
            count: pointers.len() as c_ulong,
        });
        Ok(())
    })
}
