//! Makes sense of a receive entry.

use viaduct_abi::queues::limit;
use viaduct_abi::via::control;

use super::items::Receive;
use crate::bundles::formats::WorkEntry;
use crate::bundles::*;
use crate::prelude::*;

/// Takes what the card needs from a row of a receive ring or of a pool, within the cycle.
#[derive(LogicBlock, Default)]
pub struct Decoder {
    pub row: Signal<In, Row>,
    /// The phase that the entry has if it is posted.
    pub phase: Signal<In, Bit>,
    pub receive: Signal<Out, Receive>,
    /// The number of a pool's buffer.
    pub buffer: Signal<Out, Bits<16>>,
    entry: Signal<Local, WorkEntry>,
}

impl Logic for Decoder {
    #[hdl_gen]
    fn update(&mut self) {
        self.entry.next = self.row.val().data.into();
        self.receive.next.unreadable = self.row.val().failed;
        self.receive.next.posted = self.entry.val().phase == self.phase.val();
        self.receive.next.malformed = self.entry.val().malformed
            || self.entry.val().segments > limit::SEGMENTS.to_bits()
            || self.entry.val().control.get_bits::<2>(0) != control::OP_SEND_RECEIVE.to_bits();
        self.receive.next.descriptor.address = self.entry.val().descriptor;
        self.receive.next.descriptor.handle = self.entry.val().descriptor_handle;
        self.receive.next.count = self.entry.val().segments.get_bits::<8>(0);
        self.receive.next.only = self.entry.val().data.into();
        self.buffer.next = self.entry.val().immediate.get_bits::<16>(0);
    }
}
