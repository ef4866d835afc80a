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
        OP_SEND_RECEIVE: u16 = 0;
        OP_RDMA_WRITE: u16 = 1;
        OP_RDMA_READ: u16 = 2;
        OP_RESERVED: u16 = 3;
        OP_MASK: u16 = 3;
        IMMEDIATE: u16 = 0x4;
        FENCE: u16 = 0x8;
        RESERVED: u16 = 0xFFF0;
    }
}

constants! {
    /// The `Status` field.
    pub mod status {
        DONE: u32 = 0x001;
        FORMAT_ERROR: u32 = 0x002;
        PROTECTION_ERROR: u32 = 0x004;
        LENGTH_ERROR: u32 = 0x008;
        PARTIAL_ERROR: u32 = 0x010;
        FLUSHED_ERROR: u32 = 0x020;
        TRANSPORT_ERROR: u32 = 0x040;
        RDMA_PROTECTION_ERROR: u32 = 0x080;
        REMOTE_DESCRIPTOR_ERROR: u32 = 0x100;
        ERROR_MASK: u32 = 0x1FE;
        OP_SEND: u32 = 0x0_0000;
        OP_RECEIVE: u32 = 0x1_0000;
        OP_RDMA_WRITE: u32 = 0x2_0000;
        OP_REMOTE_RDMA_WRITE: u32 = 0x3_0000;
        OP_RDMA_READ: u32 = 0x4_0000;
        OP_MASK: u32 = 0x7_0000;
        IMMEDIATE: u32 = 0x8_0000;
    }
}

record! {
    /// A local buffer of a descriptor.
    pub struct DataSegment: little_endian, data_segment_layout {
        /// A virtual address.
        address: u64 = 64,
        handle: u32 = 32,
        length: u32 = 32,
    }
}
