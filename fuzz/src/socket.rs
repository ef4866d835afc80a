//! A client that sends a card's socket whatever it likes.

use std::io::{self, IoSlice, PipeReader, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    SocketAddrUnix, SocketFlags, SocketType,
};

use crate::spoil::{self, one_in};
use crate::{Rng, Tally};

/// A server reads no more of a packet than this.
pub const PACKET_BYTES: usize = 1024;
/// Far more than a server expects with one packet.
const MOST_DESCRIPTORS: usize = 40;

/// Each call waits for as long as it takes, so a server that is silent makes its case hang.
pub struct Caller {
    socket: OwnedFd,
    /// The other ends of the descriptors that have been sent.
    lent: Vec<PipeReader>,
}

impl Caller {
    pub fn connect(path: &Path) -> Self {
        let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
        let socket = net::socket_with(family, kind, SocketFlags::CLOEXEC, None).unwrap();
        net::connect(&socket, &SocketAddrUnix::new(path).unwrap()).unwrap();
        let lent = Vec::new();
        Self { socket, lent }
    }

    /// Sends a packet, now and then with descriptors that nothing asks for.
    pub fn send(&mut self, random: &mut Rng, tally: &Tally, packet: &[u8]) {
        if !one_in(random, 4) {
            return self.send_with(packet, &[]);
        }
        let (reader, writer) = io::pipe().unwrap();
        let count = spoil::pick(random, &[1, 1, 2, 3, 4, 5, MOST_DESCRIPTORS]);
        self.send_with(packet, &vec![writer.as_fd(); count]);
        self.lent.push(reader);
        tally.add("descriptors passed", count as u64);
    }

    /// The server may have hung up, which [`receive`](Self::receive) shows.
    pub fn send_with(&self, packet: &[u8], descriptors: &[BorrowedFd]) {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() {
            assert!(control.push(SendAncillaryMessage::ScmRights(descriptors)));
        }
        let buffers = [IoSlice::new(packet)];
        let send = || net::sendmsg(&self.socket, &buffers, &mut control, SendFlags::NOSIGNAL);
        let sent = retry_on_intr(send);
        assert!(matches!(sent, Ok(_) | Err(Errno::PIPE | Errno::CONNRESET)));
    }

    /// The server's next packet, or `None` once it has hung up.
    pub fn receive(&self) -> Option<Vec<u8>> {
        let mut packet = [0; PACKET_BYTES];
        loop {
            match net::recv(&self.socket, &mut packet[..], RecvFlags::empty()) {
                Ok((0, _)) => return None,
                Ok((length, _)) => return Some(packet[..length].to_vec()),
                Err(Errno::INTR | Errno::CONNRESET) => {}
                Err(error) => panic!("{error}"),
            }
        }
    }

    /// Hangs up, and waits until the server has closed every descriptor that it was sent.
    pub fn leave(self) {
        drop(self.socket);
        for mut reader in self.lent {
            reader.read_to_end(&mut Vec::new()).unwrap();
        }
    }
}

/// Spoils one packet in six.
pub fn spoil_packet(random: &mut Rng, mut packet: Vec<u8>) -> Vec<u8> {
    match random.u8(..48) {
        0 => packet.clear(),
        1 => packet.resize(random.usize(PACKET_BYTES - 2..9000), random.u8(..)),
        // In postcard, this is a length or a number that does not end.
        2 => {
            let at = random.usize(..=packet.len());
            packet.splice(at..at, vec![0xFF; random.usize(1..12)]);
        }
        3..8 => spoil::bytes(random, &mut packet),
        _ => {}
    }
    packet
}

/// What a server reads of a packet.
pub fn heard(packet: &[u8]) -> &[u8] {
    &packet[..packet.len().min(PACKET_BYTES)]
}
