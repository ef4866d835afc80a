//! Checks the form of a send entry.

use viaduct_abi::queues::limit;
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
}

impl Logic for Inspector {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, malformed, wrong_length);
        self.operation.next = self.entry.val().control & control::OP_MASK.to_bits();
        self.reserved_bits.next = self.entry.val().control & control::RESERVED.to_bits();
        self.segment.next = self.entry.val().data.into();

        self.malformed.d.next = self.entry.val().malformed
            || self.reserved_bits.val().any()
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

        self.errors.next = 0.into();
        if self.malformed.q.val() {
            self.errors.next = status::FORMAT_ERROR.to_bits();
        } else if self.wrong_length.q.val() {
            self.errors.next = status::LENGTH_ERROR.to_bits();
        }
    }
}
