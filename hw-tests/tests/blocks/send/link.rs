//! A busy link and an ideal shaper, for tests of how functions share the path.

use std::collections::BTreeMap;

use viaduct_abi::adapters::functions;
use viaduct_hw::bundles::tuning;

use super::rig::Rig;
use super::work::WRITE;
use crate::neighbours::{Domain, Pace};

pub const FUNCTIONS: usize = functions::COUNT as usize;
/// 100 Gb/s.
const BYTES_PER_CYCLE: f64 = 50.0;
/// The headers, checksums, preamble and gap of a packet with no extended header.
const OVERHEAD_BYTES: usize = 82;
/// What a function can save up, or owe, of its minimum.
const CREDIT_BYTES: f64 = 8192.0;

/// The number of one of a function's VIs.
pub fn vi_of(function: usize, index: usize) -> u16 {
    (1536 * function + 2 + index) as u16
}

/// A shared path with no VIs yet.
pub fn shared(pace: Pace) -> Rig {
    let mut rig = Rig::new(pace);
    Domain::assign(|vi| (vi / 1536) as u8);
    rig.bench.set("sharing.shared", true);
    rig
}

/// What one VI keeps posted.
struct Load {
    lengths: Vec<u32>,
    depth: usize,
}

/// Takes packets while less than the transmit buffer's bytes are unsent, and keeps queues filled.
/// While a function wants to send and has not had its minimum, it holds those that have had theirs.
pub struct Link {
    pub rig: Rig,
    /// As parts of the line rate.
    pub minimums: [f64; FUNCTIONS],
    loads: BTreeMap<u16, Load>,
    credits: [f64; FUNCTIONS],
    granted: [f64; FUNCTIONS],
    unsent: f64,
    /// The frames and completions that have been looked at.
    charged: usize,
    replaced: usize,
}

impl Link {
    pub fn new() -> Self {
        Self {
            rig: shared(Pace::Brisk),
            minimums: [0.0; FUNCTIONS],
            loads: BTreeMap::new(),
            credits: [0.0; FUNCTIONS],
            granted: [0.0; FUNCTIONS],
            unsent: 0.0,
            charged: 0,
            replaced: 0,
        }
    }

    /// Gives a function VIs, each of which will keep `depth` Writes with these segments posted.
    pub fn load(&mut self, function: usize, vis: usize, depth: usize, lengths: &[u32]) {
        for vi in (0..vis).map(|index| vi_of(function, index)) {
            self.rig.start(vi, |setup| setup.log_mtu = 12);
            let lengths = lengths.to_vec();
            self.loads.insert(vi, Load { lengths, depth });
        }
    }

    /// Starts the loads and lets them settle, with a host read of 0.8 µs and a round trip of 3.
    pub fn saturate(&mut self) {
        self.rig.ring_dma.pending = Pace::Brisk.delay(200, 200);
        self.rig.segment_dma.pending = Pace::Brisk.delay(200, 200);
        self.rig.answers = Pace::Brisk.delay(750, 750);
        for (vi, load) in &self.loads {
            for _ in 0..load.depth {
                let work = self.rig.work(*vi, WRITE, &load.lengths);
                self.rig.enqueue(work);
            }
            self.rig.ring(self.rig.doorbell(*vi));
        }
        self.shares(3000);
    }

    /// The part of the line rate that each function gets in the next cycles.
    pub fn shares(&mut self, cycles: u32) -> [f64; FUNCTIONS] {
        self.granted = [0.0; FUNCTIONS];
        (0..cycles).for_each(|_| self.tick());
        assert_eq!(self.rig.failures(), []);
        assert_eq!(self.rig.events.count("resends"), 0);
        let line = BYTES_PER_CYCLE * f64::from(cycles);
        self.granted.map(|bytes| bytes / line)
    }

    pub fn tick(&mut self) {
        self.rig.tick();
        self.unsent = (self.unsent - BYTES_PER_CYCLE).max(0.0);
        for frame in &self.rig.sent[self.charged..] {
            let function = usize::from(Domain::of(frame.vi).function);
            let bytes = (frame.payload.len() + OVERHEAD_BYTES) as f64;
            self.unsent += bytes;
            self.granted[function] += bytes;
            self.credits[function] -= bytes;
        }
        self.charged = self.rig.sent.len();
        let full = self.unsent >= f64::from(64 * tuning::GRANTED_ROWS);
        self.rig.transmit.fragments.set_stall(f64::from(full));

        let mut owed = 0;
        for (function, credit) in self.credits.iter_mut().enumerate() {
            *credit += BYTES_PER_CYCLE * self.minimums[function];
            *credit = credit.clamp(-CREDIT_BYTES, CREDIT_BYTES);
            owed |= u64::from(*credit > 0.0) << function;
        }
        let urgent = self.rig.bench.get("wants") & owed != 0;
        let held = if urgent { !owed & 0x1FF } else { 0 };
        self.rig.bench.set("held", held);

        while let Some(vi) = self.rig.finished.get(self.replaced).map(|it| it.vi) {
            self.replaced += 1;
            if let Some(load) = self.loads.get(&vi) {
                self.rig.post(vi, WRITE, &load.lengths);
            }
        }
    }
}
