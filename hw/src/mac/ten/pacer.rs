//! Decides when each frame starts, and in which lane.

use super::Status;
use super::words::Word;
use crate::prelude::*;

/// Passes words on a cycle later, and leaves room between frames for the FCS, gap and preamble.
///
/// A frame must start in lane 0 or 4, so its gap is rounded to between 9 and 15 bytes. The deficit
/// idle count (clause 46.3.1.4) carries the error over, which keeps the mean at 12.
///
/// A frame whose next word is late, or that meets a link fault, ends there as bad. The rest of it
/// is discarded, as are all frames during the fault.
#[derive(LogicBlock, Default)]
pub struct Pacer {
    pub clock: Signal<In, Clock>,
    pub status: Signal<In, Status>,
    pub word: Signal<In, Word>,
    pub take: Signal<Out, Bit>,
    pub paced: Signal<Out, Word>,
    /// With a first word: its frame starts in lane 4.
    pub late: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    result: Reg<Word>,
    in_frame: Reg<Bit>,
    discarding: Reg<Bit>,
    /// The cycles until a frame may start.
    rest: Reg<Bits<2>>,
    /// The lane in which the frame would start if every gap had 12 bytes. So the top bit is its
    /// column, and the others are the deficit.
    lane: Reg<Bits<3>>,
    link_up: Signal<Local, Bit>,
    rested: Signal<Local, Bit>,
    starts: Signal<Local, Bit>,
    cut: Signal<Local, Bit>,
    /// Where the next preamble belongs, in bytes from the start of the word after a last one.
    reach: Signal<Local, Bits<5>>,
}

impl Logic for Pacer {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, result, in_frame, discarding, rest, lane);
        self.paced.next = self.result.q.val();
        self.late.next = self.lane.q.val().get_bit(2);

        self.link_up.next = self.status.val().receiving && !self.status.val().remote_fault;
        self.rested.next = !self.result.q.val().valid && !self.rest.q.val().any();
        self.idle.next = self.rested.val() && !self.word.val().valid;
        self.starts.next = self.word.val().valid
            && self.rested.val()
            && self.link_up.val()
            && !self.discarding.q.val();
        self.cut.next = self.in_frame.q.val() && (!self.word.val().valid || !self.link_up.val());
        self.take.next = self.starts.val()
            || self.in_frame.q.val()
            || self.discarding.q.val()
            || !self.link_up.val();

        self.result.d.next.valid = false;
        if self.starts.val() || self.in_frame.q.val() {
            self.result.d.next = self.word.val();
            self.in_frame.d.next = !self.word.val().last;
        }
        if self.cut.val() {
            self.result.d.next.valid = true;
            self.result.d.next.last = true;
            self.result.d.next.bad = true;
            self.in_frame.d.next = false;
            self.discarding.d.next = true;
        }
        if self.word.val().valid && (self.discarding.q.val() || !self.link_up.val()) {
            self.discarding.d.next = !self.word.val().last;
        }

        // Four bytes of FCS and 12 of gap, less the last word's own eight.
        self.reach.next =
            bit_cast::<5, _>(self.lane.q.val()) + bit_cast::<5, _>(self.result.q.val().bytes) + 8;
        if self.result.q.val().valid && self.result.q.val().last {
            self.rest.d.next = self.reach.val().get_bits::<2>(3);
            self.lane.d.next = self.reach.val().get_bits::<3>(0);
        } else if self.rest.q.val().any() {
            self.rest.d.next = self.rest.q.val() - 1;
        } else if self.rested.val() && !self.starts.val() {
            // Lane 0 of the next word is at least four bytes later, which repays any deficit.
            self.lane.d.next = 0.into();
        }
    }
}
