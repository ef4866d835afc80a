//! The soak must catch faults that are planted beneath the library, in the path of the cards' DMA.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use viaduct_abi::Iova;
use viaduct_abi::via::descriptor;
use viaduct_driver::protocol::Call;
use viaduct_driver::protocol::{Request, RequestId};
use viaduct_driver::runtime;
use viaduct_sim::{Context, Mapping, Memory};

use crate::couple::Upset;
use crate::memory::{DESCRIPTORS, STEADY};
use crate::run::Plan;

/// A small run, in which nothing excuses any error.
fn calm() -> Plan {
    Plan {
        upsets: vec![Upset::Nothing],
        couples: 1,
        rounds: 1,
        budget: 150,
        ..Plan::of(0)
    }
}

fn failure_with(task: impl FnOnce(&Context) + Send + 'static) -> String {
    calm().run(|run| _ = run.spawn(0, task)).unwrap_err()
}

#[derive(Clone, Copy, PartialEq)]
enum Vice {
    /// One bit of a write's data is flipped.
    Garbles,
    /// A write goes on for one byte too many.
    Overruns,
    /// The `Status` of a send is never written.
    Forgets,
    /// A descriptor cannot be read, and the model is not told.
    Refuses,
}

/// Memory that gives way to its vice once.
struct Faulty {
    sound: Arc<dyn Memory>,
    vice: Vice,
    is_spent: Arc<AtomicBool>,
}

impl Faulty {
    fn does(&self, vice: Vice) -> bool {
        self.vice == vice && !self.is_spent.swap(true, Ordering::Relaxed)
    }
}

impl Memory for Faulty {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        match self.does(Vice::Refuses) {
            true => Err(io::ErrorKind::Other.into()),
            false => self.sound.read(address, bytes),
        }
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let (mut bytes, end) = (bytes.to_vec(), address + bytes.len() as u64);
        // Only the last write of a buffer ends at an odd address.
        if end % 2 == 1 && self.does(Vice::Garbles) {
            bytes[0] ^= 1;
        } else if end % 2 == 1 && self.does(Vice::Overruns) {
            let mut next = [0];
            self.sound.read(end, &mut next)?;
            bytes.push(!next[0]);
        } else if address % 64 == u64::from(descriptor::STATUS) && self.does(Vice::Forgets) {
            return Ok(());
        }
        self.sound.write(address, &bytes)
    }
}

/// Gives the vice to the two processes' mappings of a region, as soon as there are any.
fn failure_of(vice: Vice, region_bytes: usize) -> String {
    failure_with(move |context| {
        let (is_spent, mut changed) = (Arc::<AtomicBool>::default(), Vec::new());
        while changed.len() < 2 {
            context.sleep_ns(1000);
            context.with_cluster(|cluster| {
                for node in 0..cluster.config().nodes {
                    let is_new = |it: &&Mapping| {
                        it.bytes == region_bytes.next_multiple_of(4096) as u64
                            && !changed.contains(&it.address)
                    };
                    let found = cluster.mappings(node).find(is_new).cloned();
                    let Some(mapping) = found else { continue };
                    changed.push(mapping.address);
                    cluster.unmap(node, mapping.iova);
                    let memory = Arc::new(Faulty {
                        sound: mapping.memory.clone(),
                        vice,
                        is_spent: is_spent.clone(),
                    });
                    cluster.map(node, Mapping { memory, ..mapping }).unwrap();
                }
            });
        }
    })
}

#[track_caller]
fn assert_names(failure: &str, causes: &[&str]) {
    assert!(causes.iter().any(|it| failure.contains(it)), "{failure}");
}

#[test]
fn without_a_fault_the_run_passes_and_replays_to_the_cycle() {
    assert_eq!(calm().run(|_| ()).unwrap(), calm().run(|_| ()).unwrap());
}

#[test]
fn a_wrong_byte_is_caught_and_the_failure_ends_with_its_replay() {
    let failure = failure_of(Vice::Garbles, STEADY.len());
    assert_names(&failure, &["a wrong byte"]);
    assert_eq!(
        failure.lines().last(),
        Some(
            "VIADUCT_SEED=0 cargo test -p viaduct-hw-tests --test soak -- --ignored --exact one_seed"
        )
    );
}

#[test]
fn a_stray_write_of_one_byte_is_caught() {
    assert_names(
        &failure_of(Vice::Overruns, STEADY.len()),
        &["a stray write"],
    );
}

#[test]
fn a_lost_completion_is_caught() {
    let failure = failure_of(Vice::Forgets, DESCRIPTORS.len());
    assert_names(&failure, &["a hang", "a completion that is too early"]);
}

#[test]
fn an_error_that_no_injected_fault_explains_is_caught() {
    let failure = failure_of(Vice::Refuses, DESCRIPTORS.len());
    assert_names(&failure, &["a status that nothing explains"]);
}

#[test]
fn a_tag_that_the_agent_still_holds_is_caught() {
    let failure = failure_with(|context| {
        let (client, id, call) = (runtime::open().unwrap(), RequestId(0), Call::CreateTag);
        client.send(Request { id, call }).unwrap();
        context.sleep_ns(9_000_000_000);
    });
    assert_names(&failure, &["a leak: the agent of node0"]);
}

#[test]
fn a_page_that_stays_pinned_is_caught() {
    let failure = failure_with(|context| {
        context.with_cluster(|cluster| {
            let model = cluster.mappings(1).next().unwrap().clone();
            let (iova, bytes) = (Iova(1 << 60), 4096);
            cluster
                .map(
                    1,
                    Mapping {
                        iova,
                        bytes,
                        ..model
                    },
                )
                .unwrap();
        });
    });
    assert_names(&failure, &["a leak: node1 has"]);
}
