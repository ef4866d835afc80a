//! Tells whether the functions that may send keep the link busy.

use crate::bundles::*;
use crate::prelude::*;

/// Counts the bytes by which the grants have fallen behind 100 Gb/s since the buffer was last full.
///
/// A slower link keeps its buffer full, and so needs no rate of its own.
#[derive(LogicBlock, Default)]
pub(super) struct Slack {
    pub clock: Signal<In, Clock>,
    pub shared: Signal<In, Bit>,
    pub granted: Signal<In, Passage>,
    pub refused: Signal<In, Bit>,
    /// The buffer has refused packets for four cycles. It takes fewer to turn to the other engine.
    pub full: Signal<Out, Bit>,
    /// A pulse for every 4 KiB that the link could have carried besides.
    pub underfed: Signal<Out, Bit>,
    refusals: Reg<Bits<4>>,
    latest_bytes: Reg<Bits<13>>,
    /// Signed.
    missed_bytes: Reg<Bits<14>>,
}

impl Logic for Slack {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, refusals, latest_bytes, missed_bytes);
        self.full.next = self.refusals.q.val() == 15;
        self.underfed.next = self.missed_bytes.q.val().get_bits::<2>(12) == 1;
        if self.shared.val() {
            self.refusals.d.next =
                (self.refusals.q.val() << 1) | bit_cast::<4, 1>(self.refused.val().into());
            self.latest_bytes.d.next = 0.into();
            if self.granted.val().valid {
                self.latest_bytes.d.next = self.granted.val().bytes;
            }
            self.missed_bytes.d.next =
                self.missed_bytes.q.val() + 51 - bit_cast::<14, _>(self.latest_bytes.q.val());
            if self.full.val() || self.missed_bytes.q.val().get_bits::<2>(12).any() {
                self.missed_bytes.d.next = 0.into();
            }
        }
    }
}
