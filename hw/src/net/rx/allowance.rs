//! Keeps one function's flood from filling what all functions share.

use crate::net::switch::matcher::Functions;
use crate::prelude::*;

/// Some of a buffer, and the function that it counts against.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Portion {
    pub valid: Bit,
    pub payer: Bits<4>,
    pub size: Bits<12>,
}

/// Adds up each function's portions, and wraps. A sum shows them from the next cycle on.
#[derive(LogicBlock, Default)]
struct Sums {
    pub clock: Signal<In, Clock>,
    pub portion: Signal<In, Portion>,
    pub payer: Signal<In, Bits<4>>,
    pub sum: Signal<Out, Bits<12>>,
    /// Two copies, for two readers.
    to_add: LutRam<Bits<12>, 16>,
    to_show: LutRam<Bits<12>, 16>,
    /// Reset clears no RAM, so the other functions' sums are taken as zero.
    begun: Reg<Functions>,
    next_sum: Signal<Local, Bits<12>>,
}

impl Logic for Sums {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, to_add, to_show);
        dff_setup!(self, clock, begun);
        self.to_show.read_address.next = bit_cast::<6, _>(self.payer.val());
        self.sum.next = 0.into();
        if bit_cast::<1, _>(self.begun.q.val() >> self.payer.val()).any() {
            self.sum.next = self.to_show.read_data.val();
        }

        self.to_add.read_address.next = bit_cast::<6, _>(self.portion.val().payer);
        self.next_sum.next = 0.into();
        if bit_cast::<1, _>(self.begun.q.val() >> self.portion.val().payer).any() {
            self.next_sum.next = self.to_add.read_data.val();
        }
        self.next_sum.next = self.next_sum.val() + self.portion.val().size;
        self.to_add.write.next = self.portion.val().valid;
        self.to_add.write_address.next = bit_cast::<6, _>(self.portion.val().payer);
        self.to_add.write_data.next = self.next_sum.val();
        self.to_show.write.next = self.portion.val().valid;
        self.to_show.write_address.next = bit_cast::<6, _>(self.portion.val().payer);
        self.to_show.write_data.next = self.next_sum.val();
        if self.portion.val().valid {
            self.begun.d.next = self.begun.q.val() | (bits::<9>(1) << self.portion.val().payer);
        }
    }
}

/// Asks, for one cycle, whether a function may have more.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Claim {
    pub valid: Bit,
    pub payer: Bits<4>,
    /// If not, the answer is yes.
    pub shared: Bit,
}

/// Lets a function have more of a buffer only while it holds no more than is free.
///
/// So one flood takes half, n floods settle at one part in n + 1 each, and that much stays free for
/// the functions that hold less. `granted` follows a claim by one cycle, and holds.
#[derive(LogicBlock, Default)]
pub struct Allowance {
    pub clock: Signal<In, Clock>,
    pub claim: Signal<In, Claim>,
    pub free: Signal<In, Bits<12>>,
    pub granted: Signal<Out, Bit>,
    pub taken: Signal<In, Portion>,
    pub returned: Signal<In, Portion>,
    all_taken: Sums,
    all_returned: Sums,
    answer: Reg<Bit>,
    held: Signal<Local, Bits<12>>,
}

impl Logic for Allowance {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, all_taken, all_returned);
        dff_setup!(self, clock, answer);
        self.granted.next = self.answer.q.val();
        self.all_taken.portion.next = self.taken.val();
        self.all_taken.payer.next = self.claim.val().payer;
        self.all_returned.portion.next = self.returned.val();
        self.all_returned.payer.next = self.claim.val().payer;
        self.held.next = self.all_taken.sum.val() - self.all_returned.sum.val();
        if self.claim.val().valid {
            self.answer.d.next = !self.claim.val().shared || self.held.val() <= self.free.val();
        }
    }
}
