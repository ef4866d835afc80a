//! Keeps three buckets of bytes for each function.

use viaduct_abi::adapters::functions;

use crate::bundles::formats::Share;
use crate::bundles::*;
use crate::prelude::*;

// Rates are paid every 32 cycles. So with five bits of fraction, a payment is the rate itself.
const _: () = assert!(functions::RATE_CYCLES == 32 << 5 && functions::COUNT == 9);

/// What the buckets say, with a bit for each function.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Standing {
    /// It has sent more than its cap allows.
    pub capped: Bits<9>,
    /// It has not sent more than its minimum.
    pub owed: Bits<9>,
    /// It has sent at least 16 KiB less.
    pub rested: Bits<9>,
    /// It has bytes left in this round.
    pub due: Bits<9>,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Rates {
    minimum: Bits<16>,
    cap: Bits<16>,
}

/// Each is signed. A bucket that is full gains nothing, and one that is 32 KiB in debt loses nothing.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Buckets {
    /// In 32nds of a byte, and full at 32 KiB. It pays for what is sent while it is not in debt,
    /// and down to 16 KiB of debt while the surplus is in debt too.
    minimum: Bits<22>,
    /// Pays for the rest, in bytes. It gains 8 KiB in a round, and is full at that.
    surplus: Bits<17>,
    /// In 32nds of a byte, and full at 16 KiB. It pays for everything.
    cap: Bits<22>,
}

/// A function's visit, in its second cycle.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Visit {
    valid: Bit,
    function: Bits<4>,
    /// Its bytes since the visit before.
    bytes: Bits<15>,
    /// These are 0 unless they are paid at this visit.
    pay: Rates,
    has_cap: Bit,
    new_round: Bit,
}

/// Visits the functions in turn, one in each cycle in which the card is shared.
///
/// So one set of adders serves all, and a new rate counts within 43 cycles.
#[derive(LogicBlock, Default)]
pub(super) struct Accounts {
    pub clock: Signal<In, Clock>,
    pub shared: Signal<In, Bit>,
    pub setting: Signal<In, Setting>,
    /// A function, and within the cycle its bytes since reset, which wrap.
    pub subject: Signal<Out, Bits<4>>,
    pub total: Signal<In, Bits<15>>,
    pub round_over: Signal<In, Bit>,
    pub standing: Signal<Out, Standing>,
    rates: ZeroedRam<Rates, 9>,
    /// The totals that have been charged.
    charged: ZeroedRam<Bits<15>, 9>,
    buckets: ZeroedRam<Buckets, 9>,
    turn: Reg<Bits<4>>,
    cycles: Reg<Bits<5>>,
    /// The next lap pays the rates, or this one does.
    payday: Reg<Bit>,
    paying: Reg<Bit>,
    /// This lap starts a round.
    new_round: Reg<Bit>,
    visit: Reg<Visit>,
    flags: Reg<Standing>,
    share: Signal<Local, Share>,
    old: Signal<Local, Buckets>,
    gain: Signal<Local, Buckets>,
    loss: Signal<Local, Buckets>,
    updated: Signal<Local, Buckets>,
    own: Signal<Local, Bits<9>>,
}

impl Logic for Accounts {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, rates, charged, buckets);
        dff_setup!(self, clock, turn, cycles, payday, paying, new_round);
        dff_setup!(self, clock, visit, flags);
        self.standing.next = self.flags.q.val();
        self.share.next = self.setting.val().value.into();
        self.rates.write.next = self.setting.val().topic == Topic::Share;
        self.rates.write_address.next = self.setting.val().function;
        self.rates.write_data.next.minimum = self.share.val().minimum;
        self.rates.write_data.next.cap = self.share.val().cap;

        self.subject.next = self.turn.q.val();
        self.rates.read_address.next = self.turn.q.val();
        self.charged.read_address.next = self.turn.q.val();
        self.charged.write.next = self.shared.val();
        self.charged.write_address.next = self.turn.q.val();
        self.charged.write_data.next = self.total.val();
        if self.shared.val() {
            self.visit.d.next.valid = true;
            self.visit.d.next.function = self.turn.q.val();
            self.visit.d.next.bytes = self.total.val() - self.charged.read_data.val();
            self.visit.d.next.pay = ZERO.val();
            if self.paying.q.val() {
                self.visit.d.next.pay = self.rates.read_data.val();
            }
            self.visit.d.next.has_cap = self.rates.read_data.val().cap.any();
            self.visit.d.next.new_round = self.new_round.q.val();
            self.turn.d.next = self.turn.q.val() + 1;
            if self.turn.q.val() == 8 {
                self.turn.d.next = 0.into();
                self.paying.d.next = self.payday.q.val();
                self.payday.d.next = false;
                self.new_round.d.next = self.round_over.val() && !self.new_round.q.val();
            }
            self.cycles.d.next = self.cycles.q.val() + 1;
            if self.cycles.q.val() == 0 {
                self.payday.d.next = true;
            }
        } else if self.visit.q.val().valid {
            self.visit.d.next.valid = false;
        }

        self.buckets.read_address.next = self.visit.q.val().function;
        self.old.next = self.buckets.read_data.val();
        self.gain.next = ZERO.val();
        self.loss.next = ZERO.val();
        self.updated.next = ZERO.val();
        self.own.next = bits::<9>(1) << self.visit.q.val().function;
        if self.visit.q.val().valid {
            if self.old.val().minimum.get_bits::<2>(20) != 1 {
                self.gain.next.minimum = bit_cast::<22, _>(self.visit.q.val().pay.minimum);
            }
            if self.visit.q.val().new_round
                && (self.old.val().surplus.get_bit(16) || !self.old.val().surplus.get_bit(13))
            {
                self.gain.next.surplus = 8192.into();
            }
            if self.old.val().cap.get_bits::<3>(19) != 1 {
                self.gain.next.cap = bit_cast::<22, _>(self.visit.q.val().pay.cap);
            }
            // An engine begins a packet before the one ahead is charged. Unless the minimum bore
            // that, a function with a large one would overdraw its surplus without end.
            if !self.old.val().minimum.get_bit(21)
                || (self.old.val().surplus.get_bit(16)
                    && self.old.val().minimum.get_bits::<2>(19) == 3)
            {
                self.loss.next.minimum = bit_cast::<22, _>(self.visit.q.val().bytes) << 5;
            } else if self.old.val().surplus.get_bits::<2>(15) != 2 {
                self.loss.next.surplus = bit_cast::<17, _>(self.visit.q.val().bytes);
            }
            if self.old.val().cap.get_bits::<2>(20) != 2 {
                self.loss.next.cap = bit_cast::<22, _>(self.visit.q.val().bytes) << 5;
            }

            self.updated.next.minimum =
                self.old.val().minimum + self.gain.val().minimum - self.loss.val().minimum;
            self.updated.next.surplus =
                self.old.val().surplus + self.gain.val().surplus - self.loss.val().surplus;
            if self.visit.q.val().has_cap {
                self.updated.next.cap =
                    self.old.val().cap + self.gain.val().cap - self.loss.val().cap;
            }

            self.flags.d.next.capped = self.flags.q.val().capped & !self.own.val();
            self.flags.d.next.owed = self.flags.q.val().owed & !self.own.val();
            self.flags.d.next.rested = self.flags.q.val().rested & !self.own.val();
            self.flags.d.next.due = self.flags.q.val().due & !self.own.val();
            if self.updated.val().cap.get_bit(21) {
                self.flags.d.next.capped = self.flags.q.val().capped | self.own.val();
            }
            if !self.updated.val().minimum.get_bit(21) {
                self.flags.d.next.owed = self.flags.q.val().owed | self.own.val();
                if self.updated.val().minimum.get_bits::<2>(19).any() {
                    self.flags.d.next.rested = self.flags.q.val().rested | self.own.val();
                }
            }
            if !self.updated.val().surplus.get_bit(16) {
                self.flags.d.next.due = self.flags.q.val().due | self.own.val();
            }
        }
        self.buckets.write.next = self.visit.q.val().valid;
        self.buckets.write_address.next = self.visit.q.val().function;
        self.buckets.write_data.next = self.updated.val();
    }
}
