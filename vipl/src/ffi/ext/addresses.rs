//! Connection with no handshake.

use std::ffi::c_ulong;
use std::time::Duration;

use crate::ffi::{Handle, Output, Return, call, input};
use crate::raw;

/// `VIP_EXT_VI_ADDRESS`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ViAddress {
    pub host: [u8; 4],
    pub qpn: u32,
    pub psn: u32,
    pub mtu: u32,
    pub mac: [u8; 6],
}

type Packed = [u8; raw::ViAddress::BYTES];

impl ViAddress {
    pub(super) fn from_raw(address: raw::ViAddress) -> Self {
        Self {
            host: address.host.octets(),
            qpn: address.qpn,
            psn: address.psn,
            mtu: address.mtu,
            mac: address.mac.unwrap_or_default(),
        }
    }

    /// Its values are checked where it is used.
    pub(super) fn to_raw(self) -> raw::ViAddress {
        raw::ViAddress {
            host: self.host.into(),
            qpn: self.qpn,
            psn: self.psn,
            mtu: self.mtu,
            mac: Some(self.mac).filter(|mac| *mac != [0; 6]),
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtQueryAddress(vi: Handle, address: *mut ViAddress) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let output = unsafe { Output::new(address) }?;
        output.set(ViAddress::from_raw(vi.vi()?.address()?));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtConnectDirect(
    vi: Handle,
    peer: *const ViAddress,
    ack_timeout: c_ulong,
) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointer.
        let (vi, peer) = (vi.vi()?, unsafe { input(peer) }?.to_raw());
        Ok(match ack_timeout {
            0 => vi.connect_direct(&peer),
            _ => vi.connect_direct_with(&peer, Duration::from_millis(ack_timeout)),
        }?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtPackAddress(address: *const ViAddress, bytes: *mut u8) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (address, output) = unsafe { (input(address)?, Output::new(bytes.cast::<Packed>())?) };
        output.set(address.to_raw().checked()?.to_bytes());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn VipExtUnpackAddress(bytes: *const u8, address: *mut ViAddress) -> Return {
    call(|| {
        // SAFETY: the caller vouches for its pointers.
        let (bytes, output) = unsafe { (input(bytes.cast::<Packed>())?, Output::new(address)?) };
        output.set(ViAddress::from_raw(raw::ViAddress::from_bytes(&bytes)?));
        Ok(())
    })
}
