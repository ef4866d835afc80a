//! Fits the card's frames to itself between those from the wire.

use viaduct_abi::queues::limit;

use super::layout::Beat;
use crate::bundles::*;
use crate::prelude::*;

const BACKLOG_BEATS: usize = 128;

// A looped frame starts only while the backlog is below 56 beats, so it cannot fill meanwhile.
const _: () = assert!(56 + limit::FRAME_BYTES as usize / 64 < BACKLOG_BEATS);

/// What is happening to the looped frame on offer.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Loopback {
    Waiting,
    Passing,
    Dropping,
}

/// Merges whole frames, a beat every cycle, and loses none from the MAC.
///
/// The MAC's beats pass in the cycle in which they come, unless a looped frame is passing: they
/// then form a backlog. A looped frame, which must have no gaps, waits for the end of the MAC's
/// frame and for a short backlog. If the wire is so busy that this takes
/// [`tuning::LOOPBACK_PATIENCE_CYCLES`], it is dropped, so that the frames behind it can leave.
#[derive(LogicBlock, Default)]
pub struct Merger {
    pub clock: Signal<In, Clock>,
    pub rx: MacIn,
    pub looped: Sink<Beat>,
    pub beat: Signal<Out, Beat>,
    pub beat_valid: Signal<Out, Bit>,
    /// The receive buffer had no room for a frame.
    pub refused: Signal<In, Bit>,
    /// One pulse for each such frame, and one for each that is dropped here.
    pub overflow: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    backlog: Fifo<Beat, BACKLOG_BEATS>,
    state: Reg<Loopback>,
    waited_cycles: Reg<Bits<11>>,
    /// Some of a frame has passed, but not its last beat.
    mid_frame: Reg<Bit>,
    lost: Reg<Bit>,
    arriving: Signal<Local, Beat>,
    direct: Signal<Local, Bit>,
    unfinished: Signal<Local, Bit>,
}

impl Logic for Merger {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, backlog);
        dff_setup!(self, clock, state, waited_cycles, mid_frame, lost);
        self.overflow.next = self.lost.q.val();
        self.idle.next = !self.backlog.count.val().any() && !self.lost.q.val();

        self.arriving.next.data = self.rx.tdata.val();
        self.arriving.next.keep = self.rx.tkeep.val();
        self.arriving.next.last = self.rx.tlast.val();
        self.arriving.next.bad = self.rx.tuser.val();
        self.direct.next =
            self.state.q.val() != Loopback::Passing && !self.backlog.count.val().any();
        self.backlog.sink.data.next = self.arriving.val();
        self.backlog.sink.valid.next = self.rx.tvalid.val() && !self.direct.val();
        self.backlog.source.ready.next = self.state.q.val() != Loopback::Passing;

        if self.state.q.val() == Loopback::Passing {
            self.beat.next = self.looped.data.val();
            self.beat_valid.next = self.looped.valid.val();
        } else if self.backlog.source.valid.val() {
            self.beat.next = self.backlog.source.data.val();
            self.beat_valid.next = true;
        } else {
            self.beat.next = self.arriving.val();
            self.beat_valid.next = self.rx.tvalid.val() && self.direct.val();
        }
        self.unfinished.next = self.mid_frame.q.val();
        if self.beat_valid.val() {
            self.unfinished.next = !self.beat.val().last;
        }
        self.mid_frame.d.next = self.unfinished.val();

        self.lost.d.next = self.refused.val();
        self.waited_cycles.d.next = 0.into();
        self.looped.ready.next = self.state.q.val() == Loopback::Passing
            || (self.state.q.val() == Loopback::Dropping
                && !(self.looped.data.val().last && self.refused.val()));
        if self.looped.valid.val() && self.state.q.val() == Loopback::Waiting {
            self.waited_cycles.d.next = self.waited_cycles.q.val() + 1;
            if !self.unfinished.val() && self.backlog.count.val() < 56 {
                self.state.d.next = Loopback::Passing;
            } else if self.waited_cycles.q.val() == tuning::LOOPBACK_PATIENCE_CYCLES.to_bits() {
                self.state.d.next = Loopback::Dropping;
            }
        } else if self.looped.valid.val() && self.looped.ready.val() && self.looped.data.val().last
        {
            self.state.d.next = Loopback::Waiting;
            self.lost.d.next = self.refused.val() || self.state.q.val() == Loopback::Dropping;
        }
    }
}
