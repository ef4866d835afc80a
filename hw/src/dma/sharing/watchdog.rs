//! Gives up the reads that a shared card will not wait for.

use super::accounts::Loan;
use super::metronome::Tempo;
use crate::dma::read::tag_ring::SLOTS;
use crate::prelude::*;

/// Says, for one cycle, that a function's read is not waited for. It is all zeros otherwise.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::dma) struct Lapse {
    /// The read has left, and keeps its tag.
    pub given_up: Bit,
    /// It has waited too long.
    pub stalled: Bit,
    pub function: Bits<4>,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Term {
    function: Bits<4>,
    start: Bits<6>,
}

/// Watches the oldest read of a tag ring, which is the first to fall due, and the next to leave.
///
/// The oldest is tardy after two whole beats, and is given up after sixteen or when its function is
/// barred. The next stalls its function if reads that were given up keep it back for two beats.
#[derive(LogicBlock, Default)]
pub(in crate::dma) struct Watchdog {
    pub clock: Signal<In, Clock>,
    pub tempo: Signal<In, Tempo>,
    pub barred: Signal<In, Bits<16>>,
    /// There may be a lapse in the next cycle. Never high twice in a row.
    pub turn: Signal<In, Bit>,
    /// The next read, which must not leave in the cycle of a lapse, and its slot.
    pub next_read: Signal<In, Loan>,
    pub newest: Signal<In, Bits<6>>,
    /// It must wait, and its function is indebted.
    pub starved: Signal<In, Bit>,
    pub oldest: Signal<In, Bits<6>>,
    /// The read in that slot has neither ended nor been given up.
    pub awaited: Signal<In, Bit>,
    pub lapse: Signal<Out, Lapse>,
    /// Counts in the last cycle of a beat.
    pub tardy: Signal<Out, Loan>,
    /// Whether the latest read in a slot has been given up, from the cycle after its lapse.
    pub slot: Signal<In, Bits<6>>,
    pub unwanted: Signal<Out, Bit>,
    terms: LutRam<Term, SLOTS>,
    abandoned: LutRam<Bit, SLOTS>,
    found: Reg<Lapse>,
    starved_beats: Reg<Bits<2>>,
    /// The beats that have ended since the oldest read left.
    age: Signal<Local, Bits<6>>,
    excused: Signal<Local, Bit>,
}

impl Logic for Watchdog {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, terms, abandoned);
        dff_setup!(self, clock, found, starved_beats);
        self.lapse.next = self.found.q.val();

        self.terms.write.next = self.next_read.val().valid;
        self.terms.write_address.next = self.newest.val();
        self.terms.write_data.next.function = self.next_read.val().function;
        self.terms.write_data.next.start = self.tempo.val().now;
        self.terms.read_address.next = self.oldest.val();

        self.abandoned.write.next = self.next_read.val().valid || self.found.q.val().given_up;
        self.abandoned.write_data.next = self.found.q.val().given_up;
        self.abandoned.write_address.next = self.newest.val();
        if self.found.q.val().given_up {
            self.abandoned.write_address.next = self.oldest.val();
        }
        self.abandoned.read_address.next = self.slot.val();
        self.unwanted.next = self.abandoned.read_data.val();

        if !self.starved.val() {
            self.starved_beats.d.next = 0.into();
        } else if self.tempo.val().beat && !self.starved_beats.q.val().all() {
            self.starved_beats.d.next = self.starved_beats.q.val() + 1;
        }

        self.age.next = self.tempo.val().now - self.terms.read_data.val().start;
        self.tardy.next.valid = self.awaited.val() && self.age.val() >= 2;
        self.tardy.next.function = self.terms.read_data.val().function;
        self.excused.next = self
            .barred
            .val()
            .get_bit(self.terms.read_data.val().function.index());
        self.found.d.next = ZERO.val();
        if self.turn.val() {
            if self.awaited.val() && (self.excused.val() || self.age.val() > 16) {
                self.found.d.next.given_up = true;
                self.found.d.next.stalled = !self.excused.val();
                self.found.d.next.function = self.terms.read_data.val().function;
            } else if self.starved.val() && self.starved_beats.q.val().all() {
                self.found.d.next.stalled = true;
                self.found.d.next.function = self.next_read.val().function;
            }
        }
    }
}
