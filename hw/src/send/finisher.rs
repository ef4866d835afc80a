//! Makes the completion of a send entry.

use viaduct_abi::queues::fault;
use viaduct_abi::via::{control, status};

use super::items::Record;
use crate::bundles::*;
use crate::prelude::*;

/// Gives the completion of an entry whose last record retires with `errors`, within the cycle.
#[derive(LogicBlock, Default)]
pub struct Finisher {
    pub vi: Signal<In, Bits<16>>,
    pub owner: Signal<In, Owner>,
    pub unreliable: Signal<In, Bit>,
    pub record: Signal<In, Record>,
    /// The error bits of `Status`.
    pub errors: Signal<In, Bits<9>>,
    /// If it has a fault, the VI can send no more.
    pub completion: Signal<Out, Completion>,
    status: Signal<Local, Bits<20>>,
}

impl Logic for Finisher {
    #[hdl_gen]
    fn update(&mut self) {
        self.status.next = bit_cast::<20, _>(self.errors.val()) | status::DONE.to_bits();
        if self.record.val().operation == control::OP_RDMA_READ.to_bits() {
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
    }
}
