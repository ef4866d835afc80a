//! All that lies behind the BAR, against the documentation of `viaduct-abi`.

mod commands;
mod counters;
mod doorbells;
mod interrupts;
mod pools;
mod registers;

use std::sync::LazyLock;

use viaduct_hw::card::Sizes;
use viaduct_hw::control::Control;
use viaduct_hw_tests::{Bench, Driver, Model, Monitor, Value};

const SIZES: Sizes = Sizes {
    vis: 20,
    regions: 8,
    cqs: 4,
    pools: 8,
};

/// Values of an access's `halves`.
const LOW: u8 = 1;
const HIGH: u8 = 2;
const BOTH: u8 = 3;

/// The block, as the host sees it.
struct Bar {
    bench: Bench,
    accesses: Driver,
    replies: Monitor,
}

impl Bar {
    fn new(stall: f64) -> Self {
        static MODEL: LazyLock<Model> = LazyLock::new(|| Model::new(|| Control::new(SIZES)));
        let mut bench = Bench::of(&MODEL);
        Self {
            accesses: bench.driver("access", stall),
            replies: bench.monitor("reply", stall).steady(),
            bench,
        }
    }

    fn write_access(&self, address: u32, halves: u8, data: u64) -> Value {
        (self.accesses.item().with("write", true))
            .with("address", address)
            .with("halves", halves)
            .with("data", data)
    }

    /// Queues a write.
    fn post(&self, address: u32, halves: u8, data: u64) {
        self.accesses.push(self.write_access(address, halves, data));
    }

    /// Queues a read. It carries all that a write would, which the block must ignore.
    fn ask(&self, address: u32) {
        let access = self.write_access(address, BOTH, 0x5A5A_5A5A_5A5A_5A5A);
        self.accesses.push(access.with("write", false));
    }

    /// Runs until the block has taken every queued access.
    fn flush(&mut self) {
        self.bench.run_until(10_000, |_| self.accesses.is_empty());
    }

    fn read(&mut self, address: u32) -> u64 {
        self.ask(address);
        self.bench.run_until(10_000, |_| !self.replies.is_empty());
        self.replies.pop().unwrap().get("")
    }
}

/// A register's value after a write to some of its halves.
fn merge(old: u64, halves: u8, new: u64) -> u64 {
    let mask = [0, 0xFFFF_FFFF, 0xFFFF_FFFF << 32, u64::MAX][usize::from(halves)];
    old & !mask | new & mask
}
