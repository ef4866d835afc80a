//! Finds the hosts that answer, but so late and so often that the others suffer.

use super::accounts::Loan;
use super::metronome::Tempo;
use crate::dma::FUNCTIONS;
use crate::prelude::*;

/// Gives a function a strike for each beat that finds its tardy read at the head of a tag ring.
///
/// The beats look at the two rings in turn, and one in 64 forgives everybody a strike. A function
/// with 15 is `out` at each further one. So tardy reads hold a ring for at most a 32nd of the time
/// before their function is cut. Its reset forgives nothing, or it could start afresh at will.
#[derive(LogicBlock, Default)]
pub(in crate::dma) struct Strikes {
    pub clock: Signal<In, Clock>,
    pub tempo: Signal<In, Tempo>,
    /// Of the short ring and of the bulk ring.
    pub tardy: [Signal<In, Loan>; 2],
    /// Pulses two cycles after the beat.
    pub out: Signal<Out, Bits<9>>,
    counts: [Reg<Bits<4>>; FUNCTIONS],
    struck: Reg<Loan>,
    forgiving: Reg<Bit>,
    beyond: Reg<Bits<9>>,
    full: Signal<Local, Bits<9>>,
}

impl Logic for Strikes {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, struck, forgiving, beyond);
        self.out.next = self.beyond.q.val();
        self.struck.d.next = ZERO.val();
        self.forgiving.d.next = self.tempo.val().beat && self.tempo.val().now.all();
        if self.tempo.val().beat {
            self.struck.d.next = self.tardy[0].val();
            if self.tempo.val().now.get_bit(0) {
                self.struck.d.next = self.tardy[1].val();
            }
        }

        self.full.next = 0.into();
        for i in 0..FUNCTIONS {
            self.counts[i].clock.next = self.clock.val();
            self.counts[i].d.next = self.counts[i].q.val();
        }
        if self.struck.q.val().valid || self.forgiving.q.val() {
            for i in 0..FUNCTIONS {
                if self.struck.q.val().valid && self.struck.q.val().function.index() == i {
                    if self.counts[i].q.val().all() {
                        self.full.next = self.full.val().replace_bit(i, true);
                    } else {
                        self.counts[i].d.next = self.counts[i].q.val() + 1;
                    }
                } else if self.forgiving.q.val() && self.counts[i].q.val().any() {
                    self.counts[i].d.next = self.counts[i].q.val() - 1;
                }
            }
        }
        self.beyond.d.next = self.full.val();
    }
}
