//! Where the fields of a connection management message lie.

use super::Field;

pub mod header {
    use super::Field;
    /// The base version, class, class version and method.
    pub const KIND: Field = Field::at(0, 4);
    pub const CM_SEND: u64 = 0x0107_0203;
    pub const BASE_VERSION: Field = Field::at(0, 1);
    pub const CLASS: Field = Field::at(1, 1);
    pub const CLASS_VERSION: Field = Field::at(2, 1);
    pub const METHOD: Field = Field::at(3, 1);
    pub const STATUS: Field = Field::at(4, 2);
    pub const TRANSACTION: Field = Field::at(8, 8);
    pub const ATTRIBUTE: Field = Field::at(16, 2);

    pub const CM_CLASS: u64 = 7;
    pub const GET: u64 = 1;
    pub const SET: u64 = 2;
    pub const SEND: u64 = 3;
    pub const GET_RESPONSE: u64 = 0x81;
    pub const UNSUPPORTED_VERSION: u64 = 1 << 2;
    /// "The combination of method and attribute is not supported."
    pub const UNSUPPORTED_ATTRIBUTE: u64 = 3 << 2;
}

// All other offsets count from the start of the body.
pub const SENDER_ID: Field = Field::at(0, 4);
pub const RECEIVER_ID: Field = Field::at(4, 4);

pub mod req {
    use super::Field;
    pub const ATTRIBUTE: u64 = 0x10;
    pub const SERVICE: Field = Field::at(8, 8);
    pub const GUID: Field = Field::at(16, 8);
    pub const QUEUE_KEY: Field = Field::at(28, 4);
    pub const QPN: Field = Field::at(32, 3);
    pub const READS_SERVED: Field = Field::at(35, 1);
    pub const READS_ISSUED: Field = Field::at(39, 1);
    pub const PEER_WAIT_AND_TRANSPORT: Field = Field::at(43, 1);
    pub const PSN: Field = Field::at(44, 3);
    pub const OWN_WAIT_AND_RETRIES: Field = Field::at(47, 1);
    pub const PARTITION_KEY: Field = Field::at(48, 2);
    pub const MTU_AND_RNR_RETRIES: Field = Field::at(50, 1);
    pub const CM_RETRIES: Field = Field::at(51, 1);
    pub const LIDS: Field = Field::at(52, 4);
    pub const GIDS: usize = 56;
    pub const TRAFFIC_CLASS: Field = Field::at(92, 1);
    pub const HOP_LIMIT: Field = Field::at(93, 1);
    pub const ACK_TIMEOUT: Field = Field::at(95, 1);
    pub const PRIVATE: usize = 140;
    /// MTU code 1 stands for 2^8 bytes.
    pub const MTU_CODE_BIAS: u8 = 7;
    /// The bits of the transport service, in which 0 is the reliable connected one.
    pub const TRANSPORT_MASK: u8 = 3 << 1;
    pub const UNRELIABLE_CONNECTED: u8 = 1 << 1;
}

pub mod mra {
    use super::Field;
    pub const ATTRIBUTE: u64 = 0x11;
    pub const WAIT: Field = Field::at(9, 1);
}

pub mod rej {
    use super::Field;
    pub const ATTRIBUTE: u64 = 0x12;
    pub const REFUSED: Field = Field::at(8, 1);
    pub const REASON: Field = Field::at(10, 2);
    pub const PRIVATE: usize = 84;
}

pub mod rep {
    use super::Field;
    pub const ATTRIBUTE: u64 = 0x13;
    pub const QUEUE_KEY: Field = Field::at(8, 4);
    pub const QPN: Field = Field::at(12, 3);
    pub const PSN: Field = Field::at(20, 3);
    pub const READS_SERVED: Field = Field::at(24, 1);
    pub const READS_ISSUED: Field = Field::at(25, 1);
    pub const ACK_DELAY: Field = Field::at(26, 1);
    pub const RNR_RETRIES: Field = Field::at(27, 1);
    pub const GUID: Field = Field::at(28, 8);
    pub const PRIVATE: usize = 36;
}

pub mod dreq {
    use super::Field;
    pub const ATTRIBUTE: u64 = 0x15;
    pub const QPN: Field = Field::at(8, 3);
    pub const PRIVATE: usize = 12;
}

pub mod drep {
    pub const ATTRIBUTE: u64 = 0x16;
    pub const PRIVATE: usize = 8;
}

pub const RTU_ATTRIBUTE: u64 = 0x14;

/// The question for the queue pair of a datagram service, and its answer.
pub mod sidr {
    use super::Field;
    pub const REQUEST_ATTRIBUTE: u64 = 0x17;
    pub const SOUGHT_SERVICE: Field = Field::at(8, 8);
    pub const REPLY_ATTRIBUTE: u64 = 0x18;
    pub const STATUS: Field = Field::at(4, 1);
    pub const SERVICE: Field = Field::at(12, 8);
    pub const UNSUPPORTED_SERVICE: u64 = 1;
    pub const UNSUPPORTED_VERSION: u64 = 5;
}

/// The answer to a LAP, which offers an alternate path.
pub mod apr {
    use super::Field;
    pub const LAP_ATTRIBUTE: u64 = 0x19;
    pub const ATTRIBUTE: u64 = 0x1A;
    pub const STATUS: Field = Field::at(9, 1);
    pub const UNSUPPORTED: u64 = 2;
}

/// What Linux's `rdma_cm` puts before the caller's data in a REQ. Offsets count from its own start.
pub mod ip {
    use super::Field;
    pub const BYTES: usize = 36;
    /// The header's version, and above the low four bits of the next byte that of IP.
    pub const VERSIONS: Field = Field::at(0, 2);
    pub const VERSIONS_MASK: u64 = 0xFFF0;
    pub const IPV4: u64 = 0x0040;
    pub const SOURCE_PORT: Field = Field::at(2, 2);
    pub const SOURCE: Field = Field::at(16, 4);
    pub const DESTINATION: Field = Field::at(32, 4);
}
