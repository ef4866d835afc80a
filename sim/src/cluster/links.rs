//! What can be done to the network from outside.

use super::Cluster;
use crate::ethernet::{Faults, Frame, NetworkCounters};

impl Cluster {
    /// From now on, `interceptor` gets each frame that a card sends, with that card's node, and
    /// returns the frames that travel on in its place.
    pub fn intercept(
        &mut self,
        interceptor: impl FnMut(usize, Frame) -> Vec<Frame> + Send + 'static,
    ) {
        self.network.interceptor = Some(Box::new(interceptor));
    }

    /// Changes the chances of link faults, for the frames that start from now on.
    pub fn set_faults(&mut self, faults: Faults) {
        self.config.faults = faults;
        self.network.set_faults(faults);
    }

    /// What the links and the switch have done so far.
    pub fn network_counters(&self) -> NetworkCounters {
        self.network.counters
    }

    /// Sends a frame to a card, behind those that are on their way to it.
    pub fn inject(&mut self, node: usize, frame: &Frame) {
        self.network.inject(node, self.now, frame);
    }

    /// Puts the cable or plug into a card's cage, or pulls it out. It starts in.
    ///
    /// The card loses its lock, as does one at the other end. Frames on their way are cut off.
    pub fn set_cable(&mut self, node: usize, plugged: bool) {
        self.network.set_cable(node, self.now, plugged);
    }

    /// Has a card's Ethernet IP raise both its resets for a moment, as it does when its
    /// transceiver starts again. The link goes down, and comes back by itself.
    pub fn reset_mac(&mut self, node: usize) {
        self.nodes[node].port.reset(self.now);
        self.nodes[node].wake();
    }
}
