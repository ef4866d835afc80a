//! Fits the card's frames to itself between those from the wire.

use viaduct_abi::queues::limit;

use super::backlog::{BACKLOG_BEATS, Backlog};
use crate::bundles::*;
use crate::net::layout::{Beat, Origin};
use crate::net::switch::hairpin::Looped;
use crate::prelude::*;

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
/// The MAC's beats pass in the cycle in which they come, unless a looped frame is passing or they
/// have a VLAN tag to lose: they then form a backlog. A looped frame, which must have no gaps, waits
/// for the end of the MAC's frame and for a short backlog. If the wire is so busy that this takes
/// [`tuning::LOOPBACK_PATIENCE_CYCLES`], it is dropped, so that the frames behind it can leave.
#[derive(LogicBlock, Default)]
pub struct Merger {
    pub clock: Signal<In, Clock>,
    pub shared: Signal<In, Bit>,
    pub rx: MacIn,
    pub looped: Sink<Looped>,
    pub beat: Signal<Out, Beat>,
    pub beat_valid: Signal<Out, Bit>,
    /// With a frame's first beat.
    pub origin: Signal<Out, Origin>,
    /// The receive buffer had no room for a frame.
    pub refused: Signal<In, Bit>,
    /// One pulse for each such frame, and one for each that is dropped here.
    pub overflow: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    backlog: Backlog,
    state: Reg<Loopback>,
    waited_cycles: Reg<Bits<11>>,
    /// Some of a frame has passed, but not its last beat.
    mid_frame: Reg<Bit>,
    lost: Reg<Bit>,
    arriving: Signal<Local, Beat>,
    passing: Signal<Local, Bit>,
    /// Between them these choose among four beats, which takes one LUT for each bit.
    from_backlog: Signal<Local, Bit>,
    second_choice: Signal<Local, Bit>,
    unfinished: Signal<Local, Bit>,
}

impl Logic for Merger {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, backlog);
        dff_setup!(self, clock, state, waited_cycles, mid_frame, lost);
        self.overflow.next = self.lost.q.val();
        self.idle.next =
            !self.backlog.count.val().any() && !self.backlog.occupied.val() && !self.lost.q.val();

        self.arriving.next.data = self.rx.tdata.val();
        self.arriving.next.keep = self.rx.tkeep.val();
        self.arriving.next.last = self.rx.tlast.val();
        self.arriving.next.bad = self.rx.tuser.val();
        self.passing.next = self.state.q.val() == Loopback::Passing;
        self.backlog.shared.next = self.shared.val();
        self.backlog.arriving.next = self.arriving.val();
        self.backlog.arriving_valid.next = self.rx.tvalid.val();
        self.backlog.blocked.next = self.passing.val();
        self.backlog.source.ready.next = !self.passing.val();

        self.from_backlog.next = self.backlog.occupied.val() && !self.passing.val();
        self.second_choice.next = self.passing.val() || self.backlog.origin.val().had_tag;
        if self.from_backlog.val() {
            self.beat.next = self.backlog.source.data.val();
            if self.second_choice.val() {
                self.beat.next.data = (self.backlog.source.data.val().data >> 32)
                    | (bit_cast::<512, _>(self.backlog.following.val()) << 480);
                self.beat.next.keep = (self.backlog.source.data.val().keep >> 4)
                    | (bit_cast::<64, _>(self.backlog.following_keep.val()) << 60);
            }
        } else if self.second_choice.val() {
            self.beat.next = self.looped.data.val().beat;
        } else {
            self.beat.next = self.arriving.val();
        }
        if self.passing.val() {
            self.origin.next = self.looped.data.val().origin;
            self.beat_valid.next = self.looped.valid.val();
        } else {
            self.origin.next = self.backlog.origin.val();
            self.beat_valid.next = self.backlog.source.valid.val()
                || (self.rx.tvalid.val() && self.backlog.direct.val());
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
                && !(self.looped.data.val().beat.last && self.refused.val()));
        if self.looped.valid.val() && self.state.q.val() == Loopback::Waiting {
            self.waited_cycles.d.next = self.waited_cycles.q.val() + 1;
            if !self.unfinished.val() && self.backlog.count.val() < 56 {
                self.state.d.next = Loopback::Passing;
            } else if self.waited_cycles.q.val() == tuning::LOOPBACK_PATIENCE_CYCLES.to_bits() {
                self.state.d.next = Loopback::Dropping;
            }
        } else if self.looped.valid.val()
            && self.looped.ready.val()
            && self.looped.data.val().beat.last
        {
            self.state.d.next = Loopback::Waiting;
            self.lost.d.next = self.refused.val() || self.state.q.val() == Loopback::Dropping;
        }
    }
}
