//! Pinned memory for the rings of VIs and pools, so that a small ring costs neither a page nor a
//! mapping.
//!
//! A slab is one mapping, cut into plots of one size. It is freed with its last plot. Whoever takes
//! or gives back a plot holds the [turn](super::turn).

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use viaduct_abi::Iova;
use viaduct_abi::queues::limit;
use viaduct_driver::memory::{WorkRing, work_ring_bytes};

use super::{Rings, Session};
use crate::error::Result;
use crate::raw::lock;

/// The size of a slab for plots that are taken one at a time, unless one is larger.
const SLAB_BYTES: usize = 64 << 10;

/// The size of a ring for so many descriptors, as a power of two of entries. It has no fewer than
/// the card reads ahead.
pub(in crate::raw) fn log_slots(depth: usize) -> u8 {
    let slots = depth.max(limit::RECEIVES_AHEAD as usize);
    slots.next_power_of_two().ilog2() as u8
}

/// The same in bytes.
pub(in crate::raw) fn ring_bytes(depth: usize) -> usize {
    work_ring_bytes(log_slots(depth))
}

/// A part of a slab, which is zeroed when it is taken.
#[derive(Debug)]
pub(in crate::raw) struct Plot {
    slab: Arc<Rings>,
    offset: usize,
    bytes: usize,
}

impl Plot {
    pub fn iova(&self) -> Iova {
        Iova(self.slab.iova.0 + self.offset as u64)
    }

    /// An empty ring for so many descriptors, at this offset in the plot.
    pub fn ring(&self, offset: usize, depth: usize) -> WorkRing {
        WorkRing::new(&self.slab.memory, self.offset + offset, log_slots(depth))
    }
}

/// The size of a slab's plots, and where it is mapped.
type Key = (usize, Iova);

struct Slab {
    rings: Arc<Rings>,
    taken: usize,
    /// The offsets of the other plots.
    vacant: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Slabs {
    all: BTreeMap<Key, Slab>,
    with_vacancy: BTreeSet<Key>,
}

impl Slabs {
    fn reuse(&mut self, bytes: usize) -> Option<Plot> {
        let mut of_this_size = (self.with_vacancy).range((bytes, Iova(0))..(bytes + 1, Iova(0)));
        let key = *of_this_size.next()?;
        let slab = self.all.get_mut(&key)?;
        let offset = slab.vacant.pop()?;
        slab.taken += 1;
        if slab.vacant.is_empty() {
            self.with_vacancy.remove(&key);
        }
        slab.rings.memory.write(offset, &vec![0; bytes]);
        Some(Plot {
            slab: slab.rings.clone(),
            offset,
            bytes,
        })
    }

    /// Enters a new slab, and takes its first plots.
    fn cut(&mut self, rings: Rings, bytes: usize, taken: usize) -> Vec<Plot> {
        let (key, rings) = ((bytes, rings.iova), Arc::new(rings));
        let count = rings.memory.bytes() as usize / bytes;
        let vacant = Vec::from_iter((taken..count).rev().map(|index| index * bytes));
        if !vacant.is_empty() {
            self.with_vacancy.insert(key);
        }
        let plots = Vec::from_iter((0..taken).map(|index| Plot {
            slab: rings.clone(),
            offset: index * bytes,
            bytes,
        }));
        let slab = Slab {
            rings,
            taken,
            vacant,
        };
        self.all.insert(key, slab);
        plots
    }

    /// Says whether that was the last plot of its slab, which has then gone.
    fn vacate(&mut self, plot: &Plot) -> bool {
        let key = (plot.bytes, plot.slab.iova);
        let Some(slab) = self.all.get_mut(&key) else {
            return false;
        };
        slab.taken -= 1;
        slab.vacant.push(plot.offset);
        if slab.taken > 0 {
            self.with_vacancy.insert(key);
            return false;
        }
        self.with_vacancy.remove(&key);
        self.all.remove(&key).is_some()
    }
}

impl Session {
    /// Takes `count` plots of this size, which lie side by side.
    pub fn take_plots(&self, count: usize, bytes: usize) -> Result<Vec<Plot>> {
        let slab_bytes = match count {
            1 => match lock(&self.store.slabs).reuse(bytes) {
                Some(plot) => return Ok(vec![plot]),
                None => (SLAB_BYTES / bytes).max(1) * bytes,
            },
            _ => count * bytes,
        };
        let rings = self.allocate(slab_bytes)?;
        Ok(lock(&self.store.slabs).cut(rings, bytes, count))
    }

    /// Neither the card nor the library may touch the plot again.
    pub fn give_back(&self, plot: &Plot) -> Result<()> {
        let was_last = lock(&self.store.slabs).vacate(plot);
        match was_last {
            true => self.release(plot.slab.iova),
            false => Ok(()),
        }
    }
}
