//! The card's one BAR. Registers are 64 bits wide and little-endian, and unused offsets read as 0.

constants! {
    /// The parts of the BAR, as byte offsets.
    pub mod bar {
        /// The registers of [`register`](super::register).
        CONTROL: u32 = 0x0000;
        /// One register for each of [`counter`](crate::counters::counter), in order.
        COUNTERS: u32 = 0x1000;
        /// The MSI-X table: 16 bytes for each vector. It takes 4-byte accesses too.
        MSIX_TABLE: u32 = 0x2000;
        /// The MSI-X pending bits.
        MSIX_PENDING: u32 = 0x3000;
        /// The first doorbell page. See [`doorbells`](crate::doorbells).
        DOORBELLS: u32 = 0x4_0000;
        /// The size of a doorbell page.
        PAGE_BYTES: u32 = 0x1000;
        /// The number of doorbell pages. Page `n` owns MSI-X vector `n`.
        PAGES: u32 = 64;
        /// The size of the BAR.
        BYTES: u32 = 0x8_0000;
    }
}

constants! {
    /// Control registers, as byte offsets in the BAR.
    pub mod register {
        /// Read only: [`MAGIC`](super::identity::MAGIC).
        MAGIC: u32 = 0x00;
        /// Read only: [`VERSION`](super::identity::VERSION).
        VERSION: u32 = 0x08;
        /// Read only: [`Capacity`](super::Capacity).
        CAPACITY: u32 = 0x10;
        /// Holds what was last written, and does nothing else.
        SCRATCH: u32 = 0x18;
        /// Read only: core clock cycles since reset.
        TIME: u32 = 0x20;
        /// Read only: 1 while the Ethernet link is up.
        LINK: u32 = 0x28;
        /// The card's MAC address, as a 48-bit number whose top byte goes first on the wire.
        MAC_ADDRESS: u32 = 0x30;
        /// The card's IPv4 address, as a 32-bit number whose top byte goes first on the wire.
        IP_ADDRESS: u32 = 0x38;
        /// Write only: a [`Command`](crate::commands::Command), which starts at once.
        COMMAND: u32 = 0x40;
        /// Write only: eight registers that hold the next command's argument.
        ARGUMENT: u32 = 0x80;
        /// Read only: three registers that hold a [`ViSnapshot`](crate::commands::ViSnapshot), from
        /// the answer to a command that names a VI until the next command.
        SNAPSHOT: u32 = 0xC0;
    }
}

constants! {
    /// What tells a driver that it has found a card that it can drive.
    pub mod identity {
        /// "VIADUCT", in the order of memory.
        MAGIC: u64 = u64::from_le_bytes(*b"VIADUCT\0");
        /// The version of the formats in this crate. Driver and card must agree on it.
        VERSION: u64 = 1;
        /// The period of the core clock, in nanoseconds.
        CYCLE_NS: u64 = 4;
    }
}

record! {
    /// The sizes of the card's tables, as powers of two.
    pub struct Capacity: little_endian, capacity_layout {
        /// VI contexts.
        log_vis: u8 = 8,
        /// TPT slots.
        log_regions: u8 = 8,
        /// Completion queues.
        log_cqs: u8 = 8,
        reserved: u64 = 40,
    }
}
