//! The Unix socket between a process and its agent, whatever kind of card stands behind that.
//!
//! It carries whole messages, reliably and in order, with descriptors if need be.
//! The agent's end, a [`Peer`] from a [`Listener`], never blocks. The client's end is a `Link`.
//! A connection opens with a [`greeting`], which tells the client what kind of card it has.

mod access;
mod client;
pub mod greeting;
mod link;
mod listener;
mod unshared;

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::protocol::{MAX_MESSAGE_BYTES, Message};

pub use access::{Access, Group};
pub(crate) use client::{Backend, Client};
pub(crate) use link::{Link, Tether};
pub use listener::{Listener, Peer};
pub(crate) use unshared::{Generation, Unshared, without_forks};

/// Room for a message of the protocol and what a back end wraps round it.
const MAX_PACKET_BYTES: usize = 2 * MAX_MESSAGE_BYTES;
/// The most descriptors that go with one message.
const MAX_DESCRIPTORS: usize = 3;

/// What a client is sent once it has been admitted.
#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    /// The agent speaks.
    Message(Message),
    /// The client's page has interrupted.
    Interrupt,
}

/// One end of a connection. Neither a forked child nor a program that is executed inherits it.
#[derive(Debug)]
pub(crate) struct Channel(Unshared);

impl Channel {
    /// Connects to the [`Listener`] at `path`. Until [`set_patience`](Self::set_patience) says
    /// otherwise, this and every other call waits for at most `patience`.
    pub fn connect(path: &Path, patience: Duration) -> io::Result<Self> {
        let channel = Self(socket(SocketFlags::empty())?);
        channel.set_patience(Some(patience))?;
        with_address(path, |address| {
            retry_on_intr(|| net::connect(&channel.0, address))
        })?;
        Ok(channel)
    }

    pub fn set_patience(&self, patience: Option<Duration>) -> io::Result<()> {
        sockopt::set_socket_timeout(&self.0, Timeout::Send, patience)?;
        Ok(sockopt::set_socket_timeout(
            &self.0,
            Timeout::Recv,
            patience,
        )?)
    }

    pub fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd]) -> io::Result<()> {
        self.send_packet(&encode(message)?, descriptors)
    }

    /// Fails with `UnexpectedEof` once the other end has closed.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let mut packet = [0; MAX_PACKET_BYTES];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = retry_on_intr(|| {
            let buffers = &mut [IoSliceMut::new(&mut packet)];
            net::recvmsg(&self.0, buffers, &mut control, RecvFlags::CMSG_CLOEXEC)
        })?;
        let descriptors = control.drain().filter_map(|message| match message {
            RecvAncillaryMessage::ScmRights(descriptors) => Some(descriptors),
            _ => None,
        });
        let descriptors = descriptors.flatten().collect();
        if received.bytes == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let message = postcard::from_bytes(&packet[..received.bytes]);
        Ok((message.or(Err(io::ErrorKind::InvalidData))?, descriptors))
    }

    /// As `receive`, and no fork comes soon enough to inherit the descriptors.
    fn receive_unshared<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<Unshared>)> {
        let peek = || retry_on_intr(|| net::recv(&self.0, &mut [0], RecvFlags::PEEK));
        despite_reset(|| Ok(peek()?))?;
        Unshared::open_several(|| despite_reset(|| self.receive()))
    }

    fn send_packet(&self, packet: &[u8], descriptors: &[BorrowedFd]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(descriptors));
        }
        let buffers = [IoSlice::new(packet)];
        retry_on_intr(|| net::sendmsg(&self.0, &buffers, &mut control, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    /// A simulator and its clients must be of one user, unless either is root.
    pub fn check_user(&self) -> io::Result<()> {
        let (other, own) = (
            sockopt::socket_peercred(&self.0)?.uid,
            rustix::process::geteuid(),
        );
        if other == own || other.is_root() || own.is_root() {
            return Ok(());
        }
        let reason = "it belongs to another user";
        Err(io::Error::new(io::ErrorKind::PermissionDenied, reason))
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Whether anything listens at the socket at `path`. This does not wait.
pub(crate) fn is_served(path: &Path) -> io::Result<bool> {
    let socket = socket(SocketFlags::NONBLOCK)?;
    let answer = with_address(path, |address| net::connect(&socket, address));
    match answer.as_ref().err().and_then(Errno::from_io_error) {
        Some(Errno::CONNREFUSED | Errno::NOENT) => Ok(false),
        // It is busy, or is another kind of socket.
        Some(Errno::AGAIN | Errno::PROTOTYPE) => Ok(true),
        _ => answer.map(|()| true),
    }
}

/// An end that closes with a message unread says so at the next read. What it sent still follows.
fn despite_reset<T>(read: impl Fn() -> io::Result<T>) -> io::Result<T> {
    read().or_else(|error| match error.kind() {
        io::ErrorKind::ConnectionReset => read(),
        _ => Err(error),
    })
}

fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut packet = [0; MAX_PACKET_BYTES];
    let packet = postcard::to_slice(message, &mut packet);
    Ok(packet.or(Err(io::ErrorKind::InvalidInput))?.to_vec())
}

fn socket(flags: SocketFlags) -> io::Result<Unshared> {
    let flags = flags | SocketFlags::CLOEXEC;
    Unshared::open(|| net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None))
}

/// An address holds only 108 bytes, so a longer path is reached through its open directory.
fn with_address(
    path: &Path,
    call: impl FnOnce(&SocketAddrUnix) -> rustix::io::Result<()>,
) -> io::Result<()> {
    let (directory, name) = match (SocketAddrUnix::new(path), path.parent(), path.file_name()) {
        (Err(_), Some(directory), Some(name)) => (directory, name),
        (address, ..) => return Ok(call(&address?)?),
    };
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let directory = Unshared::open(|| rustix::fs::open(directory, flags, Mode::empty()))?;
    let short = format!("/proc/self/fd/{}", directory.as_fd().as_raw_fd());
    Ok(call(&SocketAddrUnix::new(Path::new(&short).join(name))?)?)
}
