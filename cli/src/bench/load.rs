//! How much a benchmark moves, and message sizes as text.

use std::time::Duration;

use anyhow::{Result, ensure};
use vipl::raw::ViAttributes;

use super::traffic::Traffic;
use crate::simulation::values;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// The most that `--messages` may make a side send.
const MOST_BYTES: usize = 256 * MIB;

/// Messages of one size.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub size: usize,
    pub messages: usize,
    pub traffic: Traffic,
}

/// How many messages a benchmark has: as many as make up `bytes`, but no more than `messages`.
#[derive(Clone, Copy)]
pub struct Amount {
    pub bytes: usize,
    pub messages: usize,
    /// The most that a user may ask for, so that the receives posted beforehand fit their queue.
    pub limit: usize,
}

impl Amount {
    /// It lasts some 300 µs, of which filling and draining the path take about 1%.
    pub const STREAM: Self = Self {
        bytes: 4 * MIB,
        messages: 8192,
        limit: 100_000,
    };

    pub const PING_PONG: Self = Self {
        bytes: 256 * KIB,
        messages: 50,
        limit: 1000,
    };

    /// Enough that the 99th percentile is not the maximum.
    pub const UNDER_LOAD: Self = Self {
        bytes: 4 * MIB,
        messages: 200,
        ..Self::PING_PONG
    };

    /// The same, within the memory of a plain stream.
    pub fn for_one_round(self) -> Self {
        let bytes = self.bytes.min(Self::STREAM.bytes);
        Self { bytes, ..self }
    }

    /// The load for one size, with the number of messages that the user may have `asked` for.
    pub fn load(self, size: usize, traffic: Traffic, asked: Option<usize>) -> Result<Load> {
        let messages = asked.unwrap_or(self.bytes.div_ceil(size).min(self.messages));
        let most = self.limit.min(MOST_BYTES / size);
        ensure!(
            (1..=most).contains(&messages),
            "there cannot be {messages} messages of {}; give --messages 1 to {most}",
            format_size(size)
        );
        Ok(Load {
            size,
            messages,
            traffic,
        })
    }
}

impl Load {
    /// The size of the messages whose data one side holds.
    pub fn size_from(self, is_server: bool) -> usize {
        let request = self.traffic.request_size.filter(|_| !is_server);
        request.unwrap_or(self.size)
    }

    /// The directions in which it all moves.
    pub fn ways(self) -> f64 {
        if self.traffic.both_ways { 2.0 } else { 1.0 }
    }

    /// The Gb/s of payload in one direction, if it all moves in this time.
    pub fn gbps(self, elapsed: Duration) -> f64 {
        8.0 * (self.size * self.messages) as f64 / nanoseconds(elapsed) as f64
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
