//! Serves the claims on pools in order.

use super::{Booking, Stock, Wish};
use crate::prelude::*;
use crate::receive::items::Offer;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum State {
    Ask,
    Listen,
    /// Waits for a read to end, and then asks again.
    Starve,
    Offer,
    /// Tells the ledger that the buffer was kept.
    Confirm,
}

/// Asks the ledger for the oldest claim's buffer, and offers that.
///
/// Claims are served in rounds, each of those that wait when it begins. A read that starts within
/// a round has started after all its claims came, so what that read does not find is not there.
#[derive(LogicBlock, Default)]
pub(super) struct Dispenser {
    pub clock: Signal<In, Clock>,
    pub claim: Signal<In, Bit>,
    pub pool: Signal<In, Bits<6>>,
    pub offers: Source<Offer>,
    pub keep: Signal<In, Bit>,
    pub wishes: Source<Wish>,
    /// A read of this round has found the end of the oldest claim's pool.
    pub exhausted: Signal<Out, Bit>,
    pub stock: Signal<In, Stock>,
    /// The buffer, from the cycle after `stock` says that there is one.
    pub shelved: Signal<In, Offer>,
    pub booking: Signal<In, Booking>,
    /// The reads that have started and are not booked.
    pub reads: Signal<In, Bits<6>>,
    pub idle: Signal<Out, Bit>,
    claims: Fifo<Bits<6>, 64>,
    state: Reg<State>,
    found: DataReg<Stock>,
    served: DataReg<Bits<6>>,
    /// The claims that are left of this round.
    round: Reg<Bits<7>>,
    /// No fewer than the reads from before this round that are not booked.
    older: DataReg<Bits<6>>,
    /// A bit for each pool: a read of this round has found its end.
    ended: DataReg<Bits<64>>,
    oldest_ended: DataReg<Bit>,
}

impl Logic for Dispenser {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, claims);
        dff_setup!(self, clock, state, found, served, round, older);
        dff_setup!(self, clock, ended, oldest_ended);
        self.idle.next = self.claims.count.val() == 0 && self.state.q.val() == State::Ask;
        self.claims.sink.valid.next = self.claim.val();
        self.claims.sink.data.next = self.pool.val();

        self.offers.valid.next = self.state.q.val() == State::Offer;
        self.claims.source.ready.next = self.offers.valid.val() && self.offers.ready.val();
        self.offers.data.next = self.shelved.val();
        self.offers.data.next.receive.posted = self.found.q.val() == Stock::Buffer;
        self.offers.data.next.receive.unreadable = self.found.q.val() == Stock::Unreadable;

        self.wishes.valid.next = self.state.q.val() == State::Ask && self.claims.source.valid.val();
        self.wishes.data.next.pool = self.claims.source.data.val();
        self.wishes.data.next.taken = self.state.q.val() == State::Confirm;
        if self.state.q.val() == State::Confirm {
            self.wishes.valid.next = true;
            self.wishes.data.next.pool = self.served.q.val();
        }

        self.exhausted.next = self.oldest_ended.q.val();
        self.oldest_ended.d.next = self
            .ended
            .q
            .val()
            .get_bit(self.claims.source.data.val().index());
        if self.round.q.val() == 0 {
            self.round.d.next = self.claims.count.val().get_bits::<7>(0);
            self.older.d.next = self.reads.val();
            self.ended.d.next = 0.into();
        } else if self.booking.val().valid && self.older.q.val().any() {
            self.older.d.next = self.older.q.val() - 1;
        } else if self.booking.val().valid {
            self.ended.d.next = self.ended.q.val().replace_bit(
                self.booking.val().pool.index(),
                self.booking.val().exhausted,
            );
        }

        match self.state.q.val() {
            State::Ask => {
                if self.claims.source.valid.val() && self.wishes.ready.val() {
                    self.state.d.next = State::Listen;
                }
            }
            State::Listen => {
                self.found.d.next = self.stock.val();
                if self.stock.val() == Stock::Unknown {
                    self.state.d.next = State::Starve;
                } else if self.stock.val() != Stock::Silent {
                    self.state.d.next = State::Offer;
                }
            }
            State::Starve => {
                if self.booking.val().valid {
                    self.state.d.next = State::Ask;
                }
            }
            State::Offer => {
                self.served.d.next = self.claims.source.data.val();
                if self.offers.ready.val() {
                    self.round.d.next = self.round.q.val() - 1;
                    self.state.d.next = State::Ask;
                    if self.keep.val() {
                        self.state.d.next = State::Confirm;
                    }
                }
            }
            _ => {
                if self.wishes.ready.val() {
                    self.state.d.next = State::Ask;
                }
            }
        }
    }
}
