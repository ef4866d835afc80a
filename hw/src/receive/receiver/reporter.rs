//! Tells the application, the agent and the peer what became of a packet.

use viaduct_abi::commands::level;
use viaduct_abi::queues::fault;
use viaduct_abi::via::status;
use viaduct_abi::wire::syndrome;

use super::planner::Plan;
use crate::bundles::*;
use crate::prelude::*;
use crate::receive::items::{Arrival, Cause, Ending, Feedback, Inbound, Reply, Verdict};

/// Turns a packet's ending into a completion, a reply and feedback, as far as it needs them.
///
/// It takes the report in the first cycle in which all three have room, so a token's reply follows
/// every earlier completion.
#[derive(LogicBlock, Default)]
pub(super) struct Reporter {
    pub clock: Signal<In, Clock>,
    pub arrival: Signal<In, Arrival>,
    pub vi: Signal<In, Inbound>,
    pub ending: Signal<In, Ending>,
    pub plan: Signal<In, Plan>,
    /// What an atomic found.
    pub original: Signal<In, Bits<64>>,
    /// Some writes have not left the write engine, so a Read or a flush must wait.
    pub writing: Signal<In, Bit>,
    pub report: Signal<In, Bit>,
    pub reported: Signal<Out, Bit>,
    /// Instead of a report: the buffer that the VI holds goes back.
    pub give_back: Signal<In, Bit>,
    pub given_back: Signal<Out, Bit>,
    /// The message's receive is done.
    pub completes: Signal<Out, Bit>,
    /// The sequencer goes back to this packet's entry, and starts a new epoch.
    pub rewinds: Signal<Out, Bit>,
    /// The VI can work no more.
    pub fails: Signal<Out, Bit>,
    /// The VI is unreliable and goes on, but the agent hears of a fault.
    pub warns: Signal<Out, Bit>,
    pub completions: Source<Completion>,
    /// Taken in the cycle of the report; `valid` is raised only with `ready`.
    pub replies: Source<Reply>,
    pub feedback: Source<Feedback>,
    pub idle: Signal<Out, Bit>,
    completion_stage: Stage<Completion>,
    feedback_stage: Stage<Feedback>,
    packet: Signal<Local, Packet>,
    completion: Signal<Local, Completion>,
    reply: Signal<Local, Reply>,
    errors: Signal<Local, Bits<20>>,
    /// The fault that the ending is by itself, and the one that there is to tell.
    fault: Signal<Local, Bits<8>>,
    worst: Signal<Local, Bits<8>>,
    reads: Signal<Local, Bit>,
    writes: Signal<Local, Bit>,
    atomic: Signal<Local, Bit>,
    /// The packet is the last of a message that has a receive.
    uses_receive: Signal<Local, Bit>,
    token: Signal<Local, Bit>,
    /// If the packet is not taken, the peer sends it again.
    repeated: Signal<Local, Bit>,
}

impl Logic for Reporter {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, completion_stage, feedback_stage);
        Source::<Completion>::link(&mut self.completions, &mut self.completion_stage.source);
        Source::<Feedback>::link(&mut self.feedback, &mut self.feedback_stage.source);
        self.idle.next = self.completion_stage.sink.ready.val();
        self.packet.next = self.arrival.val().packet;
        self.reads.next = self.packet.val().operation == Operation::ReadRequest;
        self.writes.next = self.packet.val().operation == Operation::Write;
        self.atomic.next = self.arrival.val().atomic;
        self.uses_receive.next = self.packet.val().last
            && !self.atomic.val()
            && (!self.writes.val() || self.packet.val().has_immediate);
        self.token.next = self.arrival.val().verdict == Verdict::Token;

        self.completion.next = ZERO.val();
        self.completion.next.vi = self.packet.val().vi;
        self.completion.next.owner = self.vi.val().owner;
        self.completion.next.descriptor = self.vi.val().buffers.descriptor;
        self.completion.next.receive = true;
        self.completion.next.length = self.vi.val().offset;
        self.completion.next.buffer = self.vi.val().buffer;
        self.reply.next.answer = self.plan.val().answer;
        self.reply.next.flush = self.plan.val().flush;
        self.reply.next.header.vi = self.packet.val().vi;
        self.reply.next.header.route = self.vi.val().route;
        self.reply.next.header.psn = self.packet.val().psn;
        self.reply.next.header.syndrome = syndrome::OPERATIONAL_ERROR.to_bits();
        self.reply.next.header.msn = self.vi.val().msn;
        self.reply.next.header.function = self.arrival.val().function;
        self.reply.next.header.notifies = false;
        self.reply.next.tag = self.vi.val().owner.tag;
        self.reply.next.log_mtu = self.vi.val().log_mtu;
        self.reply.next.address = self.packet.val().remote_address;
        self.reply.next.handle = self.packet.val().remote_handle;
        self.reply.next.length = self.packet.val().remote_length;
        if self.plan.val().flush {
            self.reply.next.address = self.arrival.val().ring;
        }
        if self.atomic.val() {
            self.reply.next.handle = self.original.val().get_bits::<32>(32);
            self.reply.next.length = self.original.val().get_bits::<32>(0);
        }
        self.errors.next = 0.into();
        self.fault.next = fault::NONE.to_bits();

        match self.ending.val() {
            Ending::Good => {
                self.reply.next.header.syndrome = syndrome::ACK.to_bits();
                if self.arrival.val().verdict == Verdict::Gap {
                    self.reply.next.header.syndrome = syndrome::SEQUENCE_ERROR.to_bits();
                } else if self.arrival.val().verdict == Verdict::Accept && !self.reads.val() {
                    self.completion.next.has_descriptor = self.uses_receive.val();
                }
            }
            Ending::Dropped => {}
            Ending::Shed => {}
            Ending::NoReceive => {
                self.reply.next.header.syndrome = syndrome::NOT_READY.to_bits();
                if !self.vi.val().flow_control {
                    self.fault.next = fault::RECEIVE_QUEUE_EMPTY.to_bits();
                }
            }
            Ending::Postponed => self.reply.next.header.syndrome = syndrome::NOT_READY.to_bits(),
            Ending::TargetUnreadable => self.fault.next = fault::ATOMIC_PROTECTION.to_bits(),
            Ending::RingUnreadable => self.fault.next = fault::RING.to_bits(),
            Ending::ReceiveMalformed => self.errors.next = status::FORMAT_ERROR.to_bits(),
            Ending::ReceiveRefused => self.errors.next = status::PROTECTION_ERROR.to_bits(),
            Ending::ReceiveTooShort => {
                self.errors.next = status::LENGTH_ERROR.to_bits();
                self.reply.next.header.syndrome = syndrome::INVALID_REQUEST.to_bits();
            }
            Ending::AccessRefused => {
                self.reply.next.header.syndrome = syndrome::ACCESS_ERROR.to_bits();
                if self.atomic.val() {
                    self.fault.next = fault::ATOMIC_PROTECTION.to_bits();
                } else if !self.reads.val() {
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

        self.worst.next = self.fault.val();
        self.warns.next = false;
        if self.vi.val().level == level::UNRELIABLE.to_bits() && !self.token.val() {
            // Until its last packet, a message may yet be cut short and leave its receive.
            self.completion.next.has_descriptor = self.uses_receive.val()
                && (self.ending.val() == Ending::Good || self.errors.val().any());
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

        self.completes.next = self.completion.val().has_descriptor;
        self.repeated.next = self.vi.val().flow_control
            || (self.ending.val() == Ending::Shed
                && self.vi.val().level != level::UNRELIABLE.to_bits());
        self.rewinds.next = (self.ending.val() == Ending::NoReceive
            || self.ending.val() == Ending::Shed)
            && (self.repeated.val() || !self.vi.val().has_pool);
        self.reported.next = self.report.val()
            && !(self.writing.val() && self.plan.val().follows_writes)
            && self.completion_stage.sink.ready.val()
            && self.feedback_stage.sink.ready.val()
            && self.replies.ready.val();
        self.given_back.next = self.give_back.val() && self.completion_stage.sink.ready.val();

        self.completion_stage.sink.data.next = self.completion.val();
        if !self.report.val() {
            self.completion_stage.sink.data.next.pool_event = PoolEvent::Returned;
            self.completion_stage.sink.data.next.has_descriptor = false;
            self.completion_stage.sink.data.next.fault = fault::NONE.to_bits();
        } else if self.completes.val() && self.vi.val().holds_buffer {
            self.completion_stage.sink.data.next.pool_event = PoolEvent::Filled;
        }
        self.completion_stage.sink.valid.next = self.give_back.val()
            || (self.reported.val() && (self.completes.val() || self.completion.val().fault.any()));
        self.replies.data.next = self.reply.val();
        self.replies.valid.next = self.reported.val() && self.plan.val().answers;

        self.feedback_stage.sink.data.next.cause = Cause::Used;
        if self.repeated.val() && self.ending.val() == Ending::Shed {
            self.feedback_stage.sink.data.next.cause = Cause::Shed;
        } else if self.repeated.val() && self.rewinds.val() {
            self.feedback_stage.sink.data.next.cause = Cause::Refused;
        } else if self.rewinds.val() {
            self.feedback_stage.sink.data.next.cause = Cause::Missed;
        }
        self.feedback_stage.sink.data.next.vi = self.packet.val().vi;
        self.feedback_stage.sink.data.next.index = self.vi.val().index;
        self.feedback_stage.sink.data.next.psn = self.packet.val().psn;
        self.feedback_stage.sink.data.next.first = self.packet.val().first;
        self.feedback_stage.sink.data.next.writes = self.writes.val();
        self.feedback_stage.sink.valid.next = self.reported.val()
            && (self.rewinds.val()
                || (self.completes.val() && self.vi.val().has_pool && !self.vi.val().holds_buffer));
    }
}
