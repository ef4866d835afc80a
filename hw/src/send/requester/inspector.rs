//! Checks the form of a send entry.

use viaduct_abi::queues::{atomic, limit};
use viaduct_abi::via::{control, status};

use crate::bundles::formats::{DataSegment, WorkEntry};
use crate::prelude::*;

/// Gives the `Status` errors that an entry shows by itself, a cycle after it is presented.
#[derive(LogicBlock, Default)]
pub struct Inspector {
    pub clock: Signal<In, Clock>,
    pub entry: Signal<In, WorkEntry>,
    /// It is for the raw frame queue.
    pub raw: Signal<In, Bit>,
    pub unreliable: Signal<In, Bit>,
    pub max_transfer: Signal<In, Bits<25>>,
    pub errors: Signal<Out, Bits<9>>,
    malformed: DataReg<Bit>,
    wrong_length: DataReg<Bit>,
    operation: Signal<Local, Bits<16>>,
    reserved_bits: Signal<Local, Bits<16>>,
    segment: Signal<Local, DataSegment>,
    immediate: Signal<Local, Bits<16>>,
    bad_atomic: Signal<Local, Bit>,
}

impl Logic for Inspector {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, malformed, wrong_length);
        self.operation.next = self.entry.val().control & control::OP_MASK.to_bits();
        self.reserved_bits.next = self.entry.val().control & control::RESERVED.to_bits();
        self.segment.next = self.entry.val().data.into();
        self.immediate.next = self.entry.val().control & control::IMMEDIATE.to_bits();
        // Only the peer judges the target's alignment.
        self.bad_atomic.next = self.unreliable.val()
            || (self.entry.val().atomic != atomic::FETCH_ADD.to_bits::<2>()
                && self.entry.val().atomic != atomic::COMPARE_SWAP.to_bits::<2>())
            || self.operation.val() != control::OP_SEND_RECEIVE.to_bits()
            || self.immediate.val().any()
            || self.entry.val().result_address.get_bits::<3>(0).any();

        self.malformed.d.next = self.entry.val().malformed
            || self.reserved_bits.val().any()
            || (self.entry.val().atomic.any() && self.bad_atomic.val())
            || self.operation.val() == control::OP_RESERVED.to_bits()
            || self.entry.val().segments > limit::SEGMENTS.to_bits()
            || (self.raw.val() && self.operation.val() != control::OP_SEND_RECEIVE.to_bits())
            || (self.unreliable.val() && self.operation.val() == control::OP_RDMA_READ.to_bits())
            || (self.entry.val().inline
                && (self.raw.val()
                    || self.operation.val() == control::OP_RDMA_READ.to_bits()
                    || self.entry.val().length > limit::INLINE_BYTES.to_bits()));
        // The walker adds up listed segments.
        self.wrong_length.d.next = self.entry.val().length
            > bit_cast::<32, _>(self.max_transfer.val())
            || (self.raw.val() && self.entry.val().length > limit::RAW_SEND_BYTES.to_bits())
            || (!self.entry.val().inline
                && self.entry.val().segments < 2
                && self.entry.val().length != self.segment.val().length);
        if self.entry.val().atomic.any() {
            self.wrong_length.d.next = false;
        }

        self.errors.next = 0.into();
        if self.malformed.q.val() {
            self.errors.next = status::FORMAT_ERROR.to_bits();
        } else if self.wrong_length.q.val() {
            self.errors.next = status::LENGTH_ERROR.to_bits();
        }
    }
}
