//! How much a benchmark moves, and message sizes as text.

use std::ops::Range;
use std::time::Duration;

use vipl::raw::ViAttributes;

use crate::simulation::values;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// Messages of one size. They lie end to end in memory, so none overwrites another.
#[derive(Clone, Copy)]
pub struct Load {
    pub size: usize,
    pub messages: usize,
}

impl Load {
    /// As many messages as make up `bytes`, but no more than `most`.
    pub fn new(size: usize, bytes: usize, most: usize) -> Self {
        let messages = bytes.div_ceil(size).min(most);
        Self { size, messages }
    }

    /// A stream that lasts some 300 µs, of which filling and draining the path take about 1%.
    pub fn stream(size: usize) -> Self {
        Self::new(size, 4 * MIB, 8192)
    }

    pub fn bytes(self) -> usize {
        self.size * self.messages
    }

    /// Where a message lies.
    pub fn place(self, message: usize) -> Range<usize> {
        message * self.size..(message + 1) * self.size
    }

    /// The Gb/s of payload, if it all moves in this time.
    pub fn gbps(self, elapsed: Duration) -> f64 {
        8.0 * self.bytes() as f64 / nanoseconds(elapsed) as f64
    }
}

pub fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Reads a message size. `K` and `M` are powers of two, with or without `iB`.
pub fn parse_size(text: &str) -> Result<usize, String> {
    let most = ViAttributes::default().max_transfer as usize;
    let size = values::bytes(text).ok();
    let size = size.filter(|size| (1..=most).contains(size));
    size.ok_or_else(|| {
        let most = format_size(most);
        format!("give a whole number of bytes from 1 to {most}, such as 8, 64K or 1MiB")
    })
}

/// A size in the largest unit that gives it exactly.
pub fn format_size(bytes: usize) -> String {
    match (bytes % MIB, bytes % KIB) {
        (0, _) => format!("{} MiB", bytes / MIB),
        (_, 0) => format!("{} KiB", bytes / KIB),
        _ => format!("{bytes} B"),
    }
}
