//! One PCI function of a card: what each of the guest's accesses does to it.

use super::config_space::ConfigSpace;
use super::connection::Place;
use super::dma::{Window, Windows};
use crate::free::WriteBuffer;
use crate::pcie::REGISTER_READ_NS;
use crate::{Cluster, Error};
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use viaduct_abi::registers::bar;

pub(super) struct Function {
    pub node: usize,
    config: ConfigSpace,
    windows: Windows,
    /// By vector, the eventfd that raises it in the guest.
    routes: Vec<Option<File>>,
    /// A bit for each vector that the card has sent and that has no route yet.
    pending: u64,
    writes: WriteBuffer,
}

impl Function {
    pub fn new(cluster: &mut Cluster, node: usize) -> Result<Self, Error> {
        let function = Self {
            node,
            config: fresh_config(cluster),
            windows: Windows::default(),
            routes: (0..bar::PAGES).map(|_| None).collect(),
            pending: 0,
            writes: WriteBuffer::default(),
        };
        function.apply_controls(cluster)?;
        Ok(function)
    }

    /// Whether the guest must wait for its earlier writes to leave.
    pub fn is_backed_up(&self, cluster: &Cluster) -> bool {
        self.writes.is_full(cluster.now_ns())
    }

    pub fn read(
        &mut self,
        cluster: &mut Cluster,
        place: Place,
        length: usize,
    ) -> Result<Vec<u8>, Error> {
        match place {
            Place::Config(offset) => Ok(self.config.read(offset, length).to_vec()),
            Place::Bar(_) if !self.config.controls().memory_space => Ok(vec![!0; length]),
            Place::Bar(offset) => {
                // A read changes nothing in the card, so whole registers do for any part of them.
                let mut bytes = Vec::new();
                for register in (offset & !7..offset + length as u32).step_by(8) {
                    bytes.extend(cluster.read_register(self.node, register)?.to_le_bytes());
                }
                Ok(bytes[offset as usize % 8..][..length].to_vec())
            }
        }
    }

    pub fn write(
        &mut self,
        cluster: &mut Cluster,
        place: Place,
        bytes: &[u8],
    ) -> Result<(), Error> {
        let before = self.config.controls();
        match place {
            Place::Bar(offset) if before.memory_space => self.write_bar(cluster, offset, bytes),
            Place::Bar(_) => {}
            Place::Config(offset) => self.config.write(offset, bytes),
        }
        let after = self.config.controls();
        if after == before {
            return Ok(());
        }
        // It does not pass the posted writes before it.
        round_trip(cluster)?;
        match after.function_reset {
            true => self.reset(cluster),
            false => self.apply_controls(cluster),
        }
    }

    pub fn map(&mut self, cluster: &mut Cluster, window: Window) -> io::Result<()> {
        let opened = self.windows.open(cluster, self.node, window);
        // Memory that cannot be mapped stays out of reach, and must not cost other guests their card.
        opened.or_else(|error| cluster.is_shared(self.node).then_some(()).ok_or(error))
    }

    pub fn unmap(&mut self, cluster: &mut Cluster, iovas: &Range<u64>) -> Result<(), Error> {
        // Linux turns the IOMMU off before it restarts, and leaves its devices running. What the
        // card would do from then on is no fault of its own or of its driver's.
        if self.config.controls().bus_master && self.windows.is_sweep(iovas) {
            self.config.stop_bus_master();
            self.apply_controls(cluster)?;
        }
        self.windows.close(cluster, self.node, iovas);
        Ok(())
    }

    /// A function-level reset. The mappings are the guest's, and stay.
    pub fn reset(&mut self, cluster: &mut Cluster) -> Result<(), Error> {
        self.config = fresh_config(cluster);
        self.apply_controls(cluster)?;
        cluster.function_reset(self.node)?;
        cluster.take_interrupts(self.node);
        self.pending = 0;
        Ok(())
    }

    /// The guest has gone, as if its power had failed. The card's other functions carry on.
    pub fn unplug(&mut self, cluster: &mut Cluster) -> Result<(), Error> {
        if cluster.is_shared(self.node) {
            self.reset(cluster)?;
            cluster.unmap_all(self.node);
        } else {
            cluster.reset(self.node);
        }
        *self = Self::new(cluster, self.node)?;
        Ok(())
    }

    pub fn route(&mut self, vectors: Range<u32>, events: Vec<File>) {
        let mut events = events.into_iter();
        for vector in vectors {
            self.routes[vector as usize] = events.next();
        }
    }

    /// QEMU keeps the guest's MSI-X table itself. The card's is filled by the host model, which
    /// tells from each message that the card writes which vector it is.
    pub fn raise_interrupts(&mut self, cluster: &mut Cluster) {
        self.pending |= cluster.take_interrupts(self.node);
        for (vector, route) in self.routes.iter_mut().enumerate() {
            if let Some(event) = route
                && self.pending & 1 << vector != 0
            {
                self.pending &= !(1 << vector);
                // This fails only for a file that is no eventfd, which is the guest's own loss.
                let _ = event.write(&1_u64.to_ne_bytes());
            }
        }
    }

    fn write_bar(&mut self, cluster: &mut Cluster, mut offset: u32, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let length = match (offset % 8, bytes.first_chunk(), bytes.first_chunk()) {
                (0, Some(register), _) => {
                    cluster.write_register(self.node, offset, u64::from_le_bytes(*register));
                    8
                }
                (0 | 4, _, Some(dword)) => {
                    cluster.write_register_dword(self.node, offset, u32::from_le_bytes(*dword));
                    4
                }
                // The card ignores a dword unless all its bytes are written.
                _ => 1,
            };
            self.writes.post(cluster.now_ns(), 1);
            (offset, bytes) = (offset + length as u32, &bytes[length..]);
        }
    }

    pub fn apply_controls(&self, cluster: &mut Cluster) -> Result<(), Error> {
        let controls = self.config.controls();
        cluster.set_bus_master(self.node, controls.bus_master);
        cluster.set_msix(self.node, controls.msix_enabled, controls.msix_masked);
        // The answer does not pass the card's earlier requests.
        round_trip(cluster)
    }
}

fn fresh_config(cluster: &Cluster) -> ConfigSpace {
    ConfigSpace::new(&cluster.config().host, cluster.pcie_link())
}

fn round_trip(cluster: &mut Cluster) -> Result<(), Error> {
    cluster.run_until(cluster.now_ns() + REGISTER_READ_NS)
}
