//! Putting a message on the wire.

use std::collections::VecDeque;
use std::time::Duration;

use super::MAX_CONNECTIONS;
use super::repeats::FIRST_WAIT;
use crate::Device;
use crate::agent::Agent;
use crate::agent::wire::cm::{self, Body};
use crate::agent::wire::{Station, cm_frame};
use crate::protocol::ConnectionId;

/// How many rejections leave in each [`FIRST_WAIT`].
const REJECTIONS_AT_ONCE: usize = 32;

/// The REJs that clients cause. Nothing answers them, so they are paced by the clock.
#[derive(Debug, Default)]
pub(super) struct Rejections {
    waiting: VecDeque<(Station, cm::Message)>,
    /// How many more may leave before `renewal`.
    allowed: usize,
    renewal: Duration,
}

impl Rejections {
    pub fn deadline(&self) -> Option<Duration> {
        self.waiting.front().map(|_| self.renewal)
    }
}

impl<D: Device> Agent<D> {
    /// Begins the work that has waited for its turn.
    pub(in crate::agent) fn pace(&mut self) {
        self.stop_those_that_wait();
        self.send_rejections();
        self.give_turns();
    }

    pub(super) fn send_to(&mut self, to: Station, message: &cm::Message) {
        self.port.send(cm_frame(self.connections.own, to, message));
    }

    /// Answers the peer at once.
    pub(super) fn send(&mut self, id: ConnectionId, body: Body) {
        let connection = self.connections.get(id);
        let message = connection.message(id, body);
        if let Some(to) = connection.station() {
            self.send_to(to, &message);
        }
    }

    /// Sends the message that is being repeated.
    pub(super) fn transmit(&mut self, id: ConnectionId) {
        let (own, to) = (self.connections.own, self.connections.get(id).station());
        if let Some((to, message)) = to.zip(self.connections.repeat(id).message.as_ref()) {
            self.port.send(cm_frame(own, to, message));
        }
    }

    /// Queues a REJ. Should it be dropped, a repeat of the peer's message draws another.
    pub(super) fn send_rejection(&mut self, id: ConnectionId, message: cm::Message) {
        let to = self.connections.get(id).station();
        let waiting = &mut self.connections.rejections.waiting;
        if waiting.len() < MAX_CONNECTIONS {
            waiting.extend(to.map(|to| (to, message)));
        }
    }

    fn send_rejections(&mut self) {
        let rejections = &mut self.connections.rejections;
        if rejections.waiting.is_empty() {
            return;
        }
        let now = self.device.now();
        if rejections.renewal <= now {
            (rejections.allowed, rejections.renewal) = (REJECTIONS_AT_ONCE, now + FIRST_WAIT);
        }
        let count = rejections.allowed.min(rejections.waiting.len());
        rejections.allowed -= count;
        for (to, message) in rejections.waiting.drain(..count) {
            self.port.send(cm_frame(self.connections.own, to, &message));
        }
    }
}
