//! Puts writes in order.

use super::sharing::accounts::Loan;
use super::splitter::{Piece, Span, Splitter};
use crate::bundles::*;
use crate::prelude::*;

/// What a write needs besides its addresses. The fields are those of [`WriteRequest`].
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct WriteNote {
    /// The piece is not to be sent: the length is 0, or the function is barred.
    pub empty: Bit,
    pub literal: Bit,
    pub value: Bits<96>,
    pub release: Release,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Write {
    span: Span,
    note: WriteNote,
}

/// Takes one request a cycle from four writers in turn, and cuts them into TLPs in that order.
///
/// It holds 32 requests. A request's first piece is on offer four cycles after it came. A piece is
/// dropped if its function is barred when it is cut.
#[derive(LogicBlock, Default)]
pub(super) struct WriteQueue {
    pub clock: Signal<In, Clock>,
    pub max_payload: Signal<In, Bits<2>>,
    pub barred: Signal<In, Bits<16>>,
    /// A piece with data was dropped in the last cycle.
    pub lost: Signal<Out, Loan>,
    pub fence: Signal<In, Bit>,
    /// Two cycles after `fence`, and until the last piece of the requests up to it has been taken.
    pub unfenced: Signal<Out, Bit>,
    pub writers: [Sink<WriteRequest>; 4],
    pub pieces: Source<Piece>,
    pub note: Signal<Out, WriteNote>,
    /// More requests wait than one message makes, with its completion.
    pub backlog: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    arbiter: Arbiter<WriteRequest, 4>,
    queue: Fifo<Write, 32>,
    splitter: Splitter<WriteNote>,
    losing: Reg<Loan>,
    fence_heard: Reg<Bit>,
    /// The requests that the fence waits for.
    owed: Reg<Bits<6>>,
    /// The piece on offer is the last of a request, which has therefore left the queue.
    closing: Signal<Local, Bit>,
    due: Signal<Local, Bits<6>>,
    writer: Signal<Local, Bits<4>>,
    request: Signal<Local, WriteRequest>,
    extent: Signal<Local, Bits<13>>,
}

impl Logic for WriteQueue {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, arbiter, queue, splitter);
        dff_setup!(self, clock, fence_heard, owed, losing);
        for i in 0..4 {
            Sink::<WriteRequest>::link(&mut self.writers[i], &mut self.arbiter.sinks[i]);
        }

        self.request.next = self.arbiter.source.data.val();
        self.extent.next = self.request.val().length - 1;
        self.arbiter.source.ready.next = self.queue.sink.ready.val();
        self.queue.sink.valid.next = self.arbiter.source.valid.val();
        self.queue.sink.data.next = ZERO.val();
        self.queue.sink.data.next.span.function = self.request.val().function;
        self.queue.sink.data.next.span.iova = self.request.val().iova;
        self.queue.sink.data.next.span.end =
            bit_cast::<14, _>(self.request.val().iova.get_bits::<12>(0))
                + bit_cast::<14, _>(self.extent.val());
        if !self.request.val().length.any() {
            // Its address may never have been set, and must not decide how it is cut.
            self.queue.sink.data.next.span.iova = (self.request.val().iova >> 12) << 12;
            self.queue.sink.data.next.span.end = 0.into();
        }
        self.queue.sink.data.next.span.offset = self.request.val().offset;
        self.queue.sink.data.next.note.empty = !self.request.val().length.any();
        self.queue.sink.data.next.note.literal = self.request.val().literal;
        self.queue.sink.data.next.note.value = self.request.val().value;
        self.queue.sink.data.next.note.release = self.request.val().release;

        self.splitter.size_code.next = self.max_payload.val();
        self.splitter.spans.valid.next = self.queue.source.valid.val();
        self.splitter.spans.data.next = self.queue.source.data.val().span;
        self.splitter.span_note.next = self.queue.source.data.val().note;
        self.lost.next = self.losing.q.val();
        self.losing.d.next = ZERO.val();
        self.writer.next = self.queue.source.data.val().span.function;
        if self.queue.source.valid.val() && self.barred.val().get_bit(self.writer.val().index()) {
            self.splitter.span_note.next.empty = true;
            self.losing.d.next.valid = !self.queue.source.data.val().note.empty
                && (self.pieces.ready.val() || !self.splitter.pieces.valid.val());
            self.losing.d.next.function = self.writer.val();
        }
        self.queue.source.ready.next = self.splitter.spans.ready.val();

        self.pieces.valid.next = self.splitter.pieces.valid.val();
        self.pieces.data.next = self.splitter.pieces.data.val();
        self.splitter.pieces.ready.next = self.pieces.ready.val();
        self.note.next = self.splitter.piece_note.val();

        self.fence_heard.d.next = self.fence.val();
        self.unfenced.next = self.owed.q.val().any();
        self.closing.next =
            self.splitter.pieces.valid.val() && self.splitter.pieces.data.val().closing;
        self.due.next = self.owed.q.val();
        if self.fence_heard.q.val() {
            self.due.next = self.queue.count.val().get_bits::<6>(0)
                + self.arbiter.source.valid.val()
                + self.closing.val();
        }
        self.owed.d.next = self.due.val();
        if self.closing.val() && self.pieces.ready.val() && self.due.val().any() {
            self.owed.d.next = self.due.val() - 1;
        }

        self.backlog.next = self.queue.count.val() >= 4;
        self.idle.next = !self.arbiter.source.valid.val()
            && !self.queue.count.val().any()
            && !self.splitter.pieces.valid.val();
    }
}
