//! Sorts replies into those that may hurry and those that must queue.

use super::items::{Answer, Reply};
use crate::bundles::*;
use crate::prelude::*;

/// Lets an ACK pass the data of other VIs, but never an earlier Read response of its own.
///
/// Each reply that queues for the responder draws a ticket, and the VI keeps its latest. An ACK
/// queues too if that ticket has not yet left the transmit buffer. Both ways take two cycles.
#[derive(LogicBlock, Default)]
pub struct Outbox {
    pub clock: Signal<In, Clock>,
    /// Its `ready` does not depend on `valid`.
    pub replies: Sink<Reply>,
    /// The ticket of the reply's VI, from a cycle before the reply.
    pub ticket: Signal<In, Bits<16>>,
    pub next_ticket: Signal<Out, Bits<16>>,
    /// The reply that drew that ticket has not left. It follows the ticket by a cycle.
    pub unanswered: Signal<Out, Bit>,
    pub departure: Signal<In, Departure>,
    pub acknowledgements: Source<Acknowledgement>,
    pub queued: Source<Reply>,
    /// No ACK is waiting to hurry.
    pub hurried: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    fast: Fifo<Acknowledgement, 32>,
    slow: Fifo<Reply, 128>,
    drawn: Reg<Bits<16>>,
    /// Tickets drawn whose last packet has not left.
    unserved: Reg<Bits<16>>,
    behind: DataReg<Bit>,
    age: Signal<Local, Bits<16>>,
    queues: Signal<Local, Bit>,
    draws: Signal<Local, Bit>,
    serves: Signal<Local, Bit>,
}

impl Logic for Outbox {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, fast, slow);
        dff_setup!(self, clock, drawn, unserved, behind);
        Source::<Acknowledgement>::link(&mut self.acknowledgements, &mut self.fast.source);
        Source::<Reply>::link(&mut self.queued, &mut self.slow.source);
        self.hurried.next = self.fast.count.val() == 0;
        self.idle.next = self.hurried.val() && self.unserved.q.val() == 0;

        // A ticket so old that its number has come round again only costs an ACK some time.
        self.age.next = self.drawn.q.val() - self.ticket.val();
        self.behind.d.next = self.age.val() < self.unserved.q.val();
        self.unanswered.next = self.behind.q.val();
        self.queues.next = self.behind.q.val()
            || self.replies.data.val().flush
            || self.replies.data.val().answer != Answer::Acknowledge;
        self.next_ticket.next = self.ticket.val();
        if self.queues.val() {
            self.next_ticket.next = self.drawn.q.val() + 1;
        }

        self.replies.ready.next = self.fast.sink.ready.val() && self.slow.sink.ready.val();
        self.draws.next = self.replies.valid.val() && self.replies.ready.val() && self.queues.val();
        self.slow.sink.valid.next = self.draws.val();
        self.slow.sink.data.next = self.replies.data.val();
        self.fast.sink.valid.next =
            self.replies.valid.val() && self.replies.ready.val() && !self.queues.val();
        self.fast.sink.data.next = self.replies.data.val().header;

        self.serves.next = self.departure.val().report == Report::Responder;
        if self.draws.val() {
            self.drawn.d.next = self.drawn.q.val() + 1;
        }
        if self.draws.val() && !self.serves.val() {
            self.unserved.d.next = self.unserved.q.val() + 1;
        } else if self.serves.val() && !self.draws.val() {
            self.unserved.d.next = self.unserved.q.val() - 1;
        }
    }
}
