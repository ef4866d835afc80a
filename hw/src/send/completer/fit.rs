//! Checks the length and the kind of a response.

use crate::prelude::*;

/// Holds a response against its request. Each response but the last must carry exactly one MTU.
///
/// `length`, `log_mtu` and `placed` must come a cycle ahead of `asked`.
#[derive(LogicBlock, Default)]
pub struct Fit {
    pub clock: Signal<In, Clock>,
    pub length: Signal<In, Bits<13>>,
    pub log_mtu: Signal<In, Bits<4>>,
    /// The bytes that earlier responses to the request have brought.
    pub placed: Signal<In, Bits<15>>,
    pub asked: Signal<In, Bits<15>>,
    /// One of the two is an atomic, and the other is not.
    pub mismatched: Signal<In, Bit>,
    pub fits: Signal<Out, Bit>,
    /// What `placed` is with this response.
    pub reach: Signal<Out, Bits<15>>,
    /// A cycle after `asked`: the response is the request's last.
    pub was_last: Signal<Out, Bit>,
    sum: DataReg<Bits<15>>,
    full: DataReg<Bit>,
    oversized: DataReg<Bit>,
    last: DataReg<Bit>,
    mtu: Signal<Local, Bits<13>>,
}

impl Logic for Fit {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, sum, full, oversized, last);
        self.mtu.next = bits::<13>(1) << self.log_mtu.val();
        self.sum.d.next = self.placed.val() + bit_cast::<15, _>(self.length.val());
        self.full.d.next = self.length.val() == self.mtu.val();
        self.oversized.d.next = self.length.val() > self.mtu.val();

        self.reach.next = self.sum.q.val();
        self.fits.next = !self.mismatched.val()
            && ((self.sum.q.val() == self.asked.val() && !self.oversized.q.val())
                || (self.sum.q.val() < self.asked.val() && self.full.q.val()));
        self.last.d.next = self.sum.q.val() == self.asked.val();
        self.was_last.next = self.last.q.val();
    }
}
