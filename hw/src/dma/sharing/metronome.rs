//! Measures how long the hosts take.

use crate::prelude::*;

/// The time that counts against a host, in beats.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::dma) struct Tempo {
    /// Wraps.
    pub now: Bits<6>,
    /// This is the last cycle of `now`.
    pub beat: Bit,
}

/// Beats sixteen times in `patience`, rounded up, and counts only the cycles that are `running`.
#[derive(LogicBlock, Default)]
pub(in crate::dma) struct Metronome {
    pub clock: Signal<In, Clock>,
    pub patience: Signal<In, Bits<24>>,
    pub running: Signal<In, Bit>,
    pub tempo: Signal<Out, Tempo>,
    cycles: Reg<Bits<20>>,
    shown: Reg<Tempo>,
}

impl Logic for Metronome {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, cycles, shown);
        self.tempo.next = self.shown.q.val();
        if self.shown.q.val().beat {
            self.shown.d.next.beat = false;
            self.shown.d.next.now = self.shown.q.val().now + 1;
        }
        if self.running.val() {
            self.cycles.d.next = self.cycles.q.val() + 1;
            if self.cycles.q.val() >= self.patience.val().get_bits::<20>(4) {
                self.cycles.d.next = 0.into();
                self.shown.d.next.beat = true;
            }
        }
    }
}
