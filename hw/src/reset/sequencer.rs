//! Chooses the moment at which the core is reset while the PCIe link stays up.

use viaduct_abi::registers::identity;

use crate::prelude::*;

/// 67 ms: longer than PCIe's default completion time-out of at most 50, and shorter than the 100
/// that it allows a function-level reset.
pub(crate) const COMPLETION_TIMEOUT_CYCLES: u64 = 1 << 24;

const _: () =
    assert!(COMPLETION_TIMEOUT_CYCLES * identity::CYCLE_NS < identity::RESET_MS * 1_000_000);

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Phase {
    Running,
    Draining,
    Clearing,
}

/// Carries out a write to `RESET`, or a function-level reset.
///
/// It stops new requests to the host and waits until the reads in flight have ended, so that no
/// completion of theirs can meet a new read with the same tag. The PCIe block drops a read without
/// a word if bus mastering goes off, so this wait has a limit. Then, in a cycle in which no TLP is
/// half way and no register is being read, it raises `now`.
#[derive(LogicBlock)]
pub struct ResetSequencer {
    pub clock: Signal<In, Clock>,
    /// `RESET` has been written. Stays high until `now` clears it.
    pub asked: Signal<In, Bit>,
    pub flr: Signal<In, Bit>,
    /// Stays high until `flr` falls.
    pub flr_done: Signal<Out, Bit>,
    /// The host has yet to answer a read.
    pub awaiting: Signal<In, Bit>,
    /// A reset in the next cycle would cut a TLP or a register's read.
    pub busy: Signal<In, Bit>,
    /// No request to the host may start.
    pub closed: Signal<Out, Bit>,
    /// Resets the core, for one cycle, in which it must take nothing from the host.
    pub now: Signal<Out, Bit>,
    /// High in the cycle after `now`, unless that was for an FLR.
    pub keep_vectors: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    patience: Constant<Bits<25>>,
    phase: Reg<Phase>,
    waited_cycles: Reg<Bits<25>>,
    overdue: Reg<Bit>,
    flr_served: Reg<Bit>,
    keeping: Reg<Bit>,
}

impl ResetSequencer {
    /// One that gives up on the reads in flight after `cycles`.
    pub fn with_patience(cycles: u64) -> Self {
        Self {
            clock: Signal::default(),
            asked: Signal::default(),
            flr: Signal::default(),
            flr_done: Signal::default(),
            awaiting: Signal::default(),
            busy: Signal::default(),
            closed: Signal::default(),
            now: Signal::default(),
            keep_vectors: Signal::default(),
            idle: Signal::default(),
            patience: Constant::new(cycles.to_bits()),
            phase: Reg::default(),
            waited_cycles: Reg::default(),
            overdue: Reg::default(),
            flr_served: Reg::default(),
            keeping: Reg::default(),
        }
    }
}

impl Default for ResetSequencer {
    fn default() -> Self {
        Self::with_patience(COMPLETION_TIMEOUT_CYCLES)
    }
}

impl Logic for ResetSequencer {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, phase, waited_cycles, overdue);
        dff_setup!(self, clock, flr_served, keeping);
        self.closed.next = self.phase.q.val() != Phase::Running;
        self.now.next = self.phase.q.val() == Phase::Clearing;
        self.flr_done.next = self.flr_served.q.val();
        self.keep_vectors.next = self.keeping.q.val();
        self.idle.next = !self.closed.val() && !self.flr.val();

        self.keeping.d.next = self.now.val() && !self.flr.val();
        self.flr_served.d.next = self.flr.val() && (self.flr_served.q.val() || self.now.val());
        match self.phase.q.val() {
            Phase::Running => {
                if self.asked.val() || (self.flr.val() && !self.flr_served.q.val()) {
                    self.phase.d.next = Phase::Draining;
                }
            }
            Phase::Draining => {
                self.waited_cycles.d.next = self.waited_cycles.q.val() + 1;
                if self.waited_cycles.q.val() == self.patience.val() {
                    self.overdue.d.next = true;
                }
                if !self.busy.val() && (!self.awaiting.val() || self.overdue.q.val()) {
                    self.phase.d.next = Phase::Clearing;
                }
            }
            _ => {
                self.phase.d.next = Phase::Running;
                self.waited_cycles.d.next = 0.into();
                self.overdue.d.next = false;
            }
        }
    }
}
