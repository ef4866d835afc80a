//! Closes, empties and opens the queues, in step on all three clocks.
//!
//! It is a four-phase handshake, which the core's side leads. That side closes and raises a
//! request. Each far side closes, clears its ends of the queues, and acknowledges. The core's side
//! then clears its own. It drops the request once all is well, and opens when both
//! acknowledgements have fallen. No reset touches the handshake or a queue's counts, so no side
//! that is open ever sees a count jump.

use crate::prelude::*;

/// The core's side of the handshake.
#[derive(LogicBlock, Default)]
pub(super) struct Leader {
    pub clock: Signal<In, Clock>,
    /// Closes the queues from the next cycle on, as reset does, and keeps them closed.
    pub trouble: Signal<In, Bit>,
    /// The request's next value, and its present one.
    pub request: Signal<Out, Bit>,
    pub requested: Signal<In, Bit>,
    pub tx_acknowledged: Signal<In, Bit>,
    pub rx_acknowledged: Signal<In, Bit>,
    /// Lasts for two cycles at least.
    pub clear: Signal<Out, Bit>,
    pub open: Signal<Out, Bit>,
    /// Nothing will change until `trouble` does.
    pub settled: Signal<Out, Bit>,
    /// The queues have been emptied since the last trouble.
    flushed: Reg<Bit>,
    opened: Reg<Bit>,
    both: Signal<Local, Bit>,
    either: Signal<Local, Bit>,
}

impl Logic for Leader {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, flushed, opened);
        self.both.next = self.tx_acknowledged.val() && self.rx_acknowledged.val();
        self.either.next = self.tx_acknowledged.val() || self.rx_acknowledged.val();
        if self.both.val() {
            self.request.next = self.requested.val() && !self.flushed.q.val();
        } else if self.either.val() {
            self.request.next = self.requested.val();
        } else {
            self.request.next = self.requested.val() || !self.flushed.q.val();
        }
        self.clear.next = self.requested.val() && self.both.val();
        self.open.next = self.opened.q.val();
        self.settled.next = self.opened.q.val() || (self.clear.val() && self.trouble.val());

        self.flushed.d.next = !self.trouble.val() && (self.flushed.q.val() || self.clear.val());
        self.opened.d.next = !self.trouble.val()
            && self.flushed.q.val()
            && !self.requested.val()
            && !self.either.val();
    }
}

/// A far side of the handshake.
#[derive(LogicBlock, Default)]
struct Follower {
    pub clock: Signal<In, Clock>,
    pub request: Signal<In, Bit>,
    pub wants_loopback: Signal<In, Bit>,
    pub healthy: Signal<In, Bit>,
    pub clear: Signal<Out, Bit>,
    pub loopback: Signal<Out, Bit>,
    pub ready: Signal<Out, Bit>,
    pub open: Signal<Out, Bit>,
    /// Changes every eight cycles.
    pub pulse: Signal<Out, Bit>,
    clearing: DataReg<Bit>,
    looping: DataReg<Bit>,
    /// Once this has fallen, it stays low until the queues are emptied.
    sound: Reg<Bit>,
    opened: Reg<Bit>,
    phase: PowerOnReg<Bits<4>>,
}

impl Logic for Follower {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, clearing, looping, sound, opened, phase);
        self.clear.next = self.clearing.q.val();
        self.loopback.next = self.looping.q.val();
        self.ready.next = self.sound.q.val();
        self.open.next = self.opened.q.val();
        self.pulse.next = self.phase.q.val().get_bit(3);

        self.clearing.d.next = self.request.val();
        // A change may come only just before the request falls, and so be seen together with that.
        if self.clearing.q.val() {
            self.looping.d.next = self.wants_loopback.val();
        }
        self.sound.d.next = self.healthy.val() && (self.sound.q.val() || self.request.val());
        self.opened.d.next = self.healthy.val()
            && self.sound.q.val()
            && !self.request.val()
            && !self.looping.q.val();
        self.phase.d.next = self.phase.q.val() + 1;
    }
}

/// Joins the [`Leader`] to one of the MAC's clocks, and watches that clock.
#[derive(LogicBlock, Default)]
pub(super) struct Liaison {
    pub clock: Signal<In, Clock>,
    pub request: Signal<In, Bit>,
    pub requested: Signal<Out, Bit>,
    pub acknowledged: Signal<Out, Bit>,
    /// The far side heeds a change only while the queues are being emptied.
    pub loopback: Signal<In, Bit>,
    /// The far side has been healthy and out of reset ever since the queues were emptied.
    pub ready: Signal<Out, Bit>,
    /// The far clock has all but stood still for the last 256 cycles.
    pub stopped: Signal<Out, Bit>,
    pub busy: Signal<Out, Bit>,
    pub far_clock: Signal<In, Clock>,
    pub far_healthy: Signal<In, Bit>,
    pub far_busy: Signal<In, Bit>,
    pub far_clear: Signal<Out, Bit>,
    pub far_loopback: Signal<Out, Bit>,
    /// Frames may pass to or from the MAC.
    pub far_open: Signal<Out, Bit>,
    follower: Follower,
    asking: Synchroniser<Bit>,
    mode: Synchroniser<Bit>,
    answer: Synchroniser<Bit>,
    health: Synchroniser<Bit>,
    work: Synchroniser<Bit>,
    pulse: Synchroniser<Bit>,
    last_pulse: DataReg<Bit>,
    silent_cycles: Reg<Bits<9>>,
}

impl Logic for Liaison {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, last_pulse, silent_cycles);
        self.follower.clock.next = self.far_clock.val();
        self.follower.healthy.next = self.far_healthy.val();
        self.far_clear.next = self.follower.clear.val();
        self.far_loopback.next = self.follower.loopback.val();
        self.far_open.next = self.follower.open.val();

        self.asking.from_clock.next = self.clock.val();
        self.asking.to_clock.next = self.far_clock.val();
        self.asking.sent.next = self.request.val();
        self.requested.next = self.asking.launched.val();
        self.follower.request.next = self.asking.seen.val();

        self.mode.from_clock.next = self.clock.val();
        self.mode.to_clock.next = self.far_clock.val();
        self.mode.sent.next = self.loopback.val();
        self.follower.wants_loopback.next = self.mode.seen.val();

        self.answer.from_clock.next = self.far_clock.val();
        self.answer.to_clock.next = self.clock.val();
        self.answer.sent.next = self.follower.clear.val();
        self.acknowledged.next = self.answer.seen.val();

        self.health.from_clock.next = self.far_clock.val();
        self.health.to_clock.next = self.clock.val();
        self.health.sent.next = self.follower.ready.val();
        self.ready.next = self.health.seen.val();

        self.work.from_clock.next = self.far_clock.val();
        self.work.to_clock.next = self.clock.val();
        self.work.sent.next = self.far_busy.val();
        self.busy.next = self.work.seen.val();

        self.pulse.from_clock.next = self.far_clock.val();
        self.pulse.to_clock.next = self.clock.val();
        self.pulse.sent.next = self.follower.pulse.val();
        self.last_pulse.d.next = self.pulse.seen.val();
        self.stopped.next = self.silent_cycles.q.val().get_bit(8);
        if self.pulse.seen.val() != self.last_pulse.q.val() {
            self.silent_cycles.d.next = 0.into();
        } else if !self.stopped.val() {
            self.silent_cycles.d.next = self.silent_cycles.q.val() + 1;
        }
    }
}
