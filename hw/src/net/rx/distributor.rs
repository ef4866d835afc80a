//! Gives a broadcast to one function after another.

use viaduct_abi::commands::reserved;

use super::allowance::Claim;
use super::parser::Arrival;
use super::queue::PacketQueue;
use crate::bundles::*;
use crate::net::switch::directory::Directory;
use crate::net::switch::matcher::{Functions, Lowest};
use crate::net::switch::reserves::Reserves;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Phase {
    First,
    Choosing,
    Locating,
    Other,
}

/// The queue of requests. It passes one every cycle, two cycles after it came, and offers one with
/// several recipients again for each, every third cycle.
///
/// Such a request costs the receiver many times what it cost its sender. So once
/// [`tuning::WAITING_BROADCASTS`] wait, the sink is ready for only one more from each sender.
#[derive(LogicBlock, Default)]
pub struct Distributor {
    pub clock: Signal<In, Clock>,
    pub setting: Signal<In, Setting>,
    pub claim: Signal<In, Claim>,
    pub sink: Sink<Arrival>,
    pub source: Source<Incoming>,
    /// Names each recipient but the first, until a cycle without `copy_waits`.
    pub copy: Signal<Out, Passage>,
    pub copy_waits: Signal<In, Bit>,
    pub idle: Signal<Out, Bit>,
    queue: PacketQueue,
    reserves: Reserves,
    lowest: Lowest,
    directory: Directory,
    broadcasts: Reg<Bits<5>>,
    phase: Reg<Phase>,
    remaining: DataReg<Functions>,
    recipient: DataReg<Bits<4>>,
    vi: DataReg<Bits<16>>,
    crowded: Signal<Local, Bit>,
    allowed: Signal<Local, Bit>,
    entering: Signal<Local, Bit>,
    leaving: Signal<Local, Bit>,
    oldest: Signal<Local, Arrival>,
}

impl Logic for Distributor {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, queue, reserves, directory);
        dff_setup!(self, clock, broadcasts, phase, remaining, recipient, vi);
        self.idle.next = self.queue.idle.val();
        self.queue.claim.next = self.claim.val();

        self.crowded.next = self.broadcasts.q.val() >= tuning::WAITING_BROADCASTS.to_bits();
        self.reserves.sender.next = self.sink.data.val().audience.sender;
        self.allowed.next = !self.sink.data.val().audience.other_count.any()
            || !self.crowded.val()
            || self.reserves.free.val();
        self.sink.ready.next = self.queue.sink.ready.val() && self.allowed.val();
        self.queue.sink.valid.next = self.sink.valid.val() && self.allowed.val();
        self.queue.sink.data.next.arrival = self.sink.data.val();
        self.queue.sink.data.next.reserved =
            self.crowded.val() && self.sink.data.val().audience.other_count.any();
        self.entering.next = self.sink.valid.val()
            && self.sink.ready.val()
            && self.sink.data.val().audience.other_count.any();
        self.reserves.take.next = self.entering.val() && self.crowded.val();

        self.oldest.next = self.queue.source.data.val().arrival;
        self.lowest.set.next = self.remaining.q.val();
        self.directory.setting.next = self.setting.val();
        self.directory.number.next = self.recipient.q.val();
        self.copy.next.valid = self.phase.q.val() == Phase::Locating;
        self.copy.next.function = self.recipient.q.val();
        self.copy.next.bytes = self.oldest.val().bytes;
        self.source.data.next = self.oldest.val().incoming;
        self.source.valid.next = false;
        self.queue.source.ready.next = false;
        self.leaving.next = false;
        match self.phase.q.val() {
            Phase::First => {
                self.source.valid.next = self.queue.source.valid.val();
                self.remaining.d.next = self.oldest.val().audience.others;
                if !self.oldest.val().audience.other_count.any() {
                    self.queue.source.ready.next = self.source.ready.val();
                } else if self.queue.source.valid.val() && self.source.ready.val() {
                    self.phase.d.next = Phase::Choosing;
                }
            }
            Phase::Choosing => {
                self.recipient.d.next = self.lowest.number.val();
                self.remaining.d.next = self.lowest.rest.val();
                self.phase.d.next = Phase::Locating;
            }
            Phase::Locating => {
                self.vi.d.next =
                    self.directory.identity.val().first_vi + reserved::RAW_VI.to_bits();
                if !self.copy_waits.val() {
                    self.phase.d.next = Phase::Other;
                }
            }
            Phase::Other => {
                self.source.valid.next = true;
                self.source.data.next.function = self.recipient.q.val();
                self.source.data.next.packet.vi = self.vi.q.val();
                if self.source.ready.val() && self.remaining.q.val().any() {
                    self.phase.d.next = Phase::Choosing;
                } else if self.source.ready.val() {
                    self.phase.d.next = Phase::First;
                    self.queue.source.ready.next = true;
                    self.leaving.next = true;
                }
            }
        }

        self.reserves.holder.next = self.oldest.val().audience.sender;
        self.reserves.give_back.next = self.leaving.val() && self.queue.source.data.val().reserved;
        if self.entering.val() && !self.leaving.val() {
            self.broadcasts.d.next = self.broadcasts.q.val() + 1;
        } else if self.leaving.val() && !self.entering.val() {
            self.broadcasts.d.next = self.broadcasts.q.val() - 1;
        }
    }
}
