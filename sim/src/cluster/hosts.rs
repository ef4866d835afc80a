//! What a node's kernel does to its function: mappings, configuration and resets.

use super::Cluster;
use crate::error::Error;
use crate::pcie::{self, Host, Mapping, ReadFault};
use crate::time::{NANOSECOND, NEVER, Picoseconds};
use std::io;
use std::ops::Range;
use viaduct_abi::Iova;

/// From the end of a function reset until the kernel sets the function up again.
const RESET_PAUSE: Picoseconds = 1000 * NANOSECOND;

impl Cluster {
    /// The generation and the lanes of each card's PCIe link.
    pub fn pcie_link(&self) -> (u8, u8) {
        (pcie::GENERATION, self.config.board.pcie_lanes())
    }

    /// Lets a node's function reach some memory. Fails if the range is empty, wraps or overlaps
    /// another.
    pub fn map(&mut self, node: usize, mapping: Mapping) -> io::Result<()> {
        self.host_mut(node).iommu.map(mapping)
    }

    /// Removes the mapping that starts at `iova`, if there is one.
    pub fn unmap(&mut self, node: usize, iova: Iova) -> Option<Mapping> {
        self.host_mut(node).iommu.unmap(iova)
    }

    /// Removes every mapping of a node.
    pub fn unmap_all(&mut self, node: usize) {
        self.host_mut(node).iommu = Default::default();
    }

    /// All that a node's function can reach, by IOVA. A real host would have pinned it.
    pub fn mappings(&self, node: usize) -> impl Iterator<Item = &Mapping> {
        self.host(node).iommu.mappings()
    }

    /// Until the card is [reset](Self::reset), `spoiler` gets the addresses in memory of each DMA
    /// read that reaches a node's host, and says what is to go wrong with its answer.
    pub fn spoil_reads(
        &mut self,
        node: usize,
        spoiler: impl FnMut(Range<u64>) -> Option<ReadFault> + Send + 'static,
    ) {
        self.host_mut(node).spoiler = Some(Box::new(spoiler));
    }

    /// The most memory that has been mapped for a node at once, by its agent and all programs. A
    /// real host would have pinned it.
    pub fn peak_mapped_bytes(&self, node: usize) -> u64 {
        self.host(node).iommu.peak_bytes
    }

    /// Counts the reads, writes and interrupts that a node's IOMMU has blocked. Unless its card is
    /// shared, the first fails the run.
    pub fn iommu_faults(&self, node: usize) -> u64 {
        self.host(node).faults
    }

    /// Allows or forbids a function's DMA. It starts allowed.
    pub fn set_bus_master(&mut self, node: usize, enabled: bool) {
        let (now, host) = (self.now, self.host_mut(node));
        host.function.set_bus_master(now, enabled && host.connected);
        self.card_mut(node).wake();
    }

    /// Sets the two bits of a function's MSI-X capability. It starts enabled and not masked.
    pub fn set_msix(&mut self, node: usize, enabled: bool, masked: bool) {
        let host = self.host_mut(node);
        if host.connected {
            (host.function.msix_enabled, host.function.msix_masked) = (enabled, masked);
        }
        self.card_mut(node).wake();
    }

    /// Resets a node's whole card and all its hosts, whatever they are doing. All their mappings
    /// are gone, and so are the card's adapters.
    pub fn reset(&mut self, node: usize) {
        let seeds = &mut fastrand::Rng::with_seed(self.seed() ^ self.now);
        let card = self.seats[node].card;
        self.cards[card].reset(self.now, &self.config, seeds);
        for adapter in &self.cards[card].nodes[1..] {
            self.seats[*adapter].set_enabled(false);
        }
    }

    /// Runs through a function-level reset of a node's function. As a kernel does, it then restores
    /// the function's configuration and its MSI-X table, and keeps its mappings.
    pub fn function_reset(&mut self, node: usize) -> Result<(), Error> {
        if !self.host(node).connected {
            return Ok(());
        }
        // The write that asks for it follows those that were posted.
        self.await_writes(node)?;
        let function = &self.host(node).function;
        let (master, enabled, masked) = (
            function.is_bus_master(),
            function.msix_enabled,
            function.msix_masked,
        );
        let (now, number) = (self.now, self.seats[node].function);
        self.card_mut(node).bus.start_function_reset(now, number);
        self.card_mut(node).wake();
        self.await_reset(node)?;
        self.set_up(node, master, (enabled, masked));
        Ok(())
    }

    /// A bit for each MSI-X vector that has reached the host since the last call.
    pub fn take_interrupts(&mut self, node: usize) -> u64 {
        std::mem::take(&mut self.host_mut(node).interrupts)
    }

    /// Counts the DMA writes and interrupts that have reached a host.
    pub fn arrivals(&self, node: usize) -> u64 {
        self.host(node).arrivals
    }

    /// Runs until the card has been offered all the writes that a node has posted.
    pub(crate) fn await_writes(&mut self, node: usize) -> Result<(), Error> {
        let (card, function) = (self.seats[node].card, self.seats[node].function);
        match self.cards[card].bus.has_accesses(function) {
            true => self.run(NEVER, |cards| !cards[card].bus.has_accesses(function)),
            false => Ok(()),
        }
    }

    /// Runs until a node's kernel takes the reset of its function to be over.
    pub(super) fn await_reset(&mut self, node: usize) -> Result<(), Error> {
        let (card, function) = (self.seats[node].card, self.seats[node].function);
        if self.host(node).function.is_resetting() {
            self.run(NEVER, |cards| {
                !cards[card].bus.host(function).function.is_resetting()
            })?;
        }
        self.run(self.now + RESET_PAUSE, |_| false)
    }

    /// Configures a function that is fresh from reset.
    pub(super) fn set_up(&mut self, node: usize, master: bool, (enabled, masked): (bool, bool)) {
        self.set_bus_master(node, master);
        self.set_msix(node, enabled, masked);
        let (now, function) = (self.now, self.seats[node].function);
        self.card_mut(node).bus.program_interrupts(now, function);
    }

    pub(super) fn host(&self, node: usize) -> &Host {
        let seat = &self.seats[node];
        self.cards[seat.card].bus.host(seat.function)
    }

    pub(super) fn host_mut(&mut self, node: usize) -> &mut Host {
        let function = self.seats[node].function;
        self.card_mut(node).bus.host_mut(function)
    }
}
