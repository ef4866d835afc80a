//! Puts completions in order, and asks the TPT where their descriptors lie.

use viaduct_abi::via::descriptor;

use super::ENGINES;
use crate::bundles::*;
use crate::prelude::*;

/// The arbiter's inputs: the engines, and then the answers to commands.
const INPUTS: usize = ENGINES + 1;

/// A completion, or the place in line of the answer to a command.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Job {
    /// If set, `completion` is zero.
    pub is_answer: Bit,
    pub completion: Completion,
}

/// Takes a completion every two cycles, and does not wait for the TPT before it asks again.
///
/// The lookup is offered one cycle after the handshake, and the job three cycles after the lookup
/// was taken. Each job that has a descriptor gets one of `places`, a cycle after the TPT's answer.
#[derive(LogicBlock, Default)]
pub(super) struct Intake {
    pub clock: Signal<In, Clock>,
    pub completions: [Sink<Completion>; ENGINES],
    /// Makes one job each time that it rises.
    pub answer_valid: Signal<In, Bit>,
    pub tpt: TptClient,
    pub jobs: Source<Job>,
    pub places: Source<Translation>,
    pub idle: Signal<Out, Bit>,
    arbiter: Arbiter<Job, INPUTS>,
    answer_in_line: Reg<Bit>,
    /// The arbiter's job has moved on. Saying so a cycle late keeps the TPT's arbitration out of
    /// the engines' `ready`.
    passed: Reg<Bit>,
    waiting: Fifo<Job, 32>,
    /// As deep as `waiting`, so it has room for the answer to every lookup.
    translations: QuickFifo<Translation>,
    offered: Signal<Local, Job>,
    completion: Signal<Local, Completion>,
    can_pass: Signal<Local, Bit>,
}

impl Logic for Intake {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, arbiter, waiting, translations);
        dff_setup!(self, clock, answer_in_line, passed);
        for i in 0..ENGINES {
            self.arbiter.sinks[i].valid.next = self.completions[i].valid.val();
            self.offered.next.is_answer = false;
            self.offered.next.completion = self.completions[i].data.val();
            self.arbiter.sinks[i].data.next = self.offered.val();
            self.completions[i].ready.next = self.arbiter.sinks[i].ready.val();
        }
        // A loop of one turn, as rust-hdl takes no constant for an index.
        for i in ENGINES..INPUTS {
            self.arbiter.sinks[i].valid.next =
                self.answer_valid.val() && !self.answer_in_line.q.val();
            // Not a constant, so that a four-state simulator runs this before any completion.
            self.offered.next.is_answer = self.answer_valid.val();
            self.offered.next.completion = ZERO.val();
            self.arbiter.sinks[i].data.next = self.offered.val();
            self.answer_in_line.d.next = self.answer_valid.val()
                && (self.answer_in_line.q.val() || self.arbiter.sinks[i].ready.val());
        }
        self.arbiter.source.ready.next = self.passed.q.val();
        self.completion.next = self.arbiter.source.data.val().completion;
        self.can_pass.next = self.arbiter.source.valid.val()
            && !self.passed.q.val()
            && self.waiting.sink.ready.val();

        // The lookup covers the control segment, in which all that is written lies.
        self.tpt.lookup_valid.next = self.can_pass.val() && self.completion.val().has_descriptor;
        self.tpt.lookup.next.function = self.completion.val().owner.function;
        self.tpt.lookup.next.tag = self.completion.val().owner.tag;
        self.tpt.lookup.next.access = Access::LocalWrite;
        self.tpt.lookup.next.handle = self.completion.val().descriptor.handle;
        self.tpt.lookup.next.address = self.completion.val().descriptor.address;
        self.tpt.lookup.next.length = descriptor::SEGMENTS.to_bits();

        self.passed.d.next = self.can_pass.val()
            && (self.tpt.lookup_ready.val() || !self.completion.val().has_descriptor);
        self.waiting.sink.valid.next = self.passed.q.val();
        self.waiting.sink.data.next = self.arbiter.source.data.val();
        Source::<Job>::link(&mut self.jobs, &mut self.waiting.source);

        self.translations.sink.valid.next = self.tpt.answer_valid.val();
        self.translations.sink.data.next = self.tpt.answer.val();
        Source::<Translation>::link(&mut self.places, &mut self.translations.source);

        self.idle.next = !self.arbiter.source.valid.val() && !self.waiting.count.val().any();
    }
}
