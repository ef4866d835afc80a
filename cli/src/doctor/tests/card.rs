//! A simulated card with one thing wrong between it and its driver.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use viaduct_abi::Iova;
use viaduct_abi::registers::{BusStatus, PortControl, register};
use viaduct_driver::memory::DmaBuffer;
use viaduct_driver::{Device, Mapping};
use viaduct_sim::{Cluster, Config, SimulatedDevice};

use crate::doctor::Subject;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    None,
    OneLane,
    /// A bit of each register write is stuck at 0.
    StuckBit,
    /// No memory can be pinned.
    NoMemory,
    /// The mapping with this number leads to other memory than the driver's.
    Misplaced(usize),
    /// The card reads as all ones once memory has been mapped.
    Vanishing,
    /// Its clock stands still.
    Frozen,
    LostInterrupts,
    /// Frames leave by the port although they should turn round.
    NoLoopback,
    /// The link is up only while FEC is off.
    PeerWithoutFec,
}

pub struct FaultyCard {
    device: SimulatedDevice,
    flaw: Flaw,
    mappings: usize,
    decoy: Option<DmaBuffer>,
}

impl FaultyCard {
    pub fn new(config: Config, flaw: Flaw) -> Self {
        let cluster = Arc::new(Mutex::new(Cluster::new(config).unwrap()));
        Self {
            device: SimulatedDevice { cluster, node: 0 },
            flaw,
            mappings: 0,
            decoy: None,
        }
    }

    pub fn cluster(&self) -> MutexGuard<'_, Cluster> {
        self.device.cluster.lock().unwrap()
    }

    pub fn twin(&self) -> SimulatedDevice {
        let cluster = self.device.cluster.clone();
        SimulatedDevice { cluster, node: 0 }
    }
}

impl Device for FaultyCard {
    fn read(&mut self, offset: u32) -> u64 {
        let value = self.device.read(offset);
        match (self.flaw, offset) {
            (Flaw::Vanishing, _) if self.mappings > 0 => u64::MAX,
            (Flaw::OneLane, register::BUS) => u64::from(BusStatus {
                lanes: 1,
                ..value.into()
            }),
            (Flaw::PeerWithoutFec, register::LINK) => {
                let control = PortControl::from(self.device.read(register::PORT_CONTROL));
                (control.loopback || !control.fec).into()
            }
            _ => value,
        }
    }

    fn write(&mut self, offset: u32, value: u64) {
        let value = match (self.flaw, offset) {
            (Flaw::StuckBit, _) => value & !(1 << 37),
            (Flaw::NoLoopback, register::PORT_CONTROL) => u64::from(PortControl {
                loopback: false,
                ..value.into()
            }),
            _ => value,
        };
        self.device.write(offset, value);
    }

    fn now(&mut self) -> Duration {
        match self.flaw {
            Flaw::Frozen => Duration::ZERO,
            _ => self.device.now(),
        }
    }

    fn iova_ranges(&self) -> Vec<Range<u64>> {
        self.device.iova_ranges()
    }

    unsafe fn map(&mut self, mut mapping: Mapping) -> io::Result<()> {
        if self.flaw == Flaw::NoMemory {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        if self.flaw == Flaw::Misplaced(self.mappings) {
            let decoy = DmaBuffer::new(mapping.bytes as usize)?;
            mapping.address = self.decoy.insert(decoy).address();
        }
        self.mappings += 1;
        // SAFETY: the caller promises the same, and the decoy lives as long as this device, which
        // outlives its mappings.
        unsafe { self.device.map(mapping) }
    }

    fn unmap(&mut self, iova: Iova, bytes: u64) {
        self.device.unmap(iova, bytes);
    }
}

impl Subject for FaultyCard {
    fn pause(&mut self, time: Duration) {
        let mut cluster = self.cluster();
        let end_ns = cluster.now_ns() + time.as_nanos() as u64;
        cluster.run_until(end_ns).unwrap();
    }

    fn take_interrupt(&mut self) -> bool {
        self.cluster().take_interrupts(0) & 1 == 1 && self.flaw != Flaw::LostInterrupts
    }
}
