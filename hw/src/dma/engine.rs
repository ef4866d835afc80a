//! Joins the read engine and the write engine.

use super::READERS;
use super::mover::Mover;
use super::read::{ReadEngine, TaggedRead};
use super::sharing::accounts::Accounts;
use super::splitter::Piece;
use super::write_queue::WriteQueue;
use crate::bundles::*;
use crate::prelude::*;

/// Reads and writes host memory, at any alignment, and holds the receive buffer.
///
/// Reads and writes take turns on RQ by TLP, with no idle cycle. On an unshared card they wait
/// while bus mastering is off.
///
/// **Reads.** Each reader may make a request every two cycles and have 64 unanswered. A request is
/// on RQ five cycles later, or four for the bulk reader. RC is taken at 64 bytes of payload a
/// cycle, and an answer follows the last beat by three or four cycles. Answers keep the order of a
/// client's requests, and a short read also waits for the short reads that others asked earlier.
/// A read that fails leaves unknown bytes in its own range, and touches no others. A request
/// whose address, offset and length are multiples of 64 gets deposits of whole rows.
///
/// **Writes** reach RQ in the order of their handshakes, six cycles after them at the earliest.
///
/// **On a shared card** a read leaves one cycle later, and at most one every two cycles. It waits,
/// with those behind it, while its function has all the tags of its quota. A function that is cut
/// or has bus mastering off is barred: its reads fail, also those in flight, and its writes are
/// dropped, all in their turn and with their releases. A read also fails once it has had no answer
/// for `patience` cycles in which RQ was not blocked, or up to a sixteenth more. One that fails
/// while in flight keeps its tag and its room in the completion buffer until it ends, and its data
/// goes nowhere. Writes never wait for a read.
///
/// A completion counts only if it names the function that asked.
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
    /// Pulses when every read request taken up to the cycle of `fence` has been answered. On a
    /// shared card the write requests up to then have also been dropped, or passed on to RQ.
    pub fenced: Signal<Out, Bit>,
    /// Pulses once for each read TLP that the host fails, or leaves unanswered for too long.
    pub dma_read_errors: Signal<Out, Bit>,
    /// The host has yet to answer a read that has reached RQ.
    pub awaiting: Signal<Out, Bit>,
    /// A TLP is on offer on RQ or RC, or half way.
    pub mid_tlp: Signal<Out, Bit>,
    pub holdups: Signal<Out, DmaHoldups>,
    pub sharing: Signal<In, Sharing>,
    pub setting: Signal<In, Setting>,
    /// The value of `PATIENCE`.
    pub patience: Signal<In, Bits<24>>,
    /// The adapters that have bus mastering on. Bit 0 is function 1's.
    pub masters: Signal<In, Bits<8>>,
    /// Pulses for a function that must be cut, and may again until it is. A read has waited too
    /// long, many have taken over an eighth of `patience`, or a write met bus mastering off.
    pub stalled: Signal<Out, Bits<9>>,
    /// The function that `dma_read_errors` concerns.
    pub failed_reader: Signal<Out, Bits<4>>,
    pub idle: Signal<Out, Bit>,
    accounts: Accounts,
    reads: ReadEngine,
    writes: WriteQueue,
    mover: Mover,
    unanswered: Tally,
    forget: Restart,
    failing: Signal<Local, Bits<9>>,
}

impl Dma {
    /// One that takes back the tags of reads that never end, `cycles` after the last was given up.
    pub fn with_quarantine(cycles: u64) -> Self {
        Self {
            accounts: Accounts::with_quarantine(cycles),
            ..Self::default()
        }
    }
}

impl Logic for Dma {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, accounts, reads, writes, mover, forget);
        self.unanswered.clock.next = self.forget.inner_clock.val();

        self.accounts.sharing.next = self.sharing.val();
        self.accounts.setting.next = self.setting.val();
        self.accounts.masters.next = (bit_cast::<9, _>(self.masters.val()) << 1)
            | bit_cast::<9, 1>(self.cfg.bus_master.val().into());
        self.accounts.lent.next = self.reads.lent.val();
        self.accounts.returned.next = self.reads.returned.val();
        self.accounts.lapse.next = self.reads.lapse.val();
        self.accounts.rings_empty.next = self.reads.rings_empty.val();
        self.reads.pardon.next = self.accounts.pardon.val();
        self.forget.restart.next = self.accounts.pardon.val();
        self.reads.standing.next = self.accounts.standing.val();
        self.reads.patience.next = self.patience.val();
        self.reads.link_blocked.next = !self.mover.rq_idle.val() && !self.rq.tready.val();
        self.writes.barred.next = self.accounts.standing.val().barred;
        self.failing.next = self.reads.struck_out.val();
        if self.reads.lapse.val().stalled {
            self.failing.next =
                self.failing.val() | (bits::<9>(1) << self.reads.lapse.val().function);
        }
        // Its peer would otherwise take the data for delivered.
        if self.writes.lost.val().valid {
            self.failing.next =
                self.failing.val() | (bits::<9>(1) << self.writes.lost.val().function);
        }
        self.stalled.next = self.failing.val() & !self.sharing.val().cut;

        for i in 0..READERS {
            ReadServer::link(&mut self.readers[i], &mut self.reads.readers[i]);
        }
        AxisIn::<16, 161>::link(&mut self.rc, &mut self.reads.rc);
        self.reads.max_read_req.next = self.cfg.max_read_req.val();
        self.reads.extended_tags.next = self.cfg.extended_tags.val();
        self.reads.fence.next = self.fence.val();
        self.writes.fence.next = self.fence.val() && self.accounts.standing.val().shared;
        self.reads.fence_held.next = self.writes.unfenced.val();
        self.fenced.next = self.reads.fenced.val();
        self.dma_read_errors.next = self.reads.error.val();
        self.failed_reader.next = self.reads.failed_reader.val();

        for i in 0..4 {
            Sink::<WriteRequest>::link(&mut self.writers[i], &mut self.writes.writers[i]);
        }
        self.writes.max_payload.next = self.cfg.max_payload.val();

        Source::<TaggedRead>::join(&mut self.reads.reads, &mut self.mover.reads);
        Source::<Piece>::join(&mut self.writes.pieces, &mut self.mover.writes);
        self.mover.note.next = self.writes.note.val();
        self.mover.fill.next = self.fill.val();
        self.mover.bus_master.next =
            self.cfg.bus_master.val() || self.accounts.standing.val().shared;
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
