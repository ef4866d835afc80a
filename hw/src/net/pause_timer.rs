//! Times the pauses that the other end of the link asks for.

use crate::bundles::*;
use crate::prelude::*;

/// Raises `paused` two cycles after a request, for its quanta at the port's rate.
///
/// Each request replaces the last, so one for no time ends the pause. The time runs only once the
/// MAC has finished its frame. A pause does not outlast the link.
///
/// A pause that is renewed for 2^24 cycles, or 67 ms, is a storm until it ends. Commands wait for
/// the frames ahead of them, so the card must then discard those.
#[derive(LogicBlock, Default)]
pub struct PauseTimer {
    pub clock: Signal<In, Clock>,
    pub request: Signal<In, PauseRequest>,
    pub gbps: Signal<In, Bits<16>>,
    pub sending: Signal<In, Bit>,
    pub link_up: Signal<In, Bit>,
    pub now: Signal<In, Bits<32>>,
    pub paused: Signal<Out, Bit>,
    pub storm: Signal<Out, Bit>,
    /// High for the cycle before `storm` rises.
    pub storm_begins: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    /// In units of four bits, of which a cycle carries `gbps`. The top bit is a sign.
    left: Reg<Bits<24>>,
    running: Reg<Bit>,
    /// When the pause began, and how long ago, in units of 2^16 cycles.
    since: DataReg<Bits<16>>,
    age: Reg<Bits<16>>,
    raging: Reg<Bit>,
    lasts: Signal<Local, Bit>,
}

impl Logic for PauseTimer {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, left, running, since, age, raging);
        self.lasts.next = self.left.q.val().any() && !self.left.q.val().get_bit(23);
        self.running.d.next = self.lasts.val();
        self.paused.next = self.running.q.val();
        self.idle.next = !self.lasts.val() && !self.running.q.val();
        if !self.link_up.val() {
            self.left.d.next = 0.into();
        } else if self.request.val().valid {
            self.left.d.next = bit_cast::<24, _>(self.request.val().quanta) << 7;
        } else if self.lasts.val() && !self.sending.val() {
            self.left.d.next = self.left.q.val() - bit_cast::<24, _>(self.gbps.val());
        }

        self.storm.next = self.raging.q.val();
        self.storm_begins.next =
            self.running.q.val() && !self.raging.q.val() && self.age.q.val() > 256;
        if self.running.q.val() {
            self.age.d.next = self.now.val().get_bits::<16>(16) - self.since.q.val();
            self.raging.d.next = self.raging.q.val() || self.storm_begins.val();
        } else {
            self.since.d.next = self.now.val().get_bits::<16>(16);
            self.age.d.next = 0.into();
            self.raging.d.next = false;
        }
    }
}
