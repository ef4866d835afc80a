//! The parts of VIA's descriptor that the card reads or writes.

constants! {
    /// Sizes and byte offsets within a descriptor.
    pub mod descriptor {
        /// A descriptor starts at a multiple of this.
        ALIGNMENT: u32 = 64;
        /// `ImmediateData`, which `Length` and `Status` follow.
        IMMEDIATE_DATA: u32 = 20;
        /// `Status`.
        STATUS: u32 = 28;
        /// The first segment, just after the control segment.
        SEGMENTS: u32 = 32;
    }
}

constants! {
    /// The `Control` field.
    pub mod control {
        /// A Send, or a receive.
        OP_SEND_RECEIVE: u16 = 0;
        /// An RDMA Write.
        OP_RDMA_WRITE: u16 = 1;
        /// An RDMA Read.
        OP_RDMA_READ: u16 = 2;
        /// A format error.
        OP_RESERVED: u16 = 3;
        /// The bits of the operation.
        OP_MASK: u16 = 3;
        /// Send `ImmediateData` too.
        IMMEDIATE: u16 = 0x4;
        /// Start only once earlier RDMA Reads and atomics have finished.
        FENCE: u16 = 0x8;
        /// Any of these is a format error in a send.
        RESERVED: u16 = 0xFFF0;
    }
}

constants! {
    /// The `Status` field.
    pub mod status {
        /// The descriptor has finished, with or without an error.
        DONE: u32 = 0x001;
        /// The descriptor is malformed.
        FORMAT_ERROR: u32 = 0x002;
        /// The TPT refused a local buffer.
        PROTECTION_ERROR: u32 = 0x004;
        /// The message does not match or fit its segments, or is too long for the VI.
        LENGTH_ERROR: u32 = 0x008;
        /// Part of the message had been sent before the error.
        PARTIAL_ERROR: u32 = 0x010;
        /// The VI stopped first. Only the library sets this.
        FLUSHED_ERROR: u32 = 0x020;
        /// The retries ran out, or the peer's packets made no sense.
        TRANSPORT_ERROR: u32 = 0x040;
        /// The target of an RDMA operation or an atomic refused it.
        RDMA_PROTECTION_ERROR: u32 = 0x080;
        /// The peer had no receive posted, or a bad one.
        REMOTE_DESCRIPTOR_ERROR: u32 = 0x100;
        /// All the error bits.
        ERROR_MASK: u32 = 0x1FE;
        /// It was a Send.
        OP_SEND: u32 = 0x0_0000;
        /// It received a Send.
        OP_RECEIVE: u32 = 0x1_0000;
        /// It was an RDMA Write.
        OP_RDMA_WRITE: u32 = 0x2_0000;
        /// It received the immediate data of an RDMA Write.
        OP_REMOTE_RDMA_WRITE: u32 = 0x3_0000;
        /// It was an RDMA Read.
        OP_RDMA_READ: u32 = 0x4_0000;
        /// It was an atomic, which is an extension of VIA.
        OP_ATOMIC: u32 = 0x5_0000;
        /// The bits of the operation.
        OP_MASK: u32 = 0x7_0000;
        /// `ImmediateData` came with the message.
        IMMEDIATE: u32 = 0x8_0000;
    }
}

record! {
    /// A local buffer of a descriptor.
    pub struct DataSegment: little_endian, data_segment_layout {
        /// A virtual address.
        address: u64 = 64,
        /// The region that holds it.
        handle: u32 = 32,
        /// Its size in bytes.
        length: u32 = 32,
    }
}
