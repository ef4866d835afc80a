//! Tells the host what the card has finished.
//!
//! Completions pass three stages in order. The intake merges them and asks the TPT for their
//! descriptors, the next stage writes those descriptors, and the last writes completion queues.

mod descriptors;
mod intake;
mod queues;

use crate::bundles::*;
use crate::prelude::*;
use descriptors::Descriptors;
use intake::{Intake, Job};
use queues::{Notice, Queues};

/// The engines that finish work.
pub const ENGINES: usize = 3;

/// A write to host memory, news for a page, or a write and then news.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Posting {
    has_write: Bit,
    function: Bits<4>,
    iova: Bits<64>,
    /// In bytes.
    length: Bits<4>,
    value: Bits<96>,
    news: News,
    /// Once it has left, an `Answer::farewell` has been answered.
    farewell: Bit,
}

/// Writes descriptors, completion queue entries, faults and the answers to commands.
///
/// Descriptors are written in the order of their handshakes, and so are queue entries. An entry
/// follows its own descriptor and all earlier ones, but later descriptors may pass it. `news` for
/// a page comes only after `writes` has handed over all that the news is about. An entry for a
/// queue that has not been set up is dropped.
///
/// A completion has the card's number for its VI or pool, and its function's own for its queue. The
/// windows in `setting` turn each into the other kind.
///
/// It takes a completion every two cycles, and holds 32 while `writes` is stalled. With
/// a free TPT, the write of `Status` is offered six cycles after the handshake, and the queue
/// entry three cycles later.
#[derive(LogicBlock)]
pub struct CompletionWriter {
    pub clock: Signal<In, Clock>,
    pub setting: Signal<In, Setting>,
    pub completions: [Sink<Completion>; ENGINES],
    pub answers: AnswerServer,
    pub tpt: TptClient,
    pub writes: Source<WriteRequest>,
    pub news: Signal<Out, News>,
    /// A descriptor's `Status` is on its way.
    pub completed: Signal<Out, Bit>,
    /// Its function.
    pub completer: Signal<Out, Bits<4>>,
    pub idle: Signal<Out, Bit>,
    intake: Intake,
    descriptors: Descriptors,
    queues: Queues,
    outbox: Slice<Posting>,
    told: Reg<News>,
    parted: Reg<Bit>,
    posting: Signal<Local, Posting>,
}

impl CompletionWriter {
    /// A writer for `vis` VIs and `cqs` completion queues. The latter is a power of two.
    pub fn new(vis: usize, cqs: usize) -> Self {
        Self {
            clock: Signal::default(),
            setting: Signal::default(),
            completions: Default::default(),
            answers: AnswerServer::default(),
            tpt: TptClient::default(),
            writes: Source::default(),
            news: Signal::default(),
            completed: Signal::default(),
            completer: Signal::default(),
            idle: Signal::default(),
            intake: Intake::default(),
            descriptors: Descriptors::new(vis),
            queues: Queues::new(cqs),
            outbox: Slice::default(),
            told: Reg::default(),
            parted: Reg::default(),
            posting: Signal::default(),
        }
    }
}

impl Logic for CompletionWriter {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, intake, descriptors, queues, outbox);
        dff_setup!(self, clock, told, parted);
        self.descriptors.setting.next = self.setting.val();
        self.queues.setting.next = self.setting.val();
        for i in 0..ENGINES {
            Sink::<Completion>::link(&mut self.completions[i], &mut self.intake.completions[i]);
        }
        TptClient::link(&mut self.tpt, &mut self.intake.tpt);
        Source::<Job>::join(&mut self.intake.jobs, &mut self.descriptors.jobs);
        Source::<Translation>::join(&mut self.intake.places, &mut self.descriptors.places);
        Source::<Notice>::join(&mut self.descriptors.notices, &mut self.queues.notices);
        self.completed.next = self.descriptors.completed.val();
        self.completer.next = self.descriptors.completer.val();

        self.intake.answer_valid.next = self.answers.answer_valid.val();
        self.descriptors.answer.next = self.answers.answer.val();
        self.queues.answer.next = self.answers.answer.val();
        self.answers.answered.next = self.queues.answered.val() || self.parted.q.val();

        // Queue entries go first. They cannot starve the descriptors, from which they stem.
        self.queues.postings.ready.next = self.outbox.sink.ready.val();
        self.descriptors.postings.ready.next =
            self.outbox.sink.ready.val() && !self.queues.postings.valid.val();
        self.outbox.sink.valid.next =
            self.queues.postings.valid.val() || self.descriptors.postings.valid.val();
        if self.queues.postings.valid.val() {
            self.outbox.sink.data.next = self.queues.postings.data.val();
        } else {
            self.outbox.sink.data.next = self.descriptors.postings.data.val();
        }

        self.posting.next = self.outbox.source.data.val();
        self.writes.valid.next = self.outbox.source.valid.val() && self.posting.val().has_write;
        self.writes.data.next = ZERO.val();
        self.writes.data.next.literal = true;
        self.writes.data.next.function = self.posting.val().function;
        self.writes.data.next.iova = self.posting.val().iova;
        self.writes.data.next.length = bit_cast::<13, 4>(self.posting.val().length);
        self.writes.data.next.value = self.posting.val().value;
        self.outbox.source.ready.next = self.writes.ready.val() || !self.posting.val().has_write;

        self.news.next = self.told.q.val();
        self.parted.d.next = self.outbox.source.valid.val() && self.posting.val().farewell;
        self.told.d.next.function = self.posting.val().news.function;
        self.told.d.next.page = self.posting.val().news.page;
        self.told.d.next.valid = self.outbox.source.valid.val()
            && self.posting.val().news.valid
            && (self.writes.ready.val() || !self.posting.val().has_write);

        self.idle.next = self.intake.idle.val()
            && self.queues.idle.val()
            && !self.outbox.source.valid.val()
            && !self.told.q.val().valid;
    }
}
