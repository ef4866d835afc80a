//! Reads receive entries, and passes each to the message that waits for it or to the shelf.

use super::{Fetch, Fill, Purpose};
use crate::bundles::*;
use crate::dma::RowFetcher;
use crate::prelude::*;
use crate::receive::decoder::Decoder;
use crate::receive::items::Receive;

/// Passes on one entry a cycle, in the order asked.
///
/// A read ahead finds the entries up to the first that is not posted, and none if it fails.
#[derive(LogicBlock, Default)]
pub(super) struct Sorter {
    pub clock: Signal<In, Clock>,
    pub fetches: Sink<Fetch>,
    /// The entries that messages wait for.
    pub missed: Source<Receive>,
    /// `missed.data` is for `place` on the shelf instead.
    pub shelves: Signal<Out, Bit>,
    pub place: Signal<Out, Bits<16>>,
    pub fills: Source<Fill>,
    /// One more read ahead would leave messages 44 of the fetcher's rows, and probes four.
    pub eager: Signal<Out, Bit>,
    /// One more probe would leave messages as many.
    pub may_probe: Signal<Out, Bit>,
    pub dma: ReadClient,
    /// The function of the oldest read.
    pub reader: Signal<Out, Bits<4>>,
    pub idle: Signal<Out, Bit>,
    fetcher: RowFetcher,
    decoder: Decoder,
    /// The fetcher has no more rows than this, so it is never full.
    purposes: Fifo<Purpose, 64>,
    fill_stage: Stage<Fill>,
    /// Rows that are being read ahead.
    speculative: Reg<Bits<5>>,
    /// The rows of the oldest read that have passed, and how many of them count as found.
    passed: Reg<Bits<2>>,
    found: Reg<Bits<3>>,
    purpose: Signal<Local, Purpose>,
    showing: Signal<Local, Bit>,
    /// A row that no message waits for passes.
    passing: Signal<Local, Bit>,
    /// This row and all before it in its read are posted.
    unbroken: Signal<Local, Bit>,
    closing: Signal<Local, Bit>,
    way: Signal<Local, Bits<2>>,
    with_new: Signal<Local, Bits<5>>,
    with_this: Signal<Local, Bits<3>>,
}

impl Logic for Sorter {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, fetcher, purposes, fill_stage);
        dff_setup!(self, clock, speculative, passed, found);
        ReadClient::link(&mut self.dma, &mut self.fetcher.dma);
        Source::<Fill>::link(&mut self.fills, &mut self.fill_stage.source);
        self.eager.next = self.speculative.q.val() <= 12;
        self.may_probe.next = self.speculative.q.val() < 20;
        self.idle.next = self.fetcher.idle.val() && self.fill_stage.sink.ready.val();

        self.fetcher.requests.valid.next = self.fetches.valid.val();
        self.fetcher.requests.data.next = self.fetches.data.val().request;
        self.fetches.ready.next = self.fetcher.requests.ready.val();
        self.purposes.sink.valid.next = self.fetches.valid.val() && self.fetches.ready.val();
        self.purposes.sink.data.next = self.fetches.data.val().purpose;

        self.purpose.next = self.purposes.source.data.val();
        self.reader.next = self.fetches.data.val().purpose.function;
        if self.purposes.source.valid.val() {
            self.reader.next = self.purpose.val().function;
        }
        self.decoder.row.next = self.fetcher.rows.data.val();
        self.decoder.phase.next = self.purpose.val().phase;
        self.showing.next = self.fetcher.rows.valid.val() && self.purposes.source.valid.val();
        self.missed.valid.next = self.showing.val() && !self.purpose.val().ahead;
        self.missed.data.next = self.decoder.receive.val();

        self.passing.next =
            self.showing.val() && self.purpose.val().ahead && self.fill_stage.sink.ready.val();
        self.shelves.next = self.passing.val() && !self.purpose.val().probe;
        self.way.next = self.purpose.val().index.get_bits::<2>(0) + self.passed.q.val();
        self.place.next = (self.purpose.val().vi << 2) | bit_cast::<16, _>(self.way.val());
        self.closing.next = self.passed.q.val() == self.purpose.val().extra;
        self.fetcher.rows.ready.next =
            self.passing.val() || (self.missed.valid.val() && self.missed.ready.val());
        self.purposes.source.ready.next = self.fetcher.rows.ready.val() && self.closing.val();

        self.unbroken.next = self.decoder.receive.val().posted
            && !self.fetcher.rows.data.val().failed
            && self.found.q.val() == bit_cast::<3, _>(self.passed.q.val());
        self.with_this.next = self.found.q.val();
        if self.unbroken.val() {
            self.with_this.next = self.found.q.val() + 1;
        }
        self.fill_stage.sink.valid.next = self.passing.val() && self.closing.val();
        self.fill_stage.sink.data.next.vi = self.purpose.val().vi;
        self.fill_stage.sink.data.next.index = self.purpose.val().index;
        self.fill_stage.sink.data.next.found = self.with_this.val();
        self.fill_stage.sink.data.next.goes_on =
            self.unbroken.val() && self.purpose.val().cut_short;
        self.fill_stage.sink.data.next.probe = self.purpose.val().probe;
        if self.purpose.val().probe {
            self.fill_stage.sink.data.next.goes_on =
                self.decoder.receive.val().posted || self.decoder.receive.val().unreadable;
        }

        self.with_new.next = self.speculative.q.val();
        if self.purposes.sink.valid.val() && self.fetches.data.val().purpose.ahead {
            self.with_new.next =
                self.speculative.q.val() + bit_cast::<5, _>(self.fetches.data.val().request.rows);
        }
        self.speculative.d.next = self.with_new.val();
        if self.passing.val() {
            self.speculative.d.next = self.with_new.val() - 1;
            self.passed.d.next = self.passed.q.val() + 1;
            self.found.d.next = self.with_this.val();
            if self.closing.val() {
                self.passed.d.next = 0.into();
                self.found.d.next = 0.into();
            }
        }
    }
}
