//! Beats on their way from one clock to another.

use crate::net::layout::Beat;
use crate::prelude::*;

/// Holds up to 128 beats, and passes one in every cycle of either clock. It ignores both resets.
///
/// A beat is on offer two to three cycles of `read_clock` after it was pushed. With `whole`, a frame
/// waits until its last beat has been pushed and then comes with no gap, and a bad one is dropped.
///
/// The writer must watch `level`. To empty the queue, stop using both ends, and then clear each.
#[derive(LogicBlock, Default)]
pub struct FrameQueue {
    pub clock: Signal<In, Clock>,
    /// Constant.
    pub whole: Signal<In, Bit>,
    pub clear: Signal<In, Bit>,
    pub push: Signal<In, Bit>,
    pub beat: Signal<In, Beat>,
    /// The rows in use. It is one push behind, and a few cycles behind the reader.
    pub level: Signal<Out, Bits<8>>,
    pub read_clock: Signal<In, Clock>,
    pub read_clear: Signal<In, Bit>,
    pub source: Source<Beat>,
    ram: DualClockRam<Beat>,
    reader: Reader,
    /// Frames if `whole`, and otherwise beats.
    offered: GrayCount,
    read_rows: GrayCount,
    next_row: DataReg<Bits<8>>,
    frame_row: DataReg<Bits<8>>,
    freed_rows: DataReg<Bits<8>>,
    used_rows: DataReg<Bits<8>>,
}

impl Logic for FrameQueue {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, next_row, frame_row, freed_rows, used_rows);
        self.ram.write_clock.next = self.clock.val();
        self.offered.clock.next = self.clock.val();
        self.read_rows.to_clock.next = self.clock.val();
        self.ram.read_clock.next = self.read_clock.val();
        self.offered.to_clock.next = self.read_clock.val();
        self.read_rows.clock.next = self.read_clock.val();
        self.reader.clock.next = self.read_clock.val();

        self.ram.write.next = self.push.val();
        self.ram.write_address.next = self.next_row.q.val();
        self.ram.write_data.next = self.beat.val();
        self.offered.clear.next = self.clear.val();
        self.offered.step.next = self.push.val()
            && (!self.whole.val() || (self.beat.val().last && !self.beat.val().bad));
        self.freed_rows.d.next = self.read_rows.seen.val();
        self.used_rows.d.next = self.next_row.q.val() - self.freed_rows.q.val();
        self.level.next = self.used_rows.q.val();
        if self.clear.val() {
            self.freed_rows.d.next = 0.into();
            self.used_rows.d.next = 0.into();
            self.next_row.d.next = 0.into();
            self.frame_row.d.next = 0.into();
        } else if self.push.val() {
            self.next_row.d.next = self.next_row.q.val() + 1;
            if self.whole.val() && self.beat.val().last {
                if self.beat.val().bad {
                    self.next_row.d.next = self.frame_row.q.val();
                } else {
                    self.frame_row.d.next = self.next_row.q.val() + 1;
                }
            }
        }

        self.reader.whole.next = self.whole.val();
        self.reader.clear.next = self.read_clear.val();
        self.reader.offered_gray.next = self.offered.seen_gray.val();
        self.reader.last.next = self.ram.read_data.val().last;
        self.reader.ready.next = self.source.ready.val();
        self.read_rows.clear.next = self.read_clear.val();
        self.read_rows.step.next = self.reader.read.val();
        self.ram.read.next = self.reader.read.val();
        self.ram.read_address.next = self.read_rows.count.val();
        self.source.valid.next = self.reader.valid.val();
        self.source.data.next = self.ram.read_data.val();
    }
}

/// Decides when a queue's next row is read.
#[derive(LogicBlock, Default)]
struct Reader {
    pub clock: Signal<In, Clock>,
    pub clear: Signal<In, Bit>,
    pub whole: Signal<In, Bit>,
    pub offered_gray: Signal<In, Bits<8>>,
    pub read: Signal<Out, Bit>,
    /// The row that was read last is on offer, ends its frame, and may be taken.
    pub valid: Signal<Out, Bit>,
    pub last: Signal<In, Bit>,
    pub ready: Signal<In, Bit>,
    showing: DataReg<Bit>,
    /// How much of what was offered has been begun.
    begun: DataReg<Bits<8>>,
    continuing: Signal<Local, Bit>,
    available: Signal<Local, Bit>,
}

impl Logic for Reader {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, showing, begun);
        self.valid.next = self.showing.q.val();
        self.continuing.next = self.whole.val() && self.showing.q.val() && !self.last.val();
        self.available.next = self.continuing.val()
            || (self.begun.q.val() ^ (self.begun.q.val() >> 1)) != self.offered_gray.val();
        self.read.next = self.available.val() && (!self.showing.q.val() || self.ready.val());

        if self.clear.val() {
            self.showing.d.next = false;
            self.begun.d.next = 0.into();
        } else if self.read.val() {
            self.showing.d.next = true;
            if !self.continuing.val() {
                self.begun.d.next = self.begun.q.val() + 1;
            }
        } else if self.ready.val() {
            self.showing.d.next = false;
        }
    }
}
