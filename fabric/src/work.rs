//! One transfer as a program asks for it, and the descriptors that carry it out.

use vipl::raw::{Descriptor, MemoryHandle, Segment};

use crate::error::{Errno, Result, ensure};
use crate::sys::*;

pub const IOV_LIMIT: usize = 4;
/// That leaves 192 bytes after the header of `ofi_rxm`.
pub const INJECT_BYTES: usize = 256;
/// The card's longest message. A longer Write or Read is cut into pieces.
pub const PIECE_BYTES: usize = 1 << 24;
pub const RMA_BYTES: usize = 1 << 31;

/// Every completion means that the data is in its destination, which satisfies each level.
const LEVELS: u64 = FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE;
pub const RECEIVE_FLAGS: u64 = FI_COMPLETION | FI_MORE | LEVELS;
pub const SEND_FLAGS: u64 = RECEIVE_FLAGS | FI_INJECT | FI_REMOTE_CQ_DATA;

/// It has room for an address segment too.
pub type FullDescriptor = Descriptor<{ IOV_LIMIT + 1 }>;

#[derive(Clone, Copy, Default)]
pub struct Buffer {
    pub address: Address,
    pub length: usize,
    /// What `fi_mr_desc` gave.
    pub desc: Address,
}

/// Those that are not needed are empty.
pub type Buffers = [Buffer; IOV_LIMIT];

/// A place in the peer's memory.
#[derive(Clone, Copy)]
pub struct Remote {
    pub address: u64,
    pub key: u64,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Receive,
    Send,
    Write(Remote),
    Read(Remote),
}

/// Where a transfer's flags come from.
#[derive(Clone, Copy)]
pub enum Style {
    /// The endpoint's `op_flags`.
    Plain,
    /// The call.
    Flags(u64),
    /// It is one of the `fi_inject` calls, which have no completion.
    Inject,
}

#[derive(Clone, Copy)]
pub struct Work {
    pub kind: Kind,
    pub buffers: Buffers,
    pub data: Option<u64>,
    pub context: Address,
    pub style: Style,
}

impl Work {
    pub fn length(&self) -> usize {
        let lengths = self.buffers.iter().map(|buffer| buffer.length);
        lengths.fold(0, usize::saturating_add)
    }

    /// The flags of its completion.
    pub fn operation(&self) -> u64 {
        match self.kind {
            Kind::Receive => FI_MSG | FI_RECV,
            Kind::Send => FI_MSG | FI_SEND,
            Kind::Write(_) => FI_RMA | FI_WRITE,
            Kind::Read(_) => FI_RMA | FI_READ,
        }
    }

    /// Gives its flags, unless something in it is wrong. The card would end the connection for that.
    pub fn check(&self, defaults: u64) -> Result<u64> {
        let (allowed, longest) = match self.kind {
            Kind::Receive => (RECEIVE_FLAGS, usize::MAX),
            Kind::Send => (SEND_FLAGS, PIECE_BYTES),
            Kind::Write(_) => (SEND_FLAGS, RMA_BYTES),
            Kind::Read(_) => (RECEIVE_FLAGS, RMA_BYTES),
        };
        let flags = match self.style {
            Style::Plain => defaults & allowed,
            Style::Flags(flags) => flags,
            Style::Inject => FI_INJECT,
        };
        ensure(flags & !allowed == 0, FI_EBADFLAGS)?;
        if let Kind::Write(remote) | Kind::Read(remote) = self.kind {
            u32::try_from(remote.key).map_err(|_| Errno(FI_EINVAL))?;
        }
        if flags & FI_INJECT != 0 {
            ensure(self.length() <= INJECT_BYTES, FI_EMSGSIZE)?;
            let is_given = |it: &Buffer| it.length == 0 || it.address != 0;
            ensure(self.buffers.iter().all(is_given), FI_EINVAL)?;
        } else {
            ensure(self.length() <= longest, FI_EMSGSIZE)?;
            let is_named = |it: &Buffer| it.length == 0 || matches!(it.desc, 1..0xFFFF_FFFF);
            ensure(self.buffers.iter().all(is_named), FI_EINVAL)?;
        }
        Ok(flags)
    }

    /// How many descriptors it takes. No message can use more of a receive than one piece.
    pub fn pieces(&self) -> usize {
        match self.kind {
            Kind::Receive => 1,
            _ => self.length().div_ceil(PIECE_BYTES).max(1),
        }
    }

    pub fn descriptor(&self, piece: usize) -> FullDescriptor {
        let offset = piece * PIECE_BYTES;
        let (mut skip, mut room) = (offset, PIECE_BYTES);
        let (mut segments, mut count) = ([Segment::default(); IOV_LIMIT], 0);
        for buffer in &self.buffers {
            let skipped = skip.min(buffer.length);
            let length = room.min(buffer.length - skipped);
            (skip, room) = (skip - skipped, room - length);
            if length > 0 {
                let start = buffer.address.wrapping_add(skipped) as *const u8;
                segments[count] = Segment::new(start, MemoryHandle(buffer.desc as _), length as _);
                count += 1;
            }
        }
        let segments = &segments[..count];
        let at = |remote: Remote| remote.address.wrapping_add(offset as u64);
        let region = |remote: Remote| MemoryHandle(remote.key as u32);
        let descriptor = match self.kind {
            Kind::Receive => Descriptor::receive(segments),
            Kind::Send => Descriptor::send(segments),
            Kind::Write(to) => Descriptor::rdma_write(at(to), region(to), segments),
            Kind::Read(from) => Descriptor::rdma_read(at(from), region(from), segments),
        };
        match self.data.filter(|_| piece + 1 == self.pieces()) {
            Some(data) => descriptor.with_immediate(data as u32),
            None => descriptor,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_write_is_cut_across_its_buffers_and_has_its_data_at_the_end() {
        let buffer = |address, length, desc| Buffer {
            address,
            length,
            desc,
        };
        let work = Work {
            kind: Kind::Write(Remote {
                address: 1 << 40,
                key: 9,
            }),
            buffers: [
                buffer(1 << 32, 100, 1),
                buffer(0, 0, 0),
                buffer(2 << 32, 1 << 24, 2),
                buffer(3 << 32, 5, 3),
            ],
            data: Some(7),
            context: 0,
            style: Style::Plain,
        };
        let segment =
            |address: usize, key, length| Segment::new(address as _, MemoryHandle(key), length);
        let write = |address, segments: &[Segment]| {
            FullDescriptor::rdma_write(address, MemoryHandle(9), segments)
        };
        let first = [segment(1 << 32, 1, 100), segment(2 << 32, 2, 0xFF_FF9C)];
        let second = [segment(0x2_00FF_FF9C, 2, 100), segment(3 << 32, 3, 5)];
        assert_eq!(work.pieces(), 2);
        assert_eq!(work.descriptor(0), write(1 << 40, &first));
        assert_eq!(
            work.descriptor(1),
            write(0x100_0100_0000, &second).with_immediate(7)
        );
    }
}
