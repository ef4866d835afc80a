//! The one BAR of each function. Registers are 64 bits wide and little-endian, and unused offsets read as 0.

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
        /// Function 0 only: a block of [`adapter`](crate::adapters::adapter) registers for each function.
        ADAPTERS: u32 = 0x4000;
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
        /// Holds what was last written, until the function's next reset.
        SCRATCH: u32 = 0x18;
        /// Read only: core clock cycles since the whole card's reset.
        TIME: u32 = 0x20;
        /// Read only: 1 while the Ethernet link is up.
        LINK: u32 = 0x28;
        /// The function's MAC address, as a 48-bit number whose top byte goes first on the wire.
        /// An adapter cannot change it.
        MAC_ADDRESS: u32 = 0x30;
        /// The function's IPv4 address, as a 32-bit number whose top byte goes first on the wire.
        /// An adapter cannot change one that is pinned.
        IP_ADDRESS: u32 = 0x38;
        /// Write only: a [`Command`](crate::commands::Command), which starts in the function's
        /// turn.
        COMMAND: u32 = 0x40;
        /// Read only: [`BusStatus`](super::BusStatus).
        BUS: u32 = 0x48;
        /// Read only: [`PortStatus`](super::PortStatus).
        PORT: u32 = 0x50;
        /// A [`PortControl`](super::PortControl), which only function 0 can change.
        PORT_CONTROL: u32 = 0x58;
        /// Writing 1 returns the card to its state after power-on, but for the MSI-X table, which
        /// stays as it is. Reads as 1 until that is done, and what is written meanwhile is lost.
        /// It takes as long as the host needs to answer the DMA reads in flight, and at most
        /// [`RESET_MS`](super::identity::RESET_MS). For an adapter, or while the card is shared, it
        /// resets [only the function](crate::adapters).
        RESET: u32 = 0x60;
        /// Read only: this function's [`FunctionStatus`](crate::adapters::FunctionStatus).
        FUNCTION: u32 = 0x68;
        /// Function 0 only: the cycles for which a shared card waits for a DMA read before it takes
        /// the function for stalled. It has 24 bits, and 16,384 after reset.
        PATIENCE: u32 = 0x70;
        /// Function 0 only, read only: the [`Capacity`](super::Capacity) of the whole card.
        TABLES: u32 = 0x78;
        /// Write only: eight registers that hold the next command's argument. They keep their
        /// values from one command to the next.
        ARGUMENT: u32 = 0x80;
        /// Read only: three registers that hold a [`ViSnapshot`](crate::commands::ViSnapshot), from
        /// the answer to a command that names a VI until the next command. They read 0 if that
        /// command used up the slot.
        SNAPSHOT: u32 = 0xC0;
    }
}

constants! {
    /// What tells a driver that it has found a card that it can drive.
    pub mod identity {
        /// "VIADUCT", in the order of memory.
        MAGIC: u64 = u64::from_le_bytes(*b"VIADUCT\0");
        /// The version of the formats in this crate. Driver and card must agree on it.
        VERSION: u64 = 6;
        /// The period of the core clock, in nanoseconds.
        CYCLE_NS: u64 = 4;
        /// The longest that a reset takes, in milliseconds.
        RESET_MS: u64 = 100;
        /// The PCI vendor ID, and the subsystem's. PCI-SIG has not assigned it to Viaduct, and other
        /// experimental devices use it too.
        PCI_VENDOR: u16 = 0x1234;
        /// The PCI device ID, and the subsystem's.
        PCI_DEVICE: u16 = 0x11E9;
        /// The PCI class code: an Ethernet controller.
        PCI_CLASS: u32 = 0x02_0000;
    }
}

record! {
    /// What this function has of the card's tables.
    pub struct Capacity: little_endian, capacity_layout {
        /// VI contexts, with the two that are reserved.
        vis: u32 = 17,
        /// TPT slots.
        regions: u32 = 17,
        /// Completion queues, with the agent's.
        cqs: u32 = 16,
        /// Pools.
        pools: u8 = 7,
        /// Doorbell pages, with the agent's.
        pages: u8 = 7,
    }
}

record! {
    /// The PCIe link.
    pub struct BusStatus: little_endian, bus_status_layout {
        /// The lanes that the card and its slot have agreed on.
        lanes: u8 = 8,
        /// The generation that they have agreed on: 3 for 8 GT/s.
        generation: u8 = 8,
        /// The lanes that the card was built for.
        built_lanes: u8 = 8,
        /// The generation that it was built for.
        built_generation: u8 = 8,
        reserved: u32 = 32,
    }
}

record! {
    /// The Ethernet port, and what is known of why its link is down.
    pub struct PortStatus: little_endian, port_status_layout {
        /// The line rate, in Gb/s.
        gbps: u16 = 16,
        /// The port has RS-FEC, which [`PortControl`] turns on.
        has_fec: bool = 1,
        /// The receiver has not locked to a signal, or finds too many errors in it.
        no_signal: bool = 1,
        /// The other end reports that it does not receive this card's signal.
        remote_fault: bool = 1,
        reserved: u64 = 45,
    }
}

record! {
    /// The Ethernet port's settings. Reset turns `fec` on and clears the others.
    pub struct PortControl: little_endian, port_control_layout {
        /// Turns RS-FEC on. It reads as 0 if the port has none. Both ends of a link must agree.
        fec: bool = 1,
        /// Frames turn round at the MAC in place of leaving, and [`LINK`](register::LINK) reads 1.
        loopback: bool = 1,
        /// Frames for the card's own address go to the port like any other, in place of turning
        /// round in the core. A test through a loopback needs this.
        no_shortcut: bool = 1,
        /// No packet is sent as ECN-capable. Otherwise those of reliable VIs are.
        no_ecn: bool = 1,
        /// Pause and priority pause frames are counted, and not obeyed.
        no_pause: bool = 1,
        /// The priority whose pause frames the card obeys, and that of its packets' VLAN tags.
        priority: u8 = 3,
        /// The DSCP of all functions' packets, but for congestion notifications.
        dscp: u8 = 6,
        reserved: u64 = 50,
    }
}

/// Converts the records that fill one register to and from its value.
macro_rules! register_values {
    ($($record:ident),*) => {$(
        impl From<u64> for $record {
            fn from(value: u64) -> Self {
                Self::from_bytes(&value.to_le_bytes())
            }
        }

        impl From<$record> for u64 {
            fn from(record: $record) -> Self {
                Self::from_le_bytes(record.to_bytes())
            }
        }
    )*};
}

pub(crate) use register_values;

register_values!(Capacity, BusStatus, PortStatus, PortControl);
