//! Reading and writing `VIP_NET_ADDRESS`, whose length only its contents tell.

use std::mem::offset_of;
use std::net::Ipv4Addr;
use std::ptr::NonNull;

use viaduct_driver::protocol::MAX_DISCRIMINATOR_BYTES;

use super::{NetAddress, Result, Return};

/// An IPv4 address and two zeros, since some programs take it for granted that a host is a MAC.
pub(super) type HostBytes = [u8; HOST_BYTES];
pub(super) const HOST_BYTES: usize = 6;

pub(super) fn host_bytes(host: Ipv4Addr) -> HostBytes {
    let [a, b, c, d] = host.octets();
    [a, b, c, d, 0, 0]
}

/// A caller's address. Programs pack these into byte arrays, so it may have any alignment.
pub(super) struct Address(NonNull<u8>);

impl Address {
    const HOST_LENGTH: usize = offset_of!(NetAddress, host_length);
    const DISCRIMINATOR_LENGTH: usize = offset_of!(NetAddress, discriminator_length);
    const BYTES: usize = offset_of!(NetAddress, bytes);

    /// # Safety
    /// The pointer is null; or, until the call returns, the address holds what its lengths say if
    /// it is read, and has room for what is put in it if it is written.
    pub unsafe fn new(pointer: *mut NetAddress) -> Result<Self> {
        NonNull::new(pointer.cast())
            .map(Self)
            .ok_or(Return::InvalidParameter)
    }

    pub fn host(&self) -> Result<Ipv4Addr> {
        if self.length(Self::HOST_LENGTH) != HOST_BYTES {
            return Err(Return::InvalidParameter);
        }
        let mut octets = [0; 4];
        self.read(Self::BYTES, &mut octets);
        Ok(octets.into())
    }

    pub fn discriminator(&self) -> Result<Vec<u8>> {
        let skipped = self.length(Self::HOST_LENGTH);
        let length = self.length(Self::DISCRIMINATOR_LENGTH);
        if skipped > HOST_BYTES || length > MAX_DISCRIMINATOR_BYTES {
            return Err(Return::InvalidParameter);
        }
        let mut discriminator = vec![0; length];
        self.read(Self::BYTES + skipped, &mut discriminator);
        Ok(discriminator)
    }

    pub fn set_host(&self, host: Ipv4Addr) {
        self.write(Self::HOST_LENGTH, &(HOST_BYTES as u16).to_ne_bytes());
        self.write(Self::BYTES, &host_bytes(host));
    }

    /// Puts a discriminator after the host that [`set_host`](Self::set_host) wrote.
    pub fn set_discriminator(&self, discriminator: &[u8]) {
        let length = discriminator.len() as u16;
        self.write(Self::DISCRIMINATOR_LENGTH, &length.to_ne_bytes());
        self.write(Self::BYTES + HOST_BYTES, discriminator);
    }

    fn length(&self, offset: usize) -> usize {
        let mut bytes = [0; 2];
        self.read(offset, &mut bytes);
        u16::from_ne_bytes(bytes).into()
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) {
        // SAFETY: the callers keep within the address's own lengths, for which `new` has a promise.
        unsafe {
            self.0
                .add(offset)
                .as_ptr()
                .copy_to(bytes.as_mut_ptr(), bytes.len())
        }
    }

    fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: `new` was promised the room.
        unsafe {
            self.0
                .add(offset)
                .as_ptr()
                .copy_from(bytes.as_ptr(), bytes.len())
        }
    }
}
