//! The host model against a scripted card.

mod behaviour;
mod function;
mod narrow;
mod rules;
mod sharing;

use super::*;
use crate::memory::Memory;
use crate::stream::{Beat, Stream};
use crate::time::CYCLE;
use std::io;
use std::sync::{Arc, Mutex};
use viaduct_abi::Iova;

/// Three pages are mapped here: two writable ones, and then one that is read-only.
const BASE: u64 = 0x12_0000_0000;
const READ_ONLY: u64 = BASE + 0x2000;

/// Memory that starts at address 0, and notes the size of each write.
struct Bytes(Mutex<(Vec<u8>, Vec<usize>)>);

impl Memory for Bytes {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        let all = &self.0.lock().unwrap().0;
        let range = all.get(address as usize..address as usize + bytes.len());
        bytes.copy_from_slice(range.ok_or(io::ErrorKind::NotFound)?);
        Ok(())
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let (all, writes) = &mut *self.0.lock().unwrap();
        all[address as usize..][..bytes.len()].copy_from_slice(bytes);
        writes.push(bytes.len());
        Ok(())
    }
}

/// A completion as the card sees it.
struct Completion {
    time_ns: u64,
    descriptor: u128,
    /// The bytes of its payload that are enabled.
    data: Vec<u8>,
}

struct Bench {
    bus: Bus,
    ports: Ports,
    now: Picoseconds,
    memory: Arc<Bytes>,
    /// What the card has taken from CQ and RC, and when.
    accesses: Vec<(u64, Beat)>,
    completions: Vec<Completion>,
    in_completion: bool,
}

impl Bench {
    fn new(model: HostModel) -> Self {
        Self::with(model, Width::X16)
    }

    fn with(model: HostModel, width: Width) -> Self {
        Self::serving(model, width, 1)
    }

    /// Only function 0 starts with any mappings.
    fn serving(model: HostModel, width: Width, functions: usize) -> Self {
        let contents = (0..0x3000).map(|index| (index % 251) as u8).collect();
        let mut bench = Self {
            bus: Bus::new(model, width, functions, &mut fastrand::Rng::with_seed(1)),
            ports: Ports::default(),
            now: 0,
            memory: Arc::new(Bytes(Mutex::new((contents, Vec::new())))),
            accesses: Vec::new(),
            completions: Vec::new(),
            in_completion: false,
        };
        bench.map(BASE, 0x2000, true).unwrap();
        bench.map(READ_ONLY, 0x1000, false).unwrap();
        (bench.ports.cq.ready, bench.ports.rc.ready) = (true, true);
        bench
    }

    fn reference() -> Self {
        Self::new(HostModel::REFERENCE)
    }

    fn map(&mut self, iova: u64, bytes: u64, writable: bool) -> io::Result<()> {
        self.bus.hosts[0].iommu.map(Mapping {
            iova: Iova(iova),
            bytes,
            memory: self.memory.clone(),
            address: iova - BASE,
            writable,
        })
    }

    fn contents(&mut self, offset: usize, length: usize) -> Vec<u8> {
        self.bus.hosts[0].iommu.flush();
        self.memory.0.lock().unwrap().0[offset..][..length].to_vec()
    }

    fn now_ns(&self) -> u64 {
        self.now / NANOSECOND
    }

    fn cycle(&mut self) -> Result<(), Violation> {
        self.bus.advance(self.now, &mut |_, _| {})?;
        self.bus.drive(self.now, &mut self.ports);
        if self.ports.cq.valid && self.ports.cq.ready {
            self.accesses.push((self.now_ns(), self.ports.cq.beat));
        }
        if self.ports.rc.valid && self.ports.rc.ready {
            self.unstraddle(self.ports.rc.beat);
        }
        self.bus.sample(self.now, &mut self.ports, &mut |_, _| {})?;
        self.now += CYCLE;
        Ok(())
    }

    /// Takes a beat of RC apart by its `tuser` alone.
    fn unstraddle(&mut self, beat: Beat) {
        let field = |low: u32, width: u32| (beat.user >> low) as usize & ((1 << width) - 1);
        let marked = |count, flag: fn(u32) -> u32, lane: &dyn Fn(u32) -> usize| {
            let present = (0..count).filter(|index| field(flag(*index), 1) == 1);
            Vec::from_iter(present.map(lane))
        };
        let continued = usize::from(self.in_completion);
        let (starts, ends) = match self.bus.width {
            Width::X16 => (
                marked(4, |it| 64 + it, &|it| 4 * field(68 + 2 * it, 2)),
                marked(4, |it| 76 + it, &|it| field(80 + 4 * it, 4)),
            ),
            // There is no pointer to a start: it is in the first half that is free.
            Width::X8 => (
                marked(2, |it| 32 + it, &|it| 4 * (continued + it as usize)),
                marked(2, |it| 34 + 4 * it, &|it| field(35 + 4 * it, 3)),
            ),
        };
        for lane in 0..self.bus.width.lanes() {
            if starts.contains(&lane) {
                assert!(!std::mem::replace(&mut self.in_completion, true));
                let descriptor = beat.data[4 * lane..][..16].try_into().unwrap();
                self.completions.push(Completion {
                    time_ns: self.now_ns(),
                    descriptor: u128::from_le_bytes(descriptor),
                    data: Vec::new(),
                });
            }
            for byte in (4 * lane..4 * lane + 4).filter(|byte| beat.user >> byte & 1 == 1) {
                assert!(self.in_completion);
                let completion = self.completions.last_mut().unwrap();
                completion.data.push(beat.data[byte]);
            }
            self.in_completion &= !ends.contains(&lane);
        }
    }

    fn wait(&mut self, duration_ns: u64) -> Result<(), Violation> {
        (0..duration_ns / 4).try_for_each(|_| self.cycle())
    }

    /// Offers a request on RQ, at the width of the host, until it is taken.
    fn send(&mut self, beats: &[Beat]) -> Result<(), Violation> {
        match self.bus.width {
            Width::X16 => self.send_on(|ports| &mut ports.rq, beats),
            Width::X8 => self.send_on(|ports| &mut ports.rq, &narrow::halve(beats)),
        }
    }

    fn send_on(
        &mut self,
        stream: fn(&mut Ports) -> &mut Stream,
        beats: &[Beat],
    ) -> Result<(), Violation> {
        for beat in beats {
            let port = stream(&mut self.ports);
            (port.beat, port.valid, port.ready) = (*beat, true, false);
            while !stream(&mut self.ports).ready {
                self.cycle()?;
            }
        }
        stream(&mut self.ports).valid = false;
        Ok(())
    }
}

/// Cuts a packet into beats, with the start and end flags at bit `flags` of `tuser`.
fn beats(packet: &[u8], flags: u32) -> Vec<Beat> {
    let count = packet.len().div_ceil(64);
    let beat = |(index, chunk): (usize, &[u8])| {
        let (lanes, last) = (chunk.len() / 4, index + 1 == count);
        let end = if last { 1 << 6 | (lanes - 1) << 8 } else { 0 };
        let mut data = [0; 64];
        data[..chunk.len()].copy_from_slice(chunk);
        Beat {
            data,
            user: (end as u128 | u128::from(index == 0)) << flags,
            keep: (1 << lanes) - 1,
            last,
        }
    };
    packet.chunks(64).enumerate().map(beat).collect()
}

/// A request for `length` bytes. `fields` are ORed into its descriptor.
fn request(address: u64, length: usize, fields: u128, data: &[u8]) -> Vec<Beat> {
    let skip = address as usize % 4;
    let dwords = (skip + length).div_ceil(4);
    let descriptor = u128::from(address & !3) | (dwords as u128) << 64 | fields;
    let mut packet = descriptor.to_le_bytes().to_vec();
    if !data.is_empty() {
        packet.resize(16 + skip, 0xEE);
        packet.extend(data);
        packet.resize(16 + 4 * dwords, 0xEE);
    }
    let (first, last) = (0xF << skip & 0xF, 0xF >> (4 * dwords - skip - length));
    let mut beats = beats(&packet, 20);
    beats[0].user |= if dwords == 1 {
        first & last
    } else {
        first | last << 8
    };
    beats
}

fn write(address: u64, data: &[u8]) -> Vec<Beat> {
    request(address, data.len(), 1 << 75, data)
}

fn read(address: u64, length: usize, tag: u8) -> Vec<Beat> {
    request(address, length, u128::from(tag) << 96, &[])
}

/// The right answer to a register read, but for the bits of its descriptor that `flip` has.
fn answer(request: &Beat, value: u64, flip: u128) -> Vec<Beat> {
    let request = u128::from_le_bytes(request.data[..16].try_into().unwrap());
    let echoed = request & 0x7C | (request >> 80 & 0xFF_FFFF) << 48;
    let descriptor = (echoed | 8 << 16 | 2 << 32) ^ flip;
    let packet = [&descriptor.to_le_bytes()[..12], &value.to_le_bytes()].concat();
    beats(&packet, 0)
}
