//! Receive buffers that VIs share.
//!
//! ```text
//! claims -> dispenser <--> ledger -- reads --> stocker
//! offers <---'   ^          ^ ^----- fills ----' |
//!                |     doorbells                 |
//!                '------------- shelf <----------'
//! ```

mod dispenser;
mod ledger;
mod lobby;
mod stocker;

use self::dispenser::Dispenser;
use self::ledger::Ledger;
use self::stocker::Stocker;
use super::items::Offer;
use crate::bundles::*;
use crate::prelude::*;

/// The entries of a pool that can be on the card at once. Three quarters of them last for a host
/// read at the receiver's full rate. A place on the shelf is a pool's number and five bits of an
/// entry's.
const PLACES: usize = 1 << 5;

/// A read of neighbouring entries, which ends no later than their ring does.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Fetch {
    iova: Bits<64>,
    run: Run,
}

/// What is remembered of a [`Fetch`] until its rows have come.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Run {
    function: Bits<4>,
    pool: Bits<6>,
    generation: Bit,
    /// The number of its first entry, and the phase that each has if it is posted.
    index: Bits<16>,
    phase: Bit,
    /// Its entries, less one.
    extra: Bits<3>,
    /// A doorbell has said that they are posted.
    announced: Bit,
}

/// Says that a read is over, and that `found` entries from `index` on are on the shelf.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Fill {
    pool: Bits<6>,
    generation: Bit,
    index: Bits<16>,
    announced: Bit,
    found: Bits<4>,
    /// It found fewer than it read.
    short: Bit,
    failed: Bit,
}

/// What the dispenser wants of a pool.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Wish {
    pool: Bits<6>,
    /// Its next buffer has been kept. Otherwise the dispenser wants to see that buffer.
    taken: Bit,
}

/// Says that a pool has fallen below its mark.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Low {
    pub pool: Bits<6>,
    pub function: Bits<4>,
}

/// What a pool has for the oldest claim.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Stock {
    /// There is no answer in this cycle.
    Silent,
    Buffer,
    Empty,
    Unreadable,
    /// It will be known only after a read that is under way.
    Unknown,
}

/// Says, for one cycle, that the ledger has booked a [`Fill`].
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Booking {
    valid: Bit,
    pool: Bits<6>,
    /// The pool had no more than what is now on the shelf, or could not be read.
    exhausted: Bit,
}

/// Makes an offer for each claim, in order: the next buffer of the claim's pool, if it has one.
///
/// A buffer leaves its pool only when the receiver keeps it, so nothing ever has to be undone. An
/// offer from the shelf comes five cycles after its claim, and six after the offer before it was
/// taken. A pool counts as empty or unreadable only after a read that began after the claim came,
/// and one such read serves all the claims that were waiting. Up to 64 may wait.
#[derive(LogicBlock, Default)]
pub struct Pools {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    pub launch: Signal<In, Bit>,
    /// The pool that the order names, if any, has obeyed it.
    pub settled: Signal<Out, Bit>,
    pub doorbells: Sink<PoolDoorbell>,
    /// What the next three are about.
    pub pool: Signal<In, Bits<6>>,
    /// A packet has come that may need a buffer.
    pub claim: Signal<In, Bit>,
    /// A VI waits for a buffer, so the ring is worth a look. It may not get one.
    pub nudge: Signal<In, Bit>,
    /// A claim would be offered more than an empty pool, as far as the card knows.
    pub stocked: Signal<Out, Bit>,
    pub offers: Source<Offer>,
    /// The buffer of the offer that is being taken leaves its pool.
    pub keep: Signal<In, Bit>,
    pub lows: Source<Low>,
    /// Nothing is read ahead for these functions.
    pub debtors: Signal<In, Bits<9>>,
    pub dma: ReadClient,
    /// The function of the oldest read, for which all others wait.
    pub reader: Signal<Out, Bits<4>>,
    pub idle: Signal<Out, Bit>,
    dispenser: Dispenser,
    ledger: Ledger,
    stocker: Stocker,
    shelf: Ram<Offer>,
    nudges: Stage<Bits<6>>,
    stocks: LutRam<Bit, 64>,
}

impl Pools {
    pub fn new(pools: usize) -> Self {
        Self {
            ledger: Ledger::new(pools),
            shelf: Ram::new(pools * PLACES),
            ..Self::default()
        }
    }
}

impl Logic for Pools {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, dispenser, ledger, stocker);
        clock!(self, clock, shelf, nudges, stocks);
        self.idle.next =
            self.dispenser.idle.val() && self.ledger.idle.val() && self.nudges.sink.ready.val();

        self.ledger.order.next = self.order.val();
        self.ledger.launch.next = self.launch.val();
        self.settled.next = self.ledger.settled.val();
        Sink::<PoolDoorbell>::link(&mut self.doorbells, &mut self.ledger.doorbells);
        Source::<Low>::link(&mut self.lows, &mut self.ledger.lows);
        self.ledger.debtors.next = self.debtors.val();
        self.reader.next = self.stocker.reader.val();
        self.nudges.sink.valid.next = self.nudge.val();
        self.nudges.sink.data.next = self.pool.val();
        Source::<Bits<6>>::join(&mut self.nudges.source, &mut self.ledger.nudges);

        self.dispenser.claim.next = self.claim.val();
        self.dispenser.pool.next = self.pool.val();
        self.dispenser.keep.next = self.keep.val();
        Source::<Offer>::link(&mut self.offers, &mut self.dispenser.offers);
        Source::<Wish>::join(&mut self.dispenser.wishes, &mut self.ledger.wishes);
        self.ledger.exhausted.next = self.dispenser.exhausted.val();
        self.dispenser.stock.next = self.ledger.stock.val();
        self.dispenser.booking.next = self.ledger.booking.val();
        self.dispenser.reads.next = self.ledger.reads.val();

        Source::<Fetch>::join(&mut self.ledger.fetches, &mut self.stocker.fetches);
        Source::<Fill>::join(&mut self.stocker.fills, &mut self.ledger.fills);
        self.ledger.has_rows.next = self.stocker.has_rows.val();
        ReadClient::link(&mut self.dma, &mut self.stocker.dma);

        // Reads are only ever for places that hold nothing, so none is written while it is read.
        self.shelf.write.next = self.stocker.shelves.val();
        self.shelf.write_address.next = self.stocker.place.val();
        self.shelf.write_data.next = self.stocker.offer.val();
        self.shelf.read.next = self.ledger.stock.val() == Stock::Buffer;
        self.shelf.read_address.next = self.ledger.place.val();
        self.dispenser.shelved.next = self.shelf.read_data.val();

        self.stocks.write.next = self.ledger.reviewing.val();
        self.stocks.write_address.next = self.ledger.place.val().get_bits::<6>(5);
        self.stocks.write_data.next = self.ledger.stocked.val();
        self.stocks.read_address.next = self.pool.val();
        self.stocked.next = self.stocks.read_data.val();
    }
}
