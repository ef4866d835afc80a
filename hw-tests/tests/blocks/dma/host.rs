//! The host, as the PCIe block shows it on RQ and RC.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fastrand::Rng;
use viaduct_hw_tests::{Bench, Driver, Monitor, Value};

/// The card's bus number, which the PCIe block adds to each requester ID.
const BUS: u128 = 0xA7;

/// The bytes of host memory, which differ by function.
pub fn memory(function: u8, address: u64) -> u8 {
    ((address ^ u64::from(function) << 40).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as u8
}

/// A memory request, with its byte enables applied. A read has no data.
#[derive(Clone, Debug)]
pub struct Tlp {
    pub function: u8,
    pub address: u64,
    pub length: usize,
    pub data: Vec<u8>,
    pub tag: u8,
}

impl Tlp {
    fn blocks(&self) -> usize {
        (self.address as usize % 64 + self.length).div_ceil(64)
    }
}

/// What happens to the completion that would carry a bad byte.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Unsupported,
    Timeout,
    Poisoned,
    Discontinued,
}

/// A quarter of a beat of RC.
#[derive(Default)]
struct Segment {
    data: Vec<u8>,
    enables: u16,
    start: bool,
    end: bool,
    discontinue: bool,
    /// The tag whose request is done.
    frees: Option<u8>,
}

pub struct Host {
    pub max_payload: usize,
    pub max_read: usize,
    pub tags: usize,
    /// Cycles from a read to its first completion.
    pub latency: u64,
    /// What each function's host adds to that.
    pub delays: [u64; 16],
    /// The most 64-byte blocks in a completion.
    pub blocks: usize,
    /// Mixes tags, cuts completions at random, leaves gaps and adds completions nobody asked for.
    pub unruly: bool,
    /// Answers only the reads for which this holds.
    pub answers: fn(&Tlp) -> bool,
    pub faults: BTreeMap<u64, Fault>,
    /// Every request so far.
    pub log: Vec<Tlp>,
    pub rq: Monitor,
    pub rc: Driver,
    /// The read that has each tag in use.
    pub in_flight: BTreeMap<u8, Tlp>,
    /// What is left of each read, and when it is due.
    unanswered: Vec<(u64, Tlp)>,
    partial: Vec<Value>,
    segments: VecDeque<Segment>,
    /// The tags that each beat queued for RC frees.
    queued: VecDeque<BTreeSet<u8>>,
    rng: Rng,
}

impl Host {
    pub fn new(bench: &mut Bench) -> Self {
        Self {
            max_payload: 256,
            max_read: 512,
            tags: 256,
            latency: 125,
            delays: [0; 16],
            blocks: 4,
            unruly: false,
            answers: |_| true,
            faults: BTreeMap::new(),
            log: Vec::new(),
            rq: bench.monitor("rq", 0.0),
            rc: bench.driver("rc", 0.0),
            in_flight: BTreeMap::new(),
            unanswered: Vec::new(),
            partial: Vec::new(),
            segments: VecDeque::new(),
            queued: VecDeque::new(),
            rng: viaduct_hw_tests::rng(),
        }
    }

    /// Runs after each tick.
    pub fn step(&mut self, bench: &Bench) {
        if let Some(beat) = self.rq.pop() {
            let last = beat.flag("tlast");
            self.partial.push(beat);
            if last {
                let beats = std::mem::take(&mut self.partial);
                self.accept(&beats, bench.cycle());
            }
        }
        let gap = !self.partial.is_empty() && !bench.flag("rq_tvalid");
        assert!(!gap, "a gap inside a TLP");

        if self.queued.len() > self.rc.len() {
            let freed = self.queued.pop_front().unwrap();
            self.in_flight.retain(|tag, _| !freed.contains(tag));
        }
        if self.rc.len() < 2 {
            while self.segments.len() < 4 && self.complete(bench.cycle()) {}
            self.send_beat();
        }
    }

    /// The tags that a function has.
    pub fn tags_of(&self, function: u8) -> usize {
        let reads = self.in_flight.values();
        reads.filter(|read| read.function == function).count()
    }

    /// Loses a function's reads without a word, as the PCIe block does without bus mastering.
    pub fn forget(&mut self, function: u8) {
        self.in_flight.retain(|_, read| read.function != function);
        self.unanswered
            .retain(|(_, read)| read.function != function);
    }

    /// Answers the oldest read with the memory of another function, and under that one's ID.
    pub fn impersonate(&mut self, function: u8, done: bool) {
        let read = Tlp {
            function,
            ..self.unanswered[0].1.clone()
        };
        self.push(&read, read.length, u128::from(done) << 30);
        if done {
            self.unanswered.remove(0);
        }
    }

    fn accept(&mut self, beats: &[Value], now: u64) {
        let mut bytes = Vec::new();
        for (index, beat) in beats.iter().enumerate() {
            let (keep, last) = (beat.get("tkeep"), index + 1 == beats.len());
            let dwords = keep.trailing_ones() as usize;
            assert!(keep >> dwords == 0 && (last || dwords == 16), "{keep:#x}");
            let user = beat.bytes("tuser");
            let flags = u32::from_le_bytes([user[2], user[3], user[4], user[5]]) as usize;
            let end = usize::from(last) * (1 << 10 | (dwords - 1) << 12);
            assert_eq!(flags, usize::from(index == 0) << 4 | end, "SOP and EOP");
            bytes.extend(&beat.bytes("tdata")[..4 * dwords]);
        }
        let (descriptor, payload) = bytes.split_at(16);
        let descriptor = u128::from_le_bytes(descriptor.try_into().unwrap());
        let field = |low: u32, width: u32| (descriptor >> low) as usize & ((1 << width) - 1);
        assert_eq!(
            field(0, 2) | field(76, 4) | field(84, 12) | field(104, 24),
            0
        );
        let (address, dwords, write) = (descriptor as u64, field(64, 11), field(75, 1) == 1);
        let limit = [self.max_read, self.max_payload][usize::from(write)];
        assert!((1..=limit / 4).contains(&dwords), "{dwords} dwords");
        assert!(address as usize % 4096 + 4 * dwords <= 4096, "crosses 4 KB");
        assert_eq!(payload.len(), usize::from(write) * 4 * dwords);

        let user = beats[0].bytes("tuser");
        let enabled = |byte: &usize| match byte / 4 {
            0 => user[0] >> byte & 1 == 1,
            dword => dword + 1 < dwords || user[1] >> (byte % 4) & 1 == 1,
        };
        assert!(user[0] != 0 && (user[1] == 0) == (dwords == 1), "{user:?}");
        let enabled: Vec<_> = (0..4 * dwords).filter(enabled).collect();
        let range = enabled[0]..enabled[0] + enabled.len();
        assert_eq!(enabled.last(), Some(&(range.end - 1)), "enables have holes");
        let mut outside = (0..payload.len()).filter(|byte| !range.contains(byte));
        assert!(outside.all(|byte| payload[byte] == 0), "other data leaks");

        let tlp = Tlp {
            function: field(80, 4) as u8,
            address: address + range.start as u64,
            length: range.len(),
            data: payload.get(range).unwrap_or_default().to_vec(),
            tag: field(96, 8) as u8,
        };
        if !write {
            assert!(usize::from(tlp.tag) < self.tags, "tag {}", tlp.tag);
            let reused = self.in_flight.insert(tlp.tag, tlp.clone());
            assert!(reused.is_none(), "tag {} is in use", tlp.tag);
            let headers: usize = self.in_flight.values().map(Tlp::blocks).sum();
            assert!(headers <= 256 && headers * (1 + 64 / 16) <= 1792, "overrun");
            let due = now + self.latency + self.delays[usize::from(tlp.function)];
            self.unanswered.push((due, tlp.clone()));
        }
        self.log.push(tlp);
    }

    /// Makes one completion, if a read is due.
    fn complete(&mut self, now: u64) -> bool {
        let is_due = |index: &usize| {
            let (due, read) = &self.unanswered[*index];
            *due <= now && (self.answers)(read)
        };
        let due: Vec<_> = (0..self.unanswered.len()).filter(is_due).collect();
        let Some(&(mut index)) = due.first() else {
            return false;
        };
        let mut blocks = self.blocks;
        if self.unruly {
            index = due[self.rng.usize(..due.len())];
            blocks = self.rng.usize(1..=blocks);
            if self.rng.usize(..8) == 0 {
                self.segments.push_back(Segment::default());
            }
            if self.rng.usize(..16) == 0 {
                let stray = Tlp {
                    tag: self.rng.u8(..),
                    ..self.unanswered[index].1.clone()
                };
                self.push(&stray, stray.length.min(8), 6 << 12 | 1 << 30);
                self.segments.back_mut().unwrap().frees = None;
            }
        }

        let read = self.unanswered[index].1.clone();
        let mut length = read.length.min(64 * blocks - read.address as usize % 64);
        let bad = self
            .faults
            .range(read.address..read.address + length as u64);
        let fault = bad.map(|(_, fault)| *fault).next();
        let flags = match fault {
            Some(Fault::Unsupported) => 2 << 12 | 1 << 43,
            Some(Fault::Timeout) => 9 << 12,
            Some(Fault::Poisoned) => 1 << 12 | 1 << 46,
            _ => 0,
        };
        if matches!(fault, Some(Fault::Unsupported | Fault::Timeout)) {
            length = 0;
        }
        let done = length == 0 || length == read.length;
        // Discontinue marks a whole beat, so keep other completions out of it.
        let discontinued = fault == Some(Fault::Discontinued);
        let margin = || (0..3 * usize::from(discontinued)).map(|_| Segment::default());
        self.segments.extend(margin());
        self.push(&read, length, flags | u128::from(done) << 30);
        self.segments.back_mut().unwrap().discontinue = discontinued;
        self.segments.extend(margin());

        let rest = &mut self.unanswered[index].1;
        rest.address += length as u64;
        rest.length -= length;
        if done {
            self.unanswered.remove(index);
        }
        true
    }

    /// Queues a completion with the first `length` bytes of `read`.
    fn push(&mut self, read: &Tlp, length: usize, flags: u128) {
        let lead = usize::from(length > 0) * (read.address as usize % 4);
        let dwords = (lead + length).div_ceil(4);
        let descriptor = u128::from(read.address % 4096)
            | (read.length as u128) << 16
            | (dwords as u128) << 32
            | u128::from(read.function) << 48
            | BUS << 56
            | u128::from(read.tag) << 64
            | flags;
        let mut bytes = descriptor.to_le_bytes()[..12].to_vec();
        bytes.resize_with(12 + 4 * dwords, || self.rng.u8(..));
        let payload = 12 + lead..12 + lead + length;
        if flags >> 12 & 0xF == 0 {
            for (byte, address) in bytes[payload.clone()].iter_mut().zip(read.address..) {
                *byte = memory(read.function, address);
            }
        }
        for (index, data) in bytes.chunks(16).enumerate() {
            let enabled = (0..16).filter(|lane| payload.contains(&(16 * index + lane)));
            let end = 16 * (index + 1) >= bytes.len();
            self.segments.push_back(Segment {
                data: data.to_vec(),
                enables: enabled.map(|lane| 1 << lane).sum(),
                start: index == 0,
                end,
                discontinue: false,
                frees: (end && flags >> 30 & 1 == 1).then_some(read.tag),
            });
        }
    }

    fn send_beat(&mut self) {
        let segments: Vec<_> = (0..4).map_while(|_| self.segments.pop_front()).collect();
        if segments.iter().all(|segment| segment.data.is_empty()) {
            return;
        }
        let (mut data, mut user, mut starts, mut ends) = ([0; 64], 0_u128, 0, 0);
        self.rng.fill(&mut data);
        for (place, segment) in segments.iter().enumerate() {
            data[16 * place..][..segment.data.len()].copy_from_slice(&segment.data);
            user |= u128::from(segment.enables) << (16 * place);
            user |= u128::from(segment.discontinue) << 96;
            if segment.start {
                user |= 1 << (64 + starts) | (place as u128) << (68 + 2 * starts);
                starts += 1;
            }
            if segment.end {
                let dword = 4 * place + segment.data.len() / 4 - 1;
                user |= 1 << (76 + ends) | (dword as u128) << (80 + 4 * ends);
                ends += 1;
            }
        }
        let beat = self.rc.item().with("tdata", data).with("tuser", user);
        self.rc.push(beat);
        let freed = segments.iter().filter_map(|segment| segment.frees);
        self.queued.push_back(freed.collect());
    }
}
