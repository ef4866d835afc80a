//! A simulated card as its agent sees it, in the agent's own process.

use super::lock;
use crate::{Cluster, Mapping, Memory};
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use viaduct_abi::Iova;
use viaduct_driver::Device;

/// This process's memory. Only [`map_local`] makes one, so all access is within its mappings.
struct LocalMemory;

impl Memory for LocalMemory {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        // SAFETY: the caller of `map_local` keeps the range allocated, and no task runs while the
        // cards do.
        unsafe { std::ptr::copy(address as *const u8, bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        // SAFETY: as for `read`; and the IOMMU lets a write through only to a writable mapping.
        unsafe { std::ptr::copy(bytes.as_ptr(), address as *mut u8, bytes.len()) };
        Ok(())
    }
}

/// Lets the card of `node` reach memory of this process.
///
/// # Safety
/// The memory must allow the access, and stay allocated while the card has a reason to touch it.
pub(crate) unsafe fn map_local(
    cluster: &mut Cluster,
    node: usize,
    mapping: viaduct_driver::Mapping,
) -> io::Result<()> {
    let mapping = Mapping {
        iova: mapping.iova,
        bytes: mapping.bytes,
        memory: Arc::new(LocalMemory),
        address: mapping.address,
        writable: mapping.writable,
    };
    cluster.map(node, mapping)
}

/// One node's function, for a driver in this process.
pub struct SimulatedDevice {
    pub cluster: Arc<Mutex<Cluster>>,
    pub node: usize,
}

impl Device for SimulatedDevice {
    fn read(&mut self, offset: u32) -> u64 {
        // A read that fails gives all ones, as on PCIe. The cluster keeps the error.
        let value = lock(&self.cluster).read_register(self.node, offset);
        value.unwrap_or(u64::MAX)
    }

    fn write(&mut self, offset: u32, value: u64) {
        lock(&self.cluster).write_register(self.node, offset, value);
    }

    fn now(&mut self) -> Duration {
        Duration::from_nanos(lock(&self.cluster).now_ns())
    }

    fn iova_ranges(&self) -> Vec<Range<u64>> {
        lock(&self.cluster).iova_ranges(self.node)
    }

    unsafe fn map(&mut self, mapping: viaduct_driver::Mapping) -> io::Result<()> {
        // SAFETY: the caller promises the same.
        unsafe { map_local(&mut lock(&self.cluster), self.node, mapping) }
    }

    fn unmap(&mut self, iova: Iova, _bytes: u64) {
        lock(&self.cluster).unmap(self.node, iova);
    }
}
