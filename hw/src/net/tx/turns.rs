//! Decides whether a packet or an ACK leaves next.

use viaduct_abi::wire::{opcode, roce};

use super::intake::Frame;
use crate::bundles::*;
use crate::net::opcodes::Shape;
use crate::prelude::*;

/// Lets ACKs pass the packets that wait. A CNP counts as an ACK.
///
/// Whenever a frame can start, all the ACKs that have come by then go first. If a packet was ready
/// then too, it follows them, ahead of any later ACK. So no ACK is passed by a packet that came
/// after it, and neither kind starves. An ACK can leave two cycles after it came; 32 can wait.
///
/// On a shared card each raw frame is offered twice, as a broadcast must go both out and in. Its
/// rows and its report go with the second offer.
#[derive(LogicBlock)]
pub struct Turns {
    pub clock: Signal<In, Clock>,
    pub shared: Signal<In, Bit>,
    pub packets: Sink<Frame>,
    pub acknowledgements: Sink<Acknowledgement>,
    /// The frame on offer may change until it is taken.
    pub source: Source<Frame>,
    pub idle: Signal<Out, Bit>,
    waiting: Fifo<Acknowledgement, 32>,
    /// The packet on offer goes once `ahead` more ACKs have.
    promised: Reg<Bit>,
    ahead: Reg<Bits<5>>,
    /// The packet on offer has gone once.
    echoing: Reg<Bit>,
    stays: Signal<Local, Bit>,
    packet_goes: Signal<Local, Bit>,
    ack: Signal<Local, Acknowledgement>,
    shape: Signal<Local, Shape>,
    ack_shape: Constant<Shape>,
    cnp_shape: Constant<Shape>,
}

impl Default for Turns {
    fn default() -> Self {
        let shape = |code| Constant::new(Shape::of(code).expect("the table of opcodes has it"));
        Self {
            clock: Signal::default(),
            shared: Signal::default(),
            packets: Sink::default(),
            acknowledgements: Sink::default(),
            source: Source::default(),
            idle: Signal::default(),
            waiting: Fifo::default(),
            promised: Reg::default(),
            ahead: Reg::default(),
            echoing: Reg::default(),
            stays: Signal::default(),
            packet_goes: Signal::default(),
            ack: Signal::default(),
            shape: Signal::default(),
            ack_shape: shape(opcode::ACKNOWLEDGE),
            cnp_shape: shape(opcode::CNP),
        }
    }
}

impl Logic for Turns {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, waiting);
        dff_setup!(self, clock, promised, ahead, echoing);
        Sink::<Acknowledgement>::link(&mut self.acknowledgements, &mut self.waiting.sink);
        self.idle.next = !self.waiting.count.val().any();

        // An ACK takes no longer to come through its queue than a packet does through its own.
        self.packet_goes.next = !self.waiting.source.valid.val()
            || (self.promised.q.val() && !self.ahead.q.val().any());
        self.stays.next =
            self.shared.val() && !self.packets.data.val().shape.known && !self.echoing.q.val();
        self.packets.ready.next =
            self.source.ready.val() && self.packet_goes.val() && !self.stays.val();
        self.waiting.source.ready.next = self.source.ready.val() && !self.packet_goes.val();
        self.source.valid.next = self.packets.valid.val() || !self.packet_goes.val();

        // An ACK keeps the packet's fields that it has no use for, which saves multiplexers.
        self.source.data.next = self.packets.data.val();
        self.source.data.next.echo = self.echoing.q.val();
        self.source.data.next.unpaid = self.echoing.q.val();
        if self.stays.val() {
            self.source.data.next.rows = 0.into();
            self.source.data.next.outgoing.report = Report::Nobody;
        }
        self.ack.next = self.waiting.source.data.val();
        self.shape.next = self.ack_shape.val();
        if self.ack.val().notifies {
            self.shape.next = self.cnp_shape.val();
            self.ack.next.psn = 0.into();
        }
        if !self.packet_goes.val() {
            self.source.data.next.outgoing.packet.vi = self.ack.val().vi;
            self.source.data.next.outgoing.packet.psn = self.ack.val().psn;
            self.source.data.next.outgoing.packet.syndrome = self.ack.val().syndrome;
            self.source.data.next.outgoing.packet.msn = self.ack.val().msn;
            self.source.data.next.outgoing.packet.ack_request = false;
            self.source.data.next.outgoing.packet.length = 0.into();
            self.source.data.next.outgoing.route = self.ack.val().route;
            self.source.data.next.outgoing.inline = false;
            self.source.data.next.outgoing.report = Report::Nobody;
            self.source.data.next.function = self.ack.val().function;
            self.source.data.next.shape = self.shape.val();
            self.source.data.next.data_bytes = bit_cast::<13, _>(self.shape.val().header_bytes);
            self.source.data.next.frame_bytes =
                bit_cast::<13, _>(self.shape.val().header_bytes) + roce::ICRC_BYTES.to_bits();
            self.source.data.next.rows = 0.into();
            self.source.data.next.fetched = false;
            self.source.data.next.dropped = false;
            self.source.data.next.echo = false;
            self.source.data.next.unpaid = true;
        }

        if self.source.ready.val() {
            if self.packet_goes.val() {
                self.promised.d.next = false;
                if self.packets.valid.val() {
                    self.echoing.d.next = self.stays.val();
                }
            } else if self.promised.q.val() {
                self.ahead.d.next = self.ahead.q.val() - 1;
            } else {
                self.promised.d.next = self.packets.valid.val();
                self.ahead.d.next = self.waiting.count.val().get_bits::<5>(0) - 1;
            }
        }
    }
}
