//! How much a VI has sent in its turn.

use crate::bundles::tuning;
use crate::prelude::*;
use crate::send::lanes::PerLane;

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Turn {
    vi: Bits<16>,
    /// The weight that it has sent, until that reaches the quantum.
    spent: Bits<16>,
}

/// Keeps each lane's turn apart, so that it goes on after the other lanes have had their visits.
#[derive(LogicBlock, Default)]
pub struct Quantum {
    pub clock: Signal<In, Clock>,
    /// An entry of `vi` is on offer from `lane`.
    pub offered: Signal<In, Bit>,
    pub lane: Signal<In, Bits<4>>,
    pub vi: Signal<In, Bits<16>>,
    /// Neither of these two may come in the first cycle of an offer.
    pub sends: Signal<In, Bit>,
    pub gives_way: Signal<In, Bit>,
    pub weight: Signal<In, Bits<15>>,
    /// From the second cycle of an offer, and the second after `sends`.
    pub used_up: Signal<Out, Bit>,
    turns: PerLane<Turn>,
    full: Reg<Bit>,
    same: Signal<Local, Bit>,
}

impl Logic for Quantum {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, turns);
        dff_setup!(self, clock, full);
        self.used_up.next = self.full.q.val();
        self.turns.lane[0].next = self.lane.val();
        self.same.next = self.turns.value[0].val().vi == self.vi.val();
        self.full.d.next =
            self.same.val() && self.turns.value[0].val().spent >= tuning::QUANTUM_BYTES.to_bits();

        self.turns.write.next = (self.offered.val() && !self.same.val())
            || self.gives_way.val()
            || (self.sends.val() && !self.full.q.val());
        self.turns.new_value.next.vi = self.vi.val();
        self.turns.new_value.next.spent = 0.into();
        if self.sends.val() {
            self.turns.new_value.next.spent =
                self.turns.value[0].val().spent + bit_cast::<16, _>(self.weight.val());
        }
    }
}
