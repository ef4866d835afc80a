//! What software sets up for a VI.

use viaduct_abi::commands::{ViSetup, level, reserved};
use viaduct_abi::queues::{WorkEntry, limit};
use viaduct_hw_tests::rng;

use super::{Domain, Host};

/// A setup, less its rings, whose PSNs and ring indices are about to wrap.
pub fn connection(vi: u16) -> ViSetup {
    let mut rng = rng();
    ViSetup {
        send_index: rng.u16(0xFFF8..),
        receive_index: rng.u16(0xFFF8..),
        send_cq: rng.u16(..),
        receive_cq: rng.u16(..),
        peer_mac: rng.u64(..1 << 48),
        tag: Domain::of(vi).tag,
        peer_ip: rng.u32(..),
        peer_qpn: rng.u32(..1 << 24),
        log_send_depth: 4,
        log_receive_depth: 4,
        send_psn: rng.u32(0xFF_FFF8..1 << 24),
        receive_psn: rng.u32(0xFF_FFF8..1 << 24),
        page: rng.u8(..64),
        remote_write: true,
        remote_read: true,
        log_mtu: 8,
        retry_limit: 7,
        max_transfer: limit::MESSAGE_BYTES,
        level: match vi {
            reserved::RAW_VI => level::UNRELIABLE,
            _ => level::DELIVERY,
        },
        ..ViSetup::default()
    }
}

/// A ring of work entries.
pub struct WorkQueue {
    /// The region that holds it.
    pub handle: u32,
    /// The number of the next entry to post.
    pub producer: u16,
    log_depth: u8,
}

impl WorkQueue {
    /// An empty queue that has been in use up to entry `index`.
    pub fn new(host: &mut Host, vi: u16, log_depth: u8, index: u16) -> Self {
        let ring = host.allocate(Domain::of(vi), (WorkEntry::BYTES as u32) << log_depth, 0);
        let mut queue = Self {
            handle: ring.handle,
            producer: index.wrapping_sub(1 << log_depth),
            log_depth,
        };
        while queue.producer != index {
            queue.post(host, WorkEntry::default());
        }
        queue
    }

    pub fn depth(&self) -> usize {
        1 << self.log_depth
    }

    /// Writes the next entry, and returns it with its phase.
    pub fn post(&mut self, host: &mut Host, mut entry: WorkEntry) -> WorkEntry {
        entry.phase = WorkEntry::phase_at(self.producer, self.log_depth);
        let start = usize::from(self.producer) % self.depth() * WorkEntry::BYTES;
        host.bytes(self.handle)[start..][..WorkEntry::BYTES].copy_from_slice(&entry.to_bytes());
        self.producer = self.producer.wrapping_add(1);
        entry
    }
}
