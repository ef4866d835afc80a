//! RoCEv2 over IPv4: the headers in the order that they have in a frame, and the ICRC.

constants! {
    /// Ethernet's numbers.
    pub mod ethernet {
        TYPE_IPV4: u16 = 0x0800;
        TYPE_ARP: u16 = 0x0806;
        /// The first of the two types for local experiments.
        TYPE_EXPERIMENTAL: u16 = 0x88B5;
        /// An 802.1Q tag starts with this, where the type would be.
        TYPE_VLAN: u16 = 0x8100;
        TAG_BYTES: u32 = 4;
        /// MAC control frames, which go no further than the link.
        TYPE_CONTROL: u16 = 0x8808;
        /// The opcode of such a frame that pauses all traffic (802.3x).
        PAUSE: u16 = 0x0001;
        /// That of one that pauses some priorities (802.1Qbb).
        PRIORITY_PAUSE: u16 = 0x0101;
        /// The destination of both.
        PAUSE_ADDRESS: u64 = 0x0180_C200_0001;
        /// Their unit of time is that of this many bytes.
        QUANTUM_BYTES: u32 = 64;
        BROADCAST: u64 = 0xFFFF_FFFF_FFFF;
        /// The first of the 16 addresses that no bridge forwards, such as that of pause frames.
        LINK_LOCAL: u64 = 0x0180_C200_0000;
        /// How ARP for IPv4 starts: the kinds of the two addresses, and their lengths.
        ARP_FORMAT: u64 = 0x0001_0800_0604;
        /// What the preamble, the FCS and the gap add to a frame.
        OVERHEAD_BYTES: u32 = 24;
        /// The shortest frame, without the FCS.
        MIN_FRAME_BYTES: u32 = 60;
    }
}

constants! {
    /// IPv4's numbers.
    pub mod ipv4 {
        VERSION: u8 = 4;
        /// The length of a header without options, in units of 4 bytes.
        HEADER_WORDS: u8 = 5;
        PROTOCOL_UDP: u8 = 17;
        TIME_TO_LIVE: u8 = 64;
        /// The ECN field of a packet whose sender slows down if it is marked.
        ECN_CAPABLE: u8 = 0b10;
        /// That of one which has met congestion.
        ECN_MARKED: u8 = 0b11;
    }
}

constants! {
    /// RoCEv2's numbers.
    pub mod roce {
        UDP_PORT: u16 = 4791;
        /// A connection's source port is this with its VI number in the low 14 bits.
        SOURCE_PORT_BASE: u16 = 0xC000;
        PARTITION_KEY: u16 = 0xFFFF;
        /// The queue pair of connection management.
        CM_QPN: u32 = 1;
        ICRC_BYTES: u32 = 4;
        IMMEDIATE_BYTES: u32 = 4;
        /// The payload of a packet at the largest path MTU.
        MAX_PAYLOAD_BYTES: u32 = 4096;
        /// A congestion notification has this DSCP, so that it can pass the queue that caused it.
        CNP_DSCP: u8 = 48;
        /// Its BTH has this in `congestion`.
        BECN: u8 = 0x40;
        /// This many zeros follow that header.
        CNP_BYTES: u32 = 16;
    }
}

constants! {
    /// Where the headers start, in bytes from the start of a frame.
    pub mod header {
        IPV4: usize = super::Ethernet::BYTES;
        UDP: usize = IPV4 + super::Ipv4::BYTES;
        BTH: usize = UDP + super::Udp::BYTES;
        /// Whatever headers the opcode calls for, or else the payload.
        EXTENSION: usize = BTH + super::Bth::BYTES;
        /// The value in the answer to an atomic.
        ORIGINAL: usize = EXTENSION + super::Aeth::BYTES;
    }
}

constants! {
    /// Opcodes of the base transport header.
    pub mod opcode {
        SEND_FIRST: u8 = 0x00;
        SEND_MIDDLE: u8 = 0x01;
        SEND_LAST: u8 = 0x02;
        SEND_LAST_IMMEDIATE: u8 = 0x03;
        SEND_ONLY: u8 = 0x04;
        SEND_ONLY_IMMEDIATE: u8 = 0x05;
        WRITE_FIRST: u8 = 0x06;
        WRITE_MIDDLE: u8 = 0x07;
        WRITE_LAST: u8 = 0x08;
        WRITE_LAST_IMMEDIATE: u8 = 0x09;
        WRITE_ONLY: u8 = 0x0A;
        WRITE_ONLY_IMMEDIATE: u8 = 0x0B;
        READ_REQUEST: u8 = 0x0C;
        READ_RESPONSE_FIRST: u8 = 0x0D;
        READ_RESPONSE_MIDDLE: u8 = 0x0E;
        READ_RESPONSE_LAST: u8 = 0x0F;
        READ_RESPONSE_ONLY: u8 = 0x10;
        ACKNOWLEDGE: u8 = 0x11;
        ATOMIC_ACKNOWLEDGE: u8 = 0x12;
        COMPARE_SWAP: u8 = 0x13;
        FETCH_ADD: u8 = 0x14;
        /// Opcodes below this belong to the reliable connected service.
        RELIABLE_END: u8 = 0x20;
        /// Added to the opcode of a Send or Write, it gives that of the unreliable connected service.
        UNRELIABLE: u8 = 0x20;
        DATAGRAM_SEND: u8 = 0x64;
        /// A congestion notification.
        CNP: u8 = 0x81;
    }
}

constants! {
    /// Syndromes of the acknowledgement header.
    pub mod syndrome {
        /// The bits that tell an ACK, an RNR NAK and other NAKs apart.
        CLASS_MASK: u8 = 0x60;
        CLASS_ACK: u8 = 0x00;
        CLASS_NOT_READY: u8 = 0x20;
        /// The bits of an RNR NAK that give [its wait](super::not_ready_wait_us).
        TIMER_MASK: u8 = 0x1F;
        /// An ACK that says nothing of credits.
        ACK: u8 = 0x1F;
        /// No receive is posted; the shortest wait, 10 µs.
        NOT_READY: u8 = 0x21;
        SEQUENCE_ERROR: u8 = 0x60;
        INVALID_REQUEST: u8 = 0x61;
        ACCESS_ERROR: u8 = 0x62;
        OPERATIONAL_ERROR: u8 = 0x63;
    }
}

/// The least time, in microseconds, that an RNR NAK with this syndrome asks the sender to wait.
pub const fn not_ready_wait_us(syndrome: u8) -> u32 {
    10 * match syndrome & syndrome::TIMER_MASK {
        0 => 1 << 16,
        1 => 1,
        code => (2 + code as u32 % 2) << (code / 2 - 1),
    }
}

record! {
    /// The Ethernet header, without a VLAN tag.
    pub struct Ethernet: big_endian, ethernet_layout {
        destination: u64 = 48,
        source: u64 = 48,
        ether_type: u16 = 16,
    }
}

record! {
    /// The IPv4 header, without options.
    pub struct Ipv4: big_endian, ipv4_layout {
        version: u8 = 4,
        header_words: u8 = 4,
        dscp: u8 = 6,
        ecn: u8 = 2,
        total_length: u16 = 16,
        identification: u16 = 16,
        reserved: bool = 1,
        dont_fragment: bool = 1,
        more_fragments: bool = 1,
        fragment_offset: u16 = 13,
        time_to_live: u8 = 8,
        protocol: u8 = 8,
        checksum: u16 = 16,
        source: u32 = 32,
        destination: u32 = 32,
    }
}

record! {
    /// The UDP header.
    pub struct Udp: big_endian, udp_layout {
        source_port: u16 = 16,
        destination_port: u16 = 16,
        /// From this header through the ICRC.
        length: u16 = 16,
        checksum: u16 = 16,
    }
}

record! {
    /// The base transport header.
    pub struct Bth: big_endian, bth_layout {
        opcode: u8 = 8,
        solicited: bool = 1,
        migrated: bool = 1,
        /// Zero bytes after the payload, which round it up to a multiple of four.
        pad: u8 = 2,
        version: u8 = 4,
        partition_key: u16 = 16,
        congestion: u8 = 8,
        destination_qpn: u32 = 24,
        ack_request: bool = 1,
        reserved: u8 = 7,
        psn: u32 = 24,
    }
}

record! {
    /// The RDMA extended header: of a Read request, and of a Write's first packet.
    pub struct Reth: big_endian, reth_layout {
        address: u64 = 64,
        handle: u32 = 32,
        /// Of the whole message.
        length: u32 = 32,
    }
}

record! {
    /// The acknowledgement header: of an ACK, and of the first and last Read response.
    pub struct Aeth: big_endian, aeth_layout {
        syndrome: u8 = 8,
        /// The number of requests finished.
        msn: u32 = 24,
    }
}

record! {
    /// The header of an atomic request.
    pub struct AtomicEth: big_endian, atomic_eth_layout {
        address: u64 = 64,
        handle: u32 = 32,
        /// What to add, or to swap in.
        operand: u64 = 64,
        compare: u64 = 64,
    }
}

record! {
    /// The header that follows the acknowledgement header in the answer to an atomic.
    pub struct AtomicAckEth: big_endian, atomic_ack_eth_layout {
        /// The target's value before the operation.
        original: u64 = 64,
    }
}

record! {
    /// The datagram header, which connection management uses.
    pub struct Deth: big_endian, deth_layout {
        queue_key: u32 = 32,
        reserved: u8 = 8,
        source_qpn: u32 = 24,
    }
}

/// The bytes that the ICRC takes as all ones because a router may change them, counted from the
/// start of the IPv4 header.
pub const ICRC_MASKED_BYTES: [usize; 7] = [1, 8, 10, 11, 26, 27, 32];

/// The ICRC, as it goes on the wire, of a packet given from its IPv4 header through its pad.
pub fn icrc(packet: &[u8]) -> [u8; 4] {
    let (headers, rest) = packet.split_at(packet.len().min(Ipv4::BYTES + Udp::BYTES + Bth::BYTES));
    let mut headers = headers.to_vec();
    for offset in ICRC_MASKED_BYTES {
        if let Some(byte) = headers.get_mut(offset) {
            *byte = 0xFF;
        }
    }
    let mut crc = crc32fast::Hasher::new();
    crc.update(&[0xFF; 8]);
    crc.update(&headers);
    crc.update(rest);
    crc.finalize().to_le_bytes()
}

impl Ipv4 {
    /// The header with its checksum filled in.
    pub fn with_checksum(mut self) -> Self {
        self.checksum = 0;
        let bytes = self.to_bytes();
        let words = bytes
            .chunks(2)
            .map(|word| u32::from(word[0]) << 8 | u32::from(word[1]));
        let sum: u32 = words.sum();
        let folded = (sum & 0xFFFF) + (sum >> 16);
        self.checksum = !((folded + (folded >> 16)) as u16);
        self
    }
}
