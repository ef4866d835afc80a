//! The VIs that wait for a turn.

use crate::prelude::*;
use crate::send::lanes::{PerLane, Rota};

/// A line of VIs for each function. A VI is in one at most, so all are linked through one RAM.
///
/// A turn `begins` with the VI on offer, which later `leaves` its line. No other turn may begin
/// until two cycles after that, and no VI may join in that cycle or the next. A VI can be on offer
/// two cycles after it has joined.
#[derive(LogicBlock, Default)]
pub struct Lines {
    pub clock: Signal<In, Clock>,
    /// The functions whose lanes can take a batch.
    pub room: Signal<In, Bits<9>>,
    /// `first` heads the line of `offered`, whose lane has room.
    pub offers: Signal<Out, Bit>,
    pub offered: Signal<Out, Bits<4>>,
    pub first: Signal<Out, Bits<16>>,
    pub begins: Signal<In, Bit>,
    /// These three concern `vi`, which belongs to `lane` now, whichever line it leaves.
    pub leaves: Signal<In, Bit>,
    pub joins: Signal<In, Bit>,
    pub granted: Signal<In, Bit>,
    pub vi: Signal<In, Bits<16>>,
    pub lane: Signal<In, Bits<4>>,
    /// The function's latest batch was another VI's.
    pub changes: Signal<Out, Bit>,
    /// The functions whose lines hold a VI other than that of their latest batch.
    pub others_wait: Signal<Out, Bits<9>>,
    pub idle: Signal<Out, Bit>,
    /// For each VI, the one behind it.
    links: Ram<Bits<16>>,
    heads: PerLane<Bits<16>, 2>,
    tails: PerLane<Bits<16>, 2>,
    latest_vis: PerLane<Bits<16>>,
    rota: Rota,
    occupied: Reg<Bits<9>>,
    rivalled: Reg<Bits<9>>,
    /// The line of the latest turn.
    served: Reg<Bits<4>>,
    /// Its new head comes from the RAM.
    advancing: Reg<Bit>,
    candidates: Signal<Local, Bits<9>>,
    own: Signal<Local, Bits<9>>,
    others: Signal<Local, Bits<9>>,
    follows: Signal<Local, Bit>,
}

impl Lines {
    pub fn new(vis: usize) -> Self {
        Self {
            links: Ram::new(vis),
            ..Self::default()
        }
    }
}

impl Logic for Lines {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, links, heads, tails, latest_vis, rota);
        dff_setup!(self, clock, occupied, rivalled, served, advancing);
        self.idle.next = !self.occupied.q.val().any();
        self.others_wait.next = self.rivalled.q.val();

        self.candidates.next = self.occupied.q.val() & self.room.val();
        self.rota.candidates.next = self.candidates.val();
        self.rota.latest.next = self.served.q.val();
        self.offered.next = self.rota.choice.val();
        self.offers.next = self.rota.any.val()
            && bit_cast::<1, 9>(self.candidates.val() >> self.offered.val()) == 1;
        self.heads.lane[1].next = self.offered.val();
        self.first.next = self.heads.value[1].val();
        if self.begins.val() {
            self.served.d.next = self.offered.val();
        }

        self.latest_vis.lane[0].next = self.lane.val();
        self.latest_vis.write.next = self.granted.val();
        self.latest_vis.new_value.next = self.vi.val();
        self.changes.next = self.latest_vis.value[0].val() != self.vi.val();

        self.follows.next = bit_cast::<1, 9>(self.occupied.q.val() >> self.lane.val()) == 1;
        self.tails.lane[0].next = self.lane.val();
        self.tails.write.next = self.joins.val();
        self.tails.new_value.next = self.vi.val();
        self.links.write.next = self.joins.val() && self.follows.val();
        self.links.write_address.next = self.tails.value[0].val();
        self.links.write_data.next = self.vi.val();
        self.heads.lane[0].next = self.lane.val();
        self.heads.write.next = self.joins.val() && !self.follows.val();
        self.heads.new_value.next = self.vi.val();
        self.own.next = bits::<9>(1) << self.lane.val();
        if self.joins.val() {
            self.occupied.d.next = self.occupied.q.val() | self.own.val();
            if self.follows.val() || (self.changes.val() && !self.granted.val()) {
                self.rivalled.d.next = self.rivalled.q.val() | self.own.val();
            }
        }

        self.tails.lane[1].next = self.served.q.val();
        self.links.read.next = self.leaves.val();
        self.links.read_address.next = self.vi.val();
        self.advancing.d.next = self.leaves.val();
        self.others.next = !(bits::<9>(1) << self.served.q.val());
        if self.leaves.val() && self.tails.value[1].val() == self.vi.val() {
            self.advancing.d.next = false;
            self.occupied.d.next = self.occupied.q.val() & self.others.val();
            self.rivalled.d.next = self.rivalled.q.val() & self.others.val();
        }
        if self.advancing.q.val() {
            self.heads.lane[0].next = self.served.q.val();
            self.heads.write.next = true;
            self.heads.new_value.next = self.links.read_data.val();
        }
    }
}
