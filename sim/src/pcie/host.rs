//! The host that owns one function: its IOMMU domain, its interrupts and the state of its link.

use super::function::Function;
use super::iommu::Iommu;
use super::{FIRST_MESSAGE, INTERRUPT_WINDOW, ReadFault};
use crate::debug::Event;
use crate::error::Violation;
use std::ops::Range;
use viaduct_abi::registers::bar;

/// Takes the addresses in memory of a read, and says what is to go wrong with it.
type Spoiler = Box<dyn FnMut(Range<u64>) -> Option<ReadFault> + Send>;

pub(crate) struct Host {
    pub iommu: Iommu,
    pub function: Function,
    /// A bit for each vector that has arrived.
    pub interrupts: u64,
    /// Counts the writes and interrupts that have arrived.
    pub arrivals: u64,
    /// Counts the requests that its IOMMU has blocked.
    pub faults: u64,
    /// Its link is up.
    pub connected: bool,
    /// It answers DMA reads.
    pub answering: bool,
    /// Counts the reads that it has not answered at once.
    pub withheld: u64,
    /// Counts those that the PCIe block has given up on.
    pub timeouts: u64,
    pub spoiler: Option<Spoiler>,
    /// It shares the card, so what its software gets wrong must not end the run.
    forgiven: bool,
}

impl Host {
    pub(super) fn new(forgiven: bool) -> Self {
        Self {
            iommu: Iommu::default(),
            function: Function::new(forgiven),
            interrupts: 0,
            arrivals: 0,
            faults: 0,
            connected: true,
            answering: true,
            withheld: 0,
            timeouts: 0,
            spoiler: None,
            forgiven,
        }
    }

    /// What is to go wrong with the answer to a read.
    pub(super) fn spoil(&mut self, iova: u64, bytes: usize) -> Option<ReadFault> {
        let spoiler = self.spoiler.as_mut()?;
        let (_, address) = self.iommu.translate(iova, bytes).ok()?;
        spoiler(address..address + bytes as u64)
    }

    /// Says whether `data` now has what lies at `address`.
    pub(super) fn read(
        &mut self,
        address: u64,
        data: &mut [u8],
        record: &mut impl FnMut(Event),
    ) -> Result<bool, Violation> {
        let outcome = self.iommu.read(address, data);
        if outcome == Ok(true) {
            record(Event::MemoryRead { address, data });
        }
        outcome.or_else(|violation| self.block(violation, record).map(|()| false))
    }

    /// Takes a write to memory, or an interrupt.
    pub(super) fn write(
        &mut self,
        address: u64,
        data: &[u8],
        record: &mut impl FnMut(Event),
    ) -> Result<(), Violation> {
        let outcome = match INTERRUPT_WINDOW.contains(&address) {
            true => self.interrupt(address, data),
            false => {
                (self.iommu.write(address, data)).map(|()| Event::MemoryWritten { address, data })
            }
        };
        match outcome {
            Ok(event) => {
                self.arrivals += 1;
                record(event);
                Ok(())
            }
            Err(violation) => self.block(violation, record),
        }
    }

    fn interrupt(&mut self, address: u64, data: &[u8]) -> Result<Event<'static>, Violation> {
        let message = data.try_into().ok().map(u32::from_le_bytes);
        let vector = message
            .and_then(|message| message.checked_sub(FIRST_MESSAGE))
            .filter(|vector| *vector < bar::PAGES && address == INTERRUPT_WINDOW.start)
            .ok_or(Violation::Interrupt { address })?;
        self.interrupts |= 1 << vector;
        Ok(Event::Interrupt { vector })
    }

    fn block(&mut self, cause: Violation, record: &mut impl FnMut(Event)) -> Result<(), Violation> {
        record(Event::IommuFault { cause: &cause });
        self.faults += 1;
        self.forgiven.then_some(()).ok_or(cause)
    }
}
