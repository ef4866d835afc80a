//! All that lies behind the BAR, against the documentation of `viaduct-abi`.

mod adapters;
mod commands;
mod counters;
mod doorbells;
mod interrupts;
mod isolation;
mod neighbours;
mod pools;
mod registers;
mod resets;

use std::sync::LazyLock;

use viaduct_abi::adapters::{Membership, Window, adapter, offset};
use viaduct_hw::card::Sizes;
use viaduct_hw::control::Control;
use viaduct_hw_tests::{Bench, Driver, Model, Monitor, Value};

const SIZES: Sizes = Sizes {
    vis: 100,
    regions: 64,
    cqs: 32,
    pools: 32,
};

/// A function's windows of the VIs, regions, completion queues and pools.
#[derive(Clone, Copy)]
struct Layout {
    first: [u16; 4],
    count: [u16; 4],
}

impl Layout {
    /// Gives each function a ninth of each table.
    fn of(function: u8) -> Self {
        let count = [11, 7, 3, 3];
        let first = count.map(|count| count * u16::from(function));
        Self { first, count }
    }

    /// The first slots of each table. The card lets several functions have them.
    const LOWEST: Self = Self {
        first: [0; 4],
        count: [20, 8, 4, 8],
    };

    fn window(&self, table: usize) -> u64 {
        let (first, count) = (self.first[table].into(), self.count[table].into());
        Window { first, count }.into()
    }
}

fn membership(function: u8) -> Membership {
    Membership {
        mac: 0x0256_4900_0000 + u64::from(function),
        vlan: 0x800 + u16::from(function),
        enabled: true,
        reserved: 0,
    }
}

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
        bench.run_until(150, |bench| bench.flag("idle"));
        Self {
            accesses: bench.driver("access", stall),
            replies: bench.monitor("reply", stall).steady(),
            bench,
        }
    }

    /// Gives a function its windows, and enables it.
    fn set_up(&mut self, function: u8, layout: Layout) {
        let places = [adapter::VIS, adapter::REGIONS, adapter::CQS, adapter::POOLS];
        for (table, place) in places.into_iter().enumerate() {
            self.post(offset(function, place), BOTH, layout.window(table));
        }
        let member = membership(function).into();
        self.post(offset(function, adapter::MEMBERSHIP), BOTH, member);
        self.flush();
        self.bench.run(3);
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
