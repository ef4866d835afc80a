//! How many records each function has.

use crate::bundles::tuning;
use crate::prelude::*;
use crate::send::lanes::PerLane;

/// Counts one record in a cycle. The outputs follow two cycles later.
#[derive(LogicBlock, Default)]
pub struct Holdings {
    pub clock: Signal<In, Clock>,
    pub holder: Signal<In, Bits<4>>,
    /// At most one of these two is set.
    pub takes: Signal<In, Bit>,
    pub frees: Signal<In, Bit>,
    /// The functions that have used up their reserves.
    pub beyond_reserve: Signal<Out, Bits<9>>,
    /// Within the cycle, `count` is that of `asker`.
    pub asker: Signal<In, Bits<4>>,
    pub count: Signal<Out, Bits<11>>,
    counts: PerLane<Bits<11>, 2>,
    owner: DataReg<Bits<4>>,
    took: Reg<Bit>,
    freed: Reg<Bit>,
    beyond: Reg<Bits<9>>,
    own: Signal<Local, Bits<9>>,
}

impl Logic for Holdings {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, counts);
        dff_setup!(self, clock, owner, took, freed, beyond);
        self.owner.d.next = self.holder.val();
        self.took.d.next = self.takes.val();
        self.freed.d.next = self.frees.val();
        self.beyond_reserve.next = self.beyond.q.val();
        self.counts.lane[1].next = self.asker.val();
        self.count.next = self.counts.value[1].val();

        self.counts.lane[0].next = self.owner.q.val();
        self.counts.write.next = self.took.q.val() || self.freed.q.val();
        self.counts.new_value.next = self.counts.value[0].val() + 1;
        if self.freed.q.val() {
            self.counts.new_value.next = self.counts.value[0].val() - 1;
        }
        self.own.next = bits::<9>(1) << self.owner.q.val();
        // A record taken at the reserve passes it, and one freed there leaves room.
        if self.counts.value[0].val() == tuning::RESERVED_RECORDS.to_bits() {
            if self.took.q.val() {
                self.beyond.d.next = self.beyond.q.val() | self.own.val();
            } else if self.freed.q.val() {
                self.beyond.d.next = self.beyond.q.val() & !self.own.val();
            }
        }
    }
}
