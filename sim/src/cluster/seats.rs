//! Which function each node has, and how it loses that and gets it back.

use super::Cluster;
use super::card::Card;
use crate::debug::Event;
use crate::error::Error;
use viaduct_abi::adapters::{self, Membership, adapter, functions};

/// A node's place on a card. Unlike its host, this outlasts a reset of the card.
#[derive(Clone, Default)]
pub(super) struct Seat {
    pub card: usize,
    pub function: u8,
    pub register_writes: u64,
    /// Counts the times that its card has lost its Ethernet link to a pulled cable.
    pub outages: u64,
    /// It is function 0, or that has last asked for it to be enabled.
    enabled: bool,
    losses: u64,
}

/// What a node's kernel knows of its function without asking the card.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Health {
    /// It is function 0, or an adapter that exists.
    pub enabled: bool,
    /// Its link is up.
    pub connected: bool,
    /// Its host answers reads.
    pub answering: bool,
    /// Counts the times that its link was pulled, its adapter disabled or a read timed out.
    pub losses: u64,
    /// Counts the reads that its host has not answered at once.
    pub withheld: u64,
    /// Counts the times that its card has lost its Ethernet link to a pulled cable.
    pub outages: u64,
}

impl Health {
    pub fn is_usable(self) -> bool {
        self.enabled && self.connected && self.answering
    }
}

impl Seat {
    /// By node.
    pub fn all(cards: &[Card]) -> Vec<Self> {
        let mut seats = vec![Self::default(); cards.iter().map(|card| card.nodes.len()).sum()];
        for (index, card) in cards.iter().enumerate() {
            for (function, node) in (0..).zip(&card.nodes) {
                let seat = &mut seats[*node];
                (seat.card, seat.function) = (index, function);
                seat.enabled = function == functions::MANAGEMENT;
            }
        }
        seats
    }

    pub fn set_enabled(&mut self, enabled: bool) {
        self.losses += u64::from(self.enabled && !enabled);
        self.enabled = enabled;
    }
}

impl Cluster {
    /// Pulls a node's PCIe link, or puts it back and runs until its kernel has set the function up.
    ///
    /// Without the link, the node reads all ones and its writes vanish. The card sees bus mastering
    /// go off and a reset of the function, whose reads end in errors.
    pub fn set_pcie_link(&mut self, node: usize, up: bool) -> Result<(), Error> {
        if self.host(node).connected == up {
            return Ok(());
        }
        let state = if up {
            self.await_reset(node)?;
            self.host_mut(node).connected = true;
            self.set_up(node, true, (true, false));
            "up"
        } else {
            let (now, function) = (self.now, self.seats[node].function);
            self.card_mut(node).bus.disconnect(now, function);
            self.card_mut(node).wake();
            self.seats[node].losses += 1;
            "down"
        };
        self.recorder.record(node, self.now, Event::Host { state });
        Ok(())
    }

    /// Has a node leave DMA reads unanswered, or answer them again. The PCIe block ends a read that
    /// has waited for 200 µs, and those that it has not ended get their data late.
    pub fn set_answering(&mut self, node: usize, answering: bool) {
        let (now, function) = (self.now, self.seats[node].function);
        (self.card_mut(node).bus).set_answering(now, function, answering);
        let state = if answering { "answering" } else { "silent" };
        self.recorder.record(node, now, Event::Host { state });
    }

    /// The node that has function 0 of a node's card: its management node, or else itself.
    pub fn owner(&self, node: usize) -> usize {
        self.cards[self.seats[node].card].nodes[0]
    }

    pub(crate) fn is_shared(&self, node: usize) -> bool {
        self.cards[self.seats[node].card].nodes.len() > 1
    }

    pub(crate) fn health(&self, node: usize) -> Health {
        let (seat, host) = (&self.seats[node], self.host(node));
        Health {
            enabled: seat.enabled,
            connected: host.connected,
            answering: host.answering,
            losses: seat.losses + host.timeouts,
            withheld: host.withheld,
            outages: seat.outages,
        }
    }

    /// Whether some read waits for a node that does not answer.
    pub(crate) fn is_waiting_for(&self, node: usize) -> bool {
        let seat = &self.seats[node];
        self.cards[seat.card].bus.is_waiting_for(seat.function)
    }

    /// Stands in for the hot-plug event by which a host hears that its adapter comes or goes.
    pub(super) fn notice_membership(&mut self, node: usize, offset: u32, value: u64) {
        let nodes = &self.cards[self.seats[node].card].nodes;
        if nodes[0] != node || !self.host(node).connected {
            return;
        }
        for (function, adapter) in (1..).zip(&nodes[1..]) {
            if offset == adapters::offset(function, adapter::MEMBERSHIP) {
                self.seats[*adapter].set_enabled(Membership::from(value).enabled);
            }
        }
    }

    pub(super) fn card_mut(&mut self, node: usize) -> &mut Card {
        &mut self.cards[self.seats[node].card]
    }
}
