//! The link into one card: what is on its way there.

use super::{Frame, Signal};
use crate::time::{NEVER, Picoseconds};
use std::collections::VecDeque;

/// A frame on its way to a card.
pub(super) struct Arrival {
    /// When its preamble would begin, were the wire free.
    pub start: Picoseconds,
    pub bytes: Vec<u8>,
    /// A long frame starts to arrive before its sender has finished it.
    pub whole: bool,
    pub bad_fcs: bool,
}

#[derive(Default)]
pub(super) struct Inlet {
    /// As of the last [`advance`](Self::advance).
    pub signal: Signal,
    /// What it will become, and when.
    changes: VecDeque<(Picoseconds, Signal)>,
    arrivals: VecDeque<Arrival>,
    /// Frames that are held back, and until when, in that order.
    held: VecDeque<(Picoseconds, Frame)>,
    spare_buffers: Vec<Vec<u8>>,
}

impl Inlet {
    /// Has the signal be `signal` from `time` on.
    pub fn change(&mut self, time: Picoseconds, signal: Signal) {
        if signal != self.changes.back().map_or(self.signal, |(_, last)| *last) {
            self.changes.push_back((time, signal));
        }
    }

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

    /// Queues a frame ahead of those that would begin after it.
    pub fn push_ahead(&mut self, start: Picoseconds, data: &[u8]) {
        let later = self.arrivals.iter().position(|other| other.start > start);
        self.push(start, data, true, false);
        if let Some(place) = later {
            let arrival = self.arrivals.pop_back().expect("it has just been queued");
            self.arrivals.insert(place, arrival);
        }
    }

    /// Keeps a frame out of the queue until `end`, so that others pass it.
    pub fn hold(&mut self, end: Picoseconds, frame: Frame) {
        let place = self.held.partition_point(|(other, _)| *other <= end);
        self.held.insert(place, (end, frame));
    }

    /// The frame that is not yet whole.
    pub fn open(&mut self) -> &mut Arrival {
        let open = self.arrivals.iter_mut().rfind(|arrival| !arrival.whole);
        open.expect("a frame has begun")
    }

    /// When the signal next changes, a frame begins or a held one is let go.
    pub fn next_event(&self) -> Picoseconds {
        let change = self.changes.front().map_or(NEVER, |(time, _)| *time);
        let start = self.arrivals.front().map_or(NEVER, |arrival| arrival.start);
        let release = self.held.front().map_or(NEVER, |(end, _)| *end);
        change.min(start).min(release)
    }

    /// Lets the changes and the held frames that are due come.
    pub fn advance(&mut self, now: Picoseconds) {
        while let Some(&(_, signal)) = self.changes.front().filter(|(time, _)| *time <= now) {
            self.signal = signal;
            self.changes.pop_front();
        }
        while self.held.front().is_some_and(|(end, _)| *end <= now) {
            let (end, frame) = self.held.pop_front().expect("a frame is due");
            self.push(end, &frame.bytes, true, frame.bad_fcs);
        }
    }

    /// The frame that is arriving, or that will be next.
    pub fn front(&self) -> Option<&Arrival> {
        self.arrivals.front()
    }

    /// Removes that frame, and returns its bytes.
    pub fn pop(&mut self) -> &[u8] {
        let arrival = self.arrivals.pop_front().expect("a frame has arrived");
        self.spare_buffers.push(arrival.bytes);
        &self.spare_buffers[self.spare_buffers.len() - 1]
    }
}
