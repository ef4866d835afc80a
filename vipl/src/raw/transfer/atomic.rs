//! Fetch-and-add and compare-and-swap.

use viaduct_abi::queues::atomic;

use super::MISPLACED;
use super::located::Located;
use super::posted::Posted;
use crate::error::{Error, Result};
use crate::raw::{Descriptor, MemoryHandle, Queue, Reliability, Vi};

/// What an atomic does to the peer's 64-bit word. Either way the word's former value comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Atomic {
    /// Adds this, modulo 2^64.
    FetchAdd(u64),
    /// Stores `swap`, if the word equals `compare`.
    CompareSwap {
        /// What the word must be.
        compare: u64,
        /// What it then becomes.
        swap: u64,
    },
}

impl Atomic {
    /// The `atomic` and `data` of its work queue entry.
    pub(super) fn encode(self) -> (u8, u128) {
        match self {
            Self::FetchAdd(addend) => (atomic::FETCH_ADD, addend.into()),
            Self::CompareSwap { compare, swap } => (
                atomic::COMPARE_SWAP,
                u128::from(compare) << 64 | u128::from(swap),
            ),
        }
    }
}

impl Vi {
    /// Queues an atomic in the send queue of a reliable VI. [`Descriptor::atomic`] makes its
    /// descriptor, which is taken back as any send's is, with [`status::OP_ATOMIC`].
    ///
    /// It is carried out exactly once, after the VI's earlier Writes, and is atomic against all
    /// other atomics of the peer's card, but not against the peer's processor. The peer's VI and
    /// region must both allow atomics; if not, it fails with [`status::RDMA_PROTECTION_ERROR`], and
    /// the connection breaks. A descriptor of the wrong shape is refused here, and the VI goes on.
    ///
    /// # Safety
    /// As for [`post_send`](Self::post_send).
    ///
    /// [`status::OP_ATOMIC`]: crate::raw::status::OP_ATOMIC
    /// [`status::RDMA_PROTECTION_ERROR`]: crate::raw::status::RDMA_PROTECTION_ERROR
    pub unsafe fn post_atomic(
        &self,
        descriptor: *mut Descriptor,
        handle: MemoryHandle,
        operation: Atomic,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        let outcome = unsafe { self.post_atomic_quietly(descriptor, handle, operation) };
        outcome.inspect_err(|error| {
            if [Error::QueueFull, MISPLACED].contains(error) {
                self.report_refusal(error, Queue::Send, descriptor);
            }
        })
    }

    /// As [`post_atomic`](Self::post_atomic), also for safety, but a refusal is not reported.
    pub(crate) unsafe fn post_atomic_quietly(
        &self,
        descriptor: *mut Descriptor,
        handle: MemoryHandle,
        operation: Atomic,
    ) -> Result<()> {
        let mut guard = self.work()?;
        let (work, regions) = self.split(&mut guard);
        if work.attributes.reliability == Reliability::Unreliable {
            return Err(Error::NeedsReliability);
        } else if work.queues[Queue::Send as usize].posted.is_full() {
            return Err(Error::QueueFull);
        }
        // SAFETY: the caller vouches for the descriptor, which is located with both its segments.
        let prepared = unsafe {
            let located = Located::new(regions, work.tag, descriptor, handle, 2);
            Posted::atomic(regions, located.ok_or(MISPLACED)?, operation)
        }?;
        self.enqueue(work, regions, Queue::Send, work.state, |_| Some(prepared));
        Ok(())
    }
}
