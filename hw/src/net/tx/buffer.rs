//! Where packets wait for their payload.

use viaduct_abi::queues::limit;

use super::intake::{Frame, Intake};
use crate::bundles::*;
use crate::dma::ReadBuffer;
use crate::prelude::*;

const ROWS: usize = 512;
const PACKETS: usize = 64;

/// The rows of the longest frame.
const FRAME_ROWS: usize = (limit::FRAME_BYTES as usize).div_ceil(64);

// The limit is a cycle late in noticing a packet, so two can pass it.
const _: () = assert!(tuning::GRANTED_ROWS as usize + 2 * FRAME_ROWS <= ROWS);

/// Has each packet's payload read to the place that it will have in its frame, so that gathering
/// and alignment need no shifter here.
///
/// Takes a fragment every cycle, or every other if each needs a read, until 64 packets or
/// [`tuning::GRANTED_ROWS`] wait. Packets leave in order, from two cycles after their last fragment
/// came or their last read was answered.
#[derive(LogicBlock)]
pub struct TransmitBuffer {
    pub clock: Signal<In, Clock>,
    pub fragments: [Sink<Fragment>; 2],
    pub dma: ReadClient,
    pub source: Source<Frame>,
    /// Asks for `row`, which is in `data` a cycle later.
    pub read: Signal<In, Bit>,
    pub row: Signal<In, Bits<10>>,
    pub data: Signal<Out, Bits<512>>,
    /// The rows before this one are free again.
    pub oldest_row: Signal<In, Bits<10>>,
    /// It is full, and its oldest packet still waits for its payload.
    pub starved: Signal<Out, Bit>,
    /// A packet has been given its rows. Its bytes are those of its bare frame.
    pub granted: Signal<Out, Passage>,
    pub idle: Signal<Out, Bit>,
    intake: Intake,
    payloads: ReadBuffer,
    queue: Fifo<Frame, PACKETS>,
    /// For each packet whose reads are over, whether any of them failed.
    failures: Fifo<Bit, PACKETS>,
    failing: Reg<Bit>,
}

impl Default for TransmitBuffer {
    fn default() -> Self {
        Self {
            clock: Signal::default(),
            fragments: Default::default(),
            dma: ReadClient::default(),
            source: Source::default(),
            read: Signal::default(),
            row: Signal::default(),
            data: Signal::default(),
            oldest_row: Signal::default(),
            starved: Signal::default(),
            granted: Signal::default(),
            idle: Signal::default(),
            intake: Intake::default(),
            payloads: ReadBuffer::new(ROWS),
            queue: Fifo::default(),
            failures: Fifo::default(),
            failing: Reg::default(),
        }
    }
}

impl Logic for TransmitBuffer {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, intake, payloads, queue, failures);
        dff_setup!(self, clock, failing);
        self.idle.next = self.intake.idle.val() && !self.queue.count.val().any();

        for i in 0..2 {
            Sink::<Fragment>::link(&mut self.fragments[i], &mut self.intake.fragments[i]);
        }
        Source::<Frame>::join(&mut self.intake.frames, &mut self.queue.sink);
        self.granted.next.valid = self.intake.frames.valid.val()
            && self.queue.sink.ready.val()
            && !self.intake.frames.data.val().dropped;
        self.granted.next.function = self.intake.frames.data.val().function;
        self.granted.next.bytes = self.intake.frames.data.val().frame_bytes;
        self.intake.oldest_row.next = self.oldest_row.val();
        self.dma.request.next = self.intake.reads.data.val();
        self.dma.request_valid.next = self.intake.reads.valid.val();
        self.intake.reads.ready.next = self.dma.request_ready.val();

        self.payloads.deposit.next = self.dma.deposit.val();
        self.payloads.deposit_valid.next = self.dma.deposit_valid.val();
        self.payloads.read.next = self.read.val();
        self.payloads.row.next = self.row.val();
        self.data.next = self.payloads.data.val();

        self.failures.sink.data.next = self.failing.q.val() || self.dma.done.val().failed;
        self.failures.sink.valid.next = self.dma.done_valid.val() && self.dma.done.val().last;
        if self.dma.done_valid.val() {
            self.failing.d.next = self.failures.sink.data.val() && !self.dma.done.val().last;
        }

        self.source.data.next = self.queue.source.data.val();
        self.source.valid.next = self.queue.source.valid.val();
        self.failures.source.ready.next = false;
        if self.queue.source.valid.val() && self.queue.source.data.val().fetched {
            self.source.valid.next = self.failures.source.valid.val();
            self.source.data.next.dropped =
                self.queue.source.data.val().dropped || self.failures.source.data.val();
            self.failures.source.ready.next = self.source.ready.val();
        }
        self.starved.next = self.queue.source.valid.val()
            && !self.source.valid.val()
            && (self.intake.full.val() || !self.queue.sink.ready.val());
        self.queue.source.ready.next = self.source.valid.val() && self.source.ready.val();
    }
}
