//! Puts writes in order.

use super::splitter::{Piece, Span, Splitter};
use crate::bundles::*;
use crate::prelude::*;

/// What a write needs besides its addresses. The fields are those of [`WriteRequest`].
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct WriteNote {
    /// The length is 0, so the one piece is not to be sent.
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
/// It holds 32 requests. A request's first piece is on offer four cycles after it came.
#[derive(LogicBlock, Default)]
pub(super) struct WriteQueue {
    pub clock: Signal<In, Clock>,
    pub max_payload: Signal<In, Bits<2>>,
    pub writers: [Sink<WriteRequest>; 4],
    pub pieces: Source<Piece>,
    pub note: Signal<Out, WriteNote>,
    /// More requests wait than one message makes, with its completion.
    pub backlog: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    arbiter: Arbiter<WriteRequest, 4>,
    queue: Fifo<Write, 32>,
    splitter: Splitter<WriteNote>,
    request: Signal<Local, WriteRequest>,
    extent: Signal<Local, Bits<13>>,
}

impl Logic for WriteQueue {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, arbiter, queue, splitter);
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
        self.queue.source.ready.next = self.splitter.spans.ready.val();

        self.pieces.valid.next = self.splitter.pieces.valid.val();
        self.pieces.data.next = self.splitter.pieces.data.val();
        self.splitter.pieces.ready.next = self.pieces.ready.val();
        self.note.next = self.splitter.piece_note.val();
        self.backlog.next = self.queue.count.val() >= 4;
        self.idle.next = !self.arbiter.source.valid.val()
            && !self.queue.count.val().any()
            && !self.splitter.pieces.valid.val();
    }
}
