//! The kernel's calls for a TAP device and its interface.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use libc::{Ioctl, c_int, c_short, ifreq};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};

use super::TapName;

/// A `struct ifreq`, with its union as bytes.
#[repr(C, align(8))]
struct Request {
    name: [u8; libc::IFNAMSIZ],
    value: [u8; size_of::<ifreq>() - libc::IFNAMSIZ],
}

impl Request {
    fn new(TapName(name): &TapName, value: &[u8]) -> Self {
        let mut request = Self {
            name: Default::default(),
            value: Default::default(),
        };
        request.name[..name.len()].copy_from_slice(name.as_bytes());
        request.value[..value.len()].copy_from_slice(value);
        request
    }

    fn make(mut self, file: BorrowedFd, call: Ioctl) -> io::Result<Self> {
        // SAFETY: each call of this module reads or writes one `ifreq`, and none follows a pointer
        // in it.
        check(unsafe { libc::ioctl(file.as_raw_fd(), call, &raw mut self) })?;
        Ok(self)
    }

    /// Any socket serves the calls on an interface, but those on its IPv4 address.
    fn ask(self, family: AddressFamily, call: Ioctl) -> io::Result<Self> {
        let socket = socket_with(family, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
        self.make(socket.as_fd(), call)
    }

    fn start<const N: usize>(&self) -> [u8; N] {
        std::array::from_fn(|index| self.value[index])
    }

    fn flags(&self) -> c_int {
        c_short::from_ne_bytes(self.start()).into()
    }
}

fn check(result: c_int) -> io::Result<()> {
    match result {
        0.. => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn short(value: c_int) -> [u8; 2] {
    (value as c_short).to_ne_bytes()
}

/// Ties an open `/dev/net/tun` to a device, and says whether that outlasts it.
pub fn attach(file: BorrowedFd, name: &TapName) -> io::Result<bool> {
    let request = Request::new(name, &short(libc::IFF_TAP | libc::IFF_NO_PI));
    let request = request.make(file, libc::TUNSETIFF)?;
    Ok(request.make(file, libc::TUNGETIFF)?.flags() & libc::IFF_PERSIST != 0)
}

/// Through the device's own descriptor, this needs no privilege.
pub fn set_mac(file: BorrowedFd, name: &TapName, mac: u64) -> io::Result<()> {
    let address = [&libc::ARPHRD_ETHER.to_ne_bytes(), &mac.to_be_bytes()[2..]].concat();
    let request = Request::new(name, &address);
    request.make(file, libc::SIOCSIFHWADDR).map(drop)
}

pub fn set_carrier(file: BorrowedFd, is_on: bool) -> io::Result<()> {
    let value = c_int::from(is_on);
    // SAFETY: the call reads one `int`.
    check(unsafe { libc::ioctl(file.as_raw_fd(), libc::TUNSETCARRIER, &raw const value) })
}

pub fn mtu(name: &TapName) -> io::Result<u32> {
    let answer = Request::new(name, &[]).ask(AddressFamily::UNIX, libc::SIOCGIFMTU)?;
    Ok(u32::from_ne_bytes(answer.start()))
}

pub fn set_mtu(name: &TapName, mtu: u32) -> io::Result<()> {
    let request = Request::new(name, &mtu.to_ne_bytes());
    request.ask(AddressFamily::UNIX, libc::SIOCSIFMTU).map(drop)
}

pub fn set_address(name: &TapName, (address, prefix): (Ipv4Addr, u8)) -> io::Result<()> {
    let mask = Ipv4Addr::from_bits(!u32::MAX.checked_shr(prefix.into()).unwrap_or(0));
    for (call, ip) in [(libc::SIOCSIFADDR, address), (libc::SIOCSIFNETMASK, mask)] {
        let socket_address = [&short(libc::AF_INET)[..], &[0; 2], &ip.octets()].concat();
        Request::new(name, &socket_address).ask(AddressFamily::INET, call)?;
    }
    Ok(())
}

pub fn set_up(name: &TapName) -> io::Result<()> {
    let before = Request::new(name, &[]).ask(AddressFamily::UNIX, libc::SIOCGIFFLAGS)?;
    let request = Request::new(name, &short(before.flags() | libc::IFF_UP));
    (request.ask(AddressFamily::UNIX, libc::SIOCSIFFLAGS)).map(drop)
}
