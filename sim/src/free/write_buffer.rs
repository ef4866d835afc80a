//! A CPU's posted writes. As a full write buffer stalls a real CPU, one that is far ahead of its
//! card is not heard.

use super::SLICE_NS;
use crate::pcie::REGISTER_SPACING_NS;

#[derive(Default)]
pub(crate) struct WriteBuffer {
    /// When the last write has left the CPU.
    empty_ns: u64,
}

impl WriteBuffer {
    pub fn post(&mut self, now_ns: u64, writes: usize) {
        self.empty_ns = self.empty_ns.max(now_ns) + REGISTER_SPACING_NS * writes as u64;
    }

    pub fn is_full(&self, now_ns: u64) -> bool {
        self.empty_ns > now_ns + SLICE_NS
    }
}
