//! The work that goes into a send queue, and the dice that shape it.

use std::fmt;

use fastrand::Rng;
use vipl::raw::{Atomic, control, status};

use crate::memory::{Heap, Piece};
use crate::process::{Long, Process};

/// With an address segment, they fill a descriptor of 512 bytes.
pub const MOST_SEGMENTS: usize = 29;
/// The longest message of each class.
pub const SIZES: [usize; 6] = [0, 16, 256, 4 << 10, 64 << 10, 1 << 20];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    #[default]
    Send,
    SendImmediate,
    Write,
    WriteImmediate,
    Read,
    FetchAdd,
    CompareSwap,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Send,
        Self::SendImmediate,
        Self::Write,
        Self::WriteImmediate,
        Self::Read,
        Self::FetchAdd,
        Self::CompareSwap,
    ];

    /// Atomics are few, as each holds up its target's card for a host read.
    pub fn draw(is_reliable: bool, random: &mut Rng) -> Self {
        match random.u8(..if is_reliable { 100 } else { 75 }) {
            ..22 => Self::Send,
            22..36 => Self::SendImmediate,
            36..62 => Self::Write,
            62..75 => Self::WriteImmediate,
            75..96 => Self::Read,
            96..98 => Self::FetchAdd,
            _ => Self::CompareSwap,
        }
    }

    pub fn is_send(self) -> bool {
        matches!(self, Self::Send | Self::SendImmediate)
    }

    pub fn is_write(self) -> bool {
        matches!(self, Self::Write | Self::WriteImmediate)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::FetchAdd | Self::CompareSwap)
    }

    /// Whether its data comes from the peer.
    pub fn fetches(self) -> bool {
        self == Self::Read || self.is_atomic()
    }

    pub fn has_immediate(self) -> bool {
        matches!(self, Self::SendImmediate | Self::WriteImmediate)
    }

    pub fn takes_receive(self) -> bool {
        self.is_send() || self.has_immediate()
    }

    /// The `Status` of its descriptor, if all goes well.
    pub fn sent(self) -> u32 {
        status::DONE
            | match self {
                Self::Send | Self::SendImmediate => status::OP_SEND,
                Self::Write | Self::WriteImmediate => status::OP_RDMA_WRITE,
                Self::Read => status::OP_RDMA_READ,
                Self::FetchAdd | Self::CompareSwap => status::OP_ATOMIC,
            }
    }

    /// That of the receive which it takes.
    pub fn received(self) -> Option<u32> {
        let bits = match self {
            Self::Send => status::OP_RECEIVE,
            Self::SendImmediate => status::OP_RECEIVE | status::IMMEDIATE,
            Self::WriteImmediate => status::OP_REMOTE_RDMA_WRITE | status::IMMEDIATE,
            _ => return None,
        };
        Some(status::DONE | bits)
    }
}

#[derive(Default)]
pub struct Operation {
    pub kind: Kind,
    /// Its data segments.
    pub local: Vec<Piece>,
    /// Where it goes or comes from at the peer: a range, or for a Send the buffer of the receive
    /// that is made for it, if one is.
    pub remote: Vec<Piece>,
    /// The bytes that must arrive, at whichever end.
    pub payload: Vec<u8>,
    pub immediate: u32,
    pub atomic: Option<Atomic>,
    pub is_fenced: bool,
    /// If it acts on its stream's board, what that holds afterwards.
    pub board: Option<Vec<u8>>,
    /// Its receive is too short.
    pub overflows: bool,
    /// It was posted with a handle that had been revoked.
    pub is_doomed: bool,
    /// Where its descriptor was posted.
    pub slot: Piece,
    /// The error bits with which that came back.
    pub errors: Option<u32>,
    /// All of it has been seen at the peer.
    pub has_arrived: bool,
}

impl Operation {
    pub fn descriptor(&self, from: &Process, to: &Process) -> Long {
        let local = from.segments(&self.local);
        let remote = || to.segment(&self.remote[0]);
        let mut descriptor = match self.kind {
            Kind::Send | Kind::SendImmediate => Long::send(&local),
            Kind::Write | Kind::WriteImmediate => {
                Long::rdma_write(remote().address, remote().handle, &local)
            }
            Kind::Read => Long::rdma_read(remote().address, remote().handle, &local),
            _ => Long::atomic(remote().address, remote().handle, local[0]),
        };
        descriptor.control |= u16::from(self.is_fenced) * control::FENCE;
        match self.kind.has_immediate() {
            true => descriptor.with_immediate(self.immediate),
            false => descriptor,
        }
    }

    /// Whether it is a Write with a range to itself.
    pub fn is_plain_write(&self) -> bool {
        self.kind.is_write() && self.board.is_none()
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (kind, bytes) = (self.kind, self.payload.len());
        let (local, remote) = (&self.local, &self.remote);
        write!(
            out,
            "a {kind:?} of {bytes} bytes, {local:x?} and {remote:x?}"
        )
    }
}

/// Most are short, and some lie within a byte of a power of two, such as the MTU.
pub fn draw_length(random: &mut Rng) -> usize {
    let class = match random.u16(..10_000) {
        ..400 => return 0,
        400..4200 => 1,
        4200..9000 => 2,
        9000..9920 => 3,
        9920..9996 => 4,
        _ => 5,
    };
    let (shortest, longest) = (SIZES[class - 1] + 1, SIZES[class]);
    let top = longest >> random.u8(..4);
    match random.u8(..8) {
        0 => (top - 1 + random.usize(..3)).min(longest),
        _ => random.usize(shortest..=top),
    }
}

/// How many segments a buffer has. Lists are few, as each holds up an engine for a host read.
pub fn draw_segments(length: usize, random: &mut Rng) -> usize {
    let odds = if length > SIZES[2] { 4 } else { 24 };
    match random.u8(..odds) {
        0 if random.u8(..8) == 0 => random.usize(2..=MOST_SEGMENTS),
        0 => random.usize(2..=4),
        _ => usize::from(length > 0 || random.bool()),
    }
}

/// Receive buffers that any message may get, and the room in each.
pub fn draw_stock(count: usize, heap: &mut Heap, random: &mut Rng) -> (usize, Vec<Vec<Piece>>) {
    let bytes = [300, 1500, 9000][random.usize(..3)].min((128 << 10) / count);
    let buffer = |_| heap.buffer(bytes, draw_segments(1, random), random);
    (bytes, (0..count).map(buffer).collect())
}
