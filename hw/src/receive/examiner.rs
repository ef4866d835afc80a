//! Finds what is wrong with a request packet before any of it is placed.

use super::items::{Arrival, Ending, Inbound, Receive, Verdict};
use crate::bundles::*;
use crate::prelude::*;

/// Gives the ending that a packet has unless its buffers fail, within the cycle.
#[derive(LogicBlock, Default)]
pub struct Examiner {
    pub arrival: Signal<In, Arrival>,
    pub vi: Signal<In, Inbound>,
    /// The receive entry, if the packet takes one.
    pub entry: Signal<In, Receive>,
    pub ending: Signal<Out, Ending>,
    /// An earlier message found no receive, so this one has fetched the wrong entry.
    pub stale: Signal<Out, Bit>,
    verdict: Signal<Local, Verdict>,
    packet: Signal<Local, Packet>,
    takes_entry: Signal<Local, Bit>,
}

impl Logic for Examiner {
    #[hdl_gen]
    fn update(&mut self) {
        self.verdict.next = self.arrival.val().verdict;
        self.packet.next = self.arrival.val().packet;
        self.takes_entry.next = self.arrival.val().takes_entry;
        self.stale.next = self.takes_entry.val() && self.arrival.val().epoch != self.vi.val().epoch;

        if self.verdict.val() == Verdict::Token {
            self.ending.next = Ending::Good;
        } else if !self.vi.val().running
            || self.verdict.val() == Verdict::Ignore
            || self.stale.val()
        {
            self.ending.next = Ending::Dropped;
        } else if self.verdict.val() == Verdict::Invalid {
            self.ending.next = Ending::Invalid;
        } else if self.takes_entry.val() && self.entry.val().unreadable {
            self.ending.next = Ending::RingUnreadable;
        } else if self.takes_entry.val() && !self.entry.val().posted {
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
        {
            self.ending.next = Ending::AccessRefused;
        } else if self.takes_entry.val() && self.entry.val().malformed {
            self.ending.next = Ending::ReceiveMalformed;
        } else {
            self.ending.next = Ending::Good;
        }
    }
}
