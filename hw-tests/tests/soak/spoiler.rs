//! Fails and poisons PCIe completions, and remembers which, as only they excuse some errors.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use viaduct_sim::{Cluster, ReadFault};

use crate::memory::{BOARDS, BYTES, DESCRIPTORS, overlap};
use crate::tally::{Hazard, Tally};

const FAULTS: [(ReadFault, Hazard); 3] = [
    (ReadFault::Unsupported, Hazard::Unsupported),
    (ReadFault::Aborted, Hazard::Aborted),
    (ReadFault::Poisoned, Hazard::Poisoned),
];

#[derive(Default)]
struct State {
    /// Where the memory of each process starts.
    memories: Vec<u64>,
    /// The addresses of each read that was spoilt, oldest first.
    struck: Vec<Range<u64>>,
    tally: Tally,
}

#[derive(Clone, Default)]
pub struct Spoiler(Arc<Mutex<State>>);

impl Spoiler {
    /// Sets to work on a node that has only its agent so far. `zeal` multiplies all its chances.
    pub fn attach(&self, cluster: &mut Cluster, node: usize, zeal: usize, mut random: Rng) {
        let agent = cluster.mappings(node);
        let agent = Vec::from_iter(agent.map(|it| it.address..it.address + it.bytes));
        let state = self.0.clone();
        cluster.spoil_reads(node, move |read| {
            let mut state = state.lock().unwrap();
            let offsets = state.memories.iter().map(|it| read.start.wrapping_sub(*it));
            // The odds are such that each kind is struck often, and most connections last a while.
            let (target, odds) = match offsets.min().map(|it| it as usize) {
                _ if agent.iter().any(|it| it.contains(&read.start)) => (Hazard::AgentRead, 30),
                Some(offset) if DESCRIPTORS.contains(&offset) => (Hazard::DescriptorRead, 150),
                Some(offset) if BOARDS.contains(&offset) => (Hazard::BoardRead, 80),
                Some(..BYTES) => (Hazard::PayloadRead, 200),
                _ => (Hazard::RingRead, 500),
            };
            let (fault, hazard) = *FAULTS.get(random.usize(..FAULTS.len() * odds / zeal))?;
            state.tally.meet(hazard, 1);
            state.tally.meet(target, 1);
            state.struck.push(read);
            Some(fault)
        });
    }

    pub fn add_memory(&self, address: u64) {
        self.0.lock().unwrap().memories.push(address);
    }

    pub fn remove_memory(&self, address: u64) {
        self.0.lock().unwrap().memories.retain(|it| *it != address);
    }

    /// How many reads have been spoilt.
    pub fn count(&self) -> usize {
        self.0.lock().unwrap().struck.len()
    }

    /// Whether one of them but the first `since` was of some of these addresses.
    pub fn has_struck(&self, since: usize, addresses: &Range<u64>) -> bool {
        let state = self.0.lock().unwrap();
        (state.struck[since..].iter()).any(|read| overlap(read, addresses).is_some())
    }

    pub fn take_tally(&self) -> Tally {
        std::mem::take(&mut self.0.lock().unwrap().tally)
    }
}
