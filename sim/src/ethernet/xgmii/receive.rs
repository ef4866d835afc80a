//! Turns the frames on the wire into words for the card.

use super::super::{FCS_BYTES, GAP_BYTES, PREAMBLE_BYTES};
use super::*;
use crate::ethernet::clock::TOLERANCE;
use crate::ethernet::inlet::Arrival;

/// A PCS deletes idles to make up for a faster clock at the far end, but leaves this many bytes.
const SHORTEST_GAP: u64 = 5;

/// Starts each frame in the first column after it has come, which may be in lane 0 or 4.
#[derive(Default)]
pub(super) struct Receiver {
    /// When the frame that is arriving began, and its characters so far, after the start.
    progress: Option<(Picoseconds, usize)>,
    /// Part of that frame came without block lock, so the card gets no more of it.
    missed: bool,
    /// Characters that must still pass before another frame.
    gap: u64,
    /// The end of the last frame's gap on the wire.
    free: Picoseconds,
}

impl Receiver {
    pub fn drive<'a>(
        &mut self,
        now: Picoseconds,
        pins: &mut MacPorts,
        inlet: &'a mut Inlet,
    ) -> Option<&'a [u8]> {
        // A frame that ends in this word leaves no room for the next to start in it.
        let (mut arrival, mut ended) = (inlet.front(), false);
        let mut filler = [IDLE; COLUMN_LANES];
        // Its second column begins now. Any later, and a sleeping card would be woken too late.
        let begun = now.saturating_sub(COLUMN_LANES as u64 * BYTE_TIME);
        for lane in 0..pins.xgmii_rx.lanes.len() {
            let (time, place) = (begun + lane as u64 * BYTE_TIME, lane % COLUMN_LANES);
            let character = arrival.and_then(|arrival| self.next(time, place, arrival));
            self.missed |= character.is_some() && !pins.locked;
            let shown = character.filter(|_| !self.missed);
            if place == 0 {
                filler = match (pins.locked, pins.remote_fault) {
                    (false, _) => LOCAL_FAULT,
                    (true, true) if shown.is_none() => REMOTE_FAULT,
                    (true, _) => [IDLE; COLUMN_LANES],
                };
            }
            pins.xgmii_rx.set(lane, shown.unwrap_or(filler[place]));
            if character == Some(TERMINATE) {
                (arrival, ended, self.gap) = (None, true, SHORTEST_GAP);
            }
            self.gap = self.gap.saturating_sub(1);
        }
        let frame = ended.then(|| inlet.pop());
        frame.filter(|_| !std::mem::take(&mut self.missed))
    }

    /// The character of `arrival` for `time`, unless it has yet to begin.
    fn next(&mut self, time: Picoseconds, place: usize, arrival: &Arrival) -> Option<Character> {
        let Some((start, count)) = self.progress else {
            let start = arrival.start.max(self.free);
            self.progress = (place == 0 && self.gap == 0 && start <= time).then_some((start, 0));
            return self.progress.map(|_| START);
        };
        self.progress = Some((start, count + 1));
        let Some(index) = count.checked_sub(PREAMBLE.len()) else {
            return Some(Data(PREAMBLE[count]));
        };
        if let Some(byte) = arrival.bytes.get(index) {
            return Some(Data(*byte));
        }
        assert!(arrival.whole, "the sender is a link's latency ahead");
        let fcs = crc32fast::hash(&arrival.bytes) ^ u32::from(arrival.bad_fcs);
        if let Some(byte) = fcs.to_le_bytes().get(index - arrival.bytes.len()) {
            return Some(Data(*byte));
        }
        // Frames that wait in line come as fast as any sender's clock could send them.
        let bytes = PREAMBLE_BYTES + arrival.bytes.len() as u64 + FCS_BYTES + GAP_BYTES;
        let duration = bytes * BYTE_TIME;
        (self.free, self.progress) = (start + duration - duration / TOLERANCE, None);
        Some(TERMINATE)
    }
}
