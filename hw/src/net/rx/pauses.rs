//! Reads pause frames (IEEE 802.3, annexes 31B and 31D).

use viaduct_abi::adapters::functions;
use viaduct_abi::wire::ethernet;

use super::inspector::Fault;
use crate::bundles::formats::{Ipv4, PortControl};
use crate::bundles::*;
use crate::net::layout::{BaseHeaders, Origin};
use crate::prelude::*;

/// Finds the MAC control frames that the card must obey, and how long each asks it to pause.
///
/// Those are the pause frames, and the priority pause frames that name the card's priority, if they
/// come from the wire with no tag. It takes a frame every cycle, and its outputs follow by four.
#[derive(LogicBlock, Default)]
pub struct Pauses {
    pub clock: Signal<In, Clock>,
    pub settings: Signal<In, PortControl>,
    pub valid: Signal<In, Bit>,
    pub base: Signal<In, BaseHeaders>,
    pub origin: Signal<In, Origin>,
    /// Three cycles after `valid`.
    pub fault: Signal<In, Fault>,
    pub request: Signal<Out, PauseRequest>,
    /// A sound MAC control frame is not obeyed.
    pub ignored: Signal<Out, Bit>,
    /// Bit n says that stage n + 1 holds such a frame, and that it would be obeyed.
    occupied: Reg<Bits<3>>,
    heeded: Reg<Bits<3>>,
    quanta_1: DataReg<Bits<16>>,
    quanta_2: DataReg<Bits<16>>,
    quanta_3: DataReg<Bits<16>>,
    obeyed: Reg<PauseRequest>,
    passed_over: Reg<Bit>,
    /// The opcode; the time, or a bit for each priority; and their eight times, from the top down.
    fields: Signal<Local, Bits<{ Ipv4::BITS }>>,
}

impl Logic for Pauses {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, occupied, heeded, quanta_1, quanta_2, quanta_3);
        dff_setup!(self, clock, obeyed, passed_over);
        self.request.next = self.obeyed.q.val();
        self.ignored.next = self.passed_over.q.val();
        self.fields.next = self.base.val().ipv4.into();

        self.occupied.d.next = self.occupied.q.val() << 1;
        self.heeded.d.next = self.heeded.q.val() << 1;
        if self.valid.val()
            && self.base.val().ethernet.ether_type == ethernet::TYPE_CONTROL.to_bits()
        {
            self.occupied.d.next = (self.occupied.q.val() << 1) | 1;
            self.quanta_1.d.next = self.fields.val().get_bits::<16>(128);
            for i in 0..8 {
                // That bit tells the two opcodes apart.
                if self.fields.val().get_bit(152) && self.settings.val().priority.index() == i {
                    self.quanta_1.d.next = self.fields.val().get_bits::<16>(112 - i * 16);
                }
            }
            if !self.settings.val().no_pause
                && self.origin.val().sender == functions::COUNT.to_bits()
                && !self.origin.val().had_tag
                && self.base.val().ethernet.destination == ethernet::PAUSE_ADDRESS.to_bits()
                && (self.fields.val().get_bits::<16>(144) == ethernet::PAUSE.to_bits()
                    || (self.fields.val().get_bits::<16>(144)
                        == ethernet::PRIORITY_PAUSE.to_bits()
                        && bit_cast::<1, _>(
                            self.fields.val().get_bits::<8>(128) >> self.settings.val().priority,
                        )
                        .any()))
            {
                self.heeded.d.next = (self.heeded.q.val() << 1) | 1;
            }
        }
        if self.occupied.q.val().any() {
            self.quanta_2.d.next = self.quanta_1.q.val();
            self.quanta_3.d.next = self.quanta_2.q.val();
        }

        self.obeyed.d.next.valid = false;
        self.passed_over.d.next = false;
        if self.occupied.q.val().get_bit(2) && self.fault.val() == Fault::Control {
            self.obeyed.d.next.valid = self.heeded.q.val().get_bit(2);
            self.obeyed.d.next.quanta = self.quanta_3.q.val();
            self.passed_over.d.next = !self.heeded.q.val().get_bit(2);
        }
    }
}
