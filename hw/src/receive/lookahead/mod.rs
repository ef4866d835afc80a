//! Gets receive entries onto the card before their messages come.
//!
//! ```text
//! errands -> keeper -- reads --> sorter -- entries that missed --.
//!  hints <---'  | ^---- fills ---' |                             +--> receives
//!               '----> shelf <-----'   shelf --> picks ----------'
//! ```

mod keeper;
mod sorter;

use viaduct_abi::queues::limit;

use self::keeper::Keeper;
use self::sorter::Sorter;
use super::items::{Errand, Hint, Receive};
use crate::bundles::*;
use crate::prelude::*;

/// The VIs that can have entries on the card at once. A VI's line is the low bits of its number.
const LINES: usize = 256;
const PLACES: usize = LINES * limit::RECEIVES_AHEAD as usize;

// A place on the shelf is put together as eight bits for the line and two of the entry's number.
const _: () = assert!(LINES == 1 << 8 && limit::RECEIVES_AHEAD == 1 << 2);

/// A read of neighbouring entries, which ends no later than their ring does.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Fetch {
    request: RowRequest,
    purpose: Purpose,
}

/// What is remembered of a [`Fetch`] until its rows have come.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Purpose {
    /// No message waits for it.
    ahead: Bit,
    /// Nor is it for the shelf: it only shows whether the queue is empty.
    probe: Bit,
    function: Bits<4>,
    vi: Bits<16>,
    /// The number of its first entry, and the phase that each has if it is posted.
    index: Bits<16>,
    phase: Bit,
    /// Its entries, less one.
    extra: Bits<2>,
    /// It would have been longer, but for the end of the ring.
    cut_short: Bit,
}

/// Says that a read ahead is over, and that `found` entries from `index` on are on the shelf.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Fill {
    vi: Bits<16>,
    index: Bits<16>,
    found: Bits<3>,
    /// It was a probe, so nothing is on the shelf.
    probe: Bit,
    /// All were posted, and more may follow at the start of the ring. After a probe: the queue is
    /// not known to be empty.
    goes_on: Bit,
}

/// What the shelf had for a message. After a miss, `receive` means nothing.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Pick {
    hit: Bit,
    receive: Receive,
}

/// Gives the receive entry of each errand that takes one, in order.
///
/// An entry that was read ahead is on offer five cycles after its errand. Any other is read from
/// the ring after its errand came, so only such a read ever says that a queue is empty or
/// unreadable. Up to 44 entries may be asked for and not taken: errands then never wait for
/// `receives`.
#[derive(LogicBlock, Default)]
pub struct Lookahead {
    pub clock: Signal<In, Clock>,
    pub errands: Sink<Errand>,
    pub receives: Source<Receive>,
    pub hints: Source<Hint>,
    /// Few enough reads ahead are under way for another to start.
    pub eager: Signal<Out, Bit>,
    /// The read engine has taken the reads of all errands so far.
    pub settled: Signal<Out, Bit>,
    pub dma: ReadClient,
    /// The function of the oldest read, for which all others wait.
    pub reader: Signal<Out, Bits<4>>,
    pub idle: Signal<Out, Bit>,
    keeper: Keeper,
    sorter: Sorter,
    shelf: Ram<Receive, PLACES>,
    picks: QuickFifo<Pick, 64>,
    picking: Reg<Bit>,
    hit: DataReg<Bit>,
    oldest: Signal<Local, Pick>,
}

impl Lookahead {
    pub fn new() -> Self {
        Self {
            keeper: Keeper::new(),
            ..Self::default()
        }
    }
}

impl Logic for Lookahead {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, keeper, sorter, shelf, picks);
        dff_setup!(self, clock, picking, hit);
        Sink::<Errand>::link(&mut self.errands, &mut self.keeper.errands);
        Source::<Hint>::link(&mut self.hints, &mut self.keeper.hints);
        Source::<Fetch>::join(&mut self.keeper.fetches, &mut self.sorter.fetches);
        Source::<Fill>::join(&mut self.sorter.fills, &mut self.keeper.fills);
        ReadClient::link(&mut self.dma, &mut self.sorter.dma);
        self.keeper.eager.next = self.sorter.eager.val();
        self.keeper.may_probe.next = self.sorter.may_probe.val();
        self.eager.next = self.sorter.eager.val();
        self.reader.next = self.sorter.reader.val();
        self.settled.next = self.keeper.settled.val();
        self.idle.next = self.keeper.idle.val() && self.sorter.idle.val();

        // A line has one read ahead at a time, and only for places that it does not hold. So no
        // place is written while it is read.
        self.shelf.write.next = self.sorter.shelves.val();
        self.shelf.write_address.next = self.sorter.place.val();
        self.shelf.write_data.next = self.sorter.missed.data.val();
        self.shelf.read.next = self.keeper.takes.val() && self.keeper.hit.val();
        self.shelf.read_address.next = self.keeper.place.val();
        self.picking.d.next = self.keeper.takes.val();
        self.hit.d.next = self.keeper.hit.val();
        self.picks.sink.valid.next = self.picking.q.val();
        self.picks.sink.data.next.hit = self.hit.q.val();
        self.picks.sink.data.next.receive = self.shelf.read_data.val();

        self.oldest.next = self.picks.source.data.val();
        self.receives.valid.next = self.picks.source.valid.val()
            && (self.oldest.val().hit || self.sorter.missed.valid.val());
        self.receives.data.next = self.sorter.missed.data.val();
        if self.oldest.val().hit {
            self.receives.data.next = self.oldest.val().receive;
        }
        self.picks.source.ready.next = self.receives.valid.val() && self.receives.ready.val();
        self.sorter.missed.ready.next =
            self.picks.source.valid.val() && !self.oldest.val().hit && self.receives.ready.val();
    }
}
