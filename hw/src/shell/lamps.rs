//! Drives the card's LEDs.

use crate::bundles::*;
use crate::prelude::*;

/// Shows the link, blinks 15 times a second while frames pass, and beats about once a second.
///
/// Time counts the cycles that a simulator left out, so that a test need not run them all.
#[derive(LogicBlock, Default)]
pub struct Lamps {
    pub clock: Signal<In, Clock>,
    pub link_up: Signal<In, Bit>,
    pub traffic: Signal<In, Bit>,
    pub skipped: Signal<In, Bits<32>>,
    pub led: Leds,
    cycles: Reg<Bits<28>>,
    linked: Reg<Bit>,
    /// Bit 23 of `cycles`, a cycle ago.
    phase: Reg<Bit>,
    /// There has been traffic since the last blink began.
    owed: Reg<Bit>,
    blinking: Reg<Bit>,
}

impl Logic for Lamps {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, cycles, linked, phase, owed, blinking);
        self.led.link.next = self.linked.q.val();
        self.led.activity.next = self.blinking.q.val();
        self.led.heartbeat.next = self.cycles.q.val().get_bit(27);

        self.cycles.d.next = self.cycles.q.val() + self.skipped.val().get_bits::<28>(0) + 1;
        self.linked.d.next = self.link_up.val();
        self.phase.d.next = self.cycles.q.val().get_bit(23);
        if self.phase.q.val() != self.cycles.q.val().get_bit(23) {
            self.blinking.d.next = self.owed.q.val() && !self.blinking.q.val();
            self.owed.d.next = self.owed.q.val() && self.blinking.q.val();
        }
        if self.traffic.val() {
            self.owed.d.next = true;
        }
    }
}
