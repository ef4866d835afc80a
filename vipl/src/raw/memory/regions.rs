//! The library's own list of regions, against which it checks an address before it touches it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use viaduct_abi::Iova;

use super::spans::{Span, Spans};
use crate::raw::{MemoryAttributes, MemoryHandle, Tag};

#[derive(Clone, Copy, Debug)]
pub(in crate::raw) struct Region {
    pub handle: MemoryHandle,
    pub address: u64,
    pub length: u64,
    pub writable: bool,
    pub remote_atomic: bool,
    /// The tag in force, whether or not `attributes` names it.
    pub tag: Tag,
    pub attributes: MemoryAttributes,
    /// The start of its reservation.
    pub iova: Iova,
}

impl Region {
    /// The bytes from `address` to its end, if a VI with this tag may use those.
    #[inline]
    pub fn room(&self, tag: Tag, address: u64) -> Option<u64> {
        if self.tag != tag {
            return None;
        }
        self.length.checked_sub(address.wrapping_sub(self.address))
    }

    /// Whether a VI with this tag may use this range.
    #[inline]
    pub fn allows(&self, tag: Tag, address: u64, length: u64) -> bool {
        let offset = address.wrapping_sub(self.address);
        self.tag == tag
            && offset
                .checked_add(length)
                .is_some_and(|end| end <= self.length)
    }

    fn span(&self) -> Span {
        Span {
            start: self.address,
            end: Reverse(self.address + self.length),
            handle: self.handle.0,
        }
    }
}

#[derive(Debug, Default)]
pub(in crate::raw) struct Regions {
    /// Indexed by TPT slot. A vacant one holds a handle of another slot's, which no search matches.
    slots: Vec<Region>,
    epoch: Epoch,
    /// For each tag that some region carries.
    spans: BTreeMap<Tag, Spans>,
}

/// While this stays the same, no region goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::raw) struct Epoch(u64);

impl Epoch {
    pub const NEVER: Self = Self(u64::MAX);
}

impl Regions {
    #[inline]
    pub fn get(&self, handle: MemoryHandle) -> Option<&Region> {
        let region = self.slots.get(slot(handle));
        region.filter(|region| region.handle == handle)
    }

    #[inline]
    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    /// The region that has this handle and starts at this address.
    pub fn starting_at(&self, address: u64, handle: MemoryHandle) -> Option<Region> {
        let region = self.get(handle).copied();
        region.filter(|region| region.address == address)
    }

    /// A region with this tag that holds all the bytes from `start` to `end`.
    pub fn holding(&self, tag: Tag, start: u64, end: u64) -> Option<Region> {
        let span = self.spans.get(&tag)?.find(start, end)?;
        self.get(MemoryHandle(span.handle)).copied()
    }

    /// Enters a region, or changes the one that has its handle.
    pub fn insert(&mut self, region: Region) {
        if let Some(&former) = self.get(region.handle) {
            self.remove_span(&former);
        }
        (self.spans.entry(region.tag).or_default()).insert(region.span());
        let slot = slot(region.handle);
        let vacancies = (self.slots.len()..=slot).map(|index| Region {
            handle: vacancy(index),
            ..region
        });
        self.slots.extend(vacancies);
        self.slots[slot] = region;
    }

    /// Removes the region that has this handle and starts at this address.
    pub fn remove(&mut self, address: u64, handle: MemoryHandle) -> Option<Region> {
        let region = self.starting_at(address, handle)?;
        self.epoch.0 += 1;
        self.slots[slot(handle)].handle = vacancy(slot(handle));
        self.remove_span(&region);
        Some(region)
    }

    pub fn clear(&mut self) {
        self.epoch.0 += 1;
        self.slots = Vec::new();
        self.spans.clear();
    }

    pub fn any_carries(&self, tag: Tag) -> bool {
        self.spans.contains_key(&tag)
    }

    fn remove_span(&mut self, region: &Region) {
        let spans = self.spans.entry(region.tag).or_default();
        spans.remove(region.span());
        if spans.is_empty() {
            self.spans.remove(&region.tag);
        }
    }
}

fn vacancy(slot: usize) -> MemoryHandle {
    MemoryHandle(!(slot as u32))
}

#[inline]
fn slot(handle: MemoryHandle) -> usize {
    const INDEX: u32 = viaduct_abi::MemoryHandle::new(u16::MAX, 0).0;
    (handle.0 & INDEX) as usize
}
