//! Decides what becomes of the next read while functions share the tags.

use super::accounts::Standing;
use crate::prelude::*;

/// What a tag ring does with its next read, once it has a place for it.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub(in crate::dma) enum Verdict {
    /// It may have the next slot, if there is room for its completions.
    Lend,
    Wait,
    /// It fails without leaving.
    Refuse,
    /// It waits while the ring passes over a slot that is still lent.
    Pass,
}

/// Gives a verdict one cycle after a read has come, or anything else has moved. On an unshared card
/// with no debts it is always `Lend`, and so costs no cycle.
///
/// Reads that are given up keep their slots and their room. So a shared card keeps back enough of
/// both for three reads, and lends that to one read at a time, of a function that has no debt.
#[derive(LogicBlock, Default)]
pub(in crate::dma) struct Usher {
    pub clock: Signal<In, Clock>,
    pub standing: Signal<In, Standing>,
    /// There is a next read, and whose it is.
    pub waiting: Signal<In, Bit>,
    pub asker: Signal<In, Bits<4>>,
    /// The other inputs may not hold in the next cycle.
    pub unsettled: Signal<In, Bit>,
    pub slot_lent: Signal<In, Bit>,
    /// Only what is kept back is left.
    pub scarce: Signal<In, Bit>,
    /// The ring is empty.
    pub alone: Signal<In, Bit>,
    pub verdict: Signal<Out, Verdict>,
    /// The read's function is indebted, and not barred.
    pub indebted: Signal<Out, Bit>,
    decided: Reg<Verdict>,
    barred: Signal<Local, Bit>,
    rationed: Signal<Local, Bit>,
}

impl Logic for Usher {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, decided);
        self.verdict.next = self.decided.q.val();
        self.barred.next = self.standing.val().barred.get_bit(self.asker.val().index());
        self.indebted.next = !self.barred.val()
            && self
                .standing
                .val()
                .indebted
                .get_bit(self.asker.val().index());
        self.rationed.next = self.standing.val().shared
            && self.scarce.val()
            && (self.indebted.val() || !self.alone.val());

        self.decided.d.next = Verdict::Lend;
        if self.standing.val().shared || self.standing.val().indebted.any() {
            if self.unsettled.val() || !self.waiting.val() || self.standing.val().overdue {
                self.decided.d.next = Verdict::Wait;
            } else if self.barred.val() {
                self.decided.d.next = Verdict::Refuse;
            } else if self.slot_lent.val() {
                self.decided.d.next = Verdict::Pass;
            } else if self.rationed.val()
                || self.standing.val().spent.get_bit(self.asker.val().index())
            {
                self.decided.d.next = Verdict::Wait;
            }
        }
    }
}
