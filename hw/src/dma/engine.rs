//! Joins the read engine and the write engine.

use super::READERS;
use super::mover::Mover;
use super::read_engine::{ReadEngine, TaggedRead};
use super::splitter::Piece;
use super::write_queue::WriteQueue;
use crate::bundles::*;
use crate::prelude::*;

/// Reads and writes host memory, at any alignment, and holds the receive buffer.
///
/// Reads and writes take turns on RQ by TLP, with no idle cycle. While bus mastering is off they
/// wait.
///
/// **Reads.** Each reader may make a request every two cycles and have 64 unanswered. A request is
/// on RQ five cycles later, or four for the bulk reader. RC is taken at 64 bytes of payload a
/// cycle, and an answer follows the last beat by three or four cycles. Answers keep the order of a
/// client's requests, and a short read also waits for the short reads that others asked earlier.
/// A read that fails leaves unknown bytes in its own range, and touches no others. A request
/// whose address, offset and length are multiples of 64 gets deposits of whole rows.
///
/// **Writes** reach RQ in the order of their handshakes, six cycles after them at the earliest.
#[derive(LogicBlock, Default)]
pub struct Dma {
    pub clock: Signal<In, Clock>,
    pub rq: AxisOut<16, 137>,
    pub rc: AxisIn<16, 161>,
    pub cfg: PcieConfig,
    /// Five for short reads that something waits for, and the last for bulk payload.
    pub readers: [ReadServer; READERS],
    pub writers: [Sink<WriteRequest>; 4],
    /// A write may ask for a row from the cycle in which it is filled.
    pub fill: Signal<In, RowWrite>,
    /// A write's release, once its data has left the receive buffer and it is ahead of every read
    /// that is yet to be asked for.
    pub released: Signal<Out, Release>,
    /// A pulse. If an earlier fence is still waiting, the two get one `fenced`.
    pub fence: Signal<In, Bit>,
    /// Pulses when every read request taken up to the cycle of `fence` has been answered.
    pub fenced: Signal<Out, Bit>,
    /// Pulses once for each read TLP that fails.
    pub dma_read_errors: Signal<Out, Bit>,
    /// The host has yet to answer a read that has reached RQ.
    pub awaiting: Signal<Out, Bit>,
    /// A TLP is on offer on RQ or RC, or half way.
    pub mid_tlp: Signal<Out, Bit>,
    pub holdups: Signal<Out, DmaHoldups>,
    pub idle: Signal<Out, Bit>,
    reads: ReadEngine,
    writes: WriteQueue,
    mover: Mover,
    unanswered: Tally,
}

impl Logic for Dma {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, reads, writes, mover, unanswered);

        for i in 0..READERS {
            ReadServer::link(&mut self.readers[i], &mut self.reads.readers[i]);
        }
        AxisIn::<16, 161>::link(&mut self.rc, &mut self.reads.rc);
        self.reads.max_read_req.next = self.cfg.max_read_req.val();
        self.reads.extended_tags.next = self.cfg.extended_tags.val();
        self.reads.fence.next = self.fence.val();
        self.fenced.next = self.reads.fenced.val();
        self.dma_read_errors.next = self.reads.error.val();

        for i in 0..4 {
            Sink::<WriteRequest>::link(&mut self.writers[i], &mut self.writes.writers[i]);
        }
        self.writes.max_payload.next = self.cfg.max_payload.val();

        Source::<TaggedRead>::join(&mut self.reads.reads, &mut self.mover.reads);
        Source::<Piece>::join(&mut self.writes.pieces, &mut self.mover.writes);
        self.mover.note.next = self.writes.note.val();
        self.mover.fill.next = self.fill.val();
        self.mover.bus_master.next = self.cfg.bus_master.val();
        self.released.next = self.mover.released.val();
        AxisOut::<16, 137>::link(&mut self.rq, &mut self.mover.rq);

        // A read may outlast the patience of a reset, and end when none is counted.
        self.unanswered.begins.next = self.mover.read_leaves.val();
        self.unanswered.ends.next = self.reads.read_ends.val() && self.unanswered.any.val();
        self.awaiting.next = self.unanswered.any.val();
        self.mid_tlp.next =
            !self.mover.rq_idle.val() || !self.reads.rc_idle.val() || self.rc.tvalid.val();
        self.holdups.next.reads = self.reads.exhausted.val();
        self.holdups.next.writes =
            self.writes.backlog.val() || !(self.mover.rq_idle.val() || self.rq.tready.val());
        self.idle.next = self.reads.idle.val() && self.writes.idle.val() && self.mover.idle.val();
    }
}
