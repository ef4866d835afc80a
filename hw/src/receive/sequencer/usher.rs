//! Puts the sequencer's jobs in order.

use crate::bundles::*;
use crate::prelude::*;
use crate::receive::items::{Cause, Feedback, Hint};

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub(super) enum Reason {
    Packet,
    Feedback,
    Token,
    Doorbell,
    Hint,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Job {
    pub reason: Reason,
    /// Only its VI means anything, unless the reason is a packet. Feedback has a PSN and `first` too.
    pub incoming: Incoming,
    /// The rest of the feedback.
    pub cause: Cause,
    pub index: Bits<16>,
    pub writes: Bit,
    /// Who rang a doorbell.
    pub function: Bits<4>,
    pub page: Bits<6>,
    /// The rest of a hint.
    pub posted: Bit,
}

/// Offers the most urgent job within the cycle: feedback, then a token, then a packet.
///
/// Doorbells and hints share the turns that nothing else wants.
#[derive(LogicBlock, Default)]
pub(super) struct Usher {
    pub clock: Signal<In, Clock>,
    pub feedback: Sink<Feedback>,
    pub launch: Signal<In, Bit>,
    /// The VI of the order.
    pub subject: Signal<In, Bits<16>>,
    pub requests: Sink<Incoming>,
    /// A packet may be taken.
    pub has_room: Signal<In, Bit>,
    pub doorbells: Sink<ReceiveDoorbell>,
    pub hints: Sink<Hint>,
    /// A doorbell or a hint may be taken.
    pub eager: Signal<In, Bit>,
    /// The job on offer may change until it is taken.
    pub jobs: Source<Job>,
    token_waits: Reg<Bit>,
    hints_turn: Reg<Bit>,
}

impl Logic for Usher {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, token_waits, hints_turn);
        self.jobs.valid.next = true;
        self.jobs.data.next.reason = Reason::Packet;
        self.jobs.data.next.incoming = self.requests.data.val();
        self.jobs.data.next.cause = self.feedback.data.val().cause;
        self.jobs.data.next.index = self.feedback.data.val().index;
        self.jobs.data.next.writes = self.feedback.data.val().writes;
        self.jobs.data.next.function = self.doorbells.data.val().function;
        self.jobs.data.next.page = self.doorbells.data.val().page;
        self.jobs.data.next.posted = self.hints.data.val().posted;
        self.feedback.ready.next = self.jobs.ready.val();
        self.requests.ready.next = false;
        self.doorbells.ready.next = false;
        self.hints.ready.next = false;
        if self.feedback.valid.val() {
            self.jobs.data.next.reason = Reason::Feedback;
            self.jobs.data.next.incoming.packet.vi = self.feedback.data.val().vi;
            self.jobs.data.next.incoming.packet.psn = self.feedback.data.val().psn;
            self.jobs.data.next.incoming.packet.first = self.feedback.data.val().first;
        } else if self.token_waits.q.val() {
            self.jobs.data.next.reason = Reason::Token;
            self.jobs.data.next.incoming.packet.vi = self.subject.val();
            self.jobs.data.next.incoming.packet.length = 0.into();
            self.token_waits.d.next = !self.jobs.ready.val();
        } else if self.requests.valid.val() && self.has_room.val() {
            self.requests.ready.next = self.jobs.ready.val();
        } else if self.doorbells.valid.val() && !(self.hints_turn.q.val() && self.hints.valid.val())
        {
            self.jobs.valid.next = self.eager.val();
            self.jobs.data.next.reason = Reason::Doorbell;
            self.jobs.data.next.incoming.packet.vi = self.doorbells.data.val().vi;
            self.doorbells.ready.next = self.jobs.ready.val() && self.eager.val();
            if self.doorbells.ready.val() {
                self.hints_turn.d.next = true;
            }
        } else {
            self.jobs.valid.next = self.hints.valid.val() && self.eager.val();
            self.jobs.data.next.reason = Reason::Hint;
            self.jobs.data.next.incoming.packet.vi = self.hints.data.val().vi;
            self.hints.ready.next = self.jobs.ready.val() && self.eager.val();
            if self.hints.ready.val() {
                self.hints_turn.d.next = false;
            }
        }
        if self.launch.val() {
            self.token_waits.d.next = true;
        }
    }
}
