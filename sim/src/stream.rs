//! AXI streams: their signals, the rules that all of them share, and random stalls.

use crate::error::Violation;
use crate::time::{CYCLE, Picoseconds};

/// Those of the widest stream.
pub(crate) const BEAT_BYTES: usize = 64;

/// What a stream carries in one cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Beat {
    pub data: [u8; BEAT_BYTES],
    pub user: u128,
    pub keep: u64,
    pub last: bool,
}

impl Default for Beat {
    fn default() -> Self {
        Self {
            data: [0; BEAT_BYTES],
            user: 0,
            keep: 0,
            last: false,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Stream {
    pub beat: Beat,
    pub valid: bool,
    pub ready: bool,
}

impl Stream {
    /// For a stream into the card: withdraws the beat and says so, if the card has taken it.
    pub fn retire(&mut self) -> bool {
        let taken = self.valid && self.ready;
        self.valid &= !taken;
        taken
    }
}

/// The `keep` of a beat whose first `lanes` lanes, 1 to 64, are in use.
pub(crate) fn keep_of(lanes: usize) -> u64 {
    u64::MAX >> (64 - lanes)
}

/// Checks a stream out of the card.
pub(crate) struct Monitor {
    name: &'static str,
    /// The number of bits in `keep`.
    lanes: usize,
    /// The bytes that each of them stands for.
    lane_bytes: usize,
    stalled: Option<Beat>,
    in_packet: bool,
}

/// A beat that has passed.
pub(crate) struct Transfer<'a> {
    pub beat: &'a Beat,
    pub first: bool,
    /// The part of the beat's data that `keep` marks.
    pub bytes: &'a [u8],
}

impl Monitor {
    pub fn new(name: &'static str, lanes: usize, lane_bytes: usize) -> Self {
        Self {
            name,
            lanes,
            lane_bytes,
            stalled: None,
            in_packet: false,
        }
    }

    /// Forgets the packet that it was watching.
    pub fn restart(&mut self) {
        (self.stalled, self.in_packet) = (None, false);
    }

    /// Watches one cycle.
    pub fn sample<'a>(&mut self, port: &'a Stream) -> Result<Option<Transfer<'a>>, Violation> {
        let (stream, beat) = (self.name, &port.beat);
        if let Some(stalled) = self.stalled.take()
            && !(port.valid && stalled == *beat)
        {
            return Err(Violation::ChangedWhileStalled { stream });
        }
        if !port.valid {
            return match self.in_packet {
                true => Err(Violation::Gap { stream }),
                false => Ok(None),
            };
        }
        if !port.ready {
            self.stalled = Some(*beat);
            return Ok(None);
        }
        let (keep, lanes) = (beat.keep, beat.keep.count_ones() as usize);
        if lanes == 0 || keep != keep_of(if beat.last { lanes } else { self.lanes }) {
            return Err(Violation::Keep { stream, keep });
        }
        let first = !std::mem::replace(&mut self.in_packet, !beat.last);
        let bytes = &beat.data[..lanes * self.lane_bytes];
        Ok(Some(Transfer { beat, first, bytes }))
    }
}

/// Picks the cycles in which a stream stalls. The choice depends on the time and not on earlier
/// calls, so it is the same whether or not idle cycles are left out.
pub(crate) struct Stalls {
    key: u64,
    percent: u8,
}

impl Stalls {
    /// Besides single cycles, whole stretches of this many stall, so that queues fill.
    const STRETCH_CYCLES: u64 = 64;

    pub fn new(percent: u8, random: &mut fastrand::Rng) -> Self {
        let key = random.u64(..);
        Self { key, percent }
    }

    pub fn at(&self, now: Picoseconds) -> bool {
        let draw = |step: u64, range| {
            let seed = self.key ^ step.wrapping_mul(0x9E37_79B9_7F4A_7C15);
            fastrand::Rng::with_seed(seed).u32(..range) < self.percent.into()
        };
        let cycle = now / CYCLE;
        self.percent > 0 && (draw(cycle, 100) || draw(!(cycle / Self::STRETCH_CYCLES), 400))
    }
}
