//! The card's event counters. Each is 64 bits wide and counts from reset.

use crate::registers::bar;

constants! {
    /// The counters, by their place in the BAR.
    pub mod counter {
        /// Frames sent, looped-back ones too.
        TX_FRAMES: usize = 0;
        /// Bytes of those frames, without the FCS.
        TX_BYTES: usize = 1;
        /// Frames that arrived, good or bad.
        RX_FRAMES: usize = 2;
        /// Bytes of those frames, without the FCS.
        RX_BYTES: usize = 3;
        /// Frames dropped because the MAC marked them as bad.
        RX_BAD_FCS: usize = 4;
        /// Frames dropped for a wrong ICRC.
        RX_BAD_ICRC: usize = 5;
        /// Frames dropped for a wrong length, checksum, version, partition key or opcode.
        RX_BAD_HEADER: usize = 6;
        /// Frames dropped because they were addressed to another card.
        RX_NOT_OURS: usize = 7;
        /// Frames dropped because the receive buffer was full.
        RX_OVERFLOW: usize = 8;
        /// Packets dropped because their VI is not connected to their sender.
        RX_NO_CONNECTION: usize = 9;
        /// Requests that had arrived before.
        RX_DUPLICATE: usize = 10;
        /// Requests dropped because an earlier one was missing.
        RX_OUT_OF_ORDER: usize = 11;
        /// Messages and raw frames that found no receive posted.
        RX_NO_RECEIVE: usize = 12;
        /// Times that a VI went back to its oldest unacknowledged packet.
        RESENDS: usize = 13;
        /// Those of them that a time-out caused.
        TIMEOUTS: usize = 14;
        /// Send doorbells rung.
        DOORBELLS: usize = 15;
        /// Those of them that named no running VI of their page.
        DOORBELLS_IGNORED: usize = 16;
        /// Send entries taken from a push, so that the ring was not read.
        PUSHES: usize = 17;
        /// Accesses that the TPT refused.
        PROTECTION_FAULTS: usize = 18;
        /// DMA reads that the host answered with an error.
        DMA_READ_ERRORS: usize = 19;
        /// Descriptors completed.
        COMPLETIONS: usize = 20;
        /// MSI-X messages sent.
        INTERRUPTS: usize = 21;
    }
}

/// The number of counters.
pub const COUNT: usize = counter::GROUP.members.len();

/// The offset in the BAR of one of [`counter`].
pub const fn offset(counter: usize) -> u32 {
    bar::COUNTERS + 8 * counter as u32
}
