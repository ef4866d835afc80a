//! The two halves of a 100G MAC.

use super::{BYTE_TIME, FCS_BYTES, Frame, GAP_BYTES, PREAMBLE_BYTES};
use crate::error::Violation;
use crate::stream::{BEAT_BYTES, Monitor, Stalls, Stream, Transfer, keep_of};
use crate::time::{NEVER, Picoseconds};
use std::collections::VecDeque;
use viaduct_abi::wire::ethernet::MIN_FRAME_BYTES;

/// The longest frame that the MAC can be set to carry.
const MAX_FRAME_BYTES: usize = 9600;
/// The MAC takes no more from the card while it holds this much work for the wire.
const BACKLOG_LIMIT: Picoseconds = 2 * BEAT_BYTES as u64 * BYTE_TIME;

/// Takes frames from a card at the wire's rate.
pub(super) struct Transmitter {
    monitor: Monitor,
    stalls: Stalls,
    /// The frame so far, or the last one.
    pub frame: Vec<u8>,
    /// When its preamble began.
    pub start: Picoseconds,
    /// When the wire will have carried all that has been taken.
    pub free: Picoseconds,
}

impl Transmitter {
    pub fn new(stalls: Stalls) -> Self {
        Self {
            monitor: Monitor::new("TX", BEAT_BYTES),
            stalls,
            frame: Vec::new(),
            start: 0,
            free: 0,
        }
    }

    /// Forgets the frame that it was taking.
    pub fn restart(&mut self) {
        self.monitor = Monitor::new("TX", BEAT_BYTES);
    }

    pub fn is_ready(&self, now: Picoseconds) -> bool {
        self.free <= now + BACKLOG_LIMIT && !self.stalls.at(now)
    }

    /// Watches one cycle.
    pub fn sample<'a>(
        &mut self,
        now: Picoseconds,
        port: &'a Stream,
    ) -> Result<Option<Transfer<'a>>, Violation> {
        let Some(transfer) = self.monitor.sample(port)? else {
            return Ok(None);
        };
        self.free = self.free.max(now);
        if transfer.first {
            self.frame.clear();
            self.start = self.free;
            self.free += PREAMBLE_BYTES * BYTE_TIME;
        }
        self.frame.extend_from_slice(transfer.bytes);
        self.free += transfer.bytes.len() as u64 * BYTE_TIME;

        let (bytes, last) = (self.frame.len(), transfer.beat.last);
        if bytes > MAX_FRAME_BYTES || last && bytes < MIN_FRAME_BYTES as usize {
            return Err(Violation::FrameLength { bytes });
        }
        if last {
            self.free += (FCS_BYTES + GAP_BYTES) * BYTE_TIME;
            if transfer.beat.user != 0 {
                return Err(Violation::Discontinued { stream: "TX" });
            }
        }
        Ok(Some(transfer))
    }
}

/// A frame on its way to a card.
struct Arrival {
    /// When its preamble would begin, were the wire free.
    start: Picoseconds,
    bytes: Vec<u8>,
    /// A long frame starts to arrive before its sender has finished it.
    whole: bool,
    bad_fcs: bool,
}

/// Gives a card each beat as soon as the wire has delivered it.
#[derive(Default)]
pub(super) struct Receiver {
    arrivals: VecDeque<Arrival>,
    /// Bytes of the first of them that the card has had.
    delivered: usize,
    /// The end of the gap after the frame before it.
    free: Picoseconds,
    /// Frames that are held back, and until when, in that order.
    held: VecDeque<(Picoseconds, Frame)>,
    spare_buffers: Vec<Vec<u8>>,
}

impl Receiver {
    /// Queues a frame, or with `whole` clear its beginning.
    pub fn push(&mut self, start: Picoseconds, data: &[u8], whole: bool, bad_fcs: bool) {
        let mut bytes = self.spare_buffers.pop().unwrap_or_default();
        bytes.clear();
        bytes.extend_from_slice(data);
        self.arrivals.push_back(Arrival {
            start,
            bytes,
            whole,
            bad_fcs,
        });
    }

    /// Keeps a frame out of the queue until `end`, so that others pass it.
    pub fn hold(&mut self, end: Picoseconds, frame: Frame) {
        let place = self.held.partition_point(|(other, _)| *other <= end);
        self.held.insert(place, (end, frame));
    }

    /// Adds to the frame that is not yet whole.
    pub fn extend(&mut self, data: &[u8], whole: bool) {
        let open = self.arrivals.iter_mut().rfind(|arrival| !arrival.whole);
        let open = open.expect("a frame has begun");
        open.bytes.extend_from_slice(data);
        open.whole = whole;
    }

    /// Gives the frame that is not yet whole, if there is one, a last beat and a bad FCS.
    pub fn cut_short(&mut self) {
        if let Some(open) = self.arrivals.iter_mut().rfind(|arrival| !arrival.whole) {
            open.bytes.push(0);
            (open.whole, open.bad_fcs) = (true, true);
        }
    }

    /// When the next beat is complete, or a held frame is let go.
    pub fn next_event(&self) -> Picoseconds {
        let release = self.held.front().map_or(NEVER, |(end, _)| *end);
        self.next_due().min(release)
    }

    /// When the next beat is complete. The last must wait for the FCS.
    fn next_due(&self) -> Picoseconds {
        let Some(arrival) = self.arrivals.front() else {
            return NEVER;
        };
        let bytes = match (self.delivered + BEAT_BYTES, arrival.bytes.len()) {
            (end, known) if arrival.whole && end >= known => known as u64 + FCS_BYTES,
            (end, known) if end <= known => end as u64,
            _ => return NEVER,
        };
        arrival.start.max(self.free) + (PREAMBLE_BYTES + bytes) * BYTE_TIME
    }

    /// Sets the stream for one cycle. Returns the frame that ends in it.
    pub fn drive(&mut self, now: Picoseconds, port: &mut Stream) -> Option<&[u8]> {
        if self.held.front().is_some_and(|(end, _)| *end <= now) {
            let (end, frame) = self.held.pop_front()?;
            self.push(end, &frame.bytes, true, frame.bad_fcs);
        }
        let due = self.next_due();
        port.valid = due <= now;
        let arrival = self.arrivals.front().filter(|_| port.valid)?;
        let rest = &arrival.bytes[self.delivered..];
        let count = rest.len().min(BEAT_BYTES);
        let beat = &mut port.beat;
        beat.data[..count].copy_from_slice(&rest[..count]);
        beat.keep = keep_of(count);
        beat.last = arrival.whole && count == rest.len();
        beat.user = (beat.last && arrival.bad_fcs).into();
        self.delivered += count;
        if !beat.last {
            return None;
        }
        self.delivered = 0;
        self.free = due + GAP_BYTES * BYTE_TIME;
        self.spare_buffers.push(self.arrivals.pop_front()?.bytes);
        self.spare_buffers.last().map(Vec::as_slice)
    }
}
