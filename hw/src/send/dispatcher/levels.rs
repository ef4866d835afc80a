//! How full each lane is.

use super::store::Place;
use crate::bundles::tuning;
use crate::prelude::*;
use crate::send::items::{Batch, Supply};
use crate::send::lanes::PerLane;

/// The rows of one lane that a ring read fills.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Extent {
    pub lane: Bits<4>,
    pub first: Bits<6>,
    /// The row after its last.
    pub end: Bits<6>,
}

/// The rows that a lane's next batch would start at, and that its latest ring read ends before.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Tail {
    free: Bits<6>,
    fetched: Bits<6>,
    /// Counts the batches that have `changes` set.
    turn: Bits<6>,
}

/// Keeps each lane's 64 rows as a ring, in which batches are granted, arrive and are taken.
///
/// A push or a token behind a ring read arrives with the lane's next read, or with that one if it is
/// the last. Neither may be granted in the cycle of an arrival. The sets of lanes come from
/// registers.
#[derive(LogicBlock, Default)]
pub struct Levels {
    pub clock: Signal<In, Clock>,
    pub batch: Signal<In, Batch>,
    pub granted: Signal<In, Bit>,
    /// The rows that `batch` gets.
    pub extent: Signal<Out, Extent>,
    /// The number of its turn, which consecutive batches of one VI have in common.
    pub turn: Signal<Out, Bits<6>>,
    pub arrival: Signal<In, Extent>,
    pub arrives: Signal<In, Bit>,
    /// The oldest entry of `lane` is taken, and `following` is the one after it.
    pub taken: Signal<In, Bit>,
    pub lane: Signal<In, Bits<4>>,
    pub following: Signal<In, Place>,
    /// The turn of the newest batch of `lane`.
    pub latest_turn: Signal<Out, Bits<6>>,
    /// The lanes whose oldest entry has arrived.
    pub ready: Signal<Out, Bits<9>>,
    /// Those that wait for a ring read.
    pub fetching: Signal<Out, Bits<9>>,
    /// Those that can take a push, a whole batch and a token.
    pub room: Signal<Out, Bits<9>>,
    tails: PerLane<Tail, 3>,
    /// The first row that has not arrived.
    fronts: PerLane<Bits<6>, 2>,
    /// The row at which the oldest batch starts, which is in use until all of that is taken.
    heads: PerLane<Bits<6>, 2>,
    stocked: Reg<Bits<9>>,
    awaiting: Reg<Bits<9>>,
    crowded: Reg<Bits<9>>,
    next_row: Signal<Local, Bits<6>>,
    granted_lane: Signal<Local, Bits<9>>,
    arrived_lane: Signal<Local, Bits<9>>,
    other_lanes: Signal<Local, Bits<9>>,
    used_after_grant: Signal<Local, Bits<6>>,
    used_after_taking: Signal<Local, Bits<6>>,
    still_stocked: Signal<Local, Bits<9>>,
    still_awaiting: Signal<Local, Bits<9>>,
    still_crowded: Signal<Local, Bits<9>>,
}

impl Logic for Levels {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, tails, fronts, heads);
        dff_setup!(self, clock, stocked, awaiting, crowded);
        self.ready.next = self.stocked.q.val();
        self.fetching.next = self.awaiting.q.val();
        self.room.next = !self.crowded.q.val();

        self.heads.lane[0].next = self.lane.val();
        self.heads.write.next = self.taken.val();
        self.heads.new_value.next = self.following.val().first;
        self.next_row.next =
            self.following.val().first + bit_cast::<6, _>(self.following.val().skipped);
        self.fronts.lane[1].next = self.lane.val();
        self.tails.lane[2].next = self.lane.val();
        self.latest_turn.next = self.tails.value[2].val().turn;
        self.other_lanes.next = !(bits::<9>(1) << self.lane.val());
        self.used_after_taking.next = self.tails.value[2].val().free - self.following.val().first;
        self.still_stocked.next = self.stocked.q.val();
        self.still_crowded.next = self.crowded.q.val();
        if self.taken.val() && self.fronts.value[1].val() == self.next_row.val() {
            self.still_stocked.next = self.stocked.q.val() & self.other_lanes.val();
        }
        if self.taken.val() && self.used_after_taking.val() < tuning::LANE_ENTRIES.to_bits() {
            self.still_crowded.next = self.crowded.q.val() & self.other_lanes.val();
        }
        self.stocked.d.next = self.still_stocked.val();
        self.crowded.d.next = self.still_crowded.val();

        self.tails.lane[0].next = self.batch.val().function;
        self.heads.lane[1].next = self.batch.val().function;
        self.extent.next.lane = self.batch.val().function;
        self.extent.next.first = self.tails.value[0].val().free;
        self.extent.next.end =
            self.tails.value[0].val().free + bit_cast::<6, _>(self.batch.val().count);
        self.turn.next = self.tails.value[0].val().turn;
        if self.batch.val().changes {
            self.turn.next = self.tails.value[0].val().turn + 1;
        }
        self.tails.write.next = self.granted.val();
        self.tails.new_value.next.turn = self.turn.val();
        self.tails.new_value.next.free = self.extent.val().end;
        self.tails.new_value.next.fetched = self.tails.value[0].val().fetched;
        if self.batch.val().supply == Supply::Ring {
            self.tails.new_value.next.fetched = self.extent.val().end;
        }

        self.tails.lane[1].next = self.arrival.val().lane;
        self.arrived_lane.next = bits::<9>(1) << self.arrival.val().lane;
        self.fronts.lane[0].next = self.batch.val().function;
        self.fronts.write.next = self.arrives.val();
        self.fronts.new_value.next = self.extent.val().end;
        self.still_awaiting.next = self.awaiting.q.val();
        if self.arrives.val() {
            self.fronts.lane[0].next = self.arrival.val().lane;
            self.fronts.new_value.next = self.arrival.val().end;
            self.stocked.d.next = self.still_stocked.val() | self.arrived_lane.val();
            if self.arrival.val().end == self.tails.value[1].val().fetched {
                self.fronts.new_value.next = self.tails.value[1].val().free;
                self.still_awaiting.next = self.awaiting.q.val() & !self.arrived_lane.val();
            }
        }
        self.awaiting.d.next = self.still_awaiting.val();

        self.granted_lane.next = bits::<9>(1) << self.batch.val().function;
        self.used_after_grant.next = self.extent.val().end - self.heads.value[1].val();
        if self.granted.val() {
            if self.used_after_grant.val() >= tuning::LANE_ENTRIES.to_bits() {
                self.crowded.d.next = self.still_crowded.val() | self.granted_lane.val();
            }
            if self.batch.val().supply == Supply::Ring {
                self.awaiting.d.next = self.still_awaiting.val() | self.granted_lane.val();
            } else if !(self.awaiting.q.val() & self.granted_lane.val()).any() {
                self.fronts.write.next = true;
                self.stocked.d.next = self.still_stocked.val() | self.granted_lane.val();
            }
        }
    }
}
