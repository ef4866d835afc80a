//! Packets on the card's two outgoing streams, in the UltraScale+ block's dword-aligned format.

use super::Width;
use crate::config::HostModel;
use crate::error::Violation;
use crate::stream::{Monitor, Stream};

/// The size of the descriptor on CQ and RQ.
pub(super) const REQUEST_BYTES: usize = 16;
/// The size of the descriptor on CC and RC.
pub(super) const COMPLETION_BYTES: usize = 12;
/// No request crosses a multiple of this.
pub(super) const PAGE_BYTES: usize = 4096;

/// The bits `high:low` of a descriptor or of `tuser`.
pub(super) fn bits(word: u128, high: u32, low: u32) -> u64 {
    (word >> low) as u64 & u64::MAX >> (63 - (high - low))
}

/// A whole packet from the card.
pub(super) struct Packet<'a> {
    stream: &'static str,
    descriptor_bytes: usize,
    bytes: &'a [u8],
    /// The `tuser` of its first beat.
    user: u128,
}

impl<'a> Packet<'a> {
    /// The bits `high:low` of the descriptor.
    pub fn field(&self, high: u32, low: u32) -> u64 {
        let mut descriptor = [0; 16];
        let length = self.descriptor_bytes.min(self.bytes.len());
        descriptor[..length].copy_from_slice(&self.bytes[..length]);
        bits(u128::from_le_bytes(descriptor), high, low)
    }

    /// The bits `high:low` of the descriptor, if `allowed` takes them.
    pub fn checked(
        &self,
        field: &'static str,
        (high, low): (u32, u32),
        allowed: impl FnOnce(u64) -> bool,
    ) -> Result<u64, Violation> {
        let (stream, value) = (self.stream, self.field(high, low));
        let violation = Violation::Descriptor {
            stream,
            field,
            value,
        };
        allowed(value).then_some(value).ok_or(violation)
    }

    /// What follows the descriptor, which must be `bytes` long.
    pub fn payload(&self, bytes: usize) -> Result<&'a [u8], Violation> {
        let (expected, actual) = (self.descriptor_bytes + bytes, self.bytes.len());
        if actual != expected {
            return Err(Violation::PacketLength {
                stream: self.stream,
                expected,
                actual,
            });
        }
        Ok(&self.bytes[self.descriptor_bytes..])
    }
}

/// What `tuser` says of a packet, and from which bit.
#[derive(Clone, Copy)]
enum Marks {
    /// Only that it is bad.
    Narrow(u32),
    /// Where it starts, where it ends, and that it is bad.
    Wide(u32),
}

/// Gathers the beats of RQ or CC into packets.
pub(super) struct Intake {
    stream: &'static str,
    monitor: Monitor,
    descriptor_bytes: usize,
    marks: Marks,
    bytes: Vec<u8>,
    user: u128,
}

impl Intake {
    pub fn requests(width: Width) -> Self {
        let marks = match width {
            Width::X8 => Marks::Narrow(11),
            Width::X16 => Marks::Wide(20),
        };
        Self::new("RQ", REQUEST_BYTES, width, marks)
    }

    pub fn completions(width: Width) -> Self {
        let marks = match width {
            Width::X8 => Marks::Narrow(0),
            Width::X16 => Marks::Wide(0),
        };
        Self::new("CC", COMPLETION_BYTES, width, marks)
    }

    fn new(stream: &'static str, descriptor_bytes: usize, width: Width, marks: Marks) -> Self {
        Self {
            stream,
            monitor: Monitor::new(stream, width.lanes(), 4),
            descriptor_bytes,
            marks,
            bytes: Vec::new(),
            user: 0,
        }
    }

    /// Watches one cycle, and returns the packet that ends in it.
    pub fn sample(&mut self, port: &Stream) -> Result<Option<Packet<'_>>, Violation> {
        let Some(transfer) = self.monitor.sample(port)? else {
            return Ok(None);
        };
        let (stream, beat) = (self.stream, transfer.beat);
        let discontinue_at = match self.marks {
            Marks::Narrow(at) => at,
            Marks::Wide(at) => {
                let (flags, last_lane) = (beat.user >> at, transfer.bytes.len() as u64 / 4 - 1);
                if bits(flags, 1, 0) != u64::from(transfer.first)
                    || bits(flags, 7, 6) != u64::from(beat.last)
                    || transfer.first && bits(flags, 3, 2) != 0
                    || beat.last && bits(flags, 11, 8) != last_lane
                {
                    return Err(Violation::Delimiters { stream });
                }
                at + 16
            }
        };
        if beat.user >> discontinue_at & 1 != 0 {
            return Err(Violation::Discontinued { stream });
        }
        if transfer.first {
            self.bytes.clear();
            self.user = beat.user;
        }
        self.bytes.extend_from_slice(transfer.bytes);
        // A packet that never ends is cut off, and then fails the check of its length.
        let ended = beat.last || self.bytes.len() > 2 * PAGE_BYTES;
        Ok(ended.then_some(Packet {
            stream,
            descriptor_bytes: self.descriptor_bytes,
            bytes: &self.bytes,
            user: self.user,
        }))
    }
}

/// A request from the card that keeps the rules, with its byte enables applied.
pub(super) struct Request<'a> {
    pub function: u8,
    pub address: u64,
    /// Dwords of payload on the link, in bytes.
    pub payload_bytes: usize,
    pub kind: RequestKind<'a>,
}

pub(super) enum RequestKind<'a> {
    Read { tag: u8, bytes: usize },
    Write(&'a [u8]),
}

impl<'a> Request<'a> {
    /// Only the card's first `functions` have a host.
    pub fn parse(
        packet: &Packet<'a>,
        width: Width,
        host: &HostModel,
        functions: usize,
    ) -> Result<Self, Violation> {
        let write = packet.checked("type", (78, 75), |kind| kind <= 1)? == 1;
        let dwords = packet.checked("length", (74, 64), |dwords| dwords > 0)? as usize;
        packet.checked("address type", (1, 0), |kind| kind == 0)?;
        packet.checked("poison bit", (79, 79), |poisoned| poisoned == 0)?;
        let function = packet.checked("function", (95, 80), |it| it < functions as u64)? as u8;
        // Another class, or relaxed ordering, would void the order that the driver relies on.
        packet.checked("class or attribute", (126, 120), |flags| flags == 0)?;

        let (address, bytes) = (packet.field(63, 0), 4 * dwords);
        let payload = packet.payload(if write { bytes } else { 0 })?;
        match (write, host.max_payload, host.max_read_request) {
            (true, limit, _) if bytes > limit => {
                return Err(Violation::PayloadSize { bytes, limit });
            }
            (false, _, limit) if bytes > limit => return Err(Violation::ReadSize { bytes, limit }),
            _ => {}
        }
        if address as usize % PAGE_BYTES + bytes > PAGE_BYTES {
            return Err(Violation::CrossesPage { address, bytes });
        }
        let [first, last] = [0, width.last_enables_at()].map(|at| bits(packet.user, at + 3, at));
        let enabled = enabled_bytes(dwords, first as u8, last as u8)?;
        let address = address + enabled.start as u64;
        let kind = if write {
            RequestKind::Write(&payload[enabled])
        } else {
            let tag = packet.field(103, 96) as u8;
            if tag > 31 && !host.extended_tags {
                return Err(Violation::TagTooHigh { tag });
            }
            // A read of no bytes, which flushes writes, is answered like a read of one.
            let bytes = enabled.len().max(1);
            RequestKind::Read { tag, bytes }
        };
        Ok(Self {
            function,
            address,
            payload_bytes: payload.len(),
            kind,
        })
    }
}

/// The bytes of a request's dwords that are enabled. They must form one run.
fn enabled_bytes(dwords: usize, first: u8, last: u8) -> Result<std::ops::Range<usize>, Violation> {
    let start = (first.trailing_zeros() % 8) as usize;
    let end_of = |enables: u8| (u8::BITS - enables.leading_zeros()) as usize;
    let (valid, end) = if dwords == 1 {
        let run = first >> start;
        (last == 0 && run & (run + 1) == 0, end_of(first))
    } else {
        let valid = matches!(first, 0xF | 0xE | 0xC | 0x8) && matches!(last, 0xF | 0x7 | 0x3 | 0x1);
        (valid, 4 * (dwords - 1) + end_of(last))
    };
    let violation = Violation::ByteEnables {
        dwords,
        first,
        last,
    };
    valid.then_some(start..end).ok_or(violation)
}
