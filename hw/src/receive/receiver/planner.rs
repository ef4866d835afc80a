//! Decides what reply a packet gets.

use viaduct_abi::commands::level;

use crate::bundles::*;
use crate::prelude::*;
use crate::receive::items::{Answer, Arrival, Ending, Verdict};

/// The reply to a packet, as far as that decides when and where it may go.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Plan {
    /// The peer gets a reply.
    pub answers: Bit,
    pub answer: Answer,
    pub flush: Bit,
    /// The reply reads host memory, so all earlier writes must have left the write engine.
    pub follows_writes: Bit,
}

/// Gives the plan for its inputs a cycle later.
///
/// The plan says when a packet is done with, which steers every bit of its VI's context. So it is
/// made while the ending is, and comes straight from a register.
#[derive(LogicBlock, Default)]
pub(super) struct Planner {
    pub clock: Signal<In, Clock>,
    pub arrival: Signal<In, Arrival>,
    /// The VI's, one of `viaduct_abi::commands::level`.
    pub level: Signal<In, Bits<2>>,
    pub ending: Signal<In, Ending>,
    pub plan: Signal<Out, Plan>,
    made: DataReg<Plan>,
    verdict: Signal<Local, Verdict>,
    reads: Signal<Local, Bit>,
    answers: Signal<Local, Bit>,
    answer: Signal<Local, Answer>,
    flush: Signal<Local, Bit>,
}

impl Logic for Planner {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, made);
        self.plan.next = self.made.q.val();
        self.verdict.next = self.arrival.val().verdict;
        self.reads.next = self.arrival.val().packet.operation == Operation::ReadRequest;

        self.answers.next =
            self.ending.val() != Ending::Dropped && self.ending.val() != Ending::Shed;
        self.answer.next = Answer::Acknowledge;
        if self.ending.val() == Ending::Good && self.verdict.val() != Verdict::Gap {
            if self.verdict.val() == Verdict::Token {
                self.answer.next = Answer::Token;
            } else if self.arrival.val().atomic {
                self.answer.next = Answer::Atomic;
            } else if self.reads.val() && self.verdict.val() == Verdict::Accept {
                self.answer.next = Answer::Read;
            } else if self.reads.val() {
                self.answer.next = Answer::ReadAgain;
            } else if self.verdict.val() == Verdict::Accept {
                self.answers.next = self.arrival.val().packet.ack_request;
            }
        }
        if self.level.val() == level::UNRELIABLE.to_bits() && self.verdict.val() != Verdict::Token {
            self.answers.next = false;
        }
        // Nothing has been placed since the NAK that first refused a packet which is postponed.
        self.flush.next = self.level.val() == level::RECEPTION.to_bits()
            && self.ending.val() != Ending::Postponed
            && (self.answer.val() == Answer::Acknowledge || self.answer.val() == Answer::Atomic);

        self.made.d.next.answers = self.answers.val();
        self.made.d.next.answer = self.answer.val();
        self.made.d.next.flush = self.flush.val();
        self.made.d.next.follows_writes =
            self.answers.val() && (self.reads.val() || self.flush.val());
    }
}
