//! Where frames that are switched inside wait for the receive path.

use viaduct_abi::queues::limit;

use super::matcher::FUNCTIONS;
use super::reserves::Reserves;
use crate::net::layout::{Beat, Origin};
use crate::prelude::*;

const ROWS: usize = 1024;
/// With this many beats waiting, the queue is crowded.
const COMMON_ROWS: usize = 256;

const _: () = assert!(COMMON_ROWS + (1 + FUNCTIONS) * (limit::FRAME_BYTES as usize / 64) < ROWS);

/// A beat of a frame from one of the card's functions.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Looped {
    pub beat: Beat,
    pub origin: Origin,
}

#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Row {
    looped: Looped,
    /// The frame has its sender's reserved place.
    reserved: Bit,
}

/// Passes a beat every cycle, two cycles after it came. It adds no gap to a frame.
///
/// It fills only while the wire keeps the receive path busy. An unshared card's frames then wait.
/// On a shared card that would hold up all functions' frames, so each function may add one frame to
/// a crowded queue, and its others are dropped.
#[derive(LogicBlock)]
pub struct Hairpin {
    pub clock: Signal<In, Clock>,
    pub shared: Signal<In, Bit>,
    pub sink: Sink<Looped>,
    pub source: Source<Looped>,
    /// A frame was dropped. It holds until a cycle without `counting`.
    pub lost: Signal<Out, Bit>,
    pub counting: Signal<In, Bit>,
    pub idle: Signal<Out, Bit>,
    queue: Fifo<Row, ROWS>,
    reserves: Reserves,
    common_rows: Constant<Bits<16>>,
    crowded: Reg<Bit>,
    /// Some of the frame on offer has been taken, and it is to be kept or to be dropped.
    keeping: Reg<Bit>,
    dropping: Reg<Bit>,
    reserved: DataReg<Bit>,
    uncounted: Reg<Bit>,
    starting: Signal<Local, Bit>,
    keep: Signal<Local, Bit>,
    discard: Signal<Local, Bit>,
}

impl Default for Hairpin {
    fn default() -> Self {
        Self {
            clock: Signal::default(),
            shared: Signal::default(),
            sink: Sink::default(),
            source: Source::default(),
            lost: Signal::default(),
            counting: Signal::default(),
            idle: Signal::default(),
            queue: Fifo::default(),
            reserves: Reserves::default(),
            common_rows: Constant::new(COMMON_ROWS.to_bits()),
            crowded: Reg::default(),
            keeping: Reg::default(),
            dropping: Reg::default(),
            reserved: DataReg::default(),
            uncounted: Reg::default(),
            starting: Signal::default(),
            keep: Signal::default(),
            discard: Signal::default(),
        }
    }
}

impl Logic for Hairpin {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, queue, reserves);
        dff_setup!(self, clock, crowded, keeping, dropping, reserved, uncounted);
        self.lost.next = self.uncounted.q.val();
        self.idle.next = !self.queue.count.val().any() && !self.uncounted.q.val();
        self.crowded.d.next = self.queue.count.val() >= self.common_rows.val();

        self.reserves.sender.next = self.sink.data.val().origin.sender;
        self.starting.next = !self.keeping.q.val() && !self.dropping.q.val();
        self.keep.next = self.keeping.q.val()
            || (self.starting.val() && (!self.crowded.q.val() || self.reserves.free.val()));
        self.discard.next = !self.keep.val()
            && (self.dropping.q.val() || self.shared.val())
            && !self.uncounted.q.val();
        self.sink.ready.next = self.keep.val() || self.discard.val();
        self.reserves.take.next =
            self.sink.valid.val() && self.starting.val() && self.keep.val() && self.crowded.q.val();
        if self.starting.val() {
            self.reserved.d.next = self.crowded.q.val();
        }

        self.queue.sink.valid.next = self.sink.valid.val() && self.keep.val();
        self.queue.sink.data.next.looped = self.sink.data.val();
        self.queue.sink.data.next.reserved = self.reserved.q.val();
        if self.starting.val() {
            self.queue.sink.data.next.reserved = self.crowded.q.val();
        }
        self.uncounted.d.next = self.uncounted.q.val() && self.counting.val();
        if self.sink.valid.val() && self.keep.val() {
            self.keeping.d.next = !self.sink.data.val().beat.last;
        } else if self.sink.valid.val() && self.discard.val() {
            self.dropping.d.next = !self.sink.data.val().beat.last;
            self.uncounted.d.next = self.sink.data.val().beat.last;
        }

        self.source.valid.next = self.queue.source.valid.val();
        self.source.data.next = self.queue.source.data.val().looped;
        self.queue.source.ready.next = self.source.ready.val();
        self.reserves.holder.next = self.queue.source.data.val().looped.origin.sender;
        self.reserves.give_back.next = self.queue.source.valid.val()
            && self.source.ready.val()
            && self.queue.source.data.val().reserved
            && self.queue.source.data.val().looped.beat.last;
    }
}
