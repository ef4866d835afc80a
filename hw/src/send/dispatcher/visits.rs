//! Decides which lane the requester works for.

use super::rests::Rests;
use crate::bundles::tuning;
use crate::prelude::*;
use crate::send::items::{Conduct, Visit};
use crate::send::lanes::Rota;

/// Visits the lanes that can send in turn, each for `VISIT_CYCLES` or at least one entry or packet.
///
/// A lane that was empty goes first, after the packet under way. But no two visits in a row are
/// out of turn, so such lanes starve no other. The latest lane stays chosen while no other can send,
/// and so a function that has the card to itself loses no cycle.
#[derive(LogicBlock, Default)]
pub struct Visits {
    pub clock: Signal<In, Clock>,
    /// The lanes whose oldest entry has arrived, those that wait for a ring read, and the one that
    /// has a token.
    pub stocked: Signal<In, Bits<9>>,
    pub fetching: Signal<In, Bits<9>>,
    pub flushing: Signal<In, Bits<9>>,
    pub held: Signal<In, Bits<9>>,
    pub cut: Signal<In, Bits<9>>,
    pub has_records: Signal<In, Bits<9>>,
    pub conduct: Signal<In, Conduct>,
    /// An entry is on offer, so the lane must stay.
    pub offering: Signal<In, Bit>,
    /// Another lane is chosen from the next cycle on.
    pub moves: Signal<Out, Bit>,
    /// The chosen one's oldest entry may be offered.
    pub may_offer: Signal<Out, Bit>,
    pub visit: Signal<Out, Visit>,
    /// The bit of `visit.lane`.
    pub own: Signal<Out, Bits<9>>,
    /// The lanes that are expected to start a packet at their next visit.
    pub wants: Signal<Out, Bits<9>>,
    /// Some lane has stalled, and is passed over for now.
    pub resting: Signal<Out, Bit>,
    rests: Rests,
    rota: Rota,
    current: Reg<Visit>,
    /// The lanes that get no visit, even with entries.
    closed: Reg<Bits<9>>,
    /// Those that have had none since they were empty.
    newcomers: Reg<Bits<9>>,
    wanting: Reg<Bits<9>>,
    /// Those from which the next is chosen.
    rivals: Reg<Bits<9>>,
    /// The rivals, the rota's choice and this visit are out of turn.
    rivals_jump: Reg<Bit>,
    choice_jumps: Reg<Bit>,
    jumped: Reg<Bit>,
    /// The lane of the latest visit that was in turn.
    in_turn: Reg<Bits<4>>,
    /// The cycles since this visit's first offer, up to its length.
    elapsed: Reg<Bits<6>>,
    barred: Signal<Local, Bits<9>>,
    others: Signal<Local, Bits<9>>,
    open: Signal<Local, Bits<9>>,
    prompt: Signal<Local, Bits<9>>,
    urgent: Signal<Local, Bits<9>>,
    is_open: Signal<Local, Bit>,
    expired: Signal<Local, Bit>,
}

impl Logic for Visits {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, rests, rota);
        dff_setup!(self, clock, current, closed, newcomers, wanting, rivals);
        dff_setup!(
            self,
            clock,
            rivals_jump,
            choice_jumps,
            jumped,
            in_turn,
            elapsed
        );
        self.visit.next = self.current.q.val();
        self.wants.next = self.wanting.q.val();
        self.own.next = bits::<9>(1) << self.current.q.val().lane;
        self.others.next = !self.own.val();
        self.rests.own.next = self.own.val();
        self.rests.conduct.next = self.conduct.val();
        self.rests.crowded.next = self.current.q.val().crowded;
        self.rests.stocked.next = self.stocked.val();
        self.resting.next = self.rests.stuck.val().any();

        self.barred.next = (self.held.val() & !self.cut.val()) | !self.has_records.val();
        self.closed.d.next = (self.barred.val() | self.rests.stuck.val()) & !self.flushing.val();
        self.wanting.d.next = self.stocked.val()
            & self.has_records.val()
            & !(self.cut.val() | self.rests.balked.val() | self.rests.slow.val());
        self.newcomers.d.next =
            self.newcomers.q.val() | !(self.stocked.val() | self.fetching.val());
        if self.offering.val() {
            self.newcomers.d.next = (self.newcomers.q.val()
                | !(self.stocked.val() | self.fetching.val()))
                & self.others.val();
        }

        self.open.next = self.stocked.val() & !self.closed.q.val();
        self.prompt.next = self.open.val() & !self.rests.slow.val();
        self.urgent.next = self.prompt.val() & self.newcomers.q.val() & self.others.val();
        self.rivals_jump.d.next = false;
        if self.urgent.val().any() && !self.jumped.q.val() {
            self.rivals.d.next = self.urgent.val();
            self.rivals_jump.d.next = true;
        } else if self.prompt.val().any() {
            self.rivals.d.next = self.prompt.val() & self.others.val();
        } else {
            self.rivals.d.next = self.open.val() & self.others.val();
        }
        self.rota.candidates.next = self.rivals.q.val();
        self.rota.latest.next = self.in_turn.q.val();
        self.choice_jumps.d.next = self.rivals_jump.q.val();

        self.expired.next = self.elapsed.q.val() == tuning::VISIT_CYCLES.to_bits();
        if (self.offering.val() || self.elapsed.q.val().any()) && !self.expired.val() {
            self.elapsed.d.next = self.elapsed.q.val() + 1;
        }
        self.current.d.next.barred = (self.barred.val() & self.own.val()).any();
        self.current.d.next.flushing = (self.flushing.val() & self.own.val()).any();
        self.current.d.next.crowded = (self.stocked.val() & self.others.val()).any();
        // A cut function's entry fails when it is next offered.
        self.current.d.next.over = self.elapsed.q.val().any()
            && ((self.rota.any.val() && (self.expired.val() || self.choice_jumps.q.val()))
                || (self.cut.val() & self.own.val()).any());

        self.is_open.next = bit_cast::<1, 9>(self.open.val() >> self.current.q.val().lane) == 1;
        self.may_offer.next = !self.offering.val()
            && self.is_open.val()
            && !(self.current.q.val().over && self.rota.any.val());
        self.moves.next = !self.offering.val()
            && self.rota.any.val()
            && self.rota.choice.val() != self.current.q.val().lane
            && (self.current.q.val().over || !self.is_open.val());
        if self.moves.val() {
            self.current.d.next.lane = self.rota.choice.val();
            self.current.d.next.over = false;
            self.elapsed.d.next = 0.into();
            self.jumped.d.next = self.choice_jumps.q.val();
            if !self.choice_jumps.q.val() {
                self.in_turn.d.next = self.rota.choice.val();
            }
        }
    }
}
