//! Seeded random programs on several nodes, under every kind of fault, checked against a model of
//! VIA's promises. `docs/soak.md` gives the method.

mod agent;
mod couple;
mod leaks;
mod lifeline;
mod link;
mod memory;
mod operation;
mod planted;
mod process;
mod run;
mod spoiler;
mod stream;
mod tally;

use std::sync::Mutex;
use std::thread;

use viaduct_sim::Config;

use operation::SIZES;
use run::Plan;
use tally::{Outcome, Tally};

/// Runs `count` seeds on all processors, from that of `VIADUCT_SEED` on, and prints their tally.
fn soak(count: u64) -> Tally {
    let first = Config::default().resolved().unwrap().seed.unwrap();
    let seeds = Mutex::new((0..count).map(|step| first.wrapping_add(step)));
    let (total, failures) = (Mutex::new(Tally::default()), Mutex::new(Vec::new()));
    let next = || seeds.lock().unwrap().next();
    let work = || {
        while let Some(seed) = next() {
            match Plan::of(seed).run(|_| ()) {
                Ok(tally) => total.lock().unwrap().add(tally),
                Err(failure) => failures.lock().unwrap().push(failure),
            }
        }
    };
    let workers = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..workers).for_each(|_| _ = scope.spawn(work)));
    let (total, failures) = (total.into_inner().unwrap(), failures.into_inner().unwrap());
    println!("{total}");
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    total
}

#[test]
fn a_few_seeds_meet_every_fault_and_keep_every_promise() {
    assert_eq!(soak(5).gaps(SIZES[3]), [""; 0], "these never happened");
}

#[test]
#[ignore = "it takes minutes; `make soak` runs it"]
fn a_million_operations_keep_every_promise() {
    let tally = soak(210);
    assert_eq!(tally.gaps(SIZES[5]), [""; 0], "these never happened");
    assert!(tally.total(Outcome::Succeeded) >= 1_000_000);
}

#[test]
#[ignore = "it replays the seed that VIADUCT_SEED gives"]
fn one_seed() {
    assert!(soak(1).total(Outcome::Succeeded) > 0);
}
