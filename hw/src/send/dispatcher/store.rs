//! The fetched entries of all lanes.

use super::levels::Extent;
use crate::bundles::formats::WorkEntry;
use crate::bundles::*;
use crate::prelude::*;
use crate::send::items::{Batch, Supply};

/// Each lane has 72 rows for its ring of 64: a batch that wraps runs on into the last eight, as one
/// read fills consecutive rows.
const ROWS: usize = 1024;

/// A batch in its lane.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Queued {
    pub batch: Batch,
    pub turn: Bits<6>,
}

/// Names one entry of a lane.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Place {
    /// The row at which its batch starts.
    pub first: Bits<6>,
    /// The entries of that batch that come before it.
    pub skipped: Bits<3>,
}

/// Puts each batch's entries into its rows, from the ring or from a push, and gives them back.
///
/// The rows are set aside before the ring is read, so an answer never waits for a lane.
#[derive(LogicBlock, Default)]
pub struct Store {
    pub clock: Signal<In, Clock>,
    pub batch: Signal<In, Batch>,
    pub granted: Signal<In, Bit>,
    /// With `batch`: its rows, its turn, and where its entries lie in the ring or the one pushed.
    pub extent: Signal<In, Extent>,
    pub turn: Signal<In, Bits<6>>,
    pub iova: Signal<In, Bits<64>>,
    pub pushed: Signal<In, WorkEntry>,
    /// A batch from a ring can be granted, now or in any cycle before the next one.
    pub can_fetch: Signal<Out, Bit>,
    /// A push or a token can be granted now.
    pub can_push: Signal<Out, Bit>,
    pub dma: ReadClient,
    pub arrival: Signal<Out, Extent>,
    pub arrives: Signal<Out, Bit>,
    /// The lane that is read.
    pub lane: Signal<In, Bits<4>>,
    /// A cycle later, `found` is the batch that starts at this row, unless it is `too_new`.
    pub sought_row: Signal<In, Bits<6>>,
    pub found: Signal<Out, Queued>,
    pub too_new: Signal<Out, Bit>,
    /// A cycle after `read`, `entry` is that at `place`, and `failed` tells of its ring read.
    pub read: Signal<In, Bit>,
    pub place: Signal<In, Place>,
    pub entry: Signal<Out, WorkEntry>,
    pub failed: Signal<Out, Bit>,
    entries: Ram<Bits<512>, ROWS>,
    batches: Ram<Queued, ROWS>,
    failures: Ram<Bit, ROWS>,
    request: Stage<ReadRequest>,
    unanswered: Fifo<Extent, 64>,
    collided: DataReg<Bit>,
    start: Signal<Local, Bits<16>>,
    sought: Signal<Local, Bits<16>>,
    first_row: Signal<Local, Bits<16>>,
    base: Signal<Local, Bits<16>>,
}

impl Logic for Store {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, entries, batches, failures, request, unanswered);
        dff_setup!(self, clock, collided);
        self.can_fetch.next = self.request.sink.ready.val() && self.unanswered.sink.ready.val();
        self.can_push.next = !self.dma.deposit_valid.val() && !self.dma.done_valid.val();

        self.start.next = (bit_cast::<16, _>(self.extent.val().lane) << 6)
            | bit_cast::<16, _>(self.extent.val().first);
        self.batches.write.next = self.granted.val();
        self.batches.write_address.next = self.start.val();
        self.batches.write_data.next.batch = self.batch.val();
        self.batches.write_data.next.turn = self.turn.val();
        self.first_row.next = self.start.val() + (bit_cast::<16, _>(self.extent.val().lane) << 3);

        self.request.sink.valid.next =
            self.granted.val() && self.batch.val().supply == Supply::Ring;
        self.request.sink.data.next = ZERO.val();
        self.request.sink.data.next.function = self.batch.val().function;
        self.request.sink.data.next.iova = self.iova.val();
        self.request.sink.data.next.length = bit_cast::<13, _>(self.batch.val().count) << 6;
        self.request.sink.data.next.offset = self.first_row.val() << 6;
        self.dma.request.next = self.request.source.data.val();
        self.dma.request_valid.next = self.request.source.valid.val();
        self.request.source.ready.next = self.dma.request_ready.val();
        self.unanswered.sink.valid.next = self.request.sink.valid.val();
        self.unanswered.sink.data.next = self.extent.val();

        self.entries.write.next = self.dma.deposit_valid.val()
            || (self.granted.val() && self.batch.val().supply == Supply::Push);
        self.entries.write_address.next = self.first_row.val();
        self.entries.write_data.next = self.pushed.val().into();
        if self.dma.deposit_valid.val() {
            self.entries.write_address.next = bit_cast::<16, _>(self.dma.deposit.val().row);
            self.entries.write_data.next = self.dma.deposit.val().data;
        }

        self.arrives.next = self.dma.done_valid.val();
        self.arrival.next = self.unanswered.source.data.val();
        self.unanswered.source.ready.next = self.dma.done_valid.val();
        self.failures.write.next = self.dma.done_valid.val();
        self.failures.write_address.next = (bit_cast::<16, _>(self.arrival.val().lane) << 6)
            | bit_cast::<16, _>(self.arrival.val().first);
        self.failures.write_data.next = self.dma.done.val().failed;

        self.sought.next =
            (bit_cast::<16, _>(self.lane.val()) << 6) | bit_cast::<16, _>(self.sought_row.val());
        self.batches.read.next = true;
        self.batches.read_address.next = self.sought.val();
        self.found.next = self.batches.read_data.val();
        self.collided.d.next = self.granted.val() && self.start.val() == self.sought.val();
        self.too_new.next = self.collided.q.val();

        self.base.next =
            (bit_cast::<16, _>(self.lane.val()) << 6) | bit_cast::<16, _>(self.place.val().first);
        self.entries.read.next = self.read.val();
        self.entries.read_address.next = self.base.val()
            + ((bit_cast::<16, _>(self.lane.val()) << 3)
                | bit_cast::<16, _>(self.place.val().skipped));
        self.entry.next = self.entries.read_data.val().into();
        self.failures.read.next = self.read.val();
        self.failures.read_address.next = self.base.val();
        self.failed.next = self.failures.read_data.val();
    }
}
