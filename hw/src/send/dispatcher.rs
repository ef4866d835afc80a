//! Pairs the scheduler's batches with their entries as those arrive.

use viaduct_abi::queues::limit;

use super::items::{Batch, Supply, Work};
use crate::bundles::formats::WorkEntry;
use crate::bundles::*;
use crate::prelude::*;

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Queued {
    batch: Batch,
    /// It is a token, or belongs to another VI than the batch before it.
    changes: Bit,
}

/// Gives the requester one entry at a time, in the order granted, and at most one in two cycles.
#[derive(LogicBlock, Default)]
pub struct Dispatcher {
    pub clock: Signal<In, Clock>,
    pub batch: Signal<In, Batch>,
    pub batch_valid: Signal<In, Bit>,
    pub room: Signal<Out, Bit>,
    pub rows: Sink<Row>,
    pub pushes: Sink<WorkEntry>,
    pub work: Source<Work>,
    /// An entry of `coming_vi` will be on offer in the next cycle, and none is now.
    pub coming: Signal<Out, Bit>,
    pub coming_vi: Signal<Out, Bits<16>>,
    /// The scheduler has another VI in its line.
    pub others_wait: Signal<In, Bit>,
    /// Another VI, or a token, waits behind the entry on offer.
    pub contended: Signal<Out, Bit>,
    pub pushes_used: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    batches: Fifo<Queued, 64>,
    offer: Stage<Work>,
    latest_vi: Reg<Bits<16>>,
    /// The batches that have `changes` set and have not begun.
    changes: Tally,
    /// The entries of the oldest batch that have been offered.
    offered: Reg<Bits<4>>,
    contention: Reg<Bit>,
    oldest: Signal<Local, Batch>,
    entry: Signal<Local, WorkEntry>,
    offered_after: Signal<Local, Bits<4>>,
    can_offer: Signal<Local, Bit>,
    offering: Signal<Local, Bit>,
    change: Signal<Local, Bit>,
}

impl Logic for Dispatcher {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, batches, offer, changes);
        dff_setup!(self, clock, latest_vi, offered, contention);
        Source::<Work>::link(&mut self.work, &mut self.offer.source);
        self.room.next = self.batches.count.val() < 60;
        self.contended.next = self.contention.q.val();
        self.contention.d.next = self.others_wait.val() || self.changes.any.val();
        self.idle.next = self.batches.count.val() == 0 && self.offer.sink.ready.val();

        self.batches.sink.valid.next = self.batch_valid.val();
        self.batches.sink.data.next.batch = self.batch.val();
        self.change.next = self.batch.val().supply == Supply::Token
            || self.batch.val().vi != self.latest_vi.q.val();
        self.batches.sink.data.next.changes = self.change.val();
        if self.batch_valid.val() {
            self.latest_vi.d.next = self.batch.val().vi;
        }

        self.oldest.next = self.batches.source.data.val().batch;
        self.can_offer.next = self.batches.source.valid.val() && self.offer.sink.ready.val();
        self.rows.ready.next = self.can_offer.val() && self.oldest.val().supply == Supply::Ring;
        self.pushes.ready.next = self.can_offer.val() && self.oldest.val().supply == Supply::Push;
        self.pushes_used.next = self.pushes.ready.val();
        // A pushed entry is on offer before its batch is.
        self.offering.next = self.can_offer.val()
            && (self.oldest.val().supply != Supply::Ring || self.rows.valid.val());

        self.coming.next = self.offering.val();
        self.coming_vi.next = self.oldest.val().vi;
        self.offer.sink.valid.next = self.offering.val();
        self.offer.sink.data.next.token = self.oldest.val().supply == Supply::Token;
        self.offer.sink.data.next.vi = self.oldest.val().vi;
        self.offer.sink.data.next.index =
            self.oldest.val().index + bit_cast::<16, _>(self.offered.q.val());
        self.entry.next = self.rows.data.val().data.into();
        if self.oldest.val().supply == Supply::Push {
            self.entry.next = self.pushes.data.val();
        }
        self.offer.sink.data.next.entry = self.entry.val();
        // The later stages size an atomic as a Read into one segment.
        if self.entry.val().atomic.any() {
            self.offer.sink.data.next.entry.inline = false;
            self.offer.sink.data.next.entry.segments = 1.into();
            self.offer.sink.data.next.entry.length = limit::ATOMIC_BYTES.to_bits();
        }
        self.offer.sink.data.next.missing = self.entry.val().phase != self.oldest.val().phase
            || (self.oldest.val().supply == Supply::Ring && self.rows.data.val().failed);

        self.offered_after.next = self.offered.q.val() + 1;
        self.batches.source.ready.next =
            self.offering.val() && self.offered_after.val() == self.oldest.val().count;
        if self.offering.val() {
            self.offered.d.next = self.offered_after.val();
            if self.offered_after.val() == self.oldest.val().count {
                self.offered.d.next = 0.into();
            }
        }

        self.changes.begins.next = self.change.val() && self.batch_valid.val();
        self.changes.ends.next = self.offering.val()
            && self.offered.q.val() == 0
            && self.batches.source.data.val().changes;
    }
}
