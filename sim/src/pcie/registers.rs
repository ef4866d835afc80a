//! The hosts' accesses to their functions' BARs: the CQ and CC streams.

use super::packets::{Packet, REQUEST_BYTES};
use super::{COMPLETION_TIMEOUT, REGISTER_READ_NS, REGISTER_SPACING_NS, REGISTER_WRITE_NS, Width};
use crate::error::Violation;
use crate::stream::{Beat, keep_of};
use crate::time::{NANOSECOND, NEVER, Picoseconds};
use std::collections::VecDeque;
use viaduct_abi::adapters::functions;
use viaduct_abi::registers::bar;

/// Where function 0's BAR lies, with the others above it. High bits are set, so that a card which
/// fails to ignore them shows it.
const BAR_ADDRESS: u64 = 0x38_7FF8_0000;
/// The root port's requester ID, which an answer must echo.
const REQUESTER: u64 = 0x0018;

#[derive(Clone, Copy)]
struct Access {
    function: u8,
    offset: u32,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Write { value: u64, bytes: usize },
    Read { tag: u8 },
}

struct Read {
    function: u8,
    tag: u8,
    offset: u32,
    /// When it could reach the card.
    due: Picoseconds,
    /// The value, and when the CPU has it.
    answer: Option<(u64, Picoseconds)>,
}

#[derive(Default)]
pub(super) struct Registers {
    /// Accesses on their way, by the time at which each could reach the card.
    waiting: VecDeque<(Picoseconds, Access)>,
    /// For each host, the earliest such time for its next access.
    next_slots: [Picoseconds; functions::COUNT as usize],
    /// Accesses in the PCIe block.
    buffered: VecDeque<Access>,
    /// All software waits for each read, so there is at most one.
    read: Option<Read>,
    next_tag: u8,
}

impl Registers {
    /// Posts a write of 4 or 8 bytes.
    pub fn write(&mut self, now: Picoseconds, function: u8, offset: u32, value: u64, bytes: usize) {
        self.post(now, function, offset, Kind::Write { value, bytes });
    }

    /// Starts a read of 8 bytes, behind the host's earlier writes.
    pub fn start_read(&mut self, now: Picoseconds, function: u8, offset: u32) {
        let tag = self.next_tag;
        self.next_tag = tag.wrapping_add(1);
        let due = self.post(now, function, offset, Kind::Read { tag });
        self.read = Some(Read {
            function,
            tag,
            offset,
            due,
            answer: None,
        });
    }

    fn post(&mut self, now: Picoseconds, function: u8, offset: u32, kind: Kind) -> Picoseconds {
        let next_slot = &mut self.next_slots[usize::from(function)];
        let due = (*next_slot).max(now + REGISTER_WRITE_NS * NANOSECOND);
        *next_slot = due + REGISTER_SPACING_NS * NANOSECOND;
        let place = match self.waiting.back() {
            Some((last, _)) if *last > due => self.waiting.partition_point(|it| it.0 <= due),
            _ => self.waiting.len(),
        };
        let access = Access {
            function,
            offset,
            kind,
        };
        self.waiting.insert(place, (due, access));
        due
    }

    /// Drops the accesses of one host that have not reached the PCIe block.
    pub fn forget(&mut self, function: u8) {
        self.waiting.retain(|(_, it)| it.function != function);
        self.next_slots[usize::from(function)] = 0;
    }

    pub fn has_accesses(&self, function: u8) -> bool {
        let waiting = self.waiting.iter().map(|(_, access)| access);
        (self.buffered.iter().chain(waiting)).any(|access| access.function == function)
    }

    /// The value read and the time at which the CPU has it, once the card has answered.
    pub fn take_answer(&mut self) -> Option<(u64, Picoseconds)> {
        self.read.take_if(|read| read.answer.is_some())?.answer
    }

    /// When the next access could reach the card, were the link free.
    pub fn next_due(&self) -> Picoseconds {
        self.waiting.front().map_or(NEVER, |(due, ..)| *due)
    }

    /// Moves that access into the PCIe block, and returns the size of its payload.
    pub fn arrive(&mut self) -> usize {
        let (_, access) = self.waiting.pop_front().expect("an access is due");
        self.buffered.push_back(access);
        match access.kind {
            Kind::Write { bytes, .. } => bytes,
            Kind::Read { .. } => 0,
        }
    }

    /// When the host gives up on the read that is under way.
    pub fn deadline(&self) -> Picoseconds {
        let unanswered = self.read.as_ref().filter(|read| read.answer.is_none());
        unanswered.map_or(NEVER, |read| read.due + COMPLETION_TIMEOUT)
    }

    pub fn check_deadline(&self, now: Picoseconds) -> Result<(), Violation> {
        match self.read {
            Some(Read { offset, .. }) if now >= self.deadline() => {
                Err(Violation::Unanswered { offset })
            }
            _ => Ok(()),
        }
    }

    pub fn has_beat(&self) -> bool {
        !self.buffered.is_empty()
    }

    /// Fills a beat of CQ with the next access.
    pub fn fill(&mut self, width: Width, beat: &mut Beat) {
        let access = self.buffered.pop_front().expect("there is a beat");
        let (write, dwords, tag, value) = match access.kind {
            Kind::Write { value, bytes } => (true, bytes / 4, 0, value),
            Kind::Read { tag } => (false, 2, tag, 0),
        };
        let base = BAR_ADDRESS + u64::from(access.function) * u64::from(bar::BYTES);
        let descriptor = u128::from(base + u64::from(access.offset))
            | (dwords as u128) << 64
            | u128::from(write) << 75
            | u128::from(REQUESTER) << 80
            | u128::from(tag) << 96
            | u128::from(access.function) << 104
            | u128::from(bar::BYTES.ilog2()) << 115;
        let payload = if write { 4 * dwords } else { 0 };
        beat.data[..REQUEST_BYTES].copy_from_slice(&descriptor.to_le_bytes());
        beat.data[REQUEST_BYTES..][..payload].copy_from_slice(&value.to_le_bytes()[..payload]);

        let lanes = (REQUEST_BYTES + payload) / 4;
        let last_enables = if dwords == 1 { 0 } else { 0xF };
        let byte_enables = ((1 << payload) - 1) << REQUEST_BYTES;
        let marks = width.access_marks(lanes, byte_enables);
        beat.user = 0xF | last_enables << width.last_enables_at() | marks;
        (beat.keep, beat.last) = (keep_of(lanes), true);
    }

    /// Takes a packet of CC that reaches the host at `time`.
    pub fn answer(&mut self, time: Picoseconds, packet: &Packet) -> Result<(), Violation> {
        let read = self.read.as_mut().filter(|read| read.answer.is_none());
        let expected = read.as_ref().map(|read| read.tag.into());
        packet.checked("tag", (71, 64), |tag| Some(tag) == expected)?;
        let read = read.expect("the tag matched");
        let low_address = u64::from(read.offset & 0x7F);
        packet.checked("requester", (63, 48), |id| id == REQUESTER)?;
        packet.checked("completer", (79, 72), |id| id == u64::from(read.function))?;
        packet.checked("status", (46, 43), |status| status == 0)?;
        packet.checked("low address", (6, 0), |low| low == low_address)?;
        packet.checked("byte count", (28, 16), |bytes| bytes == 8)?;
        packet.checked("length", (42, 32), |dwords| dwords == 2)?;
        let value = packet.payload(8)?.try_into().expect("there are 8 bytes");
        let round_trip_end = read.due + (REGISTER_READ_NS - REGISTER_WRITE_NS) * NANOSECOND;
        read.answer = Some((u64::from_le_bytes(value), time.max(round_trip_end)));
        Ok(())
    }
}
