//! What the reference host and a wire of 100 Gb/s allow, whatever the card does.

/// A register write, two MACs and a DMA write: 300 + 2 × 100 + 300.
pub const SEND_NS: f64 = 800.0;
/// A register write, four MACs, a DMA read and a DMA write: 300 + 4 × 100 + 500 + 300.
pub const READ_NS: f64 = 1500.0;
/// Completions of 64 bytes have 20 more each, on a link of 113.7 Gb/s.
pub const SPLIT_GBPS: f64 = 113.7 * 64.0 / 84.0;

const BYTES_PER_NS: f64 = 12.5;
const MTU: usize = 4096;
/// What a packet takes of the wire besides its payload: preamble and gap, Ethernet header and FCS,
/// IPv4, UDP, BTH and ICRC.
const PACKET_OVERHEAD: usize = 20 + 18 + 20 + 8 + 12 + 4;

/// The further header that a message of each operation has at least once: none, RETH and AETH.
pub const SEND: usize = 0;
pub const WRITE: usize = 16;
pub const READ: usize = 4;

/// The time that a message takes of the wire.
const fn wire_ns(size: usize, header: usize) -> f64 {
    (size + header + size.div_ceil(MTU) * PACKET_OVERHEAD) as f64 / BYTES_PER_NS
}

pub const fn gbps(size: usize, header: usize) -> f64 {
    8.0 * size as f64 / wire_ns(size, header)
}

pub const fn millions_a_second(size: usize, header: usize) -> f64 {
    1000.0 / wire_ns(size, header)
}

pub fn latency_ns(size: usize) -> f64 {
    SEND_NS + (size as f64 / BYTES_PER_NS).floor()
}

pub fn transactions_a_second(reply: usize) -> f64 {
    1e9 / (latency_ns(256) + latency_ns(reply))
}
