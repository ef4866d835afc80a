//! Timing a message from inside the cards.

use super::Cluster;
use crate::probes::{Exchange, Probes, Span, Untraced};

impl Cluster {
    /// Starts to note when messages pass each stage of the cards, and forgets earlier notes.
    pub fn watch(&mut self) {
        self.probes = Some(Probes::new(&self.model, self.cards.len(), self.now));
    }

    /// Stops watching, and gives the stages of each message of an exchange that has ended just now.
    /// Nothing else may have been under way on the two cards, and no frame may have been lost.
    ///
    /// # Panics
    ///
    /// Unless [`watch`](Self::watch) has been called since the last time.
    pub fn breakdown(
        &mut self,
        exchange: Exchange,
        client: usize,
        server: usize,
    ) -> Result<Vec<Vec<Span>>, Untraced> {
        let probes = self.probes.take().expect("the cards are being watched");
        let cards = (self.seats[client].card, self.seats[server].card);
        probes.trace(exchange, cards, self.now)
    }
}
