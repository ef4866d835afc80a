//! The host's accesses to the BAR.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use viaduct_hw::pcie::Target;
use viaduct_hw_tests::{Bench, Driver, Monitor, Value, rng};

const READ: u128 = 0;
const WRITE: u128 = 1;
const LOCKED_READ: u128 = 7;
const UNSUPPORTED: u128 = 1;
const ABORT: u128 = 4;
const FUNCTIONS: u128 = 9;

/// A request on CQ. It has byte enables for each dword, whether it has data or not.
struct Request {
    kind: u128,
    address: u64,
    enables: Vec<u8>,
    data: Vec<u32>,
    discontinue: bool,
}

/// What a read or a write of one register should look like. A read has no halves.
#[derive(Debug, PartialEq)]
struct Access {
    function: u64,
    address: u64,
    halves: [Option<u32>; 2],
}

struct Rig {
    bench: Bench,
    cq: Driver,
    cc: Monitor,
    access: Monitor,
    reply: Driver,
    accesses: VecDeque<Access>,
    answers: VecDeque<Vec<u8>>,
    /// The share of requests that name a function which the card does not have.
    strangers: f64,
    rng: Rng,
}

fn register(address: u64) -> u64 {
    (address + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl Rig {
    fn new(stall: f64) -> Self {
        let mut bench = Bench::new(Target::default);
        Self {
            cq: bench.driver("cq", stall),
            cc: bench.monitor("cc", stall),
            access: bench.monitor("access", stall).steady(),
            reply: bench.driver("reply", stall),
            bench,
            accesses: VecDeque::new(),
            answers: VecDeque::new(),
            strangers: stall,
            rng: rng(),
        }
    }

    /// A request with every byte enabled, at `offset` in some page of a BAR.
    fn request(&mut self, kind: u128, offset: u64, dwords: usize) -> Request {
        let has_data = !matches!(kind, READ | 2 | LOCKED_READ);
        let data = (0..dwords * usize::from(has_data)).map(|_| self.rng.u32(..));
        Request {
            kind,
            data: data.collect(),
            address: self.rng.u64(..) << 12 | offset,
            enables: vec![0xF; dwords],
            discontinue: false,
        }
    }

    fn send(&mut self, request: &Request) {
        let (requester, tag) = (self.rng.u128(..1 << 16), self.rng.u128(..256));
        let strange = self.rng.f64() < self.strangers;
        let function = self.rng.u128(if strange {
            FUNCTIONS..256
        } else {
            0..FUNCTIONS
        });
        let class = self.rng.u128(..64);
        let dwords = request.enables.len();
        let descriptor = u128::from(request.address)
            | (dwords as u128) << 64
            | request.kind << 75
            | requester << 80
            | tag << 96
            | function << 104
            | class << 121;
        let head = (0..4).map(|index| ((descriptor >> (32 * index)) as u32, 0));
        let payload = std::iter::zip(request.data.clone(), request.enables.clone());
        let words: Vec<_> = head.chain(payload).collect();
        for (index, beat) in words.chunks(16).enumerate() {
            let (mut data, mut user) = ([0; 64], u128::from(request.discontinue) << 96);
            self.rng.fill(&mut data);
            for (lane, (word, enables)) in beat.iter().enumerate() {
                data[4 * lane..][..4].copy_from_slice(&word.to_le_bytes());
                user |= u128::from(*enables) << (16 + 4 * lane);
            }
            if index == 0 {
                let last = request.enables[1..].last().unwrap_or(&0);
                user |= u128::from(request.enables[0]) | u128::from(*last) << 8 | 1 << 80;
            }
            let item = (self.cq.item().with("tdata", data).with("tuser", user))
                .with("tkeep", (1 << beat.len()) - 1)
                .with("tlast", 16 * (index + 1) >= words.len());
            self.cq.push(item);
        }
        match request.kind {
            _ if request.discontinue => {}
            WRITE if strange => {}
            WRITE => self.expect_write(request, function as u64),
            12.. => {}
            _ => {
                let echo = requester << 48 | tag << 64 | function << 72 | class << 89;
                self.expect_answer(request, function as u64, echo);
            }
        }
    }

    fn expect_write(&mut self, request: &Request, function: u64) {
        let mut registers = BTreeMap::<u64, [Option<u32>; 2]>::new();
        for (index, word) in request.data.iter().enumerate() {
            let address = request.address % (1 << 19) + 4 * index as u64;
            if request.enables[index] == 0xF {
                registers.entry(address & !7).or_default()[address as usize / 4 % 2] = Some(*word);
            }
        }
        let access = |(address, halves)| Access {
            function,
            address,
            halves,
        };
        self.accesses.extend(registers.into_iter().map(access));
    }

    fn expect_answer(&mut self, request: &Request, function: u64, mut descriptor: u128) {
        let size = 4 * request.enables.len();
        let enabled = |byte: &usize| request.enables[byte / 4] >> (byte % 4) & 1 == 1;
        let first = (0..size).find(enabled).unwrap_or(0) as u128;
        let last = (0..size).rfind(enabled).unwrap_or(0) as u128;
        let address = request.address % (1 << 19);
        descriptor |= match request.kind {
            READ | LOCKED_READ => (u128::from(address % 128) + first) | (last + 1 - first) << 16,
            _ => 4 << 16,
        };
        let whole = (0..size).all(|byte| enabled(&byte)) && address as usize % 8 + size <= 8;
        let mut data = Vec::new();
        descriptor |= match request.kind {
            READ if whole && u128::from(function) >= FUNCTIONS => {
                data.resize(size, 0);
                (size as u128 / 4) << 32
            }
            READ if whole => {
                self.accesses.push_back(Access {
                    function,
                    address: address & !7,
                    halves: [None; 2],
                });
                data.extend(&register(address & !7).to_le_bytes()[address as usize % 8..][..size]);
                (size as u128 / 4) << 32
            }
            READ => ABORT << 43,
            LOCKED_READ => UNSUPPORTED << 43 | 1 << 29,
            _ => UNSUPPORTED << 43,
        };
        let answer = [&descriptor.to_le_bytes()[..12], &data].concat();
        self.answers.push_back(answer);
    }

    fn check_access(&mut self, access: &Value) {
        let (write, address) = (access.flag("write"), access.get("address"));
        let half = |half: u64| {
            let written = write && access.get("halves") >> half & 1 == 1;
            written.then_some((access.get("data") >> (32 * half)) as u32)
        };
        let seen = Access {
            function: access.get("function"),
            address,
            halves: [half(0), half(1)],
        };
        assert_eq!(Some(seen), self.accesses.pop_front());
        if !write {
            self.reply.push(register(address));
        }
    }

    fn tick(&mut self) {
        self.bench.tick();
        if let Some(access) = self.access.pop() {
            self.check_access(&access);
        }
        if let Some(beat) = self.cc.pop() {
            let answer = self.answers.pop_front().expect("nothing was asked");
            let dwords = answer.len() / 4;
            assert_eq!(beat.bytes("tdata")[..answer.len()], answer);
            assert!(beat.flag("tlast") && beat.is("tkeep", (1 << dwords) - 1));
            assert!(beat.is("tuser", 1 | 1 << 6 | (dwords - 1) << 8));
        }
    }

    fn finish(&mut self) {
        while !(self.cq.is_empty() && self.accesses.is_empty() && self.answers.is_empty()) {
            assert!(self.bench.cycle() < 200_000, "the target is stuck");
            self.tick();
        }
        (0..20).for_each(|_| self.tick());
        assert!(self.bench.flag("idle"));
    }
}

#[test]
fn writes_of_every_length_and_alignment_become_accesses_in_order() {
    for stall in [0.0, 0.5] {
        let mut rig = Rig::new(stall);
        for dwords in (1..=66).chain([255, 256]) {
            for offset in [0, 4, 56, 60, 4096 - 4 * dwords as u64] {
                let write = rig.request(WRITE, offset, dwords);
                rig.send(&write);
            }
        }
        rig.finish();
    }
}

#[test]
fn every_kind_of_request_is_served_refused_or_dropped() {
    for stall in [0.0, 0.5] {
        let mut rig = Rig::new(stall);
        for _ in 0..3000 {
            let kind = [READ, WRITE, rig.rng.u128(2..15)][rig.rng.usize(..3)];
            let longest = match kind {
                READ if rig.rng.usize(..4) == 0 => 1024,
                WRITE | 12.. => 40,
                _ => 2,
            };
            let dwords = rig.rng.usize(1..=longest);
            let offset = 4 * rig.rng.u64(..=1024 - dwords as u64);
            let mut request = rig.request(kind, offset, dwords);
            for end in [0, dwords - 1] {
                if rig.rng.usize(..4) == 0 {
                    request.enables[end] = rig.rng.u8(u8::from(dwords > 1)..16);
                }
            }
            request.discontinue = request.data.len() <= 12 && rig.rng.usize(..20) == 0;
            rig.send(&request);
        }
        rig.finish();
    }
}

#[test]
fn a_doorbell_takes_one_cycle_and_one_may_come_every_two() {
    let mut rig = Rig::new(0.0);
    let first = rig.bench.cycle() + 1;
    for _ in 0..20 {
        let write = rig.request(WRITE, 8, 2);
        rig.send(&write);
    }
    rig.finish();
    let expected: Vec<_> = (0..20).map(|index| first + 1 + 2 * index).collect();
    assert_eq!(rig.access.cycles(), expected);
}

#[test]
fn writes_pass_a_read_whose_answer_is_held_up() {
    let mut rig = Rig::new(0.0);
    rig.cc.set_stall(1.0);
    for kind in [READ, WRITE, WRITE] {
        let request = rig.request(kind, 0, 2);
        rig.send(&request);
    }
    (0..20).for_each(|_| rig.tick());
    assert!(rig.accesses.is_empty() && !rig.bench.flag("idle"));
    rig.cc.set_stall(0.0);
    rig.finish();
}
