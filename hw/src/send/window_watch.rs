//! Follows the requester, to tell the stall counters when sends wait for the peer.

use super::items::Step;
use crate::prelude::*;

/// Turns the requester's single steps into levels, two cycles later. It acts on nothing.
#[derive(LogicBlock, Default)]
pub struct WindowWatch {
    pub clock: Signal<In, Clock>,
    pub step: Signal<In, Step>,
    /// The requester has an entry, or is about to get one.
    pub has_work: Signal<In, Bit>,
    /// The next packet is held back, or the latest one was. A stream that ACKs let through one
    /// packet at a time is so limited by its window throughout, and not only between packets.
    pub closed: Signal<Out, Bit>,
    /// Some VI is parked.
    pub parked: Signal<Out, Bit>,
    latest: Reg<Step>,
    had_work: Reg<Bit>,
    next_held: Reg<Bit>,
    latest_held: Reg<Bit>,
    parked_vis: Reg<Bits<17>>,
}

impl Logic for WindowWatch {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, latest, had_work, next_held, latest_held);
        dff_setup!(self, clock, parked_vis);
        self.latest.d.next = self.step.val();
        self.had_work.d.next = self.has_work.val();
        self.closed.next = self.next_held.q.val() || self.latest_held.q.val();
        self.parked.next = self.parked_vis.q.val().any();

        if !self.had_work.q.val() {
            self.next_held.d.next = false;
            self.latest_held.d.next = false;
        } else if self.latest.q.val().starts {
            self.next_held.d.next = false;
            self.latest_held.d.next = self.next_held.q.val();
        } else if self.latest.q.val().blocked {
            self.next_held.d.next = true;
        }

        if self.latest.q.val().parks {
            self.parked_vis.d.next = self.parked_vis.q.val() + 1;
        } else if self.latest.q.val().unparks {
            self.parked_vis.d.next = self.parked_vis.q.val() - 1;
        }
    }
}
