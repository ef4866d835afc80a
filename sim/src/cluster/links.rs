//! What can be done to the network from outside.

use super::Cluster;
use crate::ethernet::{Faults, Frame, NetworkCounters};

impl Cluster {
    /// From now on, `interceptor` gets each frame that a card sends, with that card's
    /// [`owner`](Self::owner), and returns the frames that travel on in its place.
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

    /// Sends a frame to a node's card, behind those that are on their way to it.
    pub fn inject(&mut self, node: usize, frame: &Frame) {
        self.network.inject(self.seats[node].card, self.now, frame);
    }

    /// Puts the cable or plug into the cage of a node's card, or pulls it out. It starts in.
    ///
    /// The card loses its lock, as does one at the other end. Frames on their way are cut off.
    pub fn set_cable(&mut self, node: usize, plugged: bool) {
        let card = self.seats[node].card;
        self.network.set_cable(card, self.now, plugged);
        let far = self.network.far_end(card);
        for seat in &mut self.seats {
            seat.outages += u64::from(!plugged && (seat.card == card || Some(seat.card) == far));
        }
    }

    /// Has a card's Ethernet IP raise both its resets for a moment, as it does when its
    /// transceiver starts again. The link goes down, and comes back by itself.
    pub fn reset_mac(&mut self, node: usize) {
        let (now, card) = (self.now, self.card_mut(node));
        card.port.reset(now);
        card.wake();
    }
}
