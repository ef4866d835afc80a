//! The numbers that the blocks are built to: those that a board chooses, and those that all share.

/// The sizes of the card's tables. Each but `vis` is a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    pub vis: usize,
    pub regions: usize,
    pub cqs: usize,
    /// At most [`POOLS`](viaduct_abi::queues::limit::POOLS).
    pub pools: usize,
}

viaduct_abi::constants! {
    /// Sizes that shape the card's speed, and that software need not know.
    pub mod tuning {
        /// The most bytes that a VI may have sent or asked for and not had acknowledged. It is half
        /// of the peer's receive buffer.
        WINDOW_BYTES: u32 = 64 * 1024;
        /// Each resend halves the window, down to this. It holds enough packets for a loss to show
        /// as a gap, and always one that asks for an ACK.
        MIN_WINDOW_BYTES: u32 = 16 * 1024;
        /// The window regrows by the bytes acknowledged, shifted right by this.
        WINDOW_GROWTH_SHIFT: u32 = 3;
        /// After congestion it regrows by only this in a round trip, so that the senders who share
        /// a port come to have equal windows. Congestion halves it down to this, too.
        WINDOW_STEP_BYTES: u32 = 1024;
        /// A VI's CNPs are at least this many times 256 cycles apart: 4.1 µs.
        CNP_SPACING: u32 = 4;
        /// The resends without progress that NAKs may cause. Later ones wait for the time-out, so
        /// that a full switch port cannot use up a VI's retries in a few round trips.
        PROMPT_RESENDS: u32 = 3;
        /// The times that retries double the time-out.
        MAX_DOUBLINGS: u32 = 7;
        /// A packet takes at least this much of the window, which bounds a VI's packets in flight.
        MIN_PACKET_WEIGHT: u32 = 512;
        /// A long message asks for an ACK each time that it passes a multiple of this.
        ACK_INTERVAL_BYTES: u32 = 8 * 1024;
        /// The most that one Read request asks for, so that long Reads take turns at the peer.
        READ_CHUNK_BYTES: u32 = 16 * 1024;
        /// Bytes that a VI sends before it gives way to another that waits.
        QUANTUM_BYTES: u32 = 16 * 1024;
        /// The transmit buffer takes packets while fewer of its 64-byte rows than this are in use.
        /// These 20 KiB last 1.6 µs on the wire, and so cover the read of a packet's payload.
        GRANTED_ROWS: u32 = 320;
        /// While the card is shared, a function with this many replies in the responder's lane gets no
        /// reliable requests. The lane also has room for all that have been sequenced by then.
        CROWDED_REPLIES: u32 = 192;
        /// Cycles that a frame for this card waits for a pause in the frames from the wire.
        LOOPBACK_PATIENCE_CYCLES: u32 = 1024;
        /// Incoming requests that can wait, and likewise responses: as many as a card can have in
        /// flight, however many VIs they are spread over.
        QUEUED_PACKETS: u32 = 1024;
        /// Once this many broadcasts wait for the receiver, each sender may add only one.
        WAITING_BROADCASTS: u32 = 8;
        /// The queue to the MAC takes beats while fewer of its rows than this are in use. That is
        /// enough for the longest frame to go in while the one before it leaves at 100 Gb/s, and
        /// more would only delay ACKs.
        OUTGOING_ROWS: u32 = 88;
        /// The queue from the MAC lets a frame start while fewer of its rows than this are in use.
        INCOMING_ROWS: u32 = 32;
        /// It cuts a frame short at this many, of its 128.
        INCOMING_BRIM_ROWS: u32 = 124;
        /// Send entries that one ring read fetches.
        BATCH_ENTRIES: u32 = 8;
        /// A function's lane takes more send entries while fewer rows are in use. A batch and a
        /// token then still fit among its 63.
        LANE_ENTRIES: u32 = 54;
        /// Cycles after which a lane gives way to another that waits, once its packet is through.
        VISIT_CYCLES: u32 = 32;
        /// The packets that each function of a shared card may have in flight, whatever the others have.
        RESERVED_RECORDS: u32 = 48;
        /// Cycles between two looks at a VI that waits for an ACK: 65.5 µs.
        TICK_CYCLES: u32 = 1 << 14;
        /// The shortest wait after an RNR NAK: 16.4 µs. The others are 4, 16 and 64 times as long.
        SHORTEST_ALARM_CYCLES: u32 = 1 << 12;
        /// The longest waits start this far apart: 8.2 µs, or 25 full packets at 100 Gb/s.
        ALARM_SPACING_CYCLES: u32 = 1 << 11;
    }
}
