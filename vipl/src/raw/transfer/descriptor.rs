//! VIA's descriptor, laid out as `VIP_DESCRIPTOR` is.

/// Values of [`Descriptor::control`].
pub mod control {
    pub use viaduct_abi::via::control::{
        FENCE, IMMEDIATE, OP_MASK, OP_RDMA_READ, OP_RDMA_WRITE, OP_SEND_RECEIVE,
    };
}

/// Values of [`Descriptor::status`].
pub mod status {
    pub use viaduct_abi::via::status::{
        DONE, ERROR_MASK, FLUSHED_ERROR, FORMAT_ERROR, IMMEDIATE, LENGTH_ERROR, OP_ATOMIC, OP_MASK,
        OP_RDMA_READ, OP_RDMA_WRITE, OP_RECEIVE, OP_REMOTE_RDMA_WRITE, OP_SEND, PARTIAL_ERROR,
        PROTECTION_ERROR, RDMA_PROTECTION_ERROR, REMOTE_DESCRIPTOR_ERROR, TRANSPORT_ERROR,
    };
}

/// Names a registered region. It is never 0 or `u32::MAX`, and can be sent to a peer for RDMA.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct MemoryHandle(pub u32);

/// A data segment, which names a local buffer; or an address segment, which names a remote one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Segment {
    /// A virtual address.
    pub address: u64,
    /// The region that holds it.
    pub handle: MemoryHandle,
    /// In bytes; 0 in an address segment.
    pub length: u32,
}

impl Segment {
    /// A local buffer.
    pub fn new(address: *const u8, handle: MemoryHandle, length: u32) -> Self {
        Self {
            address: address as u64,
            handle,
            length,
        }
    }
}

/// A piece of work, with room for `N` segments. Cast a pointer to a longer one to post it.
///
/// The constructors panic if their segments do not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct Descriptor<const N: usize = 2> {
    /// VIA's queue link, which Viaduct neither reads nor writes.
    pub next: u64,
    /// Likewise unused.
    pub next_handle: MemoryHandle,
    /// The segments in use, an address segment included.
    pub segment_count: u16,
    /// The operation and its flags; see [`control`].
    pub control: u16,
    /// It must be 0.
    pub reserved: u32,
    /// Sent with [`control::IMMEDIATE`]; received with [`status::IMMEDIATE`].
    pub immediate: u32,
    /// The total of the data segments. In a finished receive, the bytes that arrived; after an
    /// error, unspecified.
    pub length: u32,
    /// Cleared by posting, and written at the end; see [`status`].
    pub status: u32,
    /// For RDMA and atomics the address segment; then the data segments.
    pub segments: [Segment; N],
}

impl<const N: usize> Descriptor<N> {
    /// Sends these buffers as one message.
    pub fn send(buffers: &[Segment]) -> Self {
        Self::new(control::OP_SEND_RECEIVE, None, buffers)
    }

    /// Receives one message into these buffers.
    pub fn receive(buffers: &[Segment]) -> Self {
        Self::new(control::OP_SEND_RECEIVE, None, buffers)
    }

    /// Writes these buffers to the peer's memory at `address`, in its region `handle`.
    pub fn rdma_write(address: u64, handle: MemoryHandle, buffers: &[Segment]) -> Self {
        Self::new(control::OP_RDMA_WRITE, Some((address, handle)), buffers)
    }

    /// Fills these buffers from the peer's memory at `address`, in its region `handle`.
    pub fn rdma_read(address: u64, handle: MemoryHandle, buffers: &[Segment]) -> Self {
        Self::new(control::OP_RDMA_READ, Some((address, handle)), buffers)
    }

    /// For [`Vi::post_atomic`](crate::raw::Vi::post_atomic): acts on the peer's word at `address`,
    /// in its region `handle`, and puts the word's former value in `result`. Both are 8 bytes at a
    /// multiple of 8.
    pub fn atomic(address: u64, handle: MemoryHandle, result: Segment) -> Self {
        Self::new(control::OP_SEND_RECEIVE, Some((address, handle)), &[result])
    }

    /// Adds immediate data to a Send or an RDMA Write.
    #[must_use]
    pub fn with_immediate(mut self, immediate: u32) -> Self {
        self.control |= control::IMMEDIATE;
        self.immediate = immediate;
        self
    }

    fn new(control: u16, remote: Option<(u64, MemoryHandle)>, buffers: &[Segment]) -> Self {
        let count = usize::from(remote.is_some()) + buffers.len();
        assert!(count <= N, "{count} segments need a Descriptor<{count}>");
        let remote = remote.map(|(address, handle)| Segment {
            address,
            handle,
            length: 0,
        });
        let mut segments = remote.iter().chain(buffers).copied();
        let lengths = buffers.iter().map(|buffer| buffer.length);
        Self {
            next: 0,
            next_handle: MemoryHandle(0),
            segment_count: count.try_into().unwrap_or(u16::MAX),
            control,
            reserved: 0,
            immediate: 0,
            length: lengths.fold(0, u32::saturating_add),
            status: 0,
            segments: std::array::from_fn(|_| segments.next().unwrap_or_default()),
        }
    }
}

/// An empty Send, or a receive with no room.
impl<const N: usize> Default for Descriptor<N> {
    fn default() -> Self {
        Self::send(&[])
    }
}
