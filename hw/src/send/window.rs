//! How much a VI may have in flight.

use super::items::{Feedback, Record};
use crate::bundles::tuning;
use crate::prelude::*;

/// A VI's window. It lies in the VI's context.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Window {
    /// The weight of the packets that are not yet acknowledged.
    pub in_flight: Bits<17>,
    /// No packet starts while `in_flight` is this or more.
    pub size: Bits<17>,
    /// One of those packets is an atomic.
    pub atomic: Bit,
    /// The latest of them will draw an answer.
    pub asked: Bit,
}

/// Works out what becomes of a [`Window`], within the cycle.
///
/// Each resend halves it, down to a least size, and acknowledged packets let it grow again. A wait
/// for the peer leaves room for one packet, and it then doubles in each round trip up to that size.
#[derive(LogicBlock, Default)]
pub struct Throttle {
    pub clock: Signal<In, Clock>,
    pub window: Signal<In, Window>,
    /// What the pool of records lets one VI have in flight, in units of 128 bytes.
    pub allowance: Signal<In, Bits<10>>,
    pub contended: Signal<In, Bit>,
    pub closed: Signal<Out, Bit>,
    /// A cycle after `window`: its next packet must ask for an ACK. The VI may have to stop after
    /// it, and would then wait for an answer that never comes, or its time-out would run in the line.
    pub pressed: Signal<Out, Bit>,
    pub feedback: Signal<In, Feedback>,
    pub after_feedback: Signal<Out, Window>,
    /// A packet, and whether it will draw an answer.
    pub record: Signal<In, Record>,
    pub asks: Signal<In, Bit>,
    pub after_packet: Signal<Out, Window>,
    must_ask: DataReg<Bit>,
    narrow: Signal<Local, Bit>,
    weight: Signal<Local, Bits<17>>,
    share: Signal<Local, Bits<17>>,
    size: Signal<Local, Bits<17>>,
    with_packet: Signal<Local, Bits<17>>,
}

impl Logic for Throttle {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, must_ask);
        self.narrow.next = self.window.val().size < tuning::MIN_WINDOW_BYTES.to_bits();
        self.share.next = bit_cast::<17, _>(self.allowance.val()) << 7;
        self.closed.next = self.window.val().in_flight >= self.window.val().size
            || (self.window.val().asked && self.window.val().in_flight >= self.share.val());
        // No packet that needs to ask weighs more than the largest MTU.
        self.with_packet.next = self.window.val().in_flight + 4096;
        self.must_ask.d.next = self.narrow.val()
            || self.share.val() < tuning::WINDOW_BYTES.to_bits()
            || (self.contended.val() && self.with_packet.val() >= self.window.val().size);
        self.pressed.next = self.must_ask.q.val();

        self.weight.next = bit_cast::<17, _>(self.feedback.val().weight);
        self.size.next = self.window.val().size
            + (self.weight.val() >> tuning::WINDOW_GROWTH_SHIFT.to_bits::<3>());
        if self.narrow.val() {
            self.size.next = self.window.val().size + self.weight.val();
        } else if self.size.val() >= tuning::WINDOW_BYTES.to_bits() {
            self.size.next = tuning::WINDOW_BYTES.to_bits();
        }
        self.after_feedback.next = self.window.val();
        self.after_feedback.next.in_flight = self.window.val().in_flight - self.weight.val();
        self.after_feedback.next.atomic = self.window.val().atomic && !self.feedback.val().atomic;
        if self.feedback.val().resend {
            self.after_feedback.next = ZERO.val();
            self.size.next = self.window.val().size >> 1;
            if self.feedback.val().rest {
                self.size.next = tuning::MIN_PACKET_WEIGHT.to_bits();
            } else if self.narrow.val() {
                self.size.next = self.window.val().size;
            } else if self.size.val() < tuning::MIN_WINDOW_BYTES.to_bits() {
                self.size.next = tuning::MIN_WINDOW_BYTES.to_bits();
            }
        }
        self.after_feedback.next.size = self.size.val();

        self.after_packet.next = self.window.val();
        self.after_packet.next.in_flight =
            self.window.val().in_flight + bit_cast::<17, _>(self.record.val().weight);
        self.after_packet.next.atomic = self.window.val().atomic || self.record.val().atomic;
        self.after_packet.next.asked = self.asks.val();
    }
}
