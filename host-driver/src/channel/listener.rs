//! The agent's end of the socket. Nothing here waits, so no client can hold up another.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::event::{PollFd, PollFlags};
use rustix::net::{self, SocketFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::greeting::{Hello, RELEASE, Welcome};
use super::{Access, Channel, Notice, Unshared, encode, socket, with_address};
use crate::protocol::Message;

/// Connections that may wait to be accepted. Further clients wait to connect.
const BACKLOG: i32 = 128;
/// A client that is this many messages behind gets no more warnings. Nothing else comes without
/// end to a client that is not heard.
const FAR_BEHIND: usize = 1 << 16;

/// The socket that a card's clients connect to.
#[derive(Debug)]
pub struct Listener(Unshared);

impl Listener {
    /// Makes the socket at `path`, which may be of any length. The caller removes it.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let socket = socket(SocketFlags::NONBLOCK)?;
        with_address(path, |address| net::bind(&socket, address))?;
        net::listen(&socket, BACKLOG)?;
        Ok(Self(socket))
    }

    /// What to poll for before [`accept`](Self::accept).
    pub fn interest(&self) -> PollFd<'_> {
        PollFd::new(&self.0, PollFlags::IN)
    }

    /// Takes a connection, unless none is waiting or it is another user's.
    pub fn accept(&self) -> io::Result<Option<Peer>> {
        let peer = self.accept_anyone()?;
        Ok(peer.filter(|peer| peer.channel.check_user().is_ok()))
    }

    /// Takes a connection, unless none is waiting or `access` forbids it. That client is told why.
    pub fn accept_with(&self, access: &Access) -> io::Result<Option<Peer>> {
        let Some(mut peer) = self.accept_anyone()? else {
            return Ok(None);
        };
        if access.admits(peer.channel.as_fd())? {
            return Ok(Some(peer));
        }
        let group = access.group.as_ref().map(|group| group.name.clone());
        peer.refuse(&Welcome::Forbidden { group });
        Ok(None)
    }

    fn accept_anyone(&self) -> io::Result<Option<Peer>> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let accepted = unless_blocked(Unshared::open(|| net::accept_with(&self.0, flags)))?;
        Ok(accepted.map(|socket| Peer {
            channel: Channel(socket),
            unsent: VecDeque::new(),
        }))
    }
}

/// A client, as its agent sees it. Any error means that the client has gone or talks nonsense.
#[derive(Debug)]
pub struct Peer {
    channel: Channel,
    /// What the socket had no room for. A client is not heard while there is any, which bounds it.
    unsent: VecDeque<Vec<u8>>,
}

impl Peer {
    /// What to poll for before [`receive`](Self::receive).
    pub fn interest(&self) -> PollFd<'_> {
        let wanted = match self.unsent.is_empty() {
            true => PollFlags::IN,
            false => PollFlags::OUT,
        };
        PollFd::new(&self.channel, wanted)
    }

    /// Says whether the client's [`Hello`] has come. One of another release is turned away.
    pub fn greeted(&mut self) -> io::Result<bool> {
        match self.receive()? {
            Some((Hello { release }, _)) if release != RELEASE => {
                Err(self.refuse(&Welcome::OtherRelease(RELEASE.into())))
            }
            hello => Ok(hello.is_some()),
        }
    }

    /// Answers the greeting. Nothing has been sent before, so the socket has room.
    pub fn welcome(&mut self, welcome: &Welcome, descriptors: &[BorrowedFd]) -> io::Result<()> {
        self.channel.send(welcome, descriptors)
    }

    /// Tells the client why it is turned away, and gives the error that ends its connection.
    pub fn refuse(&mut self, reason: &Welcome) -> io::Error {
        let failure = self.welcome(reason, &[]).err();
        failure.unwrap_or(io::ErrorKind::ConnectionRefused.into())
    }

    /// Sends a message, now or when there is room.
    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.unsent.push_back(encode(message)?);
        self.flush()
    }

    /// Passes on what the agent says.
    pub fn tell(&mut self, message: Message) -> io::Result<()> {
        match message {
            Message::Warning(..) if self.unsent.len() >= FAR_BEHIND => Ok(()),
            message => self.send(&Notice::Message(message)),
        }
    }

    /// Takes the client's next message, and the descriptor that came with it.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<(T, Option<OwnedFd>)>> {
        self.flush()?;
        if !self.unsent.is_empty() {
            return Ok(None);
        }
        let received = unless_blocked(self.channel.receive())?;
        Ok(received.map(|(message, mut descriptors)| (message, descriptors.pop())))
    }

    fn flush(&mut self) -> io::Result<()> {
        while let Some(packet) = self.unsent.front()
            && unless_blocked(self.channel.send_packet(packet, &[]))?.is_some()
        {
            self.unsent.pop_front();
        }
        Ok(())
    }
}

fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use viaduct_abi::ViNumber;

    use super::*;
    use crate::protocol::Cause;

    fn pair(directory: &Path) -> (Channel, Peer) {
        let path = directory.join("card");
        let listener = Listener::bind(&path).unwrap();
        let client = Channel::connect(&path, Duration::from_secs(60)).unwrap();
        (client, listener.accept().unwrap().unwrap())
    }

    #[test]
    fn a_client_that_does_not_read_is_not_heard_and_loses_nothing() {
        let directory = tempfile::tempdir().unwrap();
        let (client, mut peer) = pair(directory.path());
        let mut sent = 0_u32;
        while peer.unsent.len() < 10 {
            peer.send(&sent).unwrap();
            sent += 1;
        }
        client.send(&7_u32, &[]).unwrap();
        assert!(peer.receive::<u32>().unwrap().is_none());

        let mut heard = Vec::new();
        for expected in 0..sent {
            assert_eq!(client.receive::<u32>().unwrap().0, expected);
            heard.extend(peer.receive::<u32>().unwrap().map(|(number, _)| number));
        }
        assert_eq!(heard, [7]);
    }

    #[test]
    fn a_client_that_does_not_read_loses_only_warnings() {
        let directory = tempfile::tempdir().unwrap();
        let (client, mut peer) = pair(directory.path());
        for _ in 0..2 * FAR_BEHIND {
            peer.tell(Message::Warning(ViNumber(2), 0)).unwrap();
        }
        assert_eq!(peer.unsent.len(), FAR_BEHIND);
        let broken = |vi| Message::Broken(ViNumber(vi), Cause::PeerLeft);
        (0..16_384).for_each(|vi| peer.tell(broken(vi)).unwrap());
        let mut next = 0;
        while next < 16_384 {
            peer.flush().unwrap();
            if let Notice::Message(message @ Message::Broken(..)) = client.receive().unwrap().0 {
                assert_eq!(message, broken(next));
                next += 1;
            }
        }
    }

    #[test]
    fn nonsense_and_a_closed_socket_are_errors() {
        let directory = tempfile::tempdir().unwrap();
        let (client, mut peer) = pair(directory.path());
        client.send_packet(&[0xFF; 20], &[]).unwrap();
        drop(client);
        let mut error = || peer.receive::<u32>().unwrap_err().kind();
        assert_eq!(error(), io::ErrorKind::InvalidData);
        assert_eq!(error(), io::ErrorKind::UnexpectedEof);
    }
}
