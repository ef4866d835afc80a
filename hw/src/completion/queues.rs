//! The completion queues.

use super::Posting;
use crate::bundles::formats::CompletionEntry;
use crate::bundles::*;
use crate::control::WindowCopy;
use crate::prelude::*;

/// Asks for an entry in a queue, if there is such a queue, and then for news.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Notice {
    pub function: Bits<4>,
    pub cq: Bits<16>,
    /// Instead, the queue takes up the setup that comes with the answer.
    pub set_up: Bit,
    /// This is the last that the running command needs.
    pub is_answer: Bit,
    pub vi: Bits<16>,
    pub kind: Bits<4>,
    pub detail: Bits<16>,
    pub page: Bits<6>,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Task {
    notice: Notice,
    /// The function has set up such a queue.
    exists: Bit,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Queue {
    /// The ring's IOVA, in lines of 64 bytes.
    line: Bits<58>,
    log_depth: Bits<5>,
    /// The entries written so far, modulo 2^28.
    written: Bits<28>,
}

/// Turns a notice into a posting every two cycles, in order, and two cycles after it came.
#[derive(LogicBlock)]
pub(super) struct Queues {
    pub clock: Signal<In, Clock>,
    pub setting: Signal<In, Setting>,
    pub notices: Sink<Notice>,
    pub answer: Signal<In, Answer>,
    pub postings: Source<Posting>,
    pub answered: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    contexts: Table<Task, Queue>,
    index_mask: Constant<Bits<16>>,
    window: WindowCopy,
    answer_posted: Reg<Bit>,
    notice: Signal<Local, Notice>,
    farewell: Signal<Local, Bit>,
    /// The bits of a count that tell the laps of the ring apart.
    lap_mask: Signal<Local, Bits<20>>,
    slot: Signal<Local, Bits<20>>,
    entry: Signal<Local, CompletionEntry>,
    packed_entry: Signal<Local, Bits<64>>,
}

impl Queues {
    pub(super) fn new(cqs: usize) -> Self {
        assert!(
            cqs <= 1 << 15,
            "the highest number means no queue, so there can be 32768 at most, not {cqs}"
        );
        Self {
            clock: Signal::default(),
            setting: Signal::default(),
            notices: Sink::default(),
            answer: Signal::default(),
            postings: Source::default(),
            answered: Signal::default(),
            idle: Signal::default(),
            contexts: Table::new(cqs),
            index_mask: Constant::new((cqs - 1).to_bits()),
            window: WindowCopy::default(),
            answer_posted: Reg::default(),
            notice: Signal::default(),
            farewell: Signal::default(),
            lap_mask: Signal::default(),
            slot: Signal::default(),
            entry: Signal::default(),
            packed_entry: Signal::default(),
        }
    }
}

impl Logic for Queues {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, contexts, window);
        dff_setup!(self, clock, answer_posted);
        self.answered.next = self.answer_posted.q.val();
        self.idle.next = self.contexts.idle.val();

        // A notice for no queue borrows the row of another, and leaves it as it was. A queue counts as
        // used only after the answer to its setup, which may be its first entry.
        self.window.topic.next = Topic::Cqs;
        self.window.setting.next = self.setting.val();
        self.window.owner.next = self.notices.data.val().function;
        self.contexts.index.next =
            (self.window.slots.val().first + self.notices.data.val().cq) & self.index_mask.val();
        self.contexts.sink.data.next.notice = self.notices.data.val();
        self.contexts.sink.data.next.exists = bit_cast::<17, 16>(self.notices.data.val().cq)
            < self.window.slots.val().count
            || (self.notices.data.val().is_answer && self.answer.val().set_cq);
        self.contexts.sink.valid.next = self.notices.valid.val();
        self.notices.ready.next = self.contexts.sink.ready.val();
        self.notice.next = self.contexts.job.val().notice;
        self.farewell.next = self.notice.val().is_answer && self.answer.val().farewell;

        self.entry.next.vi = self.notice.val().vi;
        self.entry.next.kind = self.notice.val().kind;
        self.entry.next.detail = self.notice.val().detail;
        self.entry.next.sequence = self.contexts.q.val().written + 1;
        self.packed_entry.next = self.entry.val().into();
        self.lap_mask.next = bits::<20>(0xF_FFFF) << self.contexts.q.val().log_depth;
        self.slot.next = self.contexts.q.val().written.get_bits::<20>(0) & !self.lap_mask.val();

        self.postings.valid.next = self.contexts.active.val() && !self.notice.val().set_up;
        self.postings.data.next.has_write = self.contexts.job.val().exists && !self.farewell.val();
        self.postings.data.next.function = self.notice.val().function;
        self.postings.data.next.iova = (bit_cast::<64, 58>(self.contexts.q.val().line) << 6)
            + (bit_cast::<64, 20>(self.slot.val()) << 3);
        self.postings.data.next.length = 8.into();
        self.postings.data.next.value = bit_cast::<96, 64>(self.packed_entry.val());
        self.postings.data.next.news.valid = !self.farewell.val();
        self.postings.data.next.news.function = self.notice.val().function;
        self.postings.data.next.farewell = self.farewell.val();
        self.postings.data.next.news.page = self.notice.val().page;

        self.contexts.d.next = self.contexts.q.val();
        self.contexts.done.next = false;
        self.answer_posted.d.next = false;
        if self.contexts.active.val() && self.notice.val().set_up {
            self.contexts.done.next = true;
            self.contexts.d.next.line = self.answer.val().setup.ring.get_bits::<58>(6);
            self.contexts.d.next.log_depth = self.answer.val().setup.log_depth;
            self.contexts.d.next.written = 0.into();
        } else if self.contexts.active.val() && self.postings.ready.val() {
            self.contexts.done.next = true;
            self.answer_posted.d.next = self.notice.val().is_answer && !self.farewell.val();
            if self.postings.data.val().has_write {
                self.contexts.d.next.written = self.entry.val().sequence;
            }
        }
    }
}

// A slot's number has 20 bits above.
const _: () = assert!(viaduct_abi::queues::limit::LOG_CQ_DEPTH <= 20);
