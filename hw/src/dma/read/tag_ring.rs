//! Keeps account of the reads in flight.

use crate::dma::sharing::accounts::{Loan, Standing};
use crate::dma::sharing::metronome::Tempo;
use crate::dma::sharing::usher::{Usher, Verdict};
use crate::dma::sharing::watchdog::{Lapse, Watchdog};
use crate::dma::splitter::{Piece, Span, Splitter};
use crate::prelude::*;

pub(in crate::dma) const SLOTS: usize = 64;

/// A piece that may go to the host.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Read {
    pub piece: Piece,
    pub client: Bits<3>,
    pub slot: Bits<6>,
    /// The room that comes back when it ends. It is 0 on an unshared card: see [`Flight::blocks`].
    pub blocks: Bits<4>,
}

/// What a chunk of a completion says of its read.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Outcome {
    pub valid: Bit,
    pub slot: Bits<6>,
    /// Those of the [`Read`].
    pub blocks: Bits<4>,
    pub failed: Bit,
    pub done: Bit,
}

/// Says that a client's oldest span is over.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Finish {
    pub client: Bits<3>,
    pub failed: Bit,
}

/// A place in the ring. One that is neither sent nor refused only passes over its slot.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Flight {
    client: Bits<3>,
    closing: Bit,
    sent: Bit,
    refused: Bit,
    /// The room that comes back when it retires. A read that has any is never given up.
    blocks: Bits<4>,
}

/// Cuts spans into reads, and lends each a slot, and room for a completion for each 64-byte block.
///
/// There are 64 slots with extended tags, and 16 without. Reads end in any order, but they retire
/// in the order lent, one a cycle, so spans finish in order too. A read is on offer one cycle after
/// its span, or two on a shared card, and a finish one cycle after the last outcome that it waits
/// for. A read that is given up retires before it ends, and the ring passes over its slot meanwhile.
///
/// A read asks for at most 512 bytes even if the host allows more. That bounds the room that the
/// next one needs, and longer ones would save under 5% of the link towards the host.
#[derive(LogicBlock, Default)]
pub(super) struct TagRing {
    pub clock: Signal<In, Clock>,
    pub max_read_req: Signal<In, Bits<3>>,
    pub extended_tags: Signal<In, Bit>,
    /// The completions that may be due at once: a constant of at least 32.
    pub budget: Signal<In, Bits<8>>,
    pub standing: Signal<In, Standing>,
    pub tempo: Signal<In, Tempo>,
    /// There may be a lapse in the next cycle. Never high twice in a row.
    pub lapse_turn: Signal<In, Bit>,
    /// Some ring lends a slot, so `standing` is about to change.
    pub lending: Signal<In, Bit>,
    /// Takes back the slots and the room of all reads that were given up. Only while `empty`.
    pub pardon: Signal<In, Bit>,
    pub empty: Signal<Out, Bit>,
    pub spans: Sink<Span>,
    pub span_client: Signal<In, Bits<3>>,
    pub reads: Source<Read>,
    pub outcome: Signal<In, Outcome>,
    /// The outcome is of a read that somebody waits for.
    pub wanted: Signal<Out, Bit>,
    /// The last cycle's outcome ended a read that left a shared card.
    pub ended: Signal<Out, Bit>,
    /// It was the first to fail a read that somebody waits for.
    pub error: Signal<Out, Bit>,
    pub lapse: Signal<Out, Lapse>,
    pub tardy: Signal<Out, Loan>,
    pub finishes: Source<Finish>,
    /// A read waits for a slot, or for room.
    pub exhausted: Signal<Out, Bit>,
    splitter: Splitter<Bits<3>>,
    flights: Fifo<Flight, SLOTS>,
    usher: Usher,
    watchdog: Watchdog,
    reserved: Reg<Bits<8>>,
    /// By a shared card.
    slots_lent: Reg<Bits<7>>,
    /// The blocks of the read that has just ended, or 0.
    freed: Reg<Bits<4>>,
    /// Follows `extended_tags`, but only while the ring is empty.
    extended: Reg<Bit>,
    newest: Reg<Bits<6>>,
    oldest: Reg<Bits<6>>,
    /// By slot.
    lent: Reg<Bits<SLOTS>>,
    failures: DataReg<Bits<SLOTS>>,
    oldest_given_up: Reg<Bit>,
    /// An earlier read of the oldest span failed.
    span_failed: Reg<Bit>,
    erring: Reg<Bit>,
    slot_mask: Signal<Local, Bits<6>>,
    /// The most blocks that may be reserved when a read of 512 bytes starts.
    threshold: Signal<Local, Bits<8>>,
    /// The same, if a shared card is to keep room for three more.
    low_threshold: Signal<Local, Bits<8>>,
    has_place: Signal<Local, Bit>,
    open: Signal<Local, Bit>,
    lend: Signal<Local, Bit>,
    advance: Signal<Local, Bit>,
    reach: Signal<Local, Bits<8>>,
    /// A shared card lends a slot.
    counted: Signal<Local, Bit>,
    with_new: Signal<Local, Bits<8>>,
    starting: Signal<Local, Bits<SLOTS>>,
    ending: Signal<Local, Bits<SLOTS>>,
    failing: Signal<Local, Bits<SLOTS>>,
    expected: Signal<Local, Bit>,
    awaited: Signal<Local, Bit>,
    over: Signal<Local, Bit>,
    failed: Signal<Local, Bit>,
    retire: Signal<Local, Bit>,
}

impl Logic for TagRing {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, splitter, flights, usher, watchdog);
        dff_setup!(self, clock, reserved, slots_lent, freed, extended, newest);
        dff_setup!(self, clock, oldest, lent, failures, oldest_given_up);
        dff_setup!(self, clock, span_failed, erring);
        Sink::<Span>::link(&mut self.spans, &mut self.splitter.spans);
        self.splitter.span_note.next = self.span_client.val();
        self.splitter.size_code.next = 2.into();
        if self.max_read_req.val() < 2 {
            self.splitter.size_code.next = self.max_read_req.val().get_bits::<2>(0);
        }

        self.empty.next = !self.flights.count.val().any();
        self.threshold.next = self.budget.val() - 8;
        self.low_threshold.next = self.budget.val() - 32;
        self.slot_mask.next = 63.into();
        self.has_place.next = self.flights.sink.ready.val();
        self.usher.scarce.next = self.reserved.q.val() > self.low_threshold.val()
            || self.slots_lent.q.val() >= 61
            || (self.slots_lent.q.val() >= 13 && !self.extended.q.val());
        if !self.extended.q.val() {
            self.slot_mask.next = 15.into();
            self.has_place.next = !self.flights.count.val().get_bit(4);
        }
        if self.extended.q.val() != self.extended_tags.val() {
            self.has_place.next = false;
            if self.empty.val() {
                self.extended.d.next = self.extended_tags.val();
                self.newest.d.next = 0.into();
                self.oldest.d.next = 0.into();
            }
        }
        self.open.next = self.has_place.val()
            && self.reserved.q.val() <= self.threshold.val()
            && self.usher.verdict.val() == Verdict::Lend
            && !self.watchdog.lapse.val().given_up;

        // The next read.
        self.reads.valid.next = self.splitter.pieces.valid.val() && self.open.val();
        self.exhausted.next = self.splitter.pieces.valid.val() && !self.open.val();
        self.reach.next = bit_cast::<8, _>(self.splitter.pieces.data.val().iova.get_bits::<4>(2))
            + self.splitter.pieces.data.val().dwords.get_bits::<8>(0)
            + 15;
        self.reads.data.next.piece = self.splitter.pieces.data.val();
        self.reads.data.next.client = self.splitter.piece_note.val();
        self.reads.data.next.slot = self.newest.q.val();
        self.reads.data.next.blocks = 0.into();
        self.flights.sink.data.next.blocks = 0.into();
        if self.standing.val().shared {
            self.reads.data.next.blocks = self.reach.val().get_bits::<4>(4);
        } else if self.usher.verdict.val() == Verdict::Lend {
            self.flights.sink.data.next.blocks = self.reach.val().get_bits::<4>(4);
        }
        self.lend.next = self.reads.valid.val() && self.reads.ready.val();
        self.advance.next = self.lend.val()
            || (self.has_place.val()
                && (self.usher.verdict.val() == Verdict::Refuse
                    || self.usher.verdict.val() == Verdict::Pass));
        self.splitter.pieces.ready.next = (self.reads.ready.val() && self.open.val())
            || (self.has_place.val() && self.usher.verdict.val() == Verdict::Refuse);
        self.flights.sink.valid.next = self.advance.val();
        self.flights.sink.data.next.client = self.splitter.piece_note.val();
        self.flights.sink.data.next.closing =
            self.splitter.pieces.data.val().closing && self.usher.verdict.val() != Verdict::Pass;
        self.flights.sink.data.next.sent = self.usher.verdict.val() == Verdict::Lend;
        self.flights.sink.data.next.refused = self.usher.verdict.val() == Verdict::Refuse;
        if self.advance.val() {
            self.newest.d.next = (self.newest.q.val() + 1) & self.slot_mask.val();
        }

        self.usher.standing.next = self.standing.val();
        self.usher.waiting.next = self.splitter.pieces.valid.val();
        self.usher.asker.next = self.splitter.pieces.data.val().function;
        self.usher.unsettled.next =
            self.lending.val() || self.advance.val() || !self.has_place.val();
        self.usher.slot_lent.next = self.lent.q.val().get_bit(self.newest.q.val().index());
        self.usher.alone.next = self.empty.val();

        // Completions. One may be of a read from before a reset, whose slot is not lent.
        self.watchdog.slot.next = self.outcome.val().slot;
        self.expected.next =
            self.outcome.val().valid && self.lent.q.val().get_bit(self.outcome.val().slot.index());
        self.wanted.next = self.expected.val() && !self.watchdog.unwanted.val();
        self.ending.next = 0.into();
        self.failing.next = 0.into();
        self.freed.d.next = 0.into();
        self.erring.d.next = false;
        if self.outcome.val().valid && self.outcome.val().done {
            self.ending.next = bits::<SLOTS>(1) << self.outcome.val().slot;
            if self.expected.val() {
                self.freed.d.next = self.outcome.val().blocks;
            }
        }
        if self.outcome.val().valid && self.outcome.val().failed {
            self.failing.next = bits::<SLOTS>(1) << self.outcome.val().slot;
            self.erring.d.next = self.wanted.val()
                && !self
                    .failures
                    .q
                    .val()
                    .get_bit(self.outcome.val().slot.index());
        }
        self.ended.next = self.freed.q.val().any();
        self.error.next = self.erring.q.val();

        self.starting.next = 0.into();
        self.with_new.next = self.reserved.q.val() - bit_cast::<8, _>(self.freed.q.val());
        if self.lend.val() {
            self.starting.next = bits::<SLOTS>(1) << self.newest.q.val();
            self.with_new.next = self.with_new.val() + (self.reach.val() >> 4);
        }
        self.reserved.d.next = self.with_new.val();
        self.lent.d.next = (self.lent.q.val() & !self.ending.val()) | self.starting.val();
        self.failures.d.next = (self.failures.q.val() | self.failing.val()) & !self.starting.val();
        self.counted.next = self.lend.val() && self.standing.val().shared;
        if self.counted.val() && !self.ended.val() {
            self.slots_lent.d.next = self.slots_lent.q.val() + 1;
        } else if self.ended.val() && !self.counted.val() {
            self.slots_lent.d.next = self.slots_lent.q.val() - 1;
        }

        // The oldest read.
        self.awaited.next = self.flights.source.valid.val()
            && self.flights.source.data.val().sent
            && self.lent.q.val().get_bit(self.oldest.q.val().index())
            && !self.oldest_given_up.q.val();
        self.over.next = self.flights.source.valid.val()
            && !self.awaited.val()
            && !self.watchdog.lapse.val().given_up;
        self.failed.next = self.span_failed.q.val()
            || self.oldest_given_up.q.val()
            || self.flights.source.data.val().refused
            || (self.flights.source.data.val().sent
                && self.failures.q.val().get_bit(self.oldest.q.val().index()));
        self.finishes.valid.next = self.over.val() && self.flights.source.data.val().closing;
        self.finishes.data.next.client = self.flights.source.data.val().client;
        self.finishes.data.next.failed = self.failed.val();
        self.retire.next = self.over.val()
            && (self.finishes.ready.val() || !self.flights.source.data.val().closing);
        self.flights.source.ready.next = self.retire.val();
        if self.retire.val() {
            self.oldest.d.next = (self.oldest.q.val() + 1) & self.slot_mask.val();
            self.span_failed.d.next = self.failed.val() && !self.flights.source.data.val().closing;
            self.oldest_given_up.d.next = false;
            self.reserved.d.next =
                self.with_new.val() - bit_cast::<8, _>(self.flights.source.data.val().blocks);
        } else if self.watchdog.lapse.val().given_up {
            self.oldest_given_up.d.next = true;
        }

        if self.pardon.val() {
            self.lent.d.next = 0.into();
            self.slots_lent.d.next = 0.into();
            self.reserved.d.next = 0.into();
            self.freed.d.next = 0.into();
        }

        self.watchdog.tempo.next = self.tempo.val();
        self.watchdog.barred.next = self.standing.val().barred;
        self.watchdog.turn.next = self.lapse_turn.val();
        self.watchdog.next_read.next.valid = self.reads.valid.val();
        self.watchdog.next_read.next.function = self.splitter.pieces.data.val().function;
        self.watchdog.newest.next = self.newest.q.val();
        self.watchdog.starved.next = self.exhausted.val() && self.usher.indebted.val();
        self.watchdog.oldest.next = self.oldest.q.val();
        self.watchdog.awaited.next =
            self.awaited.val() && !self.flights.source.data.val().blocks.any();
        self.lapse.next = self.watchdog.lapse.val();
        self.tardy.next = self.watchdog.tardy.val();
    }
}
