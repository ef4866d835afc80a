//! Makes the completion of a send entry.

use viaduct_abi::queues::fault;
use viaduct_abi::via::{control, status};

use crate::bundles::*;
use crate::prelude::*;
use crate::send::items::Record;

/// Offers the completion of an entry whose last record retires with `errors`, from the next cycle
/// or once the placer has handed over the entry's data.
#[derive(LogicBlock, Default)]
pub struct Finisher {
    pub clock: Signal<In, Clock>,
    pub vi: Signal<In, Bits<16>>,
    pub owner: Signal<In, Owner>,
    pub unreliable: Signal<In, Bit>,
    pub record: Signal<In, Record>,
    /// The error bits of `Status`.
    pub errors: Signal<In, Bits<9>>,
    /// The entry ends. It counts only with `ready`.
    pub finish: Signal<In, Bit>,
    pub ready: Signal<Out, Bit>,
    /// Within the cycle: the VI can send no more after this record.
    pub fatal: Signal<Out, Bit>,
    pub placer_busy: Signal<In, Bit>,
    pub completions: Source<Completion>,
    offer: Stage<Completion>,
    /// The completion on offer waits for the placer.
    withheld: Reg<Bit>,
    completion: Signal<Local, Completion>,
    status: Signal<Local, Bits<20>>,
}

impl Logic for Finisher {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, offer);
        dff_setup!(self, clock, withheld);
        self.status.next = bit_cast::<20, _>(self.errors.val()) | status::DONE.to_bits();
        if self.record.val().atomic {
            self.status.next = self.status.val() | status::OP_ATOMIC.to_bits();
        } else if self.record.val().operation == control::OP_RDMA_READ.to_bits() {
            self.status.next = self.status.val() | status::OP_RDMA_READ.to_bits();
        } else if self.record.val().operation == control::OP_RDMA_WRITE.to_bits() {
            self.status.next = self.status.val() | status::OP_RDMA_WRITE.to_bits();
        }

        self.completion.next = ZERO.val();
        self.completion.next.vi = self.vi.val();
        self.completion.next.owner = self.owner.val();
        self.completion.next.has_descriptor = !self.record.val().missing;
        self.completion.next.descriptor = self.record.val().descriptor;
        self.completion.next.status = self.status.val();
        if self.record.val().missing {
            self.completion.next.fault = fault::RING.to_bits();
        } else if self.errors.val().any() && !self.unreliable.val() {
            self.completion.next.fault = fault::DESCRIPTOR.to_bits();
        }
        self.fatal.next = self.completion.val().fault.any();
        self.offer.sink.data.next = self.completion.val();
        self.offer.sink.valid.next = self.finish.val();
        self.ready.next = self.offer.sink.ready.val();

        // The placer is never busy with two payloads without a cycle between them.
        self.withheld.d.next =
            self.placer_busy.val() && (self.withheld.q.val() || self.finish.val());
        self.completions.valid.next = self.offer.source.valid.val() && !self.withheld.q.val();
        self.completions.data.next = self.offer.source.data.val();
        self.offer.source.ready.next = self.completions.ready.val() && !self.withheld.q.val();
    }
}
