//! Decides which stall counter each cycle belongs to.

use crate::bundles::*;
use crate::prelude::*;

/// The counters that gain this cycle.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Counted {
    pub ethernet: Bit,
    pub pcie_reads: Bit,
    pub window: Bit,
    pub requester: Bit,
    pub send_entries: Bit,
    pub pcie_writes: Bit,
    pub receive_entries: Bit,
    pub receiver: Bit,
    pub completer: Bit,
    pub busy: Bit,
}

/// Blames a cycle on at most one cause on the way out, and one on the way in, two cycles later.
///
/// Back-pressure makes every stage before a slow one wait too, so the cause that lies furthest
/// downstream wins. Every input goes straight into a register, and nothing here acts on the card.
#[derive(LogicBlock, Default)]
pub struct Stalls {
    pub clock: Signal<In, Clock>,
    pub send: Signal<In, SendHoldups>,
    pub receive: Signal<In, ReceiveHoldups>,
    pub net: Signal<In, NetHoldups>,
    pub dma: Signal<In, DmaHoldups>,
    pub working: Signal<In, Bit>,
    pub counted: Signal<Out, Counted>,
    in_send: Reg<SendHoldups>,
    in_receive: Reg<ReceiveHoldups>,
    in_net: Reg<NetHoldups>,
    in_dma: Reg<DmaHoldups>,
    worked: Reg<Bit>,
    /// A cycle older than `in_net`, so that a packet's wait includes the cycle of its handshake.
    frame_waited: Reg<Bit>,
    verdict: Reg<Counted>,
    on_ethernet: Signal<Local, Bit>,
    on_reads: Signal<Local, Bit>,
    blamed: Signal<Local, Counted>,
    blamed_bits: Signal<Local, Bits<10>>,
}

impl Logic for Stalls {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, in_send, in_receive, in_net, in_dma);
        dff_setup!(self, clock, worked, frame_waited, verdict);
        self.in_send.d.next = self.send.val();
        self.in_receive.d.next = self.receive.val();
        self.in_net.d.next = self.net.val();
        self.in_dma.d.next = self.dma.val();
        self.worked.d.next = self.working.val();
        self.frame_waited.d.next = self.in_net.q.val().ethernet;
        self.counted.next = self.verdict.q.val();

        self.on_ethernet.next = self.in_net.q.val().ethernet || self.frame_waited.q.val();
        self.on_reads.next = self.in_dma.q.val().reads || self.in_net.q.val().payload;
        self.blamed.next = ZERO.val();
        if self.on_ethernet.val() {
            self.blamed.next.ethernet = true;
        } else if self.on_reads.val() {
            self.blamed.next.pcie_reads = true;
        } else if self.in_send.q.val().window {
            self.blamed.next.window = true;
        } else if self.in_send.q.val().requester {
            self.blamed.next.requester = true;
        } else if self.in_send.q.val().entries {
            self.blamed.next.send_entries = true;
        } else {
            // A parked VI holds up no other, so it counts only when nothing else does.
            self.blamed.next.window = self.in_send.q.val().parked;
        }

        if self.in_dma.q.val().writes {
            self.blamed.next.pcie_writes = true;
        } else if self.in_receive.q.val().entries {
            self.blamed.next.receive_entries = true;
        } else if self.in_receive.q.val().receiver
            || (self.in_receive.q.val().responder
                && !self.on_ethernet.val()
                && !self.on_reads.val())
        {
            self.blamed.next.receiver = true;
        } else {
            self.blamed.next.completer = self.in_net.q.val().answers;
        }

        self.blamed_bits.next = self.blamed.val().into();
        self.verdict.d.next = self.blamed.val();
        self.verdict.d.next.busy = self.worked.q.val() || self.blamed_bits.val().any();
    }
}
