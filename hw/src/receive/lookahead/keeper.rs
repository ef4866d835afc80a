//! Keeps account of the entries on the shelf, and decides what to read.

use super::{Fetch, Fill, LINES};
use crate::prelude::*;
use crate::receive::items::{Chore, Errand, Hint};

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Reason {
    Errand,
    Fill,
    /// The fill of a probe, which concerns no line.
    Finding,
    /// Gives a line its first value after reset.
    Sweep,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Job {
    reason: Reason,
    /// A fill uses its `vi` and `index`.
    errand: Errand,
    found: Bits<3>,
    goes_on: Bit,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Line {
    /// 0 for none.
    vi: Bits<16>,
    /// The shelf holds `held` entries of that VI, from `head` on, which is its next.
    head: Bits<16>,
    held: Bits<3>,
    /// A read ahead is under way.
    reading: Bit,
    /// The line has since been emptied or has changed hands, so what that read finds is void.
    spoiled: Bit,
    /// There has since been cause for another.
    again: Bit,
    /// The VI of the latest message that looked here.
    suitor: Bits<16>,
}

/// Takes errands in order, one every two cycles.
///
/// A message that misses reads its own entry and no more. Whatever makes it worth reading ahead
/// only gives a hint, which goes round through the sequencer and may be dropped. So each read
/// follows from the VI's context of the moment, and none from a VI that has stopped.
///
/// A VI takes the line of another at a doorbell, or when two of its messages in a row have looked
/// there. So VIs that take turns by the thousand read nothing in vain. One that starts takes only a
/// line that holds nothing.
#[derive(LogicBlock, Default)]
pub(super) struct Keeper {
    pub clock: Signal<In, Clock>,
    pub errands: Sink<Errand>,
    pub fills: Sink<Fill>,
    pub fetches: Source<Fetch>,
    pub hints: Source<Hint>,
    pub eager: Signal<In, Bit>,
    pub may_probe: Signal<In, Bit>,
    /// A message takes its entry in this cycle. If `hit`, that is at `place` on the shelf.
    pub takes: Signal<Out, Bit>,
    pub hit: Signal<Out, Bit>,
    pub place: Signal<Out, Bits<16>>,
    pub settled: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    errand_stage: Stage<Errand>,
    lines: Table<Job, Line>,
    fetch_stage: Stage<Fetch>,
    hint_queue: Fifo<Hint, 64>,
    swept: Reg<Bits<9>>,
    /// The job is in its second cycle, and the registers below describe it.
    measured: Reg<Bit>,
    /// The entry after those that the line holds, or that a fill has found.
    frontier: DataReg<Bits<16>>,
    /// The entries that the line has room for, less one; negative if it is full.
    room: DataReg<Bits<3>>,
    next_job: Signal<Local, Job>,
    job: Signal<Local, Job>,
    errand: Signal<Local, Errand>,
    line: Signal<Local, Line>,
    ours: Signal<Local, Bit>,
    kept: Signal<Local, Bits<3>>,
    /// One less than the ring's depth.
    mask: Signal<Local, Bits<16>>,
    /// The first entry of the read, if there is one, and the entries after it in the ring.
    wanted: Signal<Local, Bits<16>>,
    rest: Signal<Local, Bits<16>>,
    fetch: Signal<Local, Fetch>,
    gain: Signal<Local, Bits<16>>,
    /// The job leaves cause to read ahead for its VI.
    prompts: Signal<Local, Bit>,
}

impl Keeper {
    pub fn new() -> Self {
        Self {
            lines: Table::new(LINES),
            ..Self::default()
        }
    }
}

impl Logic for Keeper {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, errand_stage, fetch_stage, hint_queue);
        dff_setup!(self, clock, lines, swept, measured, frontier, room);
        Sink::<Errand>::link(&mut self.errands, &mut self.errand_stage.sink);
        Source::<Fetch>::link(&mut self.fetches, &mut self.fetch_stage.source);
        Source::<Hint>::link(&mut self.hints, &mut self.hint_queue.source);
        self.settled.next = self.swept.q.val().get_bit(8)
            && !self.errand_stage.source.valid.val()
            && self.lines.idle.val()
            && self.fetch_stage.sink.ready.val();
        self.idle.next = self.settled.val() && self.hint_queue.count.val() == 0;

        self.next_job.next.reason = Reason::Errand;
        self.next_job.next.errand = self.errand_stage.source.data.val();
        self.next_job.next.found = self.fills.data.val().found;
        self.next_job.next.goes_on = self.fills.data.val().goes_on;
        self.lines.sink.valid.next = true;
        self.fills.ready.next = false;
        self.errand_stage.source.ready.next = false;
        if !self.swept.q.val().get_bit(8) {
            self.next_job.next.reason = Reason::Sweep;
            self.next_job.next.errand.vi = bit_cast::<16, _>(self.swept.q.val());
            if self.lines.sink.ready.val() {
                self.swept.d.next = self.swept.q.val() + 1;
            }
        } else if self.fills.valid.val() {
            self.next_job.next.reason = Reason::Fill;
            if self.fills.data.val().probe {
                self.next_job.next.reason = Reason::Finding;
            }
            self.next_job.next.errand.vi = self.fills.data.val().vi;
            self.next_job.next.errand.index = self.fills.data.val().index;
            self.fills.ready.next = self.lines.sink.ready.val();
        } else {
            self.lines.sink.valid.next = self.errand_stage.source.valid.val();
            self.errand_stage.source.ready.next = self.lines.sink.ready.val();
        }
        self.lines.sink.data.next = self.next_job.val();
        self.lines.index.next = self.next_job.val().errand.vi & 0xFF;

        self.job.next = self.lines.job.val();
        self.errand.next = self.job.val().errand;
        self.line.next = self.lines.q.val();
        self.ours.next = self.line.val().vi == self.errand.val().vi;
        self.kept.next = 0.into();
        if self.ours.val() {
            self.kept.next = self.line.val().held;
        }
        self.hit.next = self.kept.val().any();
        self.place.next = (self.errand.val().vi << 2) | (self.errand.val().index & 3);
        self.mask.next = !(bits::<16>(0xFFFF) << self.errand.val().log_depth);
        self.gain.next = self.frontier.q.val() - self.line.val().head;

        // A line never holds more than a lap of its ring, in which the phase tells new from old.
        self.room.d.next = (self.mask.val().get_bits::<3>(0) & 3) - self.kept.val();
        self.frontier.d.next = self.errand.val().index + bit_cast::<16, _>(self.kept.val());
        if self.job.val().reason == Reason::Fill {
            self.frontier.d.next =
                self.errand.val().index + bit_cast::<16, _>(self.job.val().found);
        }

        self.wanted.next = self.errand.val().index;
        if self.measured.q.val() {
            self.wanted.next = self.frontier.q.val();
        }
        self.rest.next = !self.wanted.val() & self.mask.val();
        self.fetch.next = ZERO.val();
        self.fetch.next.purpose.function = self.errand.val().function;
        self.fetch.next.purpose.vi = self.errand.val().vi;
        self.fetch.next.purpose.index = self.wanted.val();
        self.fetch.next.purpose.phase = !self
            .wanted
            .val()
            .get_bit(self.errand.val().log_depth.index());
        self.fetch.next.purpose.probe = self.errand.val().chore == Chore::Probe;
        self.fetch.next.purpose.ahead = self.errand.val().chore != Chore::Message;
        if self.measured.q.val() {
            self.fetch.next.purpose.extra = self.room.q.val().get_bits::<2>(0);
            if !self.rest.val().get_bits::<14>(2).any()
                && self.rest.val().get_bits::<2>(0) < self.room.q.val().get_bits::<2>(0)
            {
                self.fetch.next.purpose.extra = self.rest.val().get_bits::<2>(0);
                self.fetch.next.purpose.cut_short = true;
            }
        }
        self.fetch_stage.sink.data.next = self.fetch.val();
        self.fetch_stage.sink.data.next.request.function = self.errand.val().function;
        self.fetch_stage.sink.data.next.request.iova =
            self.errand.val().ring + (bit_cast::<64, _>(self.wanted.val() & self.mask.val()) << 6);
        self.fetch_stage.sink.data.next.request.rows =
            bit_cast::<4, _>(self.fetch.val().purpose.extra) + 1;

        self.fetch_stage.sink.valid.next = false;
        self.takes.next = false;
        self.prompts.next = false;
        self.hint_queue.sink.valid.next = false;
        self.hint_queue.sink.data.next.vi = self.errand.val().vi;
        self.hint_queue.sink.data.next.posted = self.job.val().reason == Reason::Finding;
        self.measured.d.next = false;
        self.lines.done.next = false;
        if self.lines.active.val() && self.fetch_stage.sink.ready.val() {
            self.lines.done.next = true;
            if self.job.val().reason == Reason::Sweep {
                self.lines.d.next = ZERO.val();
            } else if self.job.val().reason == Reason::Finding {
                self.hint_queue.sink.valid.next = self.job.val().goes_on;
            } else if self.job.val().reason == Reason::Errand
                && self.errand.val().chore == Chore::Probe
            {
                self.fetch_stage.sink.valid.next = self.may_probe.val();
            } else if self.job.val().reason == Reason::Errand
                && self.errand.val().chore == Chore::Message
            {
                self.takes.next = self.errand.val().takes_entry;
                self.fetch_stage.sink.valid.next = self.takes.val() && !self.hit.val();
                if self.errand.val().uses_entry {
                    self.prompts.next =
                        self.ours.val() || self.line.val().suitor == self.errand.val().vi;
                    self.lines.d.next.suitor = self.errand.val().vi;
                }
                if self.errand.val().uses_entry && self.ours.val() {
                    self.lines.d.next.head = self.errand.val().index + 1;
                    if self.line.val().held.any() {
                        self.lines.d.next.held = self.line.val().held - 1;
                    }
                }
            } else if self.job.val().reason == Reason::Errand
                && self.errand.val().chore == Chore::Forget
            {
                self.prompts.next =
                    self.ours.val() || (self.line.val().held == 0 && !self.line.val().reading);
                if self.ours.val() {
                    self.lines.d.next.held = 0.into();
                    self.lines.d.next.spoiled = true;
                }
            } else if !self.measured.q.val() {
                self.measured.d.next = true;
                self.lines.done.next = false;
            } else if self.job.val().reason == Reason::Fill {
                // Messages that missed may have gone past some or all of what was found.
                if !self.line.val().spoiled && !self.gain.val().get_bit(15) {
                    self.lines.d.next.held = self.gain.val().get_bits::<3>(0);
                }
                self.lines.d.next.reading = false;
                self.lines.d.next.again = false;
                self.hint_queue.sink.valid.next = self.line.val().again || self.job.val().goes_on;
                self.hint_queue.sink.data.next.vi = self.line.val().vi;
            } else if !self.room.q.val().get_bit(2) {
                self.lines.d.next.vi = self.errand.val().vi;
                self.lines.d.next.head = self.errand.val().index;
                self.lines.d.next.held = self.kept.val();
                if self.line.val().reading {
                    self.lines.d.next.spoiled = self.line.val().spoiled || !self.ours.val();
                    self.lines.d.next.again = true;
                } else if self.eager.val() {
                    self.fetch_stage.sink.valid.next = true;
                    self.lines.d.next.reading = true;
                    self.lines.d.next.spoiled = false;
                } else {
                    self.hint_queue.sink.valid.next = true;
                }
            }
        }
        if self.prompts.val() {
            if self.ours.val() && self.line.val().reading {
                self.lines.d.next.again = true;
            } else {
                self.hint_queue.sink.valid.next = true;
            }
        }
    }
}
