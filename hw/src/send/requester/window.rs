//! How much a VI may have in flight.

use viaduct_abi::via::control;

use crate::bundles::tuning;
use crate::prelude::*;
use crate::send::items::{Feedback, Record};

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
    /// The Read requests and atomics among them, modulo 32, and whether the peer serves no more.
    pub reads: Bits<5>,
    pub reads_full: Bit,
    /// It has met congestion, and has not regrown since.
    pub congested: Bit,
    /// Congestion has halved it in this round trip.
    pub halved: Bit,
    /// What must be acknowledged before that round trip is over, in units of 512 bytes.
    pub round: Bits<8>,
}

/// Works out what becomes of a [`Window`], within the cycle.
///
/// Each resend halves it, down to a least size, and acknowledged packets let it grow again. A wait
/// for the peer leaves room for one packet, and it then doubles in each round trip up to that size.
///
/// Congestion halves it too, at most once in a round trip and down to one packet. It then gains a
/// fixed step in each round trip until it is whole, and every packet asks for an ACK meanwhile.
#[derive(LogicBlock, Default)]
pub struct Throttle {
    pub clock: Signal<In, Clock>,
    pub window: Signal<In, Window>,
    /// What the pool of records lets one VI have in flight, in units of 128 bytes.
    pub allowance: Signal<In, Bits<10>>,
    /// The most `reads` that the peer serves, or 0 for no limit.
    pub read_limit: Signal<In, Bits<5>>,
    pub contended: Signal<In, Bit>,
    pub closed: Signal<Out, Bit>,
    /// A cycle after `window`: its next packet must ask for an ACK. The VI may have to stop after
    /// it, and would then wait for an answer that never comes, or its time-out would run in the line.
    pub pressed: Signal<Out, Bit>,
    pub feedback: Signal<In, Feedback>,
    pub after_feedback: Signal<Out, Window>,
    pub after_congestion: Signal<Out, Window>,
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
    reads: Signal<Local, Bits<5>>,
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
            || self.window.val().congested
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
        if self.feedback.val().read {
            self.after_feedback.next.reads = self.window.val().reads - 1;
            self.after_feedback.next.reads_full = false;
        }
        if self.window.val().congested {
            self.size.next = self.window.val().size;
            self.after_feedback.next.round =
                self.window.val().round - self.weight.val().get_bits::<8>(9);
            if self.window.val().round <= self.weight.val().get_bits::<8>(9) {
                self.after_feedback.next.round = self.window.val().size.get_bits::<8>(9);
                self.after_feedback.next.halved = false;
                self.size.next = self.window.val().size + tuning::WINDOW_STEP_BYTES.to_bits();
                if self.window.val().size
                    >= (tuning::WINDOW_BYTES - tuning::WINDOW_STEP_BYTES).to_bits()
                {
                    self.size.next = tuning::WINDOW_BYTES.to_bits();
                    self.after_feedback.next.congested = false;
                }
            }
        }
        if self.feedback.val().resend {
            self.after_feedback.next = ZERO.val();
            self.after_feedback.next.congested =
                self.window.val().congested && !self.feedback.val().rest;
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

        self.after_congestion.next = self.window.val();
        if !self.window.val().halved {
            self.after_congestion.next.congested = true;
            self.after_congestion.next.halved = true;
            self.after_congestion.next.round = self.window.val().in_flight.get_bits::<8>(9);
            self.after_congestion.next.size = self.window.val().size >> 1;
            if self.window.val().size < (2 * tuning::WINDOW_STEP_BYTES).to_bits() {
                self.after_congestion.next.size = tuning::WINDOW_STEP_BYTES.to_bits();
            } else if !self.window.val().asked
                && !self.narrow.val()
                && self.window.val().size < (2 * tuning::MIN_WINDOW_BYTES).to_bits()
            {
                // A smaller one could close on packets of which none will draw an answer.
                self.after_congestion.next.size = tuning::MIN_WINDOW_BYTES.to_bits();
            }
        }

        self.after_packet.next = self.window.val();
        self.after_packet.next.in_flight =
            self.window.val().in_flight + bit_cast::<17, _>(self.record.val().weight);
        self.after_packet.next.atomic = self.window.val().atomic || self.record.val().atomic;
        self.after_packet.next.asked = self.asks.val();
        self.reads.next = self.window.val().reads + 1;
        if self.record.val().operation == control::OP_RDMA_READ.to_bits() {
            self.after_packet.next.reads = self.reads.val();
            self.after_packet.next.reads_full =
                self.read_limit.val().any() && self.reads.val() == self.read_limit.val();
        }
    }
}
