//! Virtual adapters: PCIe functions that share the card, and the registers that set them up.
//!
//! Function 0 manages the card, and the others are its adapters. Every function has the same BAR,
//! in which VIs, regions, completion queues and pools are numbered from the start of its own
//! [`Window`]s. Only function 0 has [`bar::ADAPTERS`], with a block of registers for each function.
//!
//! The card is shared while any adapter is enabled. It trusts function 0 to keep the windows apart,
//! and to change an adapter's windows and addresses only while [`FunctionStatus`] shows it neither
//! enabled nor resetting. Function 0's own windows start at 0. It may shorten them once it has
//! emptied the slots that it gives up, which then count as unused. After the card's reset it has all
//! slots. A window that does not fit its table is ignored.
//!
//! # Reset of one function
//!
//! An adapter is reset by its `RESET`, by its FLR and by being disabled. While the card is shared,
//! function 0's reset is of this kind too. The function is cut off from its host and the network, and
//! the card stops its VIs and pools one by one, between the commands of the others. Then its slots are
//! unused, and its counters, interrupt state, `SCRATCH`, `ARGUMENT` and the addresses that it chose
//! itself are zero. An FLR also masks its vectors. All that is in [`bar::ADAPTERS`] stays, and so do
//! `TIME`, `PORT_CONTROL`, `PATIENCE` and the whole card's counters.
//!
//! A function that is disabled, resetting or stalled can read all its registers. Its doorbells,
//! commands and addresses take no writes.

use crate::counters::{self, counter};
use crate::registers::bar;

constants! {
    /// The card's PCIe functions.
    pub mod functions {
        /// The one that sets up the others. It is always enabled, and carries traffic too.
        MANAGEMENT: u8 = 0;
        /// The virtual adapters, which are the functions from 1 up.
        ADAPTERS: u8 = 8;
        /// All functions.
        COUNT: u8 = 9;
        /// Those that are physical functions of the PCIe block. The rest are virtual ones.
        PHYSICAL: u8 = 4;
        /// The rates of a [`Share`] count the bytes of this many cycles.
        RATE_CYCLES: u32 = 1024;
        /// The most read tags that a [`Share`] can allow.
        READ_TAGS: u8 = 128;
        /// Those that each function may have after the card's reset, with no minimum and no cap.
        FIRST_READ_TAGS: u8 = 64;
        /// The value of [`PATIENCE`](crate::registers::register::PATIENCE) after the card's reset.
        FIRST_PATIENCE: u32 = 16_384;
    }
}

constants! {
    /// A function's block in [`bar::ADAPTERS`], as byte offsets. Its registers take 8-byte writes,
    /// and read back.
    pub mod adapter {
        /// A [`Membership`](super::Membership). Function 0 has none.
        MEMBERSHIP: u32 = 0x00;
        /// The only IPv4 address that the adapter may have, or 0 to let it choose.
        ADDRESS: u32 = 0x08;
        /// A [`Window`](super::Window) of the VI contexts.
        VIS: u32 = 0x10;
        /// A [`Window`](super::Window) of the TPT.
        REGIONS: u32 = 0x18;
        /// A [`Window`](super::Window) of the completion queues.
        CQS: u32 = 0x20;
        /// A [`Window`](super::Window) of the pools.
        POOLS: u32 = 0x28;
        /// A [`Share`](super::Share), which may change under traffic.
        SHARE: u32 = 0x30;
        /// Read only: the function's [`FunctionStatus`](super::FunctionStatus).
        STATUS: u32 = 0x38;
        /// Read only: the function's own counters, in the places that they have in its BAR.
        COUNTERS: u32 = 0x200;
        /// The size of a block.
        BYTES: u32 = 0x400;
    }
}

record! {
    /// Whether an adapter exists, and how the network knows it.
    pub struct Membership: little_endian, membership_layout {
        /// The source of all its frames, with the top byte first on the wire.
        mac: u64 = 48,
        /// The card adds this tag to its frames and takes it off again. 0 stands for none.
        vlan: u16 = 12,
        /// Clearing it resets the adapter.
        enabled: bool = 1,
        reserved: u8 = 3,
    }
}

record! {
    /// The slots of one table that belong to a function.
    pub struct Window: little_endian, window_layout {
        /// The slot that the function knows as 0.
        first: u32 = 32,
        /// Its quota.
        count: u32 = 32,
    }
}

record! {
    /// What a function gets of the links. Rates count bytes on the wire, with preamble and gap, in
    /// [`functions::RATE_CYCLES`]. A share has no effect while the card is not shared.
    pub struct Share: little_endian, share_layout {
        /// The rate at which it may send, whatever the others do.
        minimum: u16 = 16,
        /// The rate that it may not exceed, or 0 for no cap.
        cap: u16 = 16,
        /// The DMA reads that it may have in flight: 1 to [`functions::READ_TAGS`].
        read_tags: u8 = 8,
        reserved: u32 = 24,
    }
}

record! {
    /// The state of one function.
    pub struct FunctionStatus: little_endian, function_status_layout {
        /// Its number.
        function: u8 = 4,
        /// Function 0 has set it up.
        enabled: bool = 1,
        /// Its reset has begun, and is not over. Function 0 is not shown that of an adapter which
        /// was disabled and empty already.
        resetting: bool = 1,
        /// Its host left a read unanswered for too long. It is cut off until its next reset.
        stalled: bool = 1,
        /// Function 0 has chosen its IPv4 address.
        pinned: bool = 1,
        /// Some adapter is enabled or being emptied, or function 0 is cut off.
        shared: bool = 1,
        /// It has used a VI beyond the two reserved ones since its last reset.
        in_use: bool = 1,
        reserved_0: u8 = 6,
        /// Its VLAN, or 0 for none.
        vlan: u16 = 12,
        reserved_1: u64 = 36,
    }
}

crate::registers::register_values!(Membership, Window, Share, FunctionStatus);

/// The counters that the card keeps for each function, from that function's reset. An adapter
/// reads the others as 0, and function 0's own BAR has those of the whole card.
pub const OWN_COUNTERS: [usize; 12] = [
    counter::TX_FRAMES,
    counter::TX_BYTES,
    counter::RX_FRAMES,
    counter::RX_BYTES,
    counter::RESENDS,
    counter::TIMEOUTS,
    counter::DOORBELLS,
    counter::PROTECTION_FAULTS,
    counter::DMA_READ_ERRORS,
    counter::COMPLETIONS,
    counter::INTERRUPTS,
    counter::TX_FORGED,
];

/// The offset in function 0's BAR of one of a function's [`adapter`] registers.
pub const fn offset(function: u8, register: u32) -> u32 {
    bar::ADAPTERS + function as u32 * adapter::BYTES + register
}

/// The offset in function 0's BAR of one of a function's [`OWN_COUNTERS`].
pub const fn counter_offset(function: u8, counter: usize) -> u32 {
    offset(function, adapter::COUNTERS) + counters::offset(counter) - bar::COUNTERS
}
