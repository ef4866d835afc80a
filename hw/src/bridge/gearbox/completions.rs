//! RC, from 256 bits to 512.

use super::NarrowIn;
use super::joiner::Joiner;
use crate::bundles::*;
use crate::pcie::Framing;
use crate::prelude::*;

/// Leaves each completion in its place within its half, and lists the starts and ends of both.
///
/// At 256 bits `tuser` gives no place for a start: it is the first segment of 16 bytes that is free.
#[derive(LogicBlock, Default)]
pub(super) struct CompletionWidener {
    pub clock: Signal<In, Clock>,
    pub narrow: NarrowIn<75>,
    pub wide: AxisOut<16, 161>,
    pub idle: Signal<Out, Bit>,
    joiner: Joiner,
    /// A completion has started and not ended.
    open: Reg<Bit>,
    framing: DataReg<Framing>,
    /// Of the half on offer, as if it were the lower.
    arriving: Signal<Local, Framing>,
    stays_open: Signal<Local, Bit>,
    /// Its places, as the upper.
    upper_segments: Signal<Local, Bits<8>>,
    upper_dwords: Signal<Local, Bits<16>>,
}

impl Logic for CompletionWidener {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, joiner);
        dff_setup!(self, clock, open, framing);
        self.idle.next = self.joiner.idle.val();

        self.arriving.next.starts = bit_cast::<4, _>(self.narrow.tuser.val().get_bits::<2>(32));
        self.arriving.next.start_segments = bit_cast::<8, 1>(self.open.q.val().into()) | 4;
        self.arriving.next.ends = bit_cast::<4, _>(self.narrow.tuser.val().get_bits::<1>(34))
            | (bit_cast::<4, _>(self.narrow.tuser.val().get_bits::<1>(38)) << 1);
        self.arriving.next.end_dwords =
            bit_cast::<16, _>(self.narrow.tuser.val().get_bits::<3>(35))
                | (bit_cast::<16, _>(self.narrow.tuser.val().get_bits::<3>(39)) << 4);
        self.upper_segments.next = self.arriving.val().start_segments | 0x0A;
        self.upper_dwords.next = self.arriving.val().end_dwords | 0x88;
        self.stays_open.next =
            self.open.q.val() ^ self.arriving.val().starts.xor() ^ self.arriving.val().ends.xor();

        self.joiner.halves.valid.next = self.narrow.tvalid.val();
        self.joiner.halves.data.next.data = self.narrow.tdata.val();
        self.joiner.halves.data.next.enables = self.narrow.tuser.val().get_bits::<32>(0);
        self.joiner.halves.data.next.discontinued = self.narrow.tuser.val().get_bit(42);
        self.joiner.halves.data.next.closes = !self.stays_open.val();
        self.narrow.tready.next = self.joiner.halves.ready.val();

        if self.joiner.takes_lower.val() {
            self.open.d.next = self.stays_open.val();
            self.framing.d.next = self.arriving.val();
        } else if self.joiner.takes_upper.val() {
            // The upper half's lists follow the lower's. That left a TLP open, so it has one end
            // at most.
            self.open.d.next = self.stays_open.val();
            self.framing.d.next.starts = self.arriving.val().starts;
            self.framing.d.next.start_segments = self.upper_segments.val();
            if self.framing.q.val().starts.get_bit(1) {
                self.framing.d.next.starts = (self.arriving.val().starts << 2) | 3;
                self.framing.d.next.start_segments =
                    (self.upper_segments.val() << 4) | (self.framing.q.val().start_segments & 0x0F);
            } else if self.framing.q.val().starts.get_bit(0) {
                self.framing.d.next.starts = (self.arriving.val().starts << 1) | 1;
                self.framing.d.next.start_segments =
                    (self.upper_segments.val() << 2) | (self.framing.q.val().start_segments & 0x03);
            }
            self.framing.d.next.ends = self.arriving.val().ends;
            self.framing.d.next.end_dwords = self.upper_dwords.val();
            if self.framing.q.val().ends.get_bit(0) {
                self.framing.d.next.ends = (self.arriving.val().ends << 1) | 1;
                self.framing.d.next.end_dwords =
                    (self.upper_dwords.val() << 4) | (self.framing.q.val().end_dwords & 0x0F);
            }
        }

        // A straddled stream makes no use of `tkeep` or `tlast`.
        self.wide.tvalid.next = self.joiner.valid.val();
        self.wide.tdata.next = self.joiner.data.val();
        self.wide.tkeep.next = 0xFFFF.into();
        self.wide.tlast.next = false;
        self.wide.tuser.next = bit_cast::<161, 64>(self.joiner.enables.val())
            | (bit_cast::<161, 32>(self.framing.q.val().into()) << 64)
            | (bit_cast::<161, 1>(self.joiner.discontinued.val().into()) << 96);
        self.joiner.ready.next = self.wide.tready.val();
    }
}
