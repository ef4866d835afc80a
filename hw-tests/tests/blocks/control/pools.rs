//! The pools' doorbells.

use viaduct_abi::commands::command::{START_POOL, STOP_POOL};
use viaduct_abi::commands::{Command, PoolSetup};
use viaduct_abi::doorbells::{Ring, doorbell, page_offset};
use viaduct_hw_tests::{Monitor, rng};

use super::{BOTH, Bar, LOW, Layout};

/// A function and one of its pages.
type Ringer = (u8, u8);

const OWNER: Ringer = (3, 41);

const POOLS: usize = Layout::LOWEST.count[3] as usize;

impl Bar {
    /// One in which two adapters have the same pools, so that only the ringer tells them apart.
    fn with_pools() -> Self {
        let mut card = Bar::new(0.0);
        card.set_up(2, Layout::LOWEST);
        card.set_up(3, Layout::LOWEST);
        card
    }

    fn post_pool_command(&self, operation: u8, index: u16, (function, page): Ringer) {
        let setup = PoolSetup {
            page,
            ..PoolSetup::default()
        };
        let mut argument = [0; 64];
        argument[..PoolSetup::BYTES].copy_from_slice(&setup.to_bytes());
        let command = Command {
            operation,
            index,
            ..Command::default()
        };
        self.post_command(command, function, &argument);
    }

    fn run_pool_command(&mut self, operation: u8, pool: u16, ringer: Ringer) {
        self.post_pool_command(operation, pool, ringer);
        self.serve_command(&mut rng());
    }

    fn ring_pool(&self, (function, page): Ringer, halves: u8, vi: u16, producer: u16) {
        let ring = Ring {
            vi,
            producer,
            ..Ring::default()
        };
        let (address, data) = (page_offset(page) + doorbell::POOL, ring.to_bytes());
        let access = self.write_access(address, halves, u64::from_le_bytes(data));
        self.accesses.push(access.with("function", function));
    }

    /// Runs until the block is idle. Gives the doorbells that passed, and the count of those ignored.
    fn rings(&mut self, doorbells: &Monitor) -> (Vec<(u16, u16)>, usize) {
        let mut ignored = 0;
        self.bench.run_until(100_000, |bench| {
            ignored += usize::from(bench.flag("doorbells_ignored"));
            self.accesses.is_empty() && bench.flag("idle")
        });
        let passed = std::iter::from_fn(|| doorbells.pop());
        let passed = passed.map(|ring| (ring.get("pool") as u16, ring.get("producer") as u16));
        (passed.collect(), ignored)
    }
}

#[test]
fn a_running_pool_gets_every_ring_of_its_own_page_and_no_other() {
    for stall in [0.0, 0.9] {
        let (mut card, mut rng) = (Bar::with_pools(), rng());
        let doorbells = card.bench.monitor("pool_doorbells", stall).steady();
        let ringers = [OWNER, (2, 41), (3, 9)];
        let mut owners = [None; POOLS];
        for _ in 0..40 {
            let (pool, ringer) = (rng.usize(..POOLS), ringers[rng.usize(..3)]);
            let (operation, owner) = match owners[pool] {
                None => (START_POOL, Some(ringer)),
                Some(_) => (STOP_POOL, None),
            };
            card.run_pool_command(operation, pool as u16, ringer);
            owners[pool] = owner;

            let mut expected = Vec::new();
            for _ in 0..300 {
                let pool = rng.u16(..POOLS as u16) | [0, 0, 0, 8, 64, 0x8000][rng.usize(..6)];
                let (ringer, producer) = (ringers[rng.usize(..3)], rng.u16(..));
                card.ring_pool(ringer, BOTH, pool, producer);
                if owners.get(usize::from(pool)) == Some(&Some(ringer)) {
                    expected.push((pool, producer));
                }
            }
            let ignored = 300 - expected.len();
            assert_eq!(card.rings(&doorbells), (expected, ignored));
        }
    }
}

#[test]
fn a_full_queue_of_pool_doorbells_holds_up_the_bar_and_half_a_ring_is_none() {
    let mut card = Bar::with_pools();
    let doorbells = card.bench.monitor("pool_doorbells", 1.0).steady();
    card.run_pool_command(START_POOL, 5, OWNER);
    card.ring_pool(OWNER, LOW, 5, 999);
    (0..100).for_each(|producer| card.ring_pool(OWNER, BOTH, 5, producer));
    card.bench.run(200);
    assert!(!card.accesses.is_empty());
    doorbells.set_stall(0.5);
    let expected = (0..100).map(|producer| (5, producer)).collect();
    assert_eq!(card.rings(&doorbells), (expected, 0));
}

#[test]
fn no_pool_doorbell_passes_after_the_tokens_of_the_stop_have_left() {
    let mut card = Bar::with_pools();
    let doorbells = card.bench.monitor("pool_doorbells", 1.0).steady();
    card.run_pool_command(START_POOL, 5, OWNER);
    card.run_pool_command(START_POOL, 6, OWNER);
    (0..20).for_each(|producer| card.ring_pool(OWNER, BOTH, 5, producer));
    card.post_pool_command(STOP_POOL, 5, OWNER);
    // Nor can the rings of another pool put the stop off.
    (0..2000).for_each(|count| card.ring_pool(OWNER, BOTH, 5 + count % 2, count));
    card.bench.run(50);
    doorbells.set_stall(0.7);
    card.bench.run_until(300, |bench| bench.flag("launch"));
    assert!(std::iter::from_fn(|| doorbells.pop()).count() >= 20);
    card.bench.run(500);
    let later: Vec<_> = std::iter::from_fn(|| doorbells.pop()).collect();
    assert!(later.len() > 50 && later.iter().all(|ring| ring.is("pool", 6)));
}
