//! What a node's kernel does to its card: mappings, configuration and resets.

use super::Cluster;
use crate::error::Error;
use crate::pcie::{self, Mapping};
use crate::time::{NANOSECOND, NEVER, Picoseconds};
use std::io;
use viaduct_abi::Iova;

/// From the end of a function reset until the kernel sets the function up again.
const RESET_PAUSE: Picoseconds = 1000 * NANOSECOND;

impl Cluster {
    /// The generation and the lanes of each card's PCIe link.
    pub fn pcie_link(&self) -> (u8, u8) {
        (pcie::GENERATION, self.config.board.pcie_lanes())
    }

    /// Lets a card reach some memory. Fails if the range is empty, wraps or overlaps another.
    pub fn map(&mut self, node: usize, mapping: Mapping) -> io::Result<()> {
        self.nodes[node].host.iommu.map(mapping)
    }

    /// Removes the mapping that starts at `iova`, if there is one.
    pub fn unmap(&mut self, node: usize, iova: Iova) -> Option<Mapping> {
        self.nodes[node].host.iommu.unmap(iova)
    }

    /// Removes every mapping of a card.
    pub fn unmap_all(&mut self, node: usize) {
        self.nodes[node].host.iommu = Default::default();
    }

    /// The most memory that has been mapped for a card at once, by its agent and all programs. A
    /// real host would have pinned it.
    pub fn peak_mapped_bytes(&self, node: usize) -> u64 {
        self.nodes[node].host.iommu.peak_bytes
    }

    /// Allows or forbids a card's DMA. It starts allowed.
    pub fn set_bus_master(&mut self, node: usize, enabled: bool) {
        let function = &mut self.nodes[node].host.function;
        function.set_bus_master(self.now, enabled);
        self.nodes[node].wake();
    }

    /// Sets the two bits of a card's MSI-X capability. It starts enabled and not masked.
    pub fn set_msix(&mut self, node: usize, enabled: bool, masked: bool) {
        let function = &mut self.nodes[node].host.function;
        (function.msix_enabled, function.msix_masked) = (enabled, masked);
        self.nodes[node].wake();
    }

    /// Resets a card and its PCIe host, whatever they are doing. All their mappings are gone.
    pub fn reset(&mut self, node: usize) {
        let seeds = &mut fastrand::Rng::with_seed(self.seed() ^ self.now);
        self.nodes[node].reset(self.now, &self.config, seeds);
    }

    /// Runs through a function-level reset of a card. As a kernel does, it then restores the
    /// function's configuration and its MSI-X table, and keeps its mappings.
    pub fn function_reset(&mut self, node: usize) -> Result<(), Error> {
        // The write that asks for it follows those that were posted.
        if self.nodes[node].host.has_accesses() {
            self.run(NEVER, |nodes| !nodes[node].host.has_accesses())?;
        }
        let host = &mut self.nodes[node].host;
        let function = &host.function;
        let (master, enabled, masked) = (
            function.is_bus_master(),
            function.msix_enabled,
            function.msix_masked,
        );
        host.start_function_reset(self.now);
        self.nodes[node].wake();
        self.run(NEVER, |nodes| !nodes[node].host.function.is_resetting())?;
        self.run(self.now + RESET_PAUSE, |_| false)?;
        self.set_bus_master(node, master);
        self.set_msix(node, enabled, masked);
        self.nodes[node].host.program_interrupts(self.now);
        Ok(())
    }

    /// A bit for each MSI-X vector that has reached the host since the last call.
    pub fn take_interrupts(&mut self, node: usize) -> u64 {
        std::mem::take(&mut self.nodes[node].host.interrupts)
    }

    /// Counts the DMA writes and interrupts that have reached a host.
    pub fn arrivals(&self, node: usize) -> u64 {
        self.nodes[node].host.arrivals
    }
}
