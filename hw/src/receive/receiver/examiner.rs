//! Finds what is wrong with a request packet before any of it is placed.

use viaduct_abi::commands::level;

use crate::bundles::*;
use crate::prelude::*;
use crate::receive::items::{Arrival, Ending, Inbound, Receive, Verdict};

/// Gives the ending that a packet has unless its buffers fail, within the cycle.
#[derive(LogicBlock, Default)]
pub(super) struct Examiner {
    pub arrival: Signal<In, Arrival>,
    pub vi: Signal<In, Inbound>,
    /// The receive entry, if the packet needs one.
    pub entry: Signal<In, Receive>,
    pub ending: Signal<Out, Ending>,
    /// The VI has rewound since, so this message has fetched the wrong entry. If the VI is
    /// reliable, nothing of the verdict holds.
    pub stale: Signal<Out, Bit>,
    verdict: Signal<Local, Verdict>,
    packet: Signal<Local, Packet>,
    needs_receive: Signal<Local, Bit>,
}

impl Logic for Examiner {
    #[hdl_gen]
    fn update(&mut self) {
        self.verdict.next = self.arrival.val().verdict;
        self.packet.next = self.arrival.val().packet;
        self.needs_receive.next = self.arrival.val().needs_receive;
        self.stale.next = (self.needs_receive.val()
            || self.vi.val().level != level::UNRELIABLE.to_bits())
            && self.arrival.val().epoch != self.vi.val().epoch;

        if self.verdict.val() == Verdict::Token {
            self.ending.next = Ending::Good;
        } else if !self.vi.val().running
            || self.verdict.val() == Verdict::Ignore
            || self.stale.val()
            || (self.verdict.val() == Verdict::Duplicate
                && self.arrival.val().atomic
                && !self.vi.val().has_result)
        {
            self.ending.next = Ending::Dropped;
        } else if self.verdict.val() == Verdict::Postpone {
            self.ending.next = Ending::Postponed;
        } else if self.verdict.val() == Verdict::Invalid {
            self.ending.next = Ending::Invalid;
        } else if self.arrival.val().unwelcome
            && (self.needs_receive.val()
                || self.packet.val().first
                || self.vi.val().ending == Ending::Good)
        {
            self.ending.next = Ending::Shed;
        } else if self.needs_receive.val() && self.entry.val().unreadable {
            self.ending.next = Ending::RingUnreadable;
        } else if self.needs_receive.val() && !self.entry.val().posted {
            self.ending.next = Ending::NoReceive;
        } else if self.verdict.val() == Verdict::Accept
            && !self.packet.val().first
            && self.vi.val().ending != Ending::Good
        {
            self.ending.next = self.vi.val().ending;
        } else if (self.verdict.val() != Verdict::Gap
            && self.packet.val().operation == Operation::ReadRequest
            && !self.vi.val().remote_read)
            || (self.verdict.val() == Verdict::Accept
                && self.packet.val().operation == Operation::Write
                && !self.vi.val().remote_write)
            || (self.verdict.val() == Verdict::Accept
                && self.arrival.val().atomic
                && !self.vi.val().remote_atomic)
        {
            self.ending.next = Ending::AccessRefused;
        } else if self.needs_receive.val() && self.entry.val().malformed {
            self.ending.next = Ending::ReceiveMalformed;
        } else {
            self.ending.next = Ending::Good;
        }
    }
}
