//! Fetches the entries of rings.

use crate::bundles::*;
use crate::prelude::*;

const ROWS: usize = 64;

/// Reads runs of 64-byte rows from host memory, and gives them in the order asked, one a cycle.
///
/// A request goes to the read engine in the cycle in which it comes, if its rows fit among the 64
/// that may be in flight or waiting. Its first row is on offer one cycle after the engine's
/// answer. Every row of a request that failed is given, and marked.
#[derive(LogicBlock, Default)]
pub struct RowFetcher {
    pub clock: Signal<In, Clock>,
    pub dma: ReadClient,
    pub requests: Sink<RowRequest>,
    pub rows: Source<Row>,
    pub idle: Signal<Out, Bit>,
    /// Needs no byte enables: the engine deposits whole rows when a request is made of them.
    buffer: Ram<Bits<512>, ROWS>,
    /// The rows of each request that has not been read out of the buffer.
    sizes: Fifo<Bits<4>, ROWS>,
    /// Counts, modulo 128, of the rows asked for and of those read out.
    reserved: Reg<Bits<7>>,
    unloaded: Reg<Bits<7>>,
    /// Counts, modulo 128, of the requests answered and of those read out.
    answered: Reg<Bits<7>>,
    served: Reg<Bits<7>>,
    /// Whether each answered request failed, by its count.
    failures: DataReg<Bits<ROWS>>,
    /// The rows of the oldest request that have been read out.
    progress: Reg<Bits<4>>,
    showing: Reg<Bit>,
    showing_failed: DataReg<Bit>,
    used: Signal<Local, Bits<7>>,
    needed: Signal<Local, Bits<7>>,
    has_room: Signal<Local, Bit>,
    take: Signal<Local, Bit>,
    backlog: Signal<Local, Bit>,
    load: Signal<Local, Bit>,
    advanced: Signal<Local, Bits<4>>,
}

impl Logic for RowFetcher {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, buffer, sizes);
        dff_setup!(self, clock, reserved, unloaded, answered, served, failures);
        dff_setup!(self, clock, progress, showing, showing_failed);

        self.used.next = self.reserved.q.val() - self.unloaded.q.val();
        self.needed.next = self.used.val() + bit_cast::<7, _>(self.requests.data.val().rows);
        self.has_room.next = self.needed.val() <= 64;
        self.dma.request_valid.next = self.requests.valid.val() && self.has_room.val();
        self.dma.request.next = ZERO.val();
        self.dma.request.next.function = self.requests.data.val().function;
        self.dma.request.next.iova = self.requests.data.val().iova;
        self.dma.request.next.length = bit_cast::<13, _>(self.requests.data.val().rows) << 6;
        self.dma.request.next.offset = bit_cast::<16, _>(self.reserved.q.val()) << 6;
        self.requests.ready.next = self.dma.request_ready.val() && self.has_room.val();
        self.take.next = self.requests.valid.val() && self.requests.ready.val();
        self.sizes.sink.valid.next = self.take.val();
        self.sizes.sink.data.next = self.requests.data.val().rows;
        if self.take.val() {
            self.reserved.d.next =
                self.reserved.q.val() + bit_cast::<7, _>(self.requests.data.val().rows);
        }

        self.buffer.write.next = self.dma.deposit_valid.val();
        self.buffer.write_address.next = bit_cast::<16, _>(self.dma.deposit.val().row);
        self.buffer.write_data.next = self.dma.deposit.val().data;
        if self.dma.done_valid.val() {
            self.answered.d.next = self.answered.q.val() + 1;
            self.failures.d.next = self.failures.q.val().replace_bit(
                self.answered.q.val().get_bits::<6>(0).index(),
                self.dma.done.val().failed,
            );
        }

        self.backlog.next = self.answered.q.val() != self.served.q.val();
        self.load.next = (self.backlog.val() || self.dma.done_valid.val())
            && self.sizes.source.valid.val()
            && (!self.showing.q.val() || self.rows.ready.val());
        self.advanced.next = self.progress.q.val() + 1;
        self.buffer.read.next = self.load.val();
        self.buffer.read_address.next = bit_cast::<16, _>(self.unloaded.q.val());
        self.sizes.source.ready.next = false;
        if self.load.val() {
            self.showing.d.next = true;
            self.showing_failed.d.next = self.dma.done.val().failed;
            if self.backlog.val() {
                self.showing_failed.d.next = self
                    .failures
                    .q
                    .val()
                    .get_bit(self.served.q.val().get_bits::<6>(0).index());
            }
            self.unloaded.d.next = self.unloaded.q.val() + 1;
            self.progress.d.next = self.advanced.val();
            if self.advanced.val() == self.sizes.source.data.val() {
                self.sizes.source.ready.next = true;
                self.served.d.next = self.served.q.val() + 1;
                self.progress.d.next = 0.into();
            }
        } else if self.rows.ready.val() {
            self.showing.d.next = false;
        }

        self.rows.valid.next = self.showing.q.val();
        self.rows.data.next.data = self.buffer.read_data.val();
        self.rows.data.next.failed = self.showing_failed.q.val();
        self.idle.next = !self.used.val().any() && !self.showing.q.val();
    }
}
