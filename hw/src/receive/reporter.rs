//! Tells the application, the agent and the peer what became of a packet.

use viaduct_abi::commands::level;
use viaduct_abi::queues::fault;
use viaduct_abi::via::status;
use viaduct_abi::wire::syndrome;

use super::items::{Answer, Arrival, Ending, Inbound, Reply, Rewind, Verdict};
use crate::bundles::*;
use crate::prelude::*;

/// Turns a packet's ending into a completion, a reply and a rewind, as far as it needs them.
///
/// It takes the report in the first cycle in which all three have room, so a token's reply follows
/// every earlier completion.
#[derive(LogicBlock, Default)]
pub struct Reporter {
    pub clock: Signal<In, Clock>,
    pub arrival: Signal<In, Arrival>,
    pub vi: Signal<In, Inbound>,
    pub ending: Signal<In, Ending>,
    pub report: Signal<In, Bit>,
    pub reported: Signal<Out, Bit>,
    /// The VI can work no more.
    pub fails: Signal<Out, Bit>,
    /// The VI is unreliable and goes on, but the agent hears of a fault.
    pub warns: Signal<Out, Bit>,
    /// The peer gets a reply.
    pub answers: Signal<Out, Bit>,
    pub completions: Source<Completion>,
    /// Taken in the cycle of the report; `valid` is raised only with `ready`.
    pub replies: Source<Reply>,
    pub rewinds: Source<Rewind>,
    pub idle: Signal<Out, Bit>,
    completion_stage: Stage<Completion>,
    rewind_stage: Stage<Rewind>,
    packet: Signal<Local, Packet>,
    completion: Signal<Local, Completion>,
    reply: Signal<Local, Reply>,
    errors: Signal<Local, Bits<20>>,
    /// The fault that the ending is by itself, and the one that there is to tell.
    fault: Signal<Local, Bits<8>>,
    worst: Signal<Local, Bits<8>>,
    reads: Signal<Local, Bit>,
    writes: Signal<Local, Bit>,
    /// The packet is the last of a message that has a receive.
    uses_receive: Signal<Local, Bit>,
    token: Signal<Local, Bit>,
}

impl Logic for Reporter {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, completion_stage, rewind_stage);
        Source::<Completion>::link(&mut self.completions, &mut self.completion_stage.source);
        Source::<Rewind>::link(&mut self.rewinds, &mut self.rewind_stage.source);
        self.idle.next = self.completion_stage.sink.ready.val();
        self.packet.next = self.arrival.val().packet;
        self.reads.next = self.packet.val().operation == Operation::ReadRequest;
        self.writes.next = self.packet.val().operation == Operation::Write;
        self.uses_receive.next =
            self.packet.val().last && (!self.writes.val() || self.packet.val().has_immediate);
        self.token.next = self.arrival.val().verdict == Verdict::Token;

        self.completion.next = ZERO.val();
        self.completion.next.vi = self.packet.val().vi;
        self.completion.next.owner = self.vi.val().owner;
        self.completion.next.descriptor = self.vi.val().buffers.descriptor;
        self.completion.next.receive = true;
        self.completion.next.length = self.vi.val().offset;
        self.reply.next.answer = Answer::Acknowledge;
        self.reply.next.header.vi = self.packet.val().vi;
        self.reply.next.header.route = self.vi.val().route;
        self.reply.next.header.psn = self.packet.val().psn;
        self.reply.next.header.syndrome = syndrome::OPERATIONAL_ERROR.to_bits();
        self.reply.next.header.msn = self.vi.val().msn;
        self.reply.next.function = self.vi.val().owner.function;
        self.reply.next.tag = self.vi.val().owner.tag;
        self.reply.next.log_mtu = self.vi.val().log_mtu;
        self.reply.next.address = self.packet.val().remote_address;
        self.reply.next.handle = self.packet.val().remote_handle;
        self.reply.next.length = self.packet.val().remote_length;
        self.errors.next = 0.into();
        self.fault.next = fault::NONE.to_bits();
        self.answers.next = true;

        match self.ending.val() {
            Ending::Good => {
                self.reply.next.header.syndrome = syndrome::ACK.to_bits();
                if self.token.val() {
                    self.reply.next.answer = Answer::Token;
                } else if self.arrival.val().verdict == Verdict::Gap {
                    self.reply.next.header.syndrome = syndrome::SEQUENCE_ERROR.to_bits();
                } else if self.reads.val() {
                    self.reply.next.answer = Answer::ReadAgain;
                    if self.arrival.val().verdict == Verdict::Accept {
                        self.reply.next.answer = Answer::Read;
                    }
                } else if self.arrival.val().verdict == Verdict::Accept {
                    self.answers.next = self.packet.val().ack_request;
                    self.completion.next.has_descriptor = self.uses_receive.val();
                }
            }
            Ending::Dropped => self.answers.next = false,
            Ending::NoReceive => {
                self.fault.next = fault::RECEIVE_QUEUE_EMPTY.to_bits();
                self.reply.next.header.syndrome = syndrome::NOT_READY.to_bits();
            }
            Ending::RingUnreadable => self.fault.next = fault::RING.to_bits(),
            Ending::ReceiveMalformed => self.errors.next = status::FORMAT_ERROR.to_bits(),
            Ending::ReceiveRefused => self.errors.next = status::PROTECTION_ERROR.to_bits(),
            Ending::ReceiveTooShort => {
                self.errors.next = status::LENGTH_ERROR.to_bits();
                self.reply.next.header.syndrome = syndrome::INVALID_REQUEST.to_bits();
            }
            Ending::AccessRefused => {
                self.reply.next.header.syndrome = syndrome::ACCESS_ERROR.to_bits();
                if !self.reads.val() {
                    self.fault.next = fault::RDMA_WRITE_PROTECTION.to_bits();
                    self.errors.next = status::RDMA_PROTECTION_ERROR.to_bits();
                } else if self.arrival.val().verdict == Verdict::Accept {
                    self.fault.next = fault::RDMA_READ_PROTECTION.to_bits();
                }
            }
            Ending::WriteCorrupt => {
                self.reply.next.header.syndrome = syndrome::INVALID_REQUEST.to_bits();
                self.fault.next = fault::RDMA_WRITE_CORRUPT.to_bits();
                self.errors.next = status::TRANSPORT_ERROR.to_bits();
            }
            _ => {
                self.reply.next.header.syndrome = syndrome::INVALID_REQUEST.to_bits();
                self.fault.next = fault::INVALID_REQUEST.to_bits();
                if self.reads.val() || self.writes.val() {
                    self.fault.next = fault::RDMA_TRANSPORT.to_bits();
                }
            }
        }
        if self.reply.val().answer == Answer::Acknowledge
            && self.vi.val().level == level::RECEPTION.to_bits()
        {
            self.reply.next.answer = Answer::AcknowledgeFlushed;
            self.reply.next.address = self.arrival.val().ring;
        }

        self.worst.next = self.fault.val();
        self.warns.next = false;
        if self.vi.val().level == level::UNRELIABLE.to_bits() && !self.token.val() {
            // Until its last packet, a message may yet be cut short and leave its receive.
            self.completion.next.has_descriptor = self.uses_receive.val()
                && (self.ending.val() == Ending::Good || self.errors.val().any());
            self.answers.next = false;
            if self.fault.val() == 0 && self.arrival.val().cuts_write && self.vi.val().running {
                self.worst.next = fault::RDMA_WRITE_ABORTED.to_bits();
            }
            self.fails.next = self.ending.val() == Ending::RingUnreadable;
            self.warns.next = self.worst.val().any()
                && !self.vi.val().warned
                && self.packet.val().operation != Operation::Raw;
        } else {
            if self.errors.val().any() && self.fault.val() == 0 {
                self.completion.next.has_descriptor = true;
                self.worst.next = fault::DESCRIPTOR.to_bits();
            }
            self.fails.next = self.worst.val().any();
        }
        if self.fails.val() || self.warns.val() {
            self.completion.next.fault = self.worst.val();
        }

        self.completion.next.status =
            self.errors.val() | status::DONE.to_bits() | status::OP_RECEIVE.to_bits();
        if self.writes.val() {
            self.completion.next.status =
                self.errors.val() | status::DONE.to_bits() | status::OP_REMOTE_RDMA_WRITE.to_bits();
        }
        if self.packet.val().has_immediate && self.ending.val() == Ending::Good {
            self.completion.next.status =
                self.completion.val().status | status::IMMEDIATE.to_bits();
            self.completion.next.immediate = self.packet.val().immediate;
        }

        self.reported.next = self.report.val()
            && self.completion_stage.sink.ready.val()
            && self.rewind_stage.sink.ready.val()
            && self.replies.ready.val();
        self.completion_stage.sink.data.next = self.completion.val();
        self.completion_stage.sink.valid.next = self.reported.val()
            && (self.completion.val().has_descriptor || self.completion.val().fault.any());
        self.replies.data.next = self.reply.val();
        self.replies.valid.next = self.reported.val() && self.answers.val();
        self.rewind_stage.sink.data.next.vi = self.packet.val().vi;
        self.rewind_stage.sink.data.next.index = self.arrival.val().index;
        self.rewind_stage.sink.valid.next =
            self.reported.val() && self.ending.val() == Ending::NoReceive;
    }
}
