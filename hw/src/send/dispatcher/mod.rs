//! Keeps the entries of the scheduler's batches in a lane for each function, and hands them out.

mod levels;
mod rests;
mod store;
mod visits;

use viaduct_abi::queues::limit;

use self::levels::Levels;
use self::store::{Place, Store};
use self::visits::Visits;
use super::items::{Batch, Conduct, Supply, Visit, Work};
use super::lanes::PerLane;
use crate::bundles::formats::WorkEntry;
use crate::bundles::*;
use crate::prelude::*;

/// Gives the requester one entry at a time, each lane's in the order granted.
///
/// An entry stays in its lane until it is taken, so the requester can give it back between two
/// packets. The next is announced in the cycle after that, or two later if it is another lane's. An
/// idle lane's entry is announced two cycles after its push, or one after its ring read.
#[derive(LogicBlock, Default)]
pub struct Dispatcher {
    pub clock: Signal<In, Clock>,
    pub batch: Signal<In, Batch>,
    pub batch_valid: Signal<In, Bit>,
    /// With `batch`: where its entries lie in the ring, or the one that was pushed.
    pub iova: Signal<In, Bits<64>>,
    pub pushed: Signal<In, WorkEntry>,
    /// The lanes that can take a batch, and those of them in which no push waits. A token always fits.
    pub room: Signal<Out, Bits<9>>,
    pub push_room: Signal<Out, Bits<9>>,
    /// These two are those of the [`Store`].
    pub can_fetch: Signal<Out, Bit>,
    pub can_push: Signal<Out, Bit>,
    pub dma: ReadClient,
    /// Its `entry` and `missing` hold only from the second cycle of an offer, and it cannot be taken
    /// before that.
    pub work: Source<Work>,
    /// An entry of `coming_vi` will be on offer in the next cycle, and none is now.
    pub coming: Signal<Out, Bit>,
    pub coming_vi: Signal<Out, Bits<16>>,
    /// The functions that have another VI in the scheduler's line.
    pub others_wait: Signal<In, Bits<9>>,
    /// Another VI, or a token, waits behind the entry on offer.
    pub contended: Signal<Out, Bit>,
    /// These seven are those of the [`Visits`].
    pub held: Signal<In, Bits<9>>,
    pub cut: Signal<In, Bits<9>>,
    pub has_records: Signal<In, Bits<9>>,
    pub conduct: Signal<In, Conduct>,
    pub visit: Signal<Out, Visit>,
    pub wants: Signal<Out, Bits<9>>,
    pub resting: Signal<Out, Bit>,
    pub pushes_used: Signal<Out, Bit>,
    /// The entry that is coming is from a ring.
    pub unloads: Signal<Out, Bit>,
    /// All entries are still being read from their rings.
    pub starved: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    levels: Levels,
    store: Store,
    visits: Visits,
    /// Of each lane's oldest entry.
    places: PerLane<Place>,
    /// The lanes in which a push has yet to be offered, and the one with a token.
    pushes: Reg<Bits<9>>,
    tokens: Reg<Bits<9>>,
    /// The store has looked up another batch than that of the chosen lane's oldest entry.
    astray: Reg<Bit>,
    offering: Reg<Bit>,
    /// The offer's entry comes from the store in this cycle.
    loading: Reg<Bit>,
    offer: DataReg<Work>,
    /// What the offer's batch says of it.
    fetched: DataReg<Bit>,
    phase: DataReg<Bit>,
    turn: DataReg<Bits<6>>,
    /// The entry behind the offer.
    following: DataReg<Place>,
    contention: Reg<Bit>,
    place: Signal<Local, Place>,
    oldest: Signal<Local, Batch>,
    offered_after: Signal<Local, Bits<4>>,
    taken: Signal<Local, Bit>,
    granted_lane: Signal<Local, Bits<9>>,
    pushes_left: Signal<Local, Bits<9>>,
}

impl Logic for Dispatcher {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, levels, store, visits, places);
        dff_setup!(self, clock, pushes, tokens, astray, offering, loading);
        dff_setup!(
            self, clock, offer, fetched, phase, turn, following, contention
        );
        ReadClient::link(&mut self.dma, &mut self.store.dma);
        self.room.next = self.levels.room.val();
        self.push_room.next = self.levels.room.val() & !self.pushes.q.val();
        self.can_fetch.next = self.store.can_fetch.val();
        self.can_push.next = self.store.can_push.val();
        self.starved.next = self.levels.fetching.val().any() && !self.levels.ready.val().any();
        self.idle.next = !(self.levels.fetching.val() | self.levels.ready.val()).any();

        self.levels.batch.next = self.batch.val();
        self.levels.granted.next = self.batch_valid.val();
        self.levels.arrival.next = self.store.arrival.val();
        self.levels.arrives.next = self.store.arrives.val();
        self.store.batch.next = self.batch.val();
        self.store.granted.next = self.batch_valid.val();
        self.store.extent.next = self.levels.extent.val();
        self.store.turn.next = self.levels.turn.val();
        self.store.iova.next = self.iova.val();
        self.store.pushed.next = self.pushed.val();

        self.visits.stocked.next = self.levels.ready.val();
        self.visits.fetching.next = self.levels.fetching.val();
        self.visits.flushing.next = self.tokens.q.val();
        self.visits.held.next = self.held.val();
        self.visits.cut.next = self.cut.val();
        self.visits.has_records.next = self.has_records.val();
        self.visits.conduct.next = self.conduct.val();
        self.visits.offering.next = self.offering.q.val();
        self.visit.next = self.visits.visit.val();
        self.wants.next = self.visits.wants.val();
        self.resting.next = self.visits.resting.val();

        // During an offer the store looks ahead, as if that were sure to be taken.
        self.places.lane[0].next = self.visit.val().lane;
        self.place.next = self.places.value[0].val();
        self.store.lane.next = self.visit.val().lane;
        self.store.place.next = self.place.val();
        self.store.sought_row.next = self.place.val().first;
        if self.offering.q.val() {
            self.store.sought_row.next = self.following.q.val().first;
        }
        self.taken.next = self.offering.q.val() && self.work.ready.val();
        self.astray.d.next =
            self.visits.moves.val() || (self.offering.q.val() && !self.work.ready.val());

        self.oldest.next = self.store.found.val().batch;
        self.coming.next =
            self.visits.may_offer.val() && !self.astray.q.val() && !self.store.too_new.val();
        self.coming_vi.next = self.oldest.val().vi;
        self.unloads.next = self.coming.val() && self.oldest.val().supply == Supply::Ring;
        self.store.read.next = self.coming.val();
        self.loading.d.next = self.coming.val();
        self.offered_after.next = bit_cast::<4, _>(self.place.val().skipped) + 1;
        if self.coming.val() {
            self.offering.d.next = true;
            self.offer.d.next.token = self.oldest.val().supply == Supply::Token;
            self.offer.d.next.vi = self.oldest.val().vi;
            self.offer.d.next.index =
                self.oldest.val().index + bit_cast::<16, _>(self.place.val().skipped);
            self.fetched.d.next = self.oldest.val().supply == Supply::Ring;
            self.phase.d.next = self.oldest.val().phase;
            self.turn.d.next = self.store.found.val().turn;
            self.following.d.next.first = self.place.val().first;
            self.following.d.next.skipped = self.offered_after.val().get_bits::<3>(0);
            if self.offered_after.val() == self.oldest.val().count {
                self.following.d.next.first =
                    self.place.val().first + bit_cast::<6, _>(self.offered_after.val());
                self.following.d.next.skipped = 0.into();
            }
        } else if self.work.ready.val() || self.conduct.val().yields {
            self.offering.d.next = false;
        }
        if self.loading.q.val() {
            self.offer.d.next.entry = self.store.entry.val();
            // The later stages size an atomic as a Read into one segment.
            if self.store.entry.val().atomic.any() {
                self.offer.d.next.entry.inline = false;
                self.offer.d.next.entry.segments = 1.into();
                self.offer.d.next.entry.length = limit::ATOMIC_BYTES.to_bits();
            }
            self.offer.d.next.missing = self.store.entry.val().phase != self.phase.q.val()
                || (self.fetched.q.val() && self.store.failed.val())
                || (self.cut.val() & self.visits.own.val()).any();
        }
        self.work.valid.next = self.offering.q.val();
        self.work.data.next = self.offer.q.val();
        self.contended.next = self.contention.q.val();
        self.contention.d.next = (self.others_wait.val() & self.visits.own.val()).any()
            || self.levels.latest_turn.val() != self.turn.q.val();

        self.places.write.next = self.taken.val();
        self.places.new_value.next = self.following.q.val();
        self.levels.taken.next = self.taken.val();
        self.levels.lane.next = self.visit.val().lane;
        self.levels.following.next = self.following.q.val();

        self.granted_lane.next = bits::<9>(1) << self.batch.val().function;
        self.pushes_used.next = self.batch_valid.val() && self.batch.val().supply == Supply::Push;
        self.pushes_left.next = self.pushes.q.val();
        if self.coming.val() && self.oldest.val().supply == Supply::Push {
            self.pushes_left.next = self.pushes.q.val() & !self.visits.own.val();
        }
        self.pushes.d.next = self.pushes_left.val();
        if self.pushes_used.val() {
            self.pushes.d.next = self.pushes_left.val() | self.granted_lane.val();
        }
        if self.batch_valid.val() && self.batch.val().supply == Supply::Token {
            self.tokens.d.next = self.granted_lane.val();
        } else if self.taken.val() && self.offer.q.val().token {
            self.tokens.d.next = 0.into();
        }
    }
}
