//! The work that tests post.

use fastrand::Rng;
use viaduct_abi::queues::{WorkEntry, atomic, limit};
use viaduct_abi::via::{DataSegment, control, status};
use viaduct_abi::wire::{AtomicEth, Reth};
use viaduct_hw::bundles::Operation;
use viaduct_hw_tests::rng;

use crate::neighbours::{Domain, Frame, Host, split};

pub const SEND: u16 = control::OP_SEND_RECEIVE;
pub const WRITE: u16 = control::OP_RDMA_WRITE;
pub const READ: u16 = control::OP_RDMA_READ;

/// A descriptor, with its buffers and its entry.
#[derive(Clone)]
pub struct Work {
    pub vi: u16,
    pub entry: WorkEntry,
    pub segments: Vec<DataSegment>,
}

impl Work {
    /// `control` is the descriptor's `Control`, and `lengths` are those of its segments.
    pub fn new(host: &mut Host, vi: u16, control: u16, lengths: &[u32]) -> Self {
        let (mut rng, domain) = (rng(), Domain::of(vi));
        let segments = host.buffers(domain, lengths);
        let entry = WorkEntry {
            control,
            immediate: rng.u32(..),
            remote_address: (rng.u64(1..1 << 31) << 32) - rng.u64(..2000),
            remote_handle: rng.u32(..),
            ..host.describe(domain, &segments, control & control::OP_MASK != SEND)
        };
        Self {
            vi,
            entry,
            segments,
        }
    }

    /// An atomic of this `kind`, whose only segment is its result. The fields that an atomic ignores
    /// are random.
    pub fn atomic(host: &mut Host, vi: u16, kind: u8, operand: u64, compare: u64) -> Self {
        let mut rng = rng();
        let mut work = Self::new(host, vi, SEND, &[]);
        let result = host.allocate(Domain::of(vi), limit::ATOMIC_BYTES, 8 * rng.u64(..8));
        work.segments.push(result);
        work.entry = WorkEntry {
            atomic: kind,
            data: u128::from(compare) << 64 | u128::from(operand),
            remote_address: work.entry.remote_address & !7,
            result_address: result.address,
            result_handle: result.handle,
            inline: rng.bool(),
            segments: rng.u16(..512),
            length: rng.u32(..),
            ..work.entry
        };
        work
    }

    /// Any operation but an atomic, of up to `longest` bytes, in any of its forms.
    pub fn random(host: &mut Host, rng: &mut Rng, vi: u16, longest: u32) -> Self {
        let operation = [SEND, WRITE, READ][rng.usize(..3)];
        let immediate = control::IMMEDIATE * rng.u16(..2);
        let fence = control::FENCE * u16::from(rng.u8(..10) == 0);
        let longest = [limit::INLINE_BYTES, longest, longest][rng.usize(..3)];
        let (length, count) = (rng.u32(..=longest), [1, 1, 2, 5][rng.usize(..4)]);
        let work = Self::new(
            host,
            vi,
            operation | immediate | fence,
            &split(rng, length, count),
        );
        match operation != READ && length <= limit::INLINE_BYTES && rng.bool() {
            true => work.inline(host),
            false => work,
        }
    }

    /// Copies the payload into the entry. The card then has no right to the buffers.
    pub fn inline(mut self, host: &mut Host) -> Self {
        let mut data = host.gather(&self.segments);
        data.resize(limit::INLINE_BYTES as usize, 0xEE);
        self.entry.data = u128::from_le_bytes(data.try_into().unwrap());
        self.entry.inline = true;
        for segment in &self.segments {
            host.area(segment.handle).rights.clear();
        }
        self
    }

    pub fn operation(&self) -> u16 {
        self.entry.control & control::OP_MASK
    }

    /// Its `Status` when it is done with these errors.
    pub fn status(&self, errors: u32) -> u32 {
        let operation = match self.operation() {
            _ if self.entry.atomic != atomic::NONE => status::OP_ATOMIC,
            WRITE => status::OP_RDMA_WRITE,
            READ => status::OP_RDMA_READ,
            _ => status::OP_SEND,
        };
        status::DONE | operation | errors
    }

    /// A Send or a Write as the peer must get it, or an atomic with the result that has come.
    pub fn message(&self, host: &mut Host) -> Frame {
        let (entry, writes) = (self.entry, self.operation() == WRITE);
        if entry.atomic != atomic::NONE {
            let operation = match entry.atomic {
                atomic::FETCH_ADD => Operation::FetchAdd,
                _ => Operation::CompareSwap,
            };
            let result = host.gather(&self.segments).try_into().unwrap();
            return Frame {
                atomic: Some(AtomicEth {
                    address: entry.remote_address,
                    handle: entry.remote_handle,
                    operand: entry.data as u64,
                    compare: (entry.data >> 64) as u64,
                }),
                original: Some(u64::from_le_bytes(result)),
                ..Frame::new(self.vi, operation, 0)
            };
        }
        let operation = if writes {
            Operation::Write
        } else {
            Operation::Send
        };
        Frame {
            immediate: (entry.control & control::IMMEDIATE != 0).then_some(entry.immediate),
            reth: writes.then_some(Reth {
                address: entry.remote_address,
                handle: entry.remote_handle,
                length: entry.length,
            }),
            payload: host.gather(&self.segments),
            ..Frame::new(self.vi, operation, 0)
        }
    }
}
