//! Frames on a stream socket, as QEMU has them: each follows its length, in four big-endian bytes.

use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, read};
use rustix::net::{SendFlags, send};
use std::collections::VecDeque;
use std::os::fd::OwnedFd;

/// QEMU's own limit. A greater length shows that the peer speaks something else.
const LONGEST_FRAME: usize = 69_632;
/// What may wait for a slow peer, beside what the kernel holds.
const QUEUE_BYTES: usize = 1 << 20;
const READ_BYTES: usize = 16 << 10;
const PREFIX_BYTES: usize = size_of::<u32>();

/// Why a stream brings no more.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum End {
    Closed,
    Garbled,
}

pub(super) struct Stream {
    /// It does not block.
    socket: OwnedFd,
    input: VecDeque<u8>,
    output: VecDeque<u8>,
    pub is_readable: bool,
}

impl Stream {
    pub fn new(socket: OwnedFd) -> Self {
        Self {
            socket,
            input: VecDeque::new(),
            output: VecDeque::new(),
            is_readable: false,
        }
    }

    pub fn interest(&self) -> PollFd<'_> {
        let mut flags = PollFlags::IN;
        flags.set(PollFlags::OUT, self.is_behind());
        PollFd::new(&self.socket, flags)
    }

    pub fn is_behind(&self) -> bool {
        !self.output.is_empty()
    }

    pub fn receive(&mut self) -> Result<Option<Vec<u8>>, End> {
        loop {
            if self.input.len() >= PREFIX_BYTES {
                let length = u32::from_be_bytes(std::array::from_fn(|it| self.input[it])) as usize;
                if length > LONGEST_FRAME {
                    return Err(End::Garbled);
                } else if self.input.len() >= PREFIX_BYTES + length {
                    let whole = self.input.drain(..PREFIX_BYTES + length);
                    return Ok(Some(whole.skip(PREFIX_BYTES).collect()));
                }
            }
            if !std::mem::take(&mut self.is_readable) {
                return Ok(None);
            }
            let mut bytes = [0; READ_BYTES];
            match read(&self.socket, &mut bytes) {
                Err(Errno::AGAIN | Errno::INTR) => {}
                Ok(0) | Err(_) => return Err(End::Closed),
                Ok(count) => self.input.extend(&bytes[..count]),
            }
        }
    }

    /// Takes a frame whole, or not at all if the queue is full.
    pub fn send(&mut self, frame: &[u8]) -> bool {
        let (was_behind, length) = (self.is_behind(), (frame.len() as u32).to_be_bytes());
        let fits = self.output.len() + PREFIX_BYTES + frame.len() <= QUEUE_BYTES;
        if fits {
            self.output.extend(length.iter().chain(frame));
        }
        if !was_behind {
            self.flush();
        }
        fits
    }

    /// Writes as much of the queue as the socket takes.
    pub fn flush(&mut self) {
        while self.is_behind() {
            match send(&self.socket, self.output.as_slices().0, SendFlags::NOSIGNAL) {
                Ok(count) => drop(self.output.drain(..count)),
                Err(Errno::AGAIN | Errno::INTR) => break,
                // The peer has gone, but its last frames may yet be read.
                Err(_) => self.output.clear(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;

    fn pair() -> (Stream, UnixStream) {
        let (near, far) = UnixStream::pair().unwrap();
        near.set_nonblocking(true).unwrap();
        (Stream::new(near.into()), far)
    }

    fn next(stream: &mut Stream) -> Result<Option<Vec<u8>>, End> {
        stream.is_readable = true;
        stream.receive()
    }

    #[test]
    fn frames_come_whole_however_they_are_cut_and_outlive_their_sender() {
        let (mut stream, mut far) = pair();
        for byte in [0, 0, 0, 2, 7] {
            far.write_all(&[byte]).unwrap();
            assert_eq!(next(&mut stream), Ok(None));
        }
        far.write_all(&[8, 0, 0, 0, 0, 0, 0, 0, 1, 9, 0, 0])
            .unwrap();
        drop(far);
        stream.send(&[1; 60]);
        for frame in [vec![7, 8], vec![], vec![9]] {
            assert_eq!(next(&mut stream), Ok(Some(frame)));
        }
        assert_eq!(next(&mut stream), Err(End::Closed));
    }

    #[test]
    fn a_peer_that_does_not_read_costs_whole_frames_and_bounded_memory() {
        let (mut stream, mut far) = pair();
        let frame = |number: u32| number.to_be_bytes().repeat(250);
        let taken = (0..100_000).take_while(|it| stream.send(&frame(*it)));
        let taken = taken.count() as u32;
        assert!((1000..100_000).contains(&taken), "{taken}");
        for number in 0..taken {
            stream.flush();
            let mut bytes = [0; 1004];
            far.read_exact(&mut bytes).unwrap();
            assert_eq!(bytes[..4], [0, 0, 3, 232]);
            assert_eq!(bytes[4..], frame(number));
        }
        assert!(!stream.is_behind());
    }
}
