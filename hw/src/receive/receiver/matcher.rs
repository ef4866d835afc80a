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
    Reviewing,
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
/// here with its aligned group of eight, which holds up the receiver. That read also serves the
/// VI's packets that were waiting when it began, in two cycles each.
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
    /// These six go to the peephole.
    pub look: Signal<Out, Bit>,
    pub iova: Signal<Out, Bits<64>>,
    pub length: Signal<Out, Bits<13>>,
    pub seen: Signal<In, Bit>,
    pub way: Signal<Out, Bits<3>>,
    pub row: Signal<In, Row>,
    decoder: Decoder,
    choice: Reg<Choice>,
    /// The VI and the first entry of what the peephole holds, which serves `covered` more arrivals.
    seen_vi: DataReg<Bits<16>>,
    seen_group: DataReg<Bits<16>>,
    covered: Reg<Bits<6>>,
    /// The place of the VI's next entry in that group, and 0 while the peephole is not ours.
    place: Reg<Bits<3>>,
    /// The VI has both a queue and a pool, and neither has been chosen.
    undecided: Signal<Local, Bit>,
    pooled: Signal<Local, Bit>,
    /// One less than the ring's depth, and than the size of a group.
    mask: Signal<Local, Bits<16>>,
    ways: Signal<Local, Bits<16>>,
    group: Signal<Local, Bits<16>>,
}

impl Logic for Matcher {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, choice, seen_vi, seen_group, covered, place);
        self.look.next = self.choice.q.val() == Choice::Looking;
        self.mask.next = !(bits::<16>(0xFFFF) << self.arrival.val().log_depth);
        self.ways.next = self.mask.val() & 7;
        self.group.next = self.index.val() & !self.ways.val();
        self.iova.next =
            self.arrival.val().ring + (bit_cast::<64, _>(self.group.val() & self.mask.val()) << 6);
        self.length.next = (bit_cast::<13, _>(self.ways.val()) + 1) << 6;
        self.way.next = self.place.q.val();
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
            && self.choice.q.val() != Choice::Reviewing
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
            self.place.d.next = 0.into();
            if self.arrival.val().atomic {
                self.covered.d.next = 0.into();
            } else if self.covered.q.val().any() {
                self.covered.d.next = self.covered.q.val() - 1;
            }
        } else if self.wanted.val() && self.undecided.val() && self.receives.valid.val() {
            self.choice.d.next = Choice::Pool;
            if self.arrival.val().index == self.index.val() {
                if self.receives.data.val().posted || self.receives.data.val().unreadable {
                    self.choice.d.next = Choice::Own;
                }
            } else if self.live.val() {
                self.choice.d.next = Choice::Reviewing;
                self.place.d.next = bit_cast::<3, _>(self.index.val() & self.ways.val());
                if self.covered.q.val() == 0
                    || self.seen_vi.q.val() != self.arrival.val().packet.vi
                    || self.seen_group.q.val() != self.group.val()
                {
                    self.choice.d.next = Choice::Looking;
                    self.seen_vi.d.next = self.arrival.val().packet.vi;
                    self.seen_group.d.next = self.group.val();
                    self.covered.d.next = self.backlog.val() + 1;
                }
            }
        } else if self.choice.q.val() == Choice::Reviewing || (self.look.val() && self.seen.val()) {
            self.choice.d.next = Choice::Pool;
            if self.decoder.receive.val().posted || self.decoder.receive.val().unreadable {
                self.choice.d.next = Choice::Seen;
            }
        }
    }
}
