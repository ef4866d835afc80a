//! The cluster's side of the ports that lead out of it.

use super::Cluster;
use crate::debug::{Event, Party};
use crate::ethernet::Frame;
use crate::time::NANOSECOND;

impl Cluster {
    /// Records a frame from outside, and gives it to the switch once it is whole, at `end_ns`.
    pub(crate) fn admit(&mut self, port: usize, end_ns: u64, frame: &Frame) {
        let (Party(party), now) = (Party::outside(port), self.now);
        let record = &mut |event: Event| self.recorder.record(party, now, event);
        record(Event::FrameSent {
            frame: &frame.bytes,
        });
        self.network.admit(port, end_ns * NANOSECOND, frame, record);
    }

    /// The next frame that has left by an outside port.
    pub(crate) fn emit(&mut self, port: usize) -> Option<Vec<u8>> {
        let frame = self.network.emit(port, self.now)?;
        self.note_outside(port, Event::FrameReceived { frame: &frame });
        Some(frame)
    }

    pub(crate) fn has_outbound(&self) -> bool {
        self.network.has_outbound()
    }

    pub(crate) fn note_outside(&mut self, port: usize, event: Event) {
        (self.recorder).record(Party::outside(port).0, self.now, event);
    }
}
