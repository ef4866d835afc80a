//! The lanes that are passed over for a while.

use crate::prelude::*;
use crate::send::items::Conduct;

/// Keeps a lane from spending the requester's time on anything but packets while others wait.
///
/// A lane that stalls has `balked` until its next packet, and if it is `crowded`, is `stuck` for up to
/// 64 cycles. Those that walk lists of segments are `slow` until the other lanes have had as much
/// time, up to 4,095 cycles.
#[derive(LogicBlock, Default)]
pub struct Rests {
    pub clock: Signal<In, Clock>,
    /// The bit of the lane that `conduct` concerns.
    pub own: Signal<In, Bits<9>>,
    pub conduct: Signal<In, Conduct>,
    /// The lanes that have entries.
    pub stocked: Signal<In, Bits<9>>,
    pub crowded: Signal<In, Bit>,
    pub balked: Signal<Out, Bits<9>>,
    pub stuck: Signal<Out, Bits<9>>,
    pub slow: Signal<Out, Bits<9>>,
    /// What `conduct` said of packets a cycle ago, as it comes late.
    started: Reg<Bit>,
    refused: Reg<Bit>,
    balking: Reg<Bits<9>>,
    stalled: Reg<Bits<9>>,
    rested: Reg<Bits<6>>,
    walkers: Reg<Bits<9>>,
    owed: Reg<Bits<12>>,
    /// A walk has kept a lane waiting that is not slow itself.
    delays: Reg<Bit>,
}

impl Logic for Rests {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, stalled, rested, walkers, owed, delays);
        dff_setup!(self, clock, started, refused, balking);
        self.started.d.next = self.conduct.val().starts;
        self.refused.d.next = self.conduct.val().stalls;
        self.balked.next = self.balking.q.val();
        self.balking.d.next = self.balking.q.val() & self.stocked.val();
        if self.refused.q.val() {
            self.balking.d.next = (self.balking.q.val() | self.own.val()) & self.stocked.val();
        } else if self.started.q.val() {
            self.balking.d.next = self.balking.q.val() & !self.own.val() & self.stocked.val();
        }

        self.stuck.next = self.stalled.q.val();
        self.slow.next = self.walkers.q.val();

        if self.stalled.q.val().any() {
            self.rested.d.next = self.rested.q.val() + 1;
        }
        if self.rested.q.val().all() {
            self.stalled.d.next = 0.into();
        } else if self.conduct.val().stalls && self.crowded.val() {
            self.stalled.d.next = self.stalled.q.val() | self.own.val();
        }

        self.delays.d.next = self.conduct.val().walks
            && (self.stocked.val() & !self.walkers.q.val() & !self.own.val()).any();
        if self.delays.q.val() {
            self.walkers.d.next = self.walkers.q.val() | self.own.val();
            if !self.owed.q.val().all() {
                self.owed.d.next = self.owed.q.val() + 1;
            }
        } else if self.owed.q.val().any() {
            self.owed.d.next = self.owed.q.val() - 1;
        } else {
            self.walkers.d.next = 0.into();
        }
    }
}
