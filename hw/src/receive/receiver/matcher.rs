//! Finds the receive of a message: the VI's own, or else a buffer of its pool.

use crate::bundles::*;
use crate::prelude::*;
use crate::receive::decoder::Decoder;
use crate::receive::items::{Arrival, Offer, Receive};

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Choice {
    /// None has been made, or the VI leaves none to make.
    Open,
    Looking,
    /// The entry that the lookahead gave, the one that was looked at since, or the pool's.
    Own,
    Seen,
    Pool,
}

/// Takes what the lookahead and the pools have for a packet, and shows the entry that counts.
///
/// That takes no time, or one cycle if the VI has both a queue and a pool. The sequencer cannot
/// know which of those a message will use, and so asks for the same entry of the queue until it
/// hears that it is gone. For packets that were sequenced before then, the right entry is read
/// here, which holds up the receiver. If that finds the queue empty, it also does for the VI's
/// packets that were waiting.
#[derive(LogicBlock, Default)]
pub(super) struct Matcher {
    pub clock: Signal<In, Clock>,
    pub arrival: Signal<In, Arrival>,
    /// The next entry of the VI's queue.
    pub index: Signal<In, Bits<16>>,
    /// The packet is not dropped whatever it finds.
    pub live: Signal<In, Bit>,
    /// Stays high until `matched`, when the three outputs after that count for one cycle.
    pub wanted: Signal<In, Bit>,
    pub matched: Signal<Out, Bit>,
    pub entry: Signal<Out, Receive>,
    /// The VI now holds `buffer` of its pool.
    pub keep: Signal<Out, Bit>,
    pub buffer: Signal<Out, Bits<16>>,
    /// No more than the arrivals that have been sequenced behind this one.
    pub backlog: Signal<In, Bits<6>>,
    pub receives: Sink<Receive>,
    pub offers: Sink<Offer>,
    /// These four go to the peephole.
    pub look: Signal<Out, Bit>,
    pub iova: Signal<Out, Bits<64>>,
    pub seen: Signal<In, Bit>,
    pub row: Signal<In, Row>,
    decoder: Decoder,
    choice: Reg<Choice>,
    /// The VI that was last looked at, and whether its queue was empty. That holds for `covered`
    /// more arrivals.
    looked_at: DataReg<Bits<16>>,
    was_empty: DataReg<Bit>,
    covered: Reg<Bits<6>>,
    /// The VI has both a queue and a pool, and neither has been chosen.
    undecided: Signal<Local, Bit>,
    pooled: Signal<Local, Bit>,
    mask: Signal<Local, Bits<16>>,
}

impl Logic for Matcher {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, choice, looked_at, was_empty, covered);
        self.look.next = self.choice.q.val() == Choice::Looking;
        self.mask.next = !(bits::<16>(0xFFFF) << self.arrival.val().log_depth);
        self.iova.next =
            self.arrival.val().ring + (bit_cast::<64, _>(self.index.val() & self.mask.val()) << 6);
        self.decoder.row.next = self.row.val();
        self.decoder.phase.next = !self
            .index
            .val()
            .get_bit(self.arrival.val().log_depth.index());

        self.undecided.next = self.choice.q.val() == Choice::Open
            && self.arrival.val().takes_entry
            && self.arrival.val().claims;
        self.pooled.next = self.choice.q.val() == Choice::Pool || !self.arrival.val().takes_entry;
        self.matched.next = self.wanted.val()
            && !self.undecided.val()
            && !self.look.val()
            && (self.receives.valid.val() || !self.arrival.val().takes_entry)
            && (self.offers.valid.val() || !self.arrival.val().claims);
        self.receives.ready.next = self.matched.val() && self.arrival.val().takes_entry;
        self.offers.ready.next = self.matched.val() && self.arrival.val().claims;

        self.entry.next = self.receives.data.val();
        if self.choice.q.val() == Choice::Seen {
            self.entry.next = self.decoder.receive.val();
        } else if self.pooled.val() {
            self.entry.next = self.offers.data.val().receive;
            if !self.arrival.val().claims {
                self.entry.next.posted = false;
                self.entry.next.unreadable = false;
            }
        }
        self.buffer.next = self.offers.data.val().buffer;
        self.keep.next = self.offers.ready.val()
            && self.pooled.val()
            && self.live.val()
            && self.offers.data.val().receive.posted;

        if self.matched.val() {
            self.choice.d.next = Choice::Open;
            if self.covered.q.val().any() {
                self.covered.d.next = self.covered.q.val() - 1;
            }
        } else if self.wanted.val() && self.undecided.val() && self.receives.valid.val() {
            self.choice.d.next = Choice::Pool;
            if self.arrival.val().index == self.index.val() {
                if self.receives.data.val().posted || self.receives.data.val().unreadable {
                    self.choice.d.next = Choice::Own;
                }
            } else if self.live.val()
                && !(self.covered.q.val().any()
                    && self.was_empty.q.val()
                    && self.looked_at.q.val() == self.arrival.val().packet.vi)
            {
                self.choice.d.next = Choice::Looking;
                self.looked_at.d.next = self.arrival.val().packet.vi;
                self.covered.d.next = self.backlog.val() + 1;
            }
        } else if self.look.val() && self.seen.val() {
            self.was_empty.d.next = true;
            self.choice.d.next = Choice::Pool;
            if self.decoder.receive.val().posted || self.decoder.receive.val().unreadable {
                self.was_empty.d.next = false;
                self.choice.d.next = Choice::Seen;
            }
        }
    }
}
