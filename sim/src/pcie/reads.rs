//! The card's reads of host memory: their tags, their completions, and the RC stream.

use super::packets::{COMPLETION_BYTES, PAGE_BYTES};
use super::{DMA_READ_NS, DMA_WRITE_NS, Width};
use crate::config::HostModel;
use crate::debug::Event;
use crate::error::Violation;
use crate::stream::{Beat, keep_of};
use crate::time::{NANOSECOND, NEVER, Picoseconds};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

const TAGS: usize = 256;
/// A read is cut into completions only at multiples of this.
const BOUNDARY_BYTES: usize = 64;
/// The PCIe block's buffer holds this many completions,
const BUFFER_HEADERS: usize = 256;
/// in this many units, of which each header takes one.
const BUFFER_UNITS: usize = 2048;
const UNIT_BYTES: usize = 16;
/// On the straddled stream, a completion starts at any multiple of this many dwords.
const SEGMENT_LANES: usize = 4;

/// How a host can spoil its answer to a read. The seed picks the completion that it strikes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadFault {
    /// That completion says "unsupported request", has no data, and ends the read.
    Unsupported,
    /// Likewise, with "completer abort".
    Aborted,
    /// That completion is marked as poisoned and has wrong data. The others are sound.
    Poisoned,
}

/// What is wrong with a completion.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    Unsupported,
    Aborted,
    Poisoned,
    FunctionReset,
    Timeout,
}

impl From<ReadFault> for Fault {
    fn from(fault: ReadFault) -> Self {
        match fault {
            ReadFault::Unsupported => Self::Unsupported,
            ReadFault::Aborted => Self::Aborted,
            ReadFault::Poisoned => Self::Poisoned,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Completion {
    function: u8,
    tag: u8,
    /// Of its first byte, within the page.
    offset: usize,
    /// Zero if the read failed.
    bytes: usize,
    /// Of the whole read, from this completion on.
    bytes_left: usize,
    fault: Option<Fault>,
}

impl Completion {
    fn payload_bytes(&self) -> usize {
        match self.bytes {
            0 => 0,
            bytes => (self.offset % 4 + bytes).next_multiple_of(4),
        }
    }

    fn units(&self) -> usize {
        1 + self.payload_bytes().div_ceil(UNIT_BYTES)
    }

    fn ends_read(&self) -> bool {
        self.bytes == 0 || self.bytes == self.bytes_left
    }

    fn descriptor(&self) -> [u8; 16] {
        // The PCIe block's error code, and the TLP's status with its poisoned bit above it.
        let (error, status): (u128, u128) = match self.fault {
            None => (0, 0),
            Some(Fault::Poisoned) => (1, 8),
            Some(Fault::Unsupported) => (2, 1),
            Some(Fault::Aborted) => (2, 4),
            Some(Fault::FunctionReset) => (8, 0),
            Some(Fault::Timeout) => (9, 0),
        };
        let descriptor = self.offset as u128
            | error << 12
            | (self.bytes_left as u128) << 16
            | u128::from(self.ends_read()) << 30
            | (self.payload_bytes() as u128 / 4) << 32
            | status << 43
            | u128::from(self.function) << 48
            | u128::from(self.tag) << 64;
        descriptor.to_le_bytes()
    }
}

pub(super) struct Reads {
    width: Width,
    max_completion: usize,
    reorder: Picoseconds,
    random: fastrand::Rng,
    /// For each tag that is in use, the function whose read has it.
    owners: [Option<u8>; TAGS],
    /// For each tag, the bytes that were read, at their place in the page.
    pages: Vec<[u8; PAGE_BYTES]>,
    /// Completions that wait for the link, by time and then in the order of their making.
    waiting: BinaryHeap<Reverse<(Picoseconds, u64, Completion)>>,
    made: u64,
    /// Completions in the PCIe block's buffer.
    buffered: VecDeque<Completion>,
    buffered_units: usize,
    /// Dwords of the first of those that the card has been offered.
    offered_lanes: usize,
    /// How many of them end in the beat on offer.
    ending: usize,
}

impl Reads {
    pub fn new(host: &HostModel, width: Width, random: fastrand::Rng) -> Self {
        Self {
            width,
            max_completion: host.max_completion.min(host.max_payload),
            reorder: u64::from(host.reorder_ns) * NANOSECOND,
            random,
            owners: [None; TAGS],
            pages: vec![[0; PAGE_BYTES]; TAGS],
            waiting: BinaryHeap::new(),
            made: 0,
            buffered: VecDeque::new(),
            buffered_units: 0,
            offered_lanes: 0,
            ending: 0,
        }
    }

    /// Notes a read as it leaves the card.
    pub fn claim(&mut self, function: u8, tag: u8) -> Result<(), Violation> {
        match self.owners[usize::from(tag)].replace(function) {
            Some(_) => Err(Violation::TagReused { tag }),
            None => Ok(()),
        }
    }

    fn owner(&self, tag: u8) -> u8 {
        self.owners[usize::from(tag)].expect("the tag has been claimed")
    }

    /// Serves a read that reaches its host at `time`. `fetch` says whether it has found the data.
    pub fn serve(
        &mut self,
        time: Picoseconds,
        (tag, address, bytes): (u8, u64, usize),
        spoilt: Option<ReadFault>,
        fetch: impl FnOnce(&mut [u8]) -> Result<bool, Violation>,
    ) -> Result<(), Violation> {
        let start = address as usize % PAGE_BYTES;
        let end = start + bytes;
        let readable = fetch(&mut self.pages[usize::from(tag)][start..end])?;
        // With the byte whose completion it strikes.
        let strike = match readable {
            true => spoilt.map(|fault| (Fault::from(fault), self.random.usize(start..end))),
            false => Some((Fault::Aborted, start)),
        };

        let mut due = time + (DMA_READ_NS - DMA_WRITE_NS) * NANOSECOND;
        due += self.random.u64(..=self.reorder);
        let mut offset = start;
        while offset < end {
            let cut = match (offset & !3) + self.max_completion {
                limit if limit >= end => end,
                limit => limit / BOUNDARY_BYTES * BOUNDARY_BYTES,
            };
            let struck = strike.filter(|(_, byte)| (offset..cut).contains(byte));
            let fault = struck.map(|(fault, _)| fault);
            if fault == Some(Fault::Poisoned) {
                let data = &mut self.pages[usize::from(tag)][offset..cut];
                (data.iter_mut()).for_each(|byte| *byte ^= self.random.u8(1..));
            }
            let has_data = matches!(fault, None | Some(Fault::Poisoned));
            let completion = Completion {
                function: self.owner(tag),
                tag,
                offset,
                bytes: if has_data { cut - offset } else { 0 },
                bytes_left: end - offset,
                fault,
            };
            self.schedule(due, completion);
            due += self.random.u64(..=self.reorder / 16);
            offset = if has_data { cut } else { end };
        }
        Ok(())
    }

    /// Has the PCIe block itself end the read of `tag` at `time`.
    pub fn fail(&mut self, tag: u8, time: Picoseconds, fault: Fault) {
        let completion = Completion {
            function: self.owner(tag),
            tag,
            offset: 0,
            bytes: 0,
            bytes_left: 0,
            fault: Some(fault),
        };
        self.schedule(time, completion);
    }

    /// Likewise for each read of `function` whose last completion has not reached the block.
    pub fn fail_all(&mut self, function: u8, time: Picoseconds, fault: Fault) {
        self.waiting
            .retain(|Reverse((.., it))| it.function != function);
        for tag in 0..=u8::MAX {
            let ended = |it: &Completion| it.tag == tag && it.ends_read();
            if self.owners[usize::from(tag)] == Some(function) && !self.buffered.iter().any(ended) {
                self.fail(tag, time, fault);
            }
        }
    }

    fn schedule(&mut self, due: Picoseconds, completion: Completion) {
        self.waiting.push(Reverse((due, self.made, completion)));
        self.made += 1;
    }

    /// When the next completion could reach the card, were the link free.
    pub fn next_due(&self) -> Picoseconds {
        self.waiting.peek().map_or(NEVER, |Reverse((due, ..))| *due)
    }

    /// Moves that completion into the PCIe block, and returns the size of its payload.
    pub fn arrive(&mut self, record: &mut impl FnMut(u8, Event)) -> Result<usize, Violation> {
        let Reverse((_, _, completion)) = self.waiting.pop().expect("a completion is due");
        let event = Event::Completion {
            tag: completion.tag,
            bytes: completion.bytes,
            last: completion.ends_read(),
        };
        record(completion.function, event);
        self.buffered.push_back(completion);
        self.buffered_units += completion.units();
        if self.buffered.len() > BUFFER_HEADERS || self.buffered_units > BUFFER_UNITS {
            return Err(Violation::CompletionOverrun {
                headers: self.buffered.len(),
                bytes: self.buffered_units * UNIT_BYTES,
            });
        }
        Ok(completion.payload_bytes())
    }

    pub fn has_beat(&self) -> bool {
        !self.buffered.is_empty()
    }

    /// Fills the next beat of RC. Lanes that it does not use keep their stale contents.
    pub fn fill(&mut self, beat: &mut Beat) {
        const HEADER_LANES: usize = COMPLETION_BYTES / 4;
        let lanes = self.width.lanes();
        // With straddling, the block ties these off and `tuser` alone marks packets.
        (beat.keep, beat.last, beat.user) = (keep_of(lanes), false, 0);
        let (mut lane, mut starts) = (0, 0);
        while let Some(completion) = self.buffered.get(self.ending).filter(|_| lane < lanes) {
            if self.offered_lanes == 0 {
                beat.user |= self.width.start_marks(starts, lane);
                starts += 1;
                beat.data[4 * lane..][..COMPLETION_BYTES]
                    .copy_from_slice(&completion.descriptor()[..COMPLETION_BYTES]);
                lane += HEADER_LANES;
                self.offered_lanes = HEADER_LANES;
            }
            let done = 4 * (self.offered_lanes - HEADER_LANES);
            let count = (completion.payload_bytes() - done).min(4 * (lanes - lane));
            let from = (completion.offset & !3) + done;
            let page = &self.pages[usize::from(completion.tag)];
            beat.data[4 * lane..][..count].copy_from_slice(&page[from..][..count]);
            let first = completion.offset.saturating_sub(from).min(count);
            let end = (completion.offset + completion.bytes).saturating_sub(from);
            beat.user |= ((1 << end.clamp(first, count)) - (1 << first)) << (4 * lane);
            lane += count / 4;
            self.offered_lanes += count / 4;

            if done + count == completion.payload_bytes() {
                beat.user |= self.width.end_marks(self.ending, lane - 1);
                self.ending += 1;
                self.offered_lanes = 0;
                lane = lane.next_multiple_of(SEGMENT_LANES);
            }
        }
    }

    /// Notes that the card has taken that beat.
    pub fn beat_taken(&mut self) {
        for completion in self.buffered.drain(..std::mem::take(&mut self.ending)) {
            self.buffered_units -= completion.units();
            self.owners[usize::from(completion.tag)].take_if(|_| completion.ends_read());
        }
    }
}
