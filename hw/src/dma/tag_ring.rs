//! Keeps account of the reads in flight.

use super::splitter::{Piece, Span, Splitter};
use crate::prelude::*;

const SLOTS: usize = 64;

/// A piece that may go to the host.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Read {
    pub piece: Piece,
    pub client: Bits<3>,
    pub slot: Bits<6>,
}

/// What a chunk of a completion says of its read.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Outcome {
    pub valid: Bit,
    pub slot: Bits<6>,
    pub failed: Bit,
    pub done: Bit,
}

/// Says that a client's oldest span is over.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Finish {
    pub client: Bits<3>,
    pub failed: Bit,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Flight {
    client: Bits<3>,
    closing: Bit,
    /// The 64-byte blocks that the read touches, each of which may come as a completion.
    blocks: Bits<4>,
}

/// Cuts spans into reads, and lends each a slot and room for its completions.
///
/// There are 64 slots with extended tags, and 16 without. Reads end in any order, but their slots
/// come back in the order lent, one a cycle, so spans finish in order too. A read is on offer one
/// cycle after its span, and a finish one cycle after the last outcome that it waits for.
///
/// A read asks for at most 512 bytes even if the host allows more. That bounds the room that the
/// next one needs, and longer ones would save under 5% of the link towards the host.
#[derive(LogicBlock, Default)]
pub(super) struct TagRing {
    pub clock: Signal<In, Clock>,
    pub max_read_req: Signal<In, Bits<3>>,
    pub extended_tags: Signal<In, Bit>,
    /// The completions that may be due at once: a constant of at least 8.
    pub budget: Signal<In, Bits<8>>,
    pub spans: Sink<Span>,
    pub span_client: Signal<In, Bits<3>>,
    pub reads: Source<Read>,
    pub outcome: Signal<In, Outcome>,
    pub finishes: Source<Finish>,
    /// Pulses once for each read that fails.
    pub error: Signal<Out, Bit>,
    /// A read waits for a slot, or for room.
    pub exhausted: Signal<Out, Bit>,
    splitter: Splitter<Bits<3>>,
    flights: Fifo<Flight, SLOTS>,
    reserved: Reg<Bits<8>>,
    /// Follows `extended_tags`, but only while no slot is lent.
    extended: Reg<Bit>,
    newest: Reg<Bits<6>>,
    oldest: Reg<Bits<6>>,
    /// By slot.
    ended: DataReg<Bits<SLOTS>>,
    failures: DataReg<Bits<SLOTS>>,
    /// An earlier read of the oldest span failed.
    span_failed: Reg<Bit>,
    erring: Reg<Bit>,
    slot_mask: Signal<Local, Bits<6>>,
    /// The most blocks that may be reserved when a read of 512 bytes starts.
    threshold: Signal<Local, Bits<8>>,
    open: Signal<Local, Bit>,
    lend: Signal<Local, Bit>,
    reach: Signal<Local, Bits<8>>,
    kept: Signal<Local, Bits<SLOTS>>,
    ending: Signal<Local, Bits<SLOTS>>,
    failing: Signal<Local, Bits<SLOTS>>,
    over: Signal<Local, Bit>,
    failed: Signal<Local, Bit>,
    retire: Signal<Local, Bit>,
    with_new: Signal<Local, Bits<8>>,
}

impl Logic for TagRing {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, splitter, flights);
        dff_setup!(self, clock, reserved, extended, newest, oldest, ended);
        dff_setup!(self, clock, failures, span_failed, erring);
        Sink::<Span>::link(&mut self.spans, &mut self.splitter.spans);
        self.splitter.span_note.next = self.span_client.val();
        self.splitter.size_code.next = 2.into();
        if self.max_read_req.val() < 2 {
            self.splitter.size_code.next = self.max_read_req.val().get_bits::<2>(0);
        }

        self.threshold.next = self.budget.val() - 8;
        self.slot_mask.next = 63.into();
        self.open.next = self.flights.sink.ready.val();
        if !self.extended.q.val() {
            self.slot_mask.next = 15.into();
            self.open.next = !self.flights.count.val().get_bit(4);
        }
        self.open.next = self.open.val()
            && self.reserved.q.val() <= self.threshold.val()
            && self.extended.q.val() == self.extended_tags.val();
        if self.extended.q.val() != self.extended_tags.val() && !self.flights.count.val().any() {
            self.extended.d.next = self.extended_tags.val();
            self.newest.d.next = 0.into();
            self.oldest.d.next = 0.into();
        }

        self.reads.valid.next = self.splitter.pieces.valid.val() && self.open.val();
        self.exhausted.next = self.splitter.pieces.valid.val() && !self.open.val();
        self.reads.data.next.piece = self.splitter.pieces.data.val();
        self.reads.data.next.client = self.splitter.piece_note.val();
        self.reads.data.next.slot = self.newest.q.val();
        self.splitter.pieces.ready.next = self.reads.ready.val() && self.open.val();
        self.lend.next = self.reads.valid.val() && self.reads.ready.val();
        self.reach.next = bit_cast::<8, _>(self.splitter.pieces.data.val().iova.get_bits::<4>(2))
            + self.splitter.pieces.data.val().dwords.get_bits::<8>(0)
            + 15;
        self.flights.sink.valid.next = self.lend.val();
        self.flights.sink.data.next.client = self.splitter.piece_note.val();
        self.flights.sink.data.next.closing = self.splitter.pieces.data.val().closing;
        self.flights.sink.data.next.blocks = self.reach.val().get_bits::<4>(4);

        self.kept.next = !bits::<SLOTS>(0);
        self.with_new.next = self.reserved.q.val();
        if self.lend.val() {
            self.newest.d.next = (self.newest.q.val() + 1) & self.slot_mask.val();
            self.kept.next = !(bits::<SLOTS>(1) << self.newest.q.val());
            self.with_new.next = self.reserved.q.val() + (self.reach.val() >> 4);
        }

        self.ending.next = 0.into();
        self.failing.next = 0.into();
        self.erring.d.next = false;
        if self.outcome.val().valid && self.outcome.val().done {
            self.ending.next = bits::<SLOTS>(1) << self.outcome.val().slot;
        }
        if self.outcome.val().valid && self.outcome.val().failed {
            self.failing.next = bits::<SLOTS>(1) << self.outcome.val().slot;
            self.erring.d.next = !self
                .failures
                .q
                .val()
                .get_bit(self.outcome.val().slot.index());
        }
        self.ended.d.next = (self.ended.q.val() | self.ending.val()) & self.kept.val();
        self.failures.d.next = (self.failures.q.val() | self.failing.val()) & self.kept.val();
        self.error.next = self.erring.q.val();

        self.over.next = self.flights.source.valid.val()
            && self.ended.q.val().get_bit(self.oldest.q.val().index());
        self.failed.next =
            self.span_failed.q.val() || self.failures.q.val().get_bit(self.oldest.q.val().index());
        self.finishes.valid.next = self.over.val() && self.flights.source.data.val().closing;
        self.finishes.data.next.client = self.flights.source.data.val().client;
        self.finishes.data.next.failed = self.failed.val();
        self.retire.next = self.over.val()
            && (self.finishes.ready.val() || !self.flights.source.data.val().closing);
        self.flights.source.ready.next = self.retire.val();
        self.reserved.d.next = self.with_new.val();
        if self.retire.val() {
            self.oldest.d.next = (self.oldest.q.val() + 1) & self.slot_mask.val();
            self.span_failed.d.next = self.failed.val() && !self.flights.source.data.val().closing;
            self.reserved.d.next =
                self.with_new.val() - bit_cast::<8, _>(self.flights.source.data.val().blocks);
        }
    }
}
