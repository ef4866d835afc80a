//! Keeps frames whole, or marks them, while the way opens and closes.

use crate::net::layout::Beat;
use crate::prelude::*;

/// Stands before a queue, and says which beats go in. Once one is refused, so is the rest of its
/// frame. The outputs follow the inputs in the same cycle.
#[derive(LogicBlock, Default)]
pub struct Gate {
    pub clock: Signal<In, Clock>,
    pub open: Signal<In, Bit>,
    /// No frame may start.
    pub crowded: Signal<In, Bit>,
    /// This beat must be its frame's last.
    pub full: Signal<In, Bit>,
    /// A beat comes.
    pub valid: Signal<In, Bit>,
    pub last: Signal<In, Bit>,
    /// A beat that comes goes in. It does not depend on `valid`.
    pub passing: Signal<Out, Bit>,
    /// A frame was refused or cut short for want of room. It follows by a cycle.
    pub lost: Signal<Out, Bit>,
    /// Some of a frame has come, but not its last beat.
    pub mid_frame: Signal<Out, Bit>,
    begun: Reg<Bit>,
    skipping: Reg<Bit>,
    losing: Reg<Bit>,
    unfinished: Signal<Local, Bit>,
    cutting: Signal<Local, Bit>,
}

impl Logic for Gate {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, begun, skipping, losing);
        self.lost.next = self.losing.q.val();
        self.mid_frame.next = self.begun.q.val();
        self.passing.next = self.open.val()
            && !self.skipping.q.val()
            && (self.begun.q.val() || !self.crowded.val());

        self.unfinished.next = self.begun.q.val();
        if self.valid.val() {
            self.unfinished.next = !self.last.val();
        }
        self.cutting.next = self.valid.val() && self.full.val() && !self.last.val();
        self.begun.d.next = self.unfinished.val();
        self.skipping.d.next = self.unfinished.val() && (!self.passing.val() || self.cutting.val());
        self.losing.d.next = self.valid.val()
            && self.open.val()
            && !self.skipping.q.val()
            && (!self.passing.val() || self.cutting.val());
    }
}

/// Stands after a queue, and passes its beats in the same cycle while `open`.
///
/// If that falls within a frame, the frame's next beat is a last one that marks it as bad, and it
/// comes with no gap. The queue must be emptied before `open` rises again.
#[derive(LogicBlock, Default)]
pub struct Cutoff {
    pub clock: Signal<In, Clock>,
    pub open: Signal<In, Bit>,
    /// No frame may begin. One that is on offer and has not is withdrawn.
    pub paused: Signal<In, Bit>,
    pub sink: Sink<Beat>,
    pub source: Source<Beat>,
    begun: Reg<Bit>,
    interrupted: Reg<Bit>,
    ending: Signal<Local, Bit>,
    passing: Signal<Local, Bit>,
}

impl Logic for Cutoff {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, begun, interrupted);
        self.ending.next = self.begun.q.val() && (self.interrupted.q.val() || !self.open.val());
        self.passing.next = self.open.val() && (self.begun.q.val() || !self.paused.val());
        self.source.valid.next = self.ending.val() || (self.passing.val() && self.sink.valid.val());
        self.source.data.next = self.sink.data.val();
        self.source.data.next.last = self.sink.data.val().last || self.ending.val();
        self.source.data.next.bad = self.sink.data.val().bad || self.ending.val();
        self.sink.ready.next = self.passing.val() && !self.ending.val() && self.source.ready.val();

        self.interrupted.d.next = self.ending.val() && !self.source.ready.val();
        if self.source.valid.val() && self.source.ready.val() {
            self.begun.d.next = !self.sink.data.val().last && !self.ending.val();
        }
    }
}
