//! The card's event counters. Each is 64 bits wide and counts from reset.
//!
//! Function 0 reads those of the whole card, and an adapter its
//! [`OWN_COUNTERS`](crate::adapters::OWN_COUNTERS).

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
        /// Send and pool doorbells rung.
        DOORBELLS: usize = 15;
        /// Those of them that named no running VI or pool of their page.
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
        /// Cycles in which a finished packet waited for the MAC, or for the frame ahead of it.
        STALL_WIRE: usize = 22;
        /// Cycles in which payload reads had used up their tags, their room for completions, or
        /// the transmit buffer.
        STALL_PCIE_READS: usize = 23;
        /// Cycles in which sends waited for the peer's answers: at a closed window, an empty pool
        /// of records, or a fence.
        STALL_WINDOW: usize = 24;
        /// Cycles in which a send entry waited for the requester's own work.
        STALL_REQUESTER: usize = 25;
        /// Cycles in which the requester waited for send entries from the host.
        STALL_SEND_ENTRIES: usize = 26;
        /// Cycles in which the PCIe block refused a request, or four or more writes waited for it.
        STALL_PCIE_WRITES: usize = 27;
        /// Cycles in which a message waited for its receive entry from the host.
        STALL_RECEIVE_ENTRIES: usize = 28;
        /// Cycles in which a request waited for the receiver's or the responder's own work.
        STALL_RECEIVER: usize = 29;
        /// Cycles in which an ACK or a Read response waited for the completer.
        STALL_COMPLETER: usize = 30;
        /// Cycles in which the card had work: a stall, or anything in `send`, `receive` or `net`.
        BUSY_CYCLES: usize = 31;
        /// RNR NAKs received: times that a peer had no receive for a message.
        RNR_NAKS: usize = 32;
        /// Buffers that VIs took from pools.
        POOL_BUFFERS: usize = 33;
        /// Atomics carried out for peers. A duplicate is answered, and not counted.
        ATOMICS: usize = 34;
        /// Raw frames that an adapter may not send, as they pose as another's or control the link.
        TX_FORGED: usize = 35;
        /// RoCE packets that arrived with a switch's mark of congestion.
        RX_MARKED: usize = 36;
        /// Congestion notifications sent for those.
        TX_CNPS: usize = 37;
        /// Congestion notifications from the peers of reliable VIs.
        RX_CNPS: usize = 38;
        /// Pause frames obeyed, with the priority pause frames for the card's priority.
        RX_PAUSES: usize = 39;
        /// Other MAC control frames, such as pauses for another priority.
        RX_PAUSES_IGNORED: usize = 40;
        /// Cycles for which the port was paused.
        PAUSED_CYCLES: usize = 41;
        /// Times that a pause went on for 67 ms, so that the card began to discard its frames.
        PAUSE_STORMS: usize = 42;
    }
}

/// The number of counters.
pub const COUNT: usize = counter::GROUP.members.len();

/// The offset in the BAR of one of [`counter`].
pub const fn offset(counter: usize) -> u32 {
    bar::COUNTERS + 8 * counter as u32
}
