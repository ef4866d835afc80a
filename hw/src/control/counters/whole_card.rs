//! The counters of the whole card.

use viaduct_abi::counters::COUNT;
use viaduct_abi::registers::bar;

use crate::prelude::*;

/// The sweep passes this many places in at most twice as many cycles, in which a counter gains
/// less than 2^15.
const PLACES: usize = 64;

// The last places give the first sweep's results time to reach the RAM.
const _: () = assert!(COUNT + 2 <= PLACES);

/// A counter's low bits as they are now, and its whole value as it was last stored.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Sample {
    /// There is a counter at `index`.
    valid: Bit,
    index: Bits<6>,
    low: Bits<16>,
    stored: Bits<64>,
}

/// Keeps only the low 16 bits of each counter in registers, and the whole in RAM.
///
/// A sweep visits each counter well before its low bits can come round again. So they have
/// wrapped since the last visit just if they are below those that were stored then. A read is a
/// visit out of turn: it counts all events up to its own cycle, and `value` shows the result just
/// three cycles later. No other read may come meanwhile.
#[derive(LogicBlock)]
pub(in crate::control) struct Counters {
    pub clock: Signal<In, Clock>,
    pub events: [Signal<In, Bits<8>>; COUNT],
    pub address: Signal<In, Bits<19>>,
    pub read: Signal<In, Bit>,
    /// The read gives zero.
    pub hidden: Signal<In, Bit>,
    pub value: Signal<Out, Bits<64>>,
    lows: [Reg<Bits<16>>; COUNT],
    totals: LutRam<Bits<64>, { COUNT.next_power_of_two() }>,
    cursor: Reg<Bits<6>>,
    /// The sweep has stored every counter since reset.
    swept: Reg<Bit>,
    visited: Reg<Bits<6>>,
    /// The latest read was of one of the sweep's places.
    wanted: Reg<Bit>,
    sample: Reg<Sample>,
    fetched: DataReg<Bits<64>>,
    offset: Signal<Local, Bits<19>>,
    amount: Signal<Local, Bits<8>>,
    /// A counter's low bits if it is being visited, or else zero.
    picked: Signal<Local, Bits<16>>,
    low: Signal<Local, Bits<16>>,
    high: Signal<Local, Bits<48>>,
    total: Signal<Local, Bits<64>>,
}

impl Default for Counters {
    fn default() -> Self {
        Self {
            clock: Signal::default(),
            events: std::array::from_fn(|_| Signal::default()),
            address: Signal::default(),
            read: Signal::default(),
            hidden: Signal::default(),
            value: Signal::default(),
            lows: std::array::from_fn(|_| Reg::default()),
            totals: LutRam::default(),
            cursor: Reg::default(),
            swept: Reg::default(),
            visited: Reg::default(),
            wanted: Reg::default(),
            sample: Reg::default(),
            fetched: DataReg::default(),
            offset: Signal::default(),
            amount: Signal::default(),
            picked: Signal::default(),
            low: Signal::default(),
            high: Signal::default(),
            total: Signal::default(),
        }
    }
}

impl Logic for Counters {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, totals);
        dff_setup!(self, clock, cursor, swept, visited, wanted, sample, fetched);
        self.value.next = self.fetched.q.val();

        self.offset.next = self.address.val() ^ bar::COUNTERS.to_bits::<19>();
        if self.read.val() {
            self.visited.d.next = self.offset.val().get_bits::<6>(3);
            self.wanted.d.next = !self.hidden.val() && !self.offset.val().get_bits::<10>(9).any();
        } else {
            self.visited.d.next = self.cursor.q.val();
            self.cursor.d.next = self.cursor.q.val() + 1;
            if self.cursor.q.val().all() {
                self.swept.d.next = true;
            }
        }

        self.totals.read_address.next = self.visited.q.val();
        self.sample.d.next = ZERO.val();
        self.sample.d.next.index = self.visited.q.val();
        if self.swept.q.val() {
            self.sample.d.next.stored = self.totals.read_data.val();
        }
        // An OR of all the counters is much shallower than a chain of choices between them.
        self.low.next = 0.into();
        for i in 0..COUNT {
            self.lows[i].clock.next = self.clock.val();
            self.amount.next = self.events[i].val();
            self.lows[i].d.next = self.lows[i].q.val() + bit_cast::<16, 8>(self.amount.val());
            self.picked.next = 0.into();
            if self.visited.q.val().index() == i {
                self.sample.d.next.valid = true;
                self.picked.next = self.lows[i].q.val();
            }
            self.low.next = self.low.val() | self.picked.val();
        }
        self.sample.d.next.low = self.low.val();

        self.high.next = self.sample.q.val().stored.get_bits::<48>(16);
        if self.sample.q.val().low < self.sample.q.val().stored.get_bits::<16>(0) {
            self.high.next = self.sample.q.val().stored.get_bits::<48>(16) + 1;
        }
        self.total.next = (bit_cast::<64, 48>(self.high.val()) << 16)
            | bit_cast::<64, 16>(self.sample.q.val().low);
        self.totals.write.next = self.sample.q.val().valid;
        self.totals.write_address.next = self.sample.q.val().index;
        self.totals.write_data.next = self.total.val();

        self.fetched.d.next = 0.into();
        if self.sample.q.val().valid && self.wanted.q.val() {
            self.fetched.d.next = self.total.val();
        }
    }
}
