//! A learning switch's choice of ports.

use std::collections::HashMap;
use viaduct_abi::wire::Ethernet;

/// The bit of a MAC address that marks a group, such as broadcast.
const GROUP_BIT: u64 = 1 << 40;

pub(super) struct Switch {
    ports: usize,
    learnt: HashMap<u64, usize>,
}

impl Switch {
    pub fn new(ports: usize) -> Self {
        let learnt = HashMap::new();
        Self { ports, learnt }
    }

    /// The ports by which a frame leaves: its destination's if that is known, or else all others.
    pub fn route(&mut self, from: usize, frame: &[u8]) -> impl Iterator<Item = usize> + use<> {
        let known = Ethernet::split(frame).and_then(|(header, _)| {
            if header.source & GROUP_BIT == 0 {
                self.learnt.insert(header.source, from);
            }
            self.learnt.get(&header.destination).copied()
        });
        let ports = known.map_or(0..self.ports, |port| port..port + 1);
        ports.filter(move |port| *port != from)
    }
}
