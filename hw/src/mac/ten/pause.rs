//! MAC control frames, and pause (clause 31 and annex 31B).

use super::words::Word;
use super::xgmii;
use crate::prelude::*;

/// Takes MAC control frames out of the stream, and reports the pause frames among them.
///
/// Words pass in the cycle in which they come. A control frame's first two do too, as only they say
/// what it is, so the next block must forget a frame that has no last word.
#[derive(LogicBlock, Default)]
pub struct ControlFilter {
    pub clock: Signal<In, Clock>,
    pub word: Signal<In, Word>,
    pub passed: Signal<Out, Word>,
    /// High for the cycle after a good pause frame has ended.
    pub pause: Signal<Out, Bit>,
    pub quanta: Signal<Out, Bits<16>>,
    /// The word on offer is its frame's second, or third.
    second: Reg<Bit>,
    third: Reg<Bit>,
    control: Reg<Bit>,
    /// As far as the frame has come, it has a pause frame's address and opcode.
    is_pause: DataReg<Bit>,
    time_field: DataReg<Bits<16>>,
    accepted: Reg<Bit>,
}

impl Logic for ControlFilter {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, second, third, control);
        dff_setup!(self, clock, is_pause, time_field, accepted);
        self.passed.next = self.word.val();
        self.passed.next.valid = self.word.val().valid && !self.control.q.val();
        self.pause.next = self.accepted.q.val();
        self.quanta.next = (self.time_field.q.val() << 8) | (self.time_field.q.val() >> 8);

        self.second.d.next = self.word.val().valid && self.word.val().first;
        self.third.d.next = self.second.q.val();
        if self.second.q.val() {
            self.control.d.next =
                self.word.val().data.get_bits::<16>(32) == xgmii::CONTROL_TYPE.to_bits();
            self.is_pause.d.next = self.is_pause.q.val()
                && self.word.val().data.get_bits::<16>(48) == xgmii::PAUSE_OPCODE.to_bits();
        } else if self.word.val().valid && self.word.val().first {
            self.is_pause.d.next =
                self.word.val().data.get_bits::<48>(0) == xgmii::CONTROL_ADDRESS.to_bits();
        }
        if self.third.q.val() {
            self.time_field.d.next = self.word.val().data.get_bits::<16>(0);
        }

        self.accepted.d.next = false;
        if self.word.val().valid && self.word.val().last {
            self.accepted.d.next =
                self.control.q.val() && self.is_pause.q.val() && !self.word.val().bad;
            self.second.d.next = false;
            self.third.d.next = false;
            self.control.d.next = false;
        }
    }
}

/// Times a pause. A quantum is 512 bit times, which is 8 cycles.
///
/// Each request replaces the last, so one for no time ends the pause. The time runs only once the
/// transmitter has finished its frame. A pause does not outlast the link.
#[derive(LogicBlock, Default)]
pub struct PauseTimer {
    pub clock: Signal<In, Clock>,
    pub pause: Signal<In, Bit>,
    pub quanta: Signal<In, Bits<16>>,
    pub sending: Signal<In, Bit>,
    pub link_up: Signal<In, Bit>,
    pub paused: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    cycles: Reg<Bits<19>>,
    running: Reg<Bit>,
}

impl Logic for PauseTimer {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, cycles, running);
        self.paused.next = self.running.q.val();
        self.running.d.next = self.cycles.q.val().any();
        self.idle.next = !self.pause.val() && !self.cycles.q.val().any() && !self.running.q.val();
        if !self.link_up.val() {
            self.cycles.d.next = 0.into();
        } else if self.pause.val() {
            self.cycles.d.next = bit_cast::<19, _>(self.quanta.val()) << 3;
        } else if self.cycles.q.val().any() && !self.sending.val() {
            self.cycles.d.next = self.cycles.q.val() - 1;
        }
    }
}
