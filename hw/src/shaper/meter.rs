//! Counts each function's bytes.

use crate::bundles::*;
use crate::prelude::*;

/// Takes a passage in every cycle in which the card is shared, and shows it two cycles later.
#[derive(LogicBlock, Default)]
pub(super) struct Meter {
    pub clock: Signal<In, Clock>,
    pub shared: Signal<In, Bit>,
    pub passage: Signal<In, Passage>,
    /// A function, and within the cycle its bytes since reset, which wrap.
    pub subject: Signal<In, Bits<4>>,
    pub total: Signal<Out, Bits<15>>,
    latest: Reg<Passage>,
    /// The same totals twice, for two read ports.
    totals: ZeroedRam<Bits<15>, 9>,
    shown: ZeroedRam<Bits<15>, 9>,
    sum: Signal<Local, Bits<15>>,
}

impl Logic for Meter {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, totals, shown);
        dff_setup!(self, clock, latest);
        if self.shared.val() || self.latest.q.val().valid {
            self.latest.d.next = self.passage.val();
        }
        self.totals.read_address.next = self.latest.q.val().function;
        self.sum.next = self.totals.read_data.val() + bit_cast::<15, _>(self.latest.q.val().bytes);
        self.totals.write.next = self.latest.q.val().valid;
        self.totals.write_address.next = self.latest.q.val().function;
        self.totals.write_data.next = self.sum.val();
        self.shown.write.next = self.latest.q.val().valid;
        self.shown.write_address.next = self.latest.q.val().function;
        self.shown.write_data.next = self.sum.val();
        self.shown.read_address.next = self.subject.val();
        self.total.next = self.shown.read_data.val();
    }
}
