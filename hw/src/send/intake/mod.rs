//! Merges all that the completer must act on.

mod waits;

use viaduct_abi::wire::syndrome;

use self::waits::Waits;
use super::items::{Cause, Issued, Notice};
use crate::bundles::*;
use crate::prelude::*;

/// Gives one notice in two cycles, a cycle after taking its cause.
///
/// Records go first, so that each is in its chain before the answer to its packet is looked at.
/// Only a backlog of departures passes them: all but the newest of those have their records in.
#[derive(LogicBlock, Default)]
pub struct Intake {
    pub clock: Signal<In, Clock>,
    pub order: Signal<In, Order>,
    pub issued: Sink<Issued>,
    pub responses: Sink<Incoming>,
    pub departure: Signal<In, Departure>,
    pub due: Sink<Bits<16>>,
    pub rung: Sink<Bits<16>>,
    pub notices: Source<Notice>,
    pub rnr_naks: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    /// An unreliable packet counts as acknowledged once it has left. A backlog stops new packets,
    /// so this need only hold those of the transmit buffer besides.
    departed: Fifo<Departure, 128>,
    waits: Rom<Waits>,
    offer: Stage<Notice>,
    backlog: Reg<Bit>,
    /// The token on offer has been preceded by the ACK that its command stands for.
    acknowledged: Reg<Bit>,
    not_ready: Reg<Bit>,
    notice: Signal<Local, Notice>,
    packet: Signal<Local, Packet>,
    kind: Signal<Local, Bits<8>>,
}

impl Logic for Intake {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, departed, offer);
        dff_setup!(self, clock, backlog, acknowledged, not_ready);
        self.backlog.d.next = self.departed.count.val() >= 16;
        Source::<Notice>::link(&mut self.notices, &mut self.offer.source);
        self.idle.next = self.departed.count.val() == 0;
        self.departed.sink.data.next = self.departure.val();
        self.departed.sink.valid.next =
            self.departure.val().report == Report::Completer && self.departure.val().vi.any();

        self.packet.next = self.responses.data.val().packet;
        self.kind.next = self.packet.val().syndrome & syndrome::CLASS_MASK.to_bits();
        self.notice.next = ZERO.val();
        self.notice.next.epoch = self.issued.data.val().epoch;
        self.notice.next.record = self.issued.data.val().record;
        self.notice.next.source_ip = self.responses.data.val().source_ip;
        self.notice.next.offset = self.responses.data.val().offset;
        self.waits.key.next = self.packet.val().syndrome.get_bits::<5>(0);
        self.notice.next.wait = self.waits.value.val();
        self.issued.ready.next = false;
        self.due.ready.next = false;
        self.rung.ready.next = false;
        self.departed.source.ready.next = false;
        self.responses.ready.next = false;

        if self.issued.valid.val() && !self.backlog.q.val() {
            self.issued.ready.next = self.offer.sink.ready.val();
            self.notice.next.vi = self.issued.data.val().vi;
            if !self.issued.data.val().token {
                self.notice.next.cause = Cause::Issued;
            } else if self.order.val().acknowledge && !self.acknowledged.q.val() {
                self.issued.ready.next = false;
                self.acknowledged.d.next = self.offer.sink.ready.val();
                self.notice.next.cause = Cause::Ack;
                self.notice.next.frontier = self.order.val().setup.send_psn;
            } else {
                self.acknowledged.d.next =
                    self.acknowledged.q.val() && !self.offer.sink.ready.val();
                self.notice.next.cause = Cause::Token;
            }
        } else if self.due.valid.val() {
            self.due.ready.next = self.offer.sink.ready.val();
            self.notice.next.vi = self.due.data.val();
            self.notice.next.cause = Cause::Tick;
        } else if self.rung.valid.val() {
            self.rung.ready.next = self.offer.sink.ready.val();
            self.notice.next.vi = self.rung.data.val();
            self.notice.next.cause = Cause::Alarm;
        } else if self.departed.source.valid.val() {
            self.departed.source.ready.next = self.offer.sink.ready.val();
            self.notice.next.vi = self.departed.source.data.val().vi;
            self.notice.next.cause = Cause::Ack;
            self.notice.next.frontier = self.departed.source.data.val().psn + 1;
        } else {
            self.responses.ready.next = self.offer.sink.ready.val();
            self.notice.next.vi = self.packet.val().vi;
            self.notice.next.remote = true;
            self.notice.next.length = self.packet.val().length;
            self.notice.next.frontier = self.packet.val().psn;
            self.notice.next.record.atomic =
                self.packet.val().operation == Operation::AtomicAcknowledge;
            self.notice.next.record.address = self.packet.val().atomic_value;
            self.notice.next.slows = self.packet.val().operation == Operation::Notification
                || (self.packet.val().operation == Operation::ReadResponse
                    && self.responses.data.val().marked);
            if self.packet.val().operation == Operation::Notification {
                self.notice.next.cause = Cause::Congestion;
            } else if self.packet.val().operation != Operation::Acknowledge {
                self.notice.next.cause = Cause::Response;
            } else if self.kind.val() == syndrome::CLASS_ACK.to_bits() {
                self.notice.next.cause = Cause::Ack;
                self.notice.next.frontier = self.packet.val().psn + 1;
            } else if self.kind.val() == syndrome::CLASS_NOT_READY.to_bits() {
                self.notice.next.cause = Cause::NotReady;
            } else if self.packet.val().syndrome == syndrome::SEQUENCE_ERROR.to_bits() {
                self.notice.next.cause = Cause::SequenceNak;
            } else if self.packet.val().syndrome == syndrome::INVALID_REQUEST.to_bits() {
                self.notice.next.cause = Cause::InvalidNak;
            } else if self.packet.val().syndrome == syndrome::ACCESS_ERROR.to_bits() {
                self.notice.next.cause = Cause::AccessNak;
            } else {
                self.notice.next.cause = Cause::ReceiveNak;
            }
        }
        self.offer.sink.data.next = self.notice.val();
        self.offer.sink.valid.next = self.issued.valid.val()
            || self.due.valid.val()
            || self.rung.valid.val()
            || self.departed.source.valid.val()
            || self.responses.valid.val();
        self.rnr_naks.next = self.not_ready.q.val();
        self.not_ready.d.next = self.responses.valid.val()
            && self.offer.sink.ready.val()
            && self.notice.val().cause == Cause::NotReady;
    }
}
