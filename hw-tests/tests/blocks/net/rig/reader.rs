//! Stands in for the DMA read engine and host memory.

use std::collections::VecDeque;

use fastrand::Rng;
use viaduct_hw_tests::{Bench, Monitor, rng};

/// Reads from here fail.
pub const UNMAPPED: u64 = 1 << 40;

struct Read {
    due: u64,
    bytes: VecDeque<u8>,
    offset: usize,
    failed: bool,
    last: bool,
}

pub struct Reader {
    /// Cycles from a request to its first data.
    pub latency: u64,
    /// Reads are taken but not answered.
    pub paused: bool,
    /// The cycle of each answer.
    pub answers: Vec<u64>,
    memory: Vec<u8>,
    /// The function whose memory each byte is.
    owners: Vec<u8>,
    requests: Monitor,
    reads: VecDeque<Read>,
    stall: f64,
    rng: Rng,
}

impl Reader {
    pub fn new(bench: &mut Bench, stall: f64) -> Self {
        Self {
            latency: 20,
            paused: false,
            answers: Vec::new(),
            memory: Vec::new(),
            owners: Vec::new(),
            requests: bench.monitor("dma_request", stall).steady(),
            reads: VecDeque::new(),
            stall,
            rng: rng(),
        }
    }

    /// Puts bytes in a function's host memory, away from any others, and returns their address.
    pub fn store(&mut self, function: u8, bytes: &[u8]) -> u64 {
        self.memory.push(self.rng.u8(..));
        self.memory.extend(bytes);
        self.owners.resize(self.memory.len(), function);
        (self.memory.len() - bytes.len()) as u64
    }

    /// The reads that have been asked for and not answered.
    pub fn outstanding(&self) -> usize {
        self.reads.len()
    }

    pub fn step(&mut self, bench: &mut Bench) {
        if let Some(request) = self.requests.pop() {
            let (start, length) = (request.get("iova"), request.get("length"));
            let failed = start == UNMAPPED;
            assert!(failed || length == 0 || request.is("function", self.owners[start as usize]));
            self.reads.push_back(Read {
                due: bench.cycle() + self.latency,
                bytes: match failed {
                    true => VecDeque::new(),
                    false => self.memory[start as usize..][..length as usize]
                        .to_vec()
                        .into(),
                },
                offset: request.get("offset") as usize,
                failed,
                last: request.flag("last"),
            });
        }

        bench.set("dma_deposit_valid", false);
        bench.set("dma_done_valid", false);
        let Some(read) = self.reads.front_mut() else {
            return;
        };
        if self.paused || read.due > bench.cycle() || self.rng.f64() < self.stall {
            return;
        }
        if read.bytes.is_empty() {
            bench.set("dma_done.failed", read.failed);
            bench.set("dma_done.last", read.last);
            bench.set("dma_done_valid", true);
            self.answers.push(bench.cycle());
            self.reads.pop_front();
            return;
        }
        let (count, lane) = (read.bytes.len().min(64), read.offset % 64);
        let mut data = [self.rng.u8(..); 64];
        for (index, byte) in read.bytes.drain(..count).enumerate() {
            data[(lane + index) % 64] = byte;
        }
        let lanes = ((1_u128 << count) - 1) << lane;
        bench.set("dma_deposit.data", data);
        bench.set("dma_deposit.lanes", lanes as u64);
        bench.set("dma_deposit.spill_lanes", lanes >> 64);
        bench.set("dma_deposit.row", read.offset / 64 % 1024);
        bench.set("dma_deposit_valid", true);
        read.offset += count;
    }
}
