//! Commands, by which the agent fills the card's tables.
//!
//! The agent writes the argument, then the command, and touches neither again until the answer
//! arrives in its completion queue. The card ignores both while a command runs. The first command
//! after reset must set up that queue, [`reserved::AGENT_CQ`].
//!
//! Reset clears no table. Instead the card counts the slots of each that a function has used, and
//! treats all others as absent. So a command may name a used slot or the first unused one, but not
//! one beyond. [`command::STOP_VI`] and [`command::CLEAR_REGION`] use up a slot and leave it empty.
//! Pools are the exception: reset stops them all, and a command may name any.
//!
//! All numbers count from the start of the function's [windows](crate::adapters), and a command that
//! names one beyond them is refused. Functions take turns, one command at a time.

constants! {
    /// The operations.
    pub mod command {
        /// Takes a [`ViSetup`](super::ViSetup), and starts a VI that is stopped or unused.
        START_VI: u8 = 1;
        /// Stops the VI. Once it is answered, the card touches no memory for that VI.
        STOP_VI: u8 = 2;
        /// Takes a [`Region`](super::Region).
        SET_REGION: u8 = 3;
        /// Empties a TPT slot. Once it is answered, the card touches that region no more.
        CLEAR_REGION: u8 = 4;
        /// Takes a [`CqSetup`](super::CqSetup). The queue's next entry has sequence number 1.
        SET_CQ: u8 = 5;
        /// Takes a [`ViSetup`](super::ViSetup), of which a used VI adopts only `tag`,
        /// `remote_write`, `remote_read` and `remote_atomic`.
        UPDATE_VI: u8 = 6;
        /// Changes nothing in a used VI, but leaves its [`ViSnapshot`](super::ViSnapshot).
        INSPECT_VI: u8 = 7;
        /// Takes a [`ViSetup`](super::ViSetup), and completes the Sends and Writes of a used VI
        /// that come before `send_psn`, as an ACK would.
        ACKNOWLEDGE_VI: u8 = 8;
        /// Takes a [`PoolSetup`](super::PoolSetup), and starts a pool that is stopped. It is not
        /// armed, its producer is 0, and its first buffer is entry 0.
        START_POOL: u8 = 9;
        /// Stops the pool. Once it is answered, the card reads its ring no more, and a VI that
        /// still names it finds it empty. A buffer that a VI has taken stays with that VI.
        STOP_POOL: u8 = 10;
        /// Takes a [`PoolSetup`](super::PoolSetup), of which a running pool adopts only `mark`.
        /// As soon as it has fewer free buffers than that, which may be at once, it sends one
        /// [`POOL_LOW`](crate::queues::kind::POOL_LOW) and is disarmed.
        ARM_POOL: u8 = 11;
    }
}

constants! {
    /// VIA's reliability levels, as the card knows them.
    pub mod level {
        /// RC. A packet is acknowledged once it has been accepted.
        DELIVERY: u8 = 0;
        /// RC. A packet is acknowledged once its data is in host memory.
        RECEPTION: u8 = 1;
        /// UC. A send completes once it has left, an error fails only its own descriptor, and a
        /// Read is a format error. A message that loses a packet leaves its receive for the next.
        UNRELIABLE: u8 = 2;
    }
}

constants! {
    /// Numbers with a fixed meaning.
    pub mod reserved {
        /// The VI of the raw frame queues. Each of its Sends leaves as one Ethernet frame, and each
        /// frame for this card that is not for a VI fills one of its receives, or is dropped if
        /// none is posted. Its level must be unreliable, and it gives no warnings. VI 0 is never
        /// started.
        RAW_VI: u16 = 1;
        /// The first VI that a process can have.
        FIRST_USER_VI: u16 = 2;
        /// The completion queue that gets faults and the answers to commands.
        AGENT_CQ: u16 = 0;
        /// The doorbell page, and so the interrupt, that goes with that queue.
        AGENT_PAGE: u8 = 0;
        /// Stands for no completion queue.
        NO_CQ: u16 = 0xFFFF;
    }
}

record! {
    /// The value of the command register.
    pub struct Command: little_endian, command_layout {
        /// One of [`command`].
        operation: u8 = 8,
        reserved_0: u8 = 8,
        /// The VI, TPT slot, completion queue or pool.
        index: u16 = 16,
        reserved_1: u32 = 32,
    }
}

record! {
    /// All that the card knows of a connected VI.
    pub struct ViSetup: little_endian, vi_setup_layout {
        /// The IOVA of the send ring.
        send_ring: u64 = 64,
        /// The IOVA of the receive ring.
        receive_ring: u64 = 64,
        /// The number of the next entry to take from the send ring.
        send_index: u16 = 16,
        /// The number of the next entry to take from the receive ring.
        receive_index: u16 = 16,
        /// A completion queue, or [`reserved::NO_CQ`].
        send_cq: u16 = 16,
        /// A completion queue, or [`reserved::NO_CQ`].
        receive_cq: u16 = 16,
        /// The MAC address of the next hop.
        peer_mac: u64 = 48,
        /// The protection tag.
        tag: u16 = 16,
        /// The peer's IPv4 address. Packets from any other are dropped.
        peer_ip: u32 = 32,
        /// The peer's queue pair number.
        peer_qpn: u32 = 24,
        /// The send ring's entries, as a power of two.
        log_send_depth: u8 = 4,
        /// The receive ring's entries, as a power of two.
        log_receive_depth: u8 = 4,
        /// The PSN of the first packet to send.
        send_psn: u32 = 24,
        /// The doorbell page that may ring for this VI, and whose interrupt it raises.
        page: u8 = 6,
        /// Whether the peer may write through this VI.
        remote_write: bool = 1,
        /// Whether the peer may read through this VI.
        remote_read: bool = 1,
        /// The PSN of the first packet to expect.
        receive_psn: u32 = 24,
        /// The path MTU as a power of two: 8 to 12.
        log_mtu: u8 = 4,
        /// Resends without progress that are allowed before the VI fails.
        retry_limit: u8 = 4,
        /// The longest message, in bytes.
        max_transfer: u32 = 32,
        /// The first ACK time-out is 2 to this power, times 65.5 µs. Each retry doubles it, up to
        /// seven times.
        log_timeout: u8 = 4,
        /// One of [`level`].
        level: u8 = 2,
        /// Reliable VIs only. A message that finds no receive gets an RNR NAK and is no fault, and
        /// an RNR NAK from the peer makes the VI wait and resend, without limit.
        flow_control: bool = 1,
        /// Whether the peer may carry out atomics through this VI.
        remote_atomic: bool = 1,
        /// The VI takes no entry from `receive_ring`. That must still be readable, for the read
        /// that Reliable Reception makes before an ACK, so it names the send ring.
        no_receive_queue: bool = 1,
        /// A message that finds no receive of the VI's own takes a buffer from `pool`, which must
        /// be running. The VI must have a `receive_cq`.
        has_pool: bool = 1,
        /// The pool's number.
        pool: u8 = 6,
        /// The most Read requests and atomics that may be unanswered at once, or 0 for no limit.
        /// A long Read takes several requests.
        read_limit: u8 = 5,
        /// Only the first packet beyond a gap gets a sequence NAK, as InfiniBand has it.
        single_nak: bool = 1,
        reserved: u128 = 74,
    }
}

record! {
    /// A VI's state, as the latest command that named it found it. See
    /// [`register::SNAPSHOT`](crate::registers::register::SNAPSHOT). Entries count modulo 2^16.
    pub struct ViSnapshot: little_endian, vi_snapshot_layout {
        /// Send entries that doorbells have announced.
        posted: u16 = 16,
        /// Send entries whose last packet has been sent.
        sent: u16 = 16,
        /// Send entries that have completed.
        completed: u16 = 16,
        /// Receive entries that messages have taken.
        received: u16 = 16,
        /// The PSN of the next packet to send.
        send_psn: u32 = 24,
        /// The PSN of the oldest packet that is not acknowledged.
        unacknowledged_psn: u32 = 24,
        /// The send window, in KiB.
        window_kib: u8 = 8,
        /// Resends since the last progress.
        retries: u8 = 4,
        /// The VI is running, and no send has failed.
        sending: bool = 1,
        /// An entry has failed, and waits for those before it.
        halted: bool = 1,
        /// It waits for an ACK, because its window is closed or its next entry has a fence.
        parked: bool = 1,
        /// It is parked for the fence.
        fenced: bool = 1,
        /// Every Send and Write before this PSN has been carried out. A peer may take it for an ACK.
        receive_psn: u32 = 24,
        /// Packets sent and not acknowledged.
        in_flight: u8 = 8,
        /// The VI is running, and no incoming request has failed.
        receiving: bool = 1,
        /// A message has begun to arrive and not ended.
        in_message: bool = 1,
        /// That message is a Write.
        in_write: bool = 1,
        /// A packet is missing, and the peer has been told.
        gap: bool = 1,
        /// The peer had no receive, and the VI waits to send again.
        not_ready: bool = 1,
        reserved: u32 = 27,
    }
}

record! {
    /// An entry of the translation and protection table (TPT): one whole registered region.
    pub struct Region: little_endian, region_layout {
        /// The virtual address of its first byte.
        base: u64 = 64,
        /// Its size in bytes.
        length: u64 = 64,
        /// The IOVA of its first byte. The rest follow without a gap.
        iova: u64 = 64,
        /// The protection tag that a VI must have to use it.
        tag: u16 = 16,
        /// The key that a [`MemoryHandle`](crate::MemoryHandle) must have.
        key: u16 = 16,
        /// Whether the card may write it at all. Any region can be read for a local send.
        writable: bool = 1,
        /// Whether a peer may write it.
        remote_write: bool = 1,
        /// Whether a peer may read it.
        remote_read: bool = 1,
        /// Whether a peer may carry out atomics in it.
        remote_atomic: bool = 1,
        reserved: u32 = 28,
    }
}

record! {
    /// Where a completion queue lies.
    pub struct CqSetup: little_endian, cq_setup_layout {
        /// The IOVA of the ring.
        ring: u64 = 64,
        /// Its entries, as a power of two.
        log_depth: u8 = 5,
        reserved: u64 = 59,
    }
}

record! {
    /// A pool of receive buffers that VIs share. See [`queues`](crate::queues).
    pub struct PoolSetup: little_endian, pool_setup_layout {
        /// The IOVA of the ring.
        ring: u64 = 64,
        /// The low-water mark, in buffers. Only [`command::ARM_POOL`] looks at it.
        mark: u16 = 16,
        /// The ring's entries, as a power of two.
        log_depth: u8 = 4,
        /// The doorbell page that may ring for this pool.
        page: u8 = 6,
        reserved: u8 = 6,
    }
}
