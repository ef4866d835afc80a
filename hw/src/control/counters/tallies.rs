//! The counters that each function has of its own.

use viaduct_abi::adapters::{OWN_COUNTERS, adapter, functions};
use viaduct_abi::counters::counter;
use viaduct_abi::registers::bar;

use crate::bundles::*;
use crate::control::gate::Action;
use crate::prelude::*;

pub(in crate::control) const OWN: usize = OWN_COUNTERS.len();

// A function has 16 places, of which the last give its results time to reach the RAM. The
// counters' numbers take 6 bits each below.
const _: () = assert!(OWN == 12 && adapter::COUNTERS == 1 << 9);

/// The low bits of one counter, for every function.
#[derive(LogicBlock)]
struct Meter {
    pub clock: Signal<In, Clock>,
    /// Adds 1, or its `bytes`. That shows two cycles later.
    pub passage: Signal<In, Passage>,
    pub owner: Signal<In, Bits<4>>,
    pub low: Signal<Out, Bits<16>>,
    /// The count of `owner` becomes zero, and events are lost.
    pub clear: Signal<In, Bit>,
    /// It is the last cycle of `clear`.
    pub last: Signal<In, Bit>,
    of_bytes: Constant<Bit>,
    /// The bits that a count has.
    count_mask: Constant<Bits<16>>,
    counts: LutRam<Bits<16>, 16>,
    /// The same, for `low`.
    copies: LutRam<Bits<16>, 16>,
    heard: Reg<Passage>,
    amount: Signal<Local, Bits<16>>,
}

impl Meter {
    fn new(counter: usize) -> Self {
        let of_bytes = matches!(counter, counter::TX_BYTES | counter::RX_BYTES);
        let count_mask: u32 = if of_bytes { 0xFFFF } else { 0xFFF };
        Self {
            clock: Signal::default(),
            passage: Signal::default(),
            owner: Signal::default(),
            low: Signal::default(),
            clear: Signal::default(),
            last: Signal::default(),
            of_bytes: Constant::new(of_bytes),
            count_mask: Constant::new(count_mask.to_bits()),
            counts: LutRam::default(),
            copies: LutRam::default(),
            heard: Reg::default(),
            amount: Signal::default(),
        }
    }
}

impl Logic for Meter {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, counts, copies);
        dff_setup!(self, clock, heard);
        if self.clear.val() {
            self.heard.d.next.valid = !self.last.val();
            self.heard.d.next.function = self.owner.val();
        } else if self.passage.val().valid || self.heard.q.val().valid {
            self.heard.d.next = self.passage.val();
        }
        self.counts.read_address.next = bit_cast::<6, _>(self.heard.q.val().function);
        self.counts.write.next = self.heard.q.val().valid;
        self.counts.write_address.next = bit_cast::<6, _>(self.heard.q.val().function);
        self.amount.next = bit_cast::<16, _>(self.heard.q.val().bytes);
        if !self.of_bytes.val() {
            self.amount.next = 1.into();
        }
        self.counts.write_data.next = 0.into();
        if self.heard.q.val().valid && !self.clear.val() {
            self.counts.write_data.next =
                (self.counts.read_data.val() + self.amount.val()) & self.count_mask.val();
        }
        self.copies.write.next = self.counts.write.val();
        self.copies.write_address.next = self.counts.write_address.val();
        self.copies.write_data.next = self.counts.write_data.val();
        self.copies.read_address.next = bit_cast::<6, _>(self.owner.val());
        self.low.next = self.copies.read_data.val() & self.count_mask.val();
    }
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Account {
    total: Bits<64>,
    /// What the meter showed at the latest visit.
    seen: Bits<16>,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Visit {
    /// The function, and then four bits for the counter.
    place: Bits<8>,
    low: Bits<16>,
    of_bytes: Bit,
    clears: Bit,
    is_read: Bit,
}

/// Counts in narrow meters, and keeps the totals in RAM.
///
/// A sweep adds what each meter has gained to its total, well before it can come round: 144 places
/// take at most 400 cycles. A read is a visit out of turn, and `value` shows it just two cycles later.
/// Function 0 reads its own in its block of `bar::ADAPTERS`.
#[derive(LogicBlock)]
pub(in crate::control) struct Tallies {
    pub clock: Signal<In, Clock>,
    /// For each of `OWN_COUNTERS`.
    pub events: [Signal<In, Passage>; OWN],
    pub action: Signal<In, Action>,
    pub value: Signal<Out, Bits<64>>,
    /// Stays high until the counters of `owner` are `cleared`, which takes 16 cycles.
    pub clear: Signal<In, Bit>,
    pub owner: Signal<In, Bits<4>>,
    pub cleared: Signal<Out, Bit>,
    /// All have been cleared since reset.
    pub ready: Signal<Out, Bit>,
    numbers: Constant<Bits<72>>,
    meters: [Meter; OWN],
    accounts: Ram<Account, 256>,
    cursor: Reg<Bits<8>>,
    clearing: Reg<Bits<5>>,
    swept: Reg<Bit>,
    visit: Reg<Visit>,
    fetched: DataReg<Bits<64>>,
    /// The counter that a read names, and its place among `OWN_COUNTERS`.
    number: Signal<Local, Bits<6>>,
    named: Signal<Local, Bits<4>>,
    is_own: Signal<Local, Bit>,
    reading: Signal<Local, Bit>,
    at_end: Signal<Local, Bit>,
    visited: Signal<Local, Bits<4>>,
    index: Signal<Local, Bits<4>>,
    place: Signal<Local, Bits<8>>,
    picked: Signal<Local, Bits<16>>,
    low: Signal<Local, Bits<16>>,
    gain: Signal<Local, Bits<16>>,
    total: Signal<Local, Bits<64>>,
}

impl Default for Tallies {
    fn default() -> Self {
        let numbers = OWN_COUNTERS.iter().rev();
        let numbers = numbers.fold(0, |all, number| all << 6 | *number as u128);
        Self {
            clock: Signal::default(),
            events: std::array::from_fn(|_| Signal::default()),
            action: Signal::default(),
            value: Signal::default(),
            clear: Signal::default(),
            owner: Signal::default(),
            cleared: Signal::default(),
            ready: Signal::default(),
            numbers: Constant::new(numbers.to_bits()),
            meters: OWN_COUNTERS.map(Meter::new),
            accounts: Ram::default(),
            cursor: Reg::default(),
            clearing: Reg::default(),
            swept: Reg::default(),
            visit: Reg::default(),
            fetched: DataReg::default(),
            number: Signal::default(),
            named: Signal::default(),
            is_own: Signal::default(),
            reading: Signal::default(),
            at_end: Signal::default(),
            visited: Signal::default(),
            index: Signal::default(),
            place: Signal::default(),
            picked: Signal::default(),
            low: Signal::default(),
            gain: Signal::default(),
            total: Signal::default(),
        }
    }
}

// The two counters of bytes are known by their places below.
const _: () = assert!(OWN_COUNTERS[1] == counter::TX_BYTES && OWN_COUNTERS[3] == counter::RX_BYTES);

impl Logic for Tallies {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, accounts);
        dff_setup!(self, clock, cursor, clearing, swept, visit, fetched);
        self.value.next = self.fetched.q.val();
        self.ready.next = self.swept.q.val();
        self.cleared.next = self.clearing.q.val().get_bit(4);

        self.number.next = self.action.val().address.get_bits::<6>(3);
        self.named.next = 0.into();
        self.is_own.next = false;
        if self.action.val().read {
            for i in 0..OWN {
                if self.number.val() == self.numbers.val().get_bits::<6>(i * 6) {
                    self.named.next = self.named.val() | i.to_bits::<4>();
                    self.is_own.next = true;
                }
            }
        }
        self.reading.next = self.is_own.val()
            && ((self.action.val().managed && self.action.val().address.get_bit(9))
                || (self.action.val().function.any()
                    && (self.action.val().address & 0x7_FE00) == bar::COUNTERS.to_bits()));

        self.at_end.next = self.cursor.q.val().get_bits::<4>(4) == functions::ADAPTERS.to_bits()
            && self.cursor.q.val().get_bits::<4>(0).all();
        if !self.clear.val() {
            self.clearing.d.next = 0.into();
        }
        if self.action.val().read {
            self.visited.next = self.action.val().function;
            self.index.next = self.named.val();
        } else if self.clear.val() && !self.cleared.val() {
            self.visited.next = self.owner.val();
            self.index.next = self.clearing.q.val().get_bits::<4>(0);
            self.clearing.d.next = self.clearing.q.val() + 1;
        } else {
            self.visited.next = self.cursor.q.val().get_bits::<4>(4);
            self.index.next = self.cursor.q.val().get_bits::<4>(0);
            self.cursor.d.next = self.cursor.q.val() + 1;
            if self.at_end.val() {
                self.cursor.d.next = 0.into();
                self.swept.d.next = true;
            }
        }
        self.place.next =
            (bit_cast::<8, _>(self.visited.val()) << 4) | bit_cast::<8, _>(self.index.val());

        self.low.next = 0.into();
        for i in 0..OWN {
            self.meters[i].clock.next = self.clock.val();
            self.meters[i].passage.next = self.events[i].val();
            self.meters[i].owner.next = self.visited.val();
            self.meters[i].clear.next = !self.swept.q.val();
            self.meters[i].last.next = self.at_end.val();
            self.picked.next = 0.into();
            if self.index.val().index() == i {
                self.picked.next = self.meters[i].low.val();
            }
            self.low.next = self.low.val() | self.picked.val();
        }
        self.accounts.read.next = true;
        self.accounts.read_address.next = bit_cast::<16, _>(self.place.val());
        self.visit.d.next.place = self.place.val();
        self.visit.d.next.low = 0.into();
        if self.swept.q.val() {
            self.visit.d.next.low = self.low.val();
        }
        self.visit.d.next.of_bytes = self.index.val() == 1 || self.index.val() == 3;
        self.visit.d.next.clears =
            !self.swept.q.val() || (self.clear.val() && self.visited.val() == self.owner.val());
        self.visit.d.next.is_read = self.reading.val();

        self.gain.next = self.visit.q.val().low - self.accounts.read_data.val().seen;
        if !self.visit.q.val().of_bytes {
            self.gain.next = self.gain.val() & 0xFFF;
        }
        self.total.next = self.accounts.read_data.val().total + bit_cast::<64, _>(self.gain.val());
        if self.visit.q.val().clears {
            self.total.next = 0.into();
        }
        // A row cannot be read while it is written, and the later visit does the same work.
        self.accounts.write.next = self.visit.q.val().place != self.place.val();
        self.accounts.write_address.next = bit_cast::<16, _>(self.visit.q.val().place);
        self.accounts.write_data.next.total = self.total.val();
        self.accounts.write_data.next.seen = self.visit.q.val().low;
        self.fetched.d.next = 0.into();
        if self.visit.q.val().is_read {
            self.fetched.d.next = self.total.val();
        }
    }
}
