//! A learning switch that stores each frame, with a buffer for each output port.

use super::{FCS_BYTES, GAP_BYTES, PREAMBLE_BYTES};
use crate::time::Picoseconds;
use std::collections::{HashMap, VecDeque};
use viaduct_abi::wire::{
    Ethernet,
    ethernet::{LINK_LOCAL, QUANTUM_BYTES},
};
use viaduct_driver::addresses::GROUP_BIT;

/// Frames from outside may have any source. With this many known, the switch starts afresh.
const MAX_LEARNT: usize = 1 << 16;

#[derive(Clone, Default)]
struct Port {
    /// When each frame in the buffer will have left, and its bytes.
    queue: VecDeque<(Picoseconds, usize)>,
    used: usize,
    /// The end of the gap after the last of them.
    free: Picoseconds,
}

pub(super) struct Switch {
    ports: Vec<Port>,
    buffer_bytes: usize,
    byte_time: Picoseconds,
    learnt: HashMap<u64, usize>,
}

impl Switch {
    pub fn new(ports: usize, buffer_bytes: usize, byte_time: Picoseconds) -> Self {
        Self {
            ports: vec![Port::default(); ports],
            buffer_bytes,
            byte_time,
            learnt: HashMap::new(),
        }
    }

    /// The ports by which a frame leaves: its destination's if that is known, or else all others.
    /// No bridge forwards pause frames, or those of the bridges' own protocols.
    pub fn route(&mut self, from: usize, frame: &[u8]) -> impl Iterator<Item = usize> + use<> {
        let known = Ethernet::split(frame).and_then(|(header, _)| {
            if self.learnt.len() == MAX_LEARNT {
                self.learnt.clear();
            }
            if header.source & GROUP_BIT == 0 {
                self.learnt.insert(header.source, from);
            }
            // A frame for the port that it came by goes nowhere.
            let is_local = header.destination & !0xF == LINK_LOCAL;
            is_local
                .then_some(from)
                .or(self.learnt.get(&header.destination).copied())
        });
        let ports = known.map_or(0..self.ports.len(), |port| port..port + 1);
        ports.filter(move |port| *port != from)
    }

    /// The bytes that wait at `port` at `time`.
    pub fn backlog(&mut self, port: usize, time: Picoseconds) -> usize {
        let port = &mut self.ports[port];
        while let Some(&(_, bytes)) = port.queue.front().filter(|(end, _)| *end <= time) {
            port.used -= bytes;
            port.queue.pop_front();
        }
        port.used
    }

    /// The quanta of pause, from `time`, in which `port` would send all but `bytes` of its backlog.
    pub fn quanta_until(&self, port: usize, time: Picoseconds, bytes: usize) -> u16 {
        let backlog = self.ports[port].free.saturating_sub(time) / self.byte_time;
        let quanta = backlog
            .saturating_sub(bytes as u64)
            .div_ceil(QUANTUM_BYTES.into());
        quanta.try_into().unwrap_or(u16::MAX)
    }

    /// Stores a frame that is whole at `time`, and returns when its preamble leaves `port`, unless
    /// the buffer has no room for it. It keeps its room, FCS included, until its last byte has left.
    pub fn enqueue(
        &mut self,
        port: usize,
        time: Picoseconds,
        length: usize,
    ) -> Option<Picoseconds> {
        self.backlog(port, time);
        let port = &mut self.ports[port];
        let bytes = length + FCS_BYTES as usize;
        if port.used + bytes > self.buffer_bytes {
            return None;
        }
        let start = port.free.max(time);
        let end = start + (PREAMBLE_BYTES + bytes as u64) * self.byte_time;
        port.queue.push_back((end, bytes));
        port.used += bytes;
        port.free = end + GAP_BYTES * self.byte_time;
        Some(start)
    }
}
