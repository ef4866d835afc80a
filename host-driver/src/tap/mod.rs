//! Linux's TAP devices, and the [`Interface`] that shows a card's raw queue as one.

mod interface;
mod ioctl;

use std::fmt;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::str::FromStr;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

pub use interface::Interface;

/// What ordinary Ethernet carries behind its header.
pub const USUAL_MTU: u32 = 1500;
/// A TAP device's largest MTU, with a header and a tag.
const LONGEST_FRAME: usize = 65_540;

/// A name that Linux allows a network interface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TapName(String);

impl FromStr for TapName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Linux would put a number in the place of `%d`.
        let is_allowed = |it: char| !it.is_whitespace() && !it.is_control() && !"/:%".contains(it);
        let fits = (1..libc::IFNAMSIZ).contains(&text.len());
        let is_valid = fits && text.chars().all(is_allowed) && ![".", ".."].contains(&text);
        let remedy = "give an interface's name of up to 15 bytes, with no space, slash, colon or %";
        is_valid.then(|| Self(text.into())).ok_or(remedy)
    }
}

impl fmt::Display for TapName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// What is wrong with a TAP device, and its mend.
#[derive(Debug, thiserror::Error)]
pub enum TapError {
    #[error(
        "cannot open /dev/net/tun ({0}); load the module `tun`, and let this user read and write it"
    )]
    Driver(io::Error),
    #[error(
        "this user may not make or use the TAP device {0}; as root, run \
         `ip tuntap add name {0} mode tap user USER`"
    )]
    Forbidden(TapName),
    #[error("another program has the TAP device {0}; stop that, or give another name")]
    Busy(TapName),
    #[error("{0} is an interface, but no TAP device with one queue; give another name")]
    OtherKind(TapName),
    #[error("cannot set up the TAP device {0}: {1}")]
    Setup(TapName, io::Error),
    #[error(
        "the TAP device {0} has the MTU {1}, and the card's raw queue carries {USUAL_MTU}; run \
         `ip link set dev {0} mtu {USUAL_MTU}`"
    )]
    Jumbo(TapName, u32),
    #[error("the TAP device {0} has been deleted")]
    Deleted(TapName),
}

/// An open TAP device. Its frames have no FCS, and no call waits.
#[derive(Debug)]
pub struct Tap {
    file: OwnedFd,
    name: TapName,
    is_new: bool,
    buffer: Box<[u8]>,
}

impl Tap {
    /// Takes the device of this name, or else makes one that lasts while it is open.
    pub fn open(name: &TapName) -> Result<Self, TapError> {
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = rustix::fs::open("/dev/net/tun", flags, Mode::empty());
        let file = file.map_err(|error| TapError::Driver(error.into()))?;
        let is_persistent = ioctl::attach(file.as_fd(), name).map_err(|error| {
            let name = name.clone();
            match Errno::from_io_error(&error) {
                Some(Errno::PERM) => TapError::Forbidden(name),
                Some(Errno::BUSY) => TapError::Busy(name),
                Some(Errno::INVAL) => TapError::OtherKind(name),
                _ => TapError::Setup(name, error),
            }
        })?;
        Ok(Self {
            file,
            name: name.clone(),
            is_new: !is_persistent,
            buffer: vec![0; LONGEST_FRAME].into(),
        })
    }

    /// Whether an interface has this name.
    pub fn exists(name: &TapName) -> bool {
        ioctl::mtu(name).is_ok()
    }

    /// Sets up a device that [`open`](Self::open) has made. One that was there is left as it is.
    pub fn bring_up(&self, mtu: u32, address: Option<(Ipv4Addr, u8)>) -> Result<(), TapError> {
        if !self.is_new {
            return Ok(());
        }
        let name = &self.name;
        ioctl::set_mtu(name, mtu)
            .and_then(|()| address.map_or(Ok(()), |it| ioctl::set_address(name, it)))
            .and_then(|()| ioctl::set_up(name))
            .map_err(|error| TapError::Setup(name.clone(), error))
    }

    /// Its MTU, unless it has been renamed or moved to another network namespace.
    pub fn mtu(&self) -> Option<u32> {
        ioctl::mtu(&self.name).ok()
    }

    /// The next frame that Linux has sent.
    pub fn receive(&mut self) -> Result<Option<Vec<u8>>, TapError> {
        match rustix::io::read(&self.file, &mut self.buffer[..]) {
            Ok(length) => Ok(Some(self.buffer[..length.min(LONGEST_FRAME)].to_vec())),
            Err(Errno::AGAIN | Errno::INTR) => Ok(None),
            Err(_) => Err(TapError::Deleted(self.name.clone())),
        }
    }

    /// Hands Linux a frame, and says whether it was taken. None is while the device is down.
    pub fn send(&self, frame: &[u8]) -> bool {
        rustix::io::write(&self.file, frame).is_ok()
    }
}

impl AsFd for Tap {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}
