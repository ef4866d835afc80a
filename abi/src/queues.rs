//! Work queues and completion queues: rings in host memory, each contiguous in IOVA space.
//!
//! A ring has a power of two of entries, starts zeroed, and is aligned to 64 bytes.
//!
//! The card finishes a queue's entries in order. For each it writes the data, then the
//! descriptor (`Status` of a send; `ImmediateData`, `Length` and `Status` of a receive, in one
//! write), then the completion queue entry, and then may interrupt. A slot of a work queue is free
//! once its descriptor is done.
//!
//! After a fault the card finishes nothing more on that queue, and tells the agent. The agent
//! stops the VI; only then does the library mark the descriptors that remain as flushed. After
//! [`fault::COMPLETION_PROTECTION`] alone, the card goes on until it is stopped.
//!
//! # Pools
//!
//! A pool is a ring of receive entries that many VIs take from, in the ring's order. A VI takes a
//! buffer when a Send starts, or a Write with immediate data ends, and it has no receive of its
//! own. Buffers complete in any order, so each entry gives its buffer a number, which comes back
//! in the completion queue entry. A slot is free once its buffer, or a later one, has come back.
//!
//! # Atomics
//!
//! An atomic is a send entry of a reliable VI with `atomic` set. Its `control` is that of a Send
//! without immediate data, and `inline`, `segments` and `length` are ignored. Both the target and
//! the result are 8 bytes at a multiple of 8, and little-endian.

constants! {
    /// Limits of the formats and of the card.
    pub mod limit {
        /// Data segments in a descriptor.
        SEGMENTS: u32 = 252;
        /// Bytes of payload that an entry can hold.
        INLINE_BYTES: u32 = 16;
        /// Bytes in a message.
        MESSAGE_BYTES: u32 = 1 << 24;
        /// Bytes in a raw frame that the agent sends.
        RAW_SEND_BYTES: u32 = 4096;
        /// Bytes in any frame that the card takes, without the FCS.
        FRAME_BYTES: u32 = 4224;
        /// Entries in a work queue, as a power of two.
        LOG_WORK_DEPTH: u32 = 14;
        /// Entries of a receive queue that the card reads before their messages come.
        RECEIVES_AHEAD: u32 = 4;
        /// Entries in a completion queue, as a power of two.
        LOG_CQ_DEPTH: u32 = 20;
        /// Pools that a card can be built with.
        POOLS: u32 = 64;
        /// Bytes in the target of an atomic, and in its result. Both start at a multiple of this.
        ATOMIC_BYTES: u32 = 8;
    }
}

constants! {
    /// Which atomic a send entry asks for. Any other value is a format error.
    pub mod atomic {
        /// None: `control` gives the operation.
        NONE: u8 = 0;
        /// Adds the first operand to the target, modulo 2^64.
        FETCH_ADD: u8 = 1;
        /// Stores the first operand in the target, if that equals the second.
        COMPARE_SWAP: u8 = 2;
    }
}

record! {
    /// An entry of a send or receive queue. It names a descriptor and copies what the card needs.
    ///
    /// The card may read a receive entry at any time, so software writes the first word last. It
    /// may keep what it read, so a posted entry must not change until it is done or the VI stops.
    pub struct WorkEntry: little_endian, work_entry_layout {
        /// See [`WorkEntry::phase_at`].
        phase: bool = 1,
        /// Sends and RDMA Writes: `data` holds the payload, `length` bytes of it.
        inline: bool = 1,
        /// A reserved field of the descriptor is set, or its address segment is missing. The card
        /// completes it with a format error.
        malformed: bool = 1,
        /// Sends: one of [`atomic`].
        atomic: u8 = 2,
        reserved_0: u8 = 2,
        /// The number of data segments; 511 stands for any more. If there are two or more, the
        /// card reads them from the descriptor, through the TPT.
        segments: u16 = 9,
        /// The descriptor's `Control`. A receive ignores all but the operation.
        control: u16 = 16,
        /// The descriptor's `ImmediateData`. In a pool, the low 16 bits are the buffer's number.
        immediate: u32 = 32,
        /// The descriptor's virtual address.
        descriptor: u64 = 64,
        /// The region that holds the descriptor.
        descriptor_handle: u32 = 32,
        /// The descriptor's `Length`. A receive ignores it.
        length: u32 = 32,
        /// The only [`DataSegment`](crate::via::DataSegment), or the inline payload, or zero.
        /// An atomic has its first operand in the low half, and its second in the high half.
        data: u128 = 128,
        /// RDMA and atomics: the address segment's address.
        remote_address: u64 = 64,
        /// RDMA and atomics: the address segment's handle.
        remote_handle: u32 = 32,
        /// Atomics: the virtual address that gets the target's former value.
        result_address: u64 = 64,
        /// Atomics: the region that holds it.
        result_handle: u32 = 32,
    }
}

impl WorkEntry {
    /// The phase of the entry numbered `index`, modulo 2^16: set on the ring's first lap, clear on
    /// its second, and so on.
    pub const fn phase_at(index: u16, log_depth: u8) -> bool {
        index >> log_depth & 1 == 0
    }
}

record! {
    /// An entry of a completion queue, written whole.
    ///
    /// The card never waits for room. A reader that finds a later `sequence` than it expects knows
    /// that the queue has overflowed.
    pub struct CompletionEntry: little_endian, completion_entry_layout {
        /// The VI, the pool that is low, or the index that a command named.
        vi: u16 = 16,
        /// With [`kind::FAULT`], one of [`fault`]. With [`kind::POOL_RECEIVE`] and
        /// [`kind::POOL_RETURN`], the buffer's number. Otherwise zero.
        detail: u16 = 16,
        /// One of [`kind`].
        kind: u8 = 4,
        /// Counts the queue's entries from 1, modulo 2^28. Entry `n` is in slot `(n - 1) % depth`.
        sequence: u32 = 28,
    }
}

impl CompletionEntry {
    /// The width of `sequence`.
    pub const SEQUENCE_BITS: u32 = 28;
}

constants! {
    /// What a completion queue entry reports. Faults, answers and [`kind::POOL_LOW`] reach only
    /// the agent's queue.
    pub mod kind {
        /// A descriptor of the VI's send queue is done.
        SEND: u8 = 1;
        /// A descriptor of the VI's receive queue is done.
        RECEIVE: u8 = 2;
        /// A VI can work no more and waits to be stopped, or gives a warning. It may report several.
        FAULT: u8 = 3;
        /// The command has been carried out.
        COMMAND_DONE: u8 = 4;
        /// The command's operation, index or argument was out of range, and nothing changed.
        COMMAND_REFUSED: u8 = 5;
        /// The descriptor of a buffer that the VI took from its pool is done.
        POOL_RECEIVE: u8 = 6;
        /// The VI stopped or failed while it held a buffer of its pool, whose descriptor is
        /// untouched. This is in the VI's receive queue's CQ before its stop is answered.
        POOL_RETURN: u8 = 7;
        /// An armed pool has fewer free buffers than its mark.
        POOL_LOW: u8 = 8;
    }
}

constants! {
    /// Why a VI can work no more.
    ///
    /// An unreliable VI stops only for [`fault::COMPLETION_PROTECTION`] and [`fault::RING`], and
    /// never reports [`fault::DESCRIPTOR`]. The others are mere warnings there. So that a peer cannot
    /// flood the agent, it gives one and then no more until a command names the VI.
    pub mod fault {
        /// No fault.
        NONE: u8 = 0;
        /// A descriptor completed with an error, which its `Status` gives.
        DESCRIPTOR: u8 = 1;
        /// A message arrived with no receive posted.
        RECEIVE_QUEUE_EMPTY: u8 = 2;
        /// An incoming RDMA Write was refused.
        RDMA_WRITE_PROTECTION: u8 = 3;
        /// An incoming RDMA Read was refused.
        RDMA_READ_PROTECTION: u8 = 4;
        /// The peer broke the protocol's rules.
        INVALID_REQUEST: u8 = 5;
        /// A descriptor's `Status` could not be written, as the TPT refused the access. A VI reports
        /// one, and then no more until a command has been answered.
        COMPLETION_PROTECTION: u8 = 6;
        /// A ring could not be read, or a doorbell announced an entry that was not there.
        RING: u8 = 7;
        /// The packets of an incoming RDMA Write did not add up to its length.
        RDMA_WRITE_CORRUPT: u8 = 8;
        /// Unreliable VIs: an incoming RDMA Write lost a packet after part of it had been placed.
        RDMA_WRITE_ABORTED: u8 = 9;
        /// A packet of an incoming RDMA Write or Read broke the protocol's rules.
        RDMA_TRANSPORT: u8 = 10;
        /// An incoming atomic was refused.
        ATOMIC_PROTECTION: u8 = 11;
    }
}
