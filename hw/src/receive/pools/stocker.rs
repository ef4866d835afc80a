//! Reads the entries of pools onto the shelf.

use super::{Fetch, Fill, Run};
use crate::bundles::*;
use crate::dma::RowFetcher;
use crate::prelude::*;
use crate::receive::decoder::Decoder;
use crate::receive::items::Offer;

/// Shelves one entry a cycle, in the order asked, and never waits to do so.
///
/// A read finds the entries up to the first that is not posted, and none if it fails. At most 32
/// reads may have been asked for whose fills have not been taken.
#[derive(LogicBlock, Default)]
pub(super) struct Stocker {
    pub clock: Signal<In, Clock>,
    pub fetches: Sink<Fetch>,
    /// The longest read would not have to wait for an earlier one.
    pub has_rows: Signal<Out, Bit>,
    /// `offer` is for `place` on the shelf.
    pub shelves: Signal<Out, Bit>,
    pub place: Signal<Out, Bits<16>>,
    pub offer: Signal<Out, Offer>,
    pub fills: Source<Fill>,
    pub dma: ReadClient,
    /// The function of the oldest read.
    pub reader: Signal<Out, Bits<4>>,
    fetcher: RowFetcher,
    decoder: Decoder,
    runs: Fifo<Run, 32>,
    finished: QuickFifo<Fill, 32>,
    /// Rows that have been asked for and not shelved.
    awaited: Reg<Bits<7>>,
    /// The rows of the oldest read that have passed, and how many of them count as found.
    passed: Reg<Bits<3>>,
    found: Reg<Bits<4>>,
    run: Signal<Local, Run>,
    /// This row and all before it in its read are posted.
    unbroken: Signal<Local, Bit>,
    closing: Signal<Local, Bit>,
    way: Signal<Local, Bits<5>>,
    with_new: Signal<Local, Bits<7>>,
    with_this: Signal<Local, Bits<4>>,
}

impl Logic for Stocker {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, fetcher, runs, finished);
        dff_setup!(self, clock, awaited, passed, found);
        ReadClient::link(&mut self.dma, &mut self.fetcher.dma);
        Source::<Fill>::link(&mut self.fills, &mut self.finished.source);
        self.has_rows.next = self.awaited.q.val() <= 56;

        self.fetcher.requests.valid.next = self.fetches.valid.val();
        self.fetcher.requests.data.next.function = self.fetches.data.val().run.function;
        self.fetcher.requests.data.next.iova = self.fetches.data.val().iova;
        self.fetcher.requests.data.next.rows =
            bit_cast::<4, _>(self.fetches.data.val().run.extra) + 1;
        self.fetches.ready.next = self.fetcher.requests.ready.val();
        self.runs.sink.valid.next = self.fetches.valid.val() && self.fetches.ready.val();
        self.runs.sink.data.next = self.fetches.data.val().run;

        self.run.next = self.runs.source.data.val();
        self.reader.next = self.fetches.data.val().run.function;
        if self.runs.source.valid.val() {
            self.reader.next = self.run.val().function;
        }
        self.decoder.row.next = self.fetcher.rows.data.val();
        self.decoder.phase.next = self.run.val().phase;
        self.offer.next.receive = self.decoder.receive.val();
        self.offer.next.buffer = self.decoder.buffer.val();
        self.shelves.next = self.fetcher.rows.valid.val() && self.runs.source.valid.val();
        self.way.next =
            self.run.val().index.get_bits::<5>(0) + bit_cast::<5, _>(self.passed.q.val());
        self.place.next =
            (bit_cast::<16, _>(self.run.val().pool) << 5) | bit_cast::<16, _>(self.way.val());
        self.closing.next = self.passed.q.val() == self.run.val().extra;
        self.fetcher.rows.ready.next = self.shelves.val();
        self.runs.source.ready.next = self.shelves.val() && self.closing.val();

        self.unbroken.next = self.decoder.receive.val().posted
            && !self.decoder.receive.val().unreadable
            && self.found.q.val() == bit_cast::<4, _>(self.passed.q.val());
        self.with_this.next = self.found.q.val();
        if self.unbroken.val() {
            self.with_this.next = self.found.q.val() + 1;
        }
        self.finished.sink.valid.next = self.shelves.val() && self.closing.val();
        self.finished.sink.data.next.pool = self.run.val().pool;
        self.finished.sink.data.next.generation = self.run.val().generation;
        self.finished.sink.data.next.index = self.run.val().index;
        self.finished.sink.data.next.announced = self.run.val().announced;
        self.finished.sink.data.next.found = self.with_this.val();
        self.finished.sink.data.next.short = !self.unbroken.val();
        self.finished.sink.data.next.failed = self.decoder.receive.val().unreadable;

        self.with_new.next = self.awaited.q.val();
        if self.runs.sink.valid.val() {
            self.with_new.next =
                self.awaited.q.val() + bit_cast::<7, _>(self.fetcher.requests.data.val().rows);
        }
        self.awaited.d.next = self.with_new.val();
        if self.shelves.val() {
            self.awaited.d.next = self.with_new.val() - 1;
            self.passed.d.next = self.passed.q.val() + 1;
            self.found.d.next = self.with_this.val();
            if self.closing.val() {
                self.passed.d.next = 0.into();
                self.found.d.next = 0.into();
            }
        }
    }
}
