//! The library's own list of regions, against which it checks an address before it touches it.

use viaduct_abi::Iova;

use super::{MemoryAttributes, MemoryHandle, Tag};

#[derive(Clone, Copy, Debug)]
pub(super) struct Region {
    pub handle: MemoryHandle,
    pub address: u64,
    pub length: u64,
    pub writable: bool,
    /// The tag in force, whether or not `attributes` names it.
    pub tag: Tag,
    pub attributes: MemoryAttributes,
    /// The start of its reservation.
    pub iova: Iova,
}

impl Region {
    /// Whether a VI with this tag may use this range.
    #[inline]
    pub fn allows(&self, tag: Tag, address: u64, length: u64) -> bool {
        let offset = address.wrapping_sub(self.address);
        self.tag == tag && offset <= self.length && length <= self.length - offset
    }
}

/// Indexed by TPT slot.
#[derive(Debug, Default)]
pub(super) struct Regions(Vec<Option<Region>>);

impl Regions {
    #[inline]
    pub fn get(&self, handle: MemoryHandle) -> Option<&Region> {
        let region = self.0.get(slot(handle))?.as_ref();
        region.filter(|region| region.handle == handle)
    }

    /// The region that has this handle and starts at this address.
    pub fn starting_at(&self, address: u64, handle: MemoryHandle) -> Option<Region> {
        let region = self.get(handle).copied();
        region.filter(|region| region.address == address)
    }

    pub fn insert(&mut self, region: Region) {
        let slot = slot(region.handle);
        self.0.resize(self.0.len().max(slot + 1), None);
        self.0[slot] = Some(region);
    }

    /// Removes the region that has this handle and starts at this address.
    pub fn remove(&mut self, address: u64, handle: MemoryHandle) -> Option<Region> {
        let held = self.0.get_mut(slot(handle))?;
        held.take_if(|region| region.handle == handle && region.address == address)
    }

    pub fn any_carries(&self, tag: Tag) -> bool {
        self.0.iter().flatten().any(|region| region.tag == tag)
    }
}

#[inline]
fn slot(handle: MemoryHandle) -> usize {
    viaduct_abi::MemoryHandle(handle.0).index().into()
}
