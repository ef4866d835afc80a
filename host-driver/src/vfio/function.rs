//! A PCI function, as the kernel lends it. Nothing here knows what is in its registers.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use vfio_bindings::bindings::vfio::{
    VFIO_PCI_BAR0_REGION_INDEX as BAR, VFIO_PCI_CONFIG_REGION_INDEX as CONFIG,
    VFIO_PCI_REQ_IRQ_INDEX,
};
use vfio_ioctls::{VfioContainer, VfioDevice, VfioError};
use viaduct_abi::Iova;
use viaduct_abi::registers::bar;
use vmm_sys_util::eventfd::EventFd;

use super::window::Window;
use super::{Host, PciAddress, Problem, bridges, container};
use crate::Mapping;
use crate::memory::PAGE_BYTES;

/// The offset of the Command register in configuration space, and its bit for bus mastering.
const COMMAND: u64 = 4;
const BUS_MASTER: u16 = 1 << 2;

/// How long the clients of an agent that has just ended get to let go of its card.
const RELEASE_PATIENCE: Duration = Duration::from_secs(3);
const RELEASE_POLL: Duration = Duration::from_millis(50);

/// What a [`Card`](super::Card) needs of the kernel.
pub trait Function {
    /// Reads the register at a byte offset in the BAR.
    fn read(&self, offset: u32) -> u64;

    /// Writes one, after all earlier stores.
    fn write(&self, offset: u32, value: u64);

    /// Lets the function start DMA and send interrupts, or forbids that.
    fn set_bus_master(&self, on: bool) -> io::Result<()>;

    /// Enables MSI-X with an eventfd for each vector. The kernel signals `recall` when it wants the
    /// function back, and then waits until that has been closed.
    fn connect(&self, vectors: &[EventFd], recall: &EventFd) -> io::Result<()>;

    /// As [`Device::iova_ranges`](crate::Device::iova_ranges).
    fn iova_ranges(&self) -> io::Result<Vec<Range<u64>>>;

    /// As [`Device::map`](crate::Device::map).
    ///
    /// # Safety
    /// As there.
    unsafe fn map(&self, mapping: Mapping) -> io::Result<()>;

    /// As [`Device::unmap`](crate::Device::unmap).
    fn unmap(&self, iova: Iova, bytes: u64) -> io::Result<()>;

    /// Whether `unmap` reaches the mappings of clients. It may try that at a page that is free.
    fn unmaps_for_others(&self, _free: Iova) -> io::Result<bool> {
        Ok(true)
    }

    /// What a client needs to reach the function itself.
    fn lend(&self) -> Loan<'_>;
}

/// See [`Function::lend`].
pub struct Loan<'a> {
    pub container: BorrowedFd<'a>,
    pub device: BorrowedFd<'a>,
    /// The offset of the BAR in the device's file.
    pub bar: u64,
}

/// A function that is bound to vfio-pci, alone in a container of the type 1 IOMMU. Debian's kernels
/// have no iommufd.
pub struct Vfio {
    registers: Window,
    device: VfioDevice,
    container: Arc<VfioContainer>,
    /// Addresses that its DMA must not use, although the IOMMU would map them.
    bridge_windows: Vec<Range<u64>>,
}

impl Vfio {
    /// Opens a card that passes the host's checks. The kernel enables its BAR and resets it, if it
    /// has a way to.
    pub fn open(host: &Host, card: PciAddress) -> Result<Self, Problem> {
        host.check_all(card)?;
        let page_bytes = rustix::param::page_size();
        if page_bytes as u64 != PAGE_BYTES {
            return Err(Problem::PageSize(page_bytes));
        }
        let diagnose = |error| diagnose(host, card, error);
        let container = Arc::new(VfioContainer::new(None).map_err(diagnose)?);
        let start = Instant::now();
        let device = loop {
            match VfioDevice::new(&host.folder(card), container.clone(), true) {
                Err(error) if is_busy(&error) && start.elapsed() < RELEASE_PATIENCE => {
                    thread::sleep(RELEASE_POLL);
                }
                opened => break opened.map_err(diagnose)?,
            }
        };
        let bytes = device.get_region_size(BAR);
        if bytes < bar::BYTES.into() {
            return Err(Problem::OtherBar(card, bytes));
        }
        let registers = Window::new(borrow(&device), device.get_region_offset(BAR), bar::BYTES);
        Ok(Self {
            registers: registers.map_err(Problem::system("map the card's registers"))?,
            device,
            container,
            bridge_windows: bridges::windows_above(&host.folder(card)),
        })
    }
}

impl Function for Vfio {
    fn read(&self, offset: u32) -> u64 {
        self.registers.read(offset)
    }

    fn write(&self, offset: u32, value: u64) {
        self.registers.write(offset, &[value]);
    }

    /// The methods of `VfioDevice` for a region would hide an error.
    fn set_bus_master(&self, on: bool) -> io::Result<()> {
        let (file, mut bytes) = (borrow(&self.device), [0; 2]);
        let offset = self.device.get_region_offset(CONFIG) + COMMAND;
        rustix::io::pread(file, &mut bytes, offset)?;
        let command = (u16::from_le_bytes(bytes) & !BUS_MASTER) | (u16::from(on) * BUS_MASTER);
        rustix::io::pwrite(file, &command.to_le_bytes(), offset)?;
        Ok(())
    }

    fn connect(&self, vectors: &[EventFd], recall: &EventFd) -> io::Result<()> {
        let device = &self.device;
        (device.enable_msix(vectors.iter().collect()))
            .and_then(|()| device.enable_irq(VFIO_PCI_REQ_IRQ_INDEX, vec![recall]))
            .map_err(io::Error::other)
    }

    fn iova_ranges(&self) -> io::Result<Vec<Range<u64>>> {
        let ranges = container::iova_ranges(borrow(&*self.container))?;
        Ok(bridges::without(ranges, &self.bridge_windows))
    }

    unsafe fn map(&self, mapping: Mapping) -> io::Result<()> {
        // SAFETY: the caller promises the same.
        unsafe { container::map(borrow(&*self.container), mapping) }
    }

    fn unmap(&self, iova: Iova, bytes: u64) -> io::Result<()> {
        container::unmap(borrow(&*self.container), iova, bytes).map(drop)
    }

    fn unmaps_for_others(&self, iova: Iova) -> io::Result<bool> {
        container::unmaps_for_others(borrow(&*self.container), iova)
    }

    fn lend(&self) -> Loan<'_> {
        Loan {
            container: borrow(&*self.container),
            device: borrow(&self.device),
            bar: self.device.get_region_offset(BAR),
        }
    }
}

/// The types of the VFIO crates own their descriptors, but lack `AsFd`.
pub(super) fn borrow(owner: &impl AsRawFd) -> BorrowedFd<'_> {
    // SAFETY: the owner keeps its descriptor open for as long as it lives.
    unsafe { BorrowedFd::borrow_raw(owner.as_raw_fd()) }
}

fn is_busy(error: &VfioError) -> bool {
    matches!(error, VfioError::OpenGroup(cause, _) if cause.raw_os_error() == Some(libc::EBUSY))
}

/// Names what only the kernel's refusal can show.
pub(super) fn diagnose(host: &Host, card: PciAddress, error: VfioError) -> Problem {
    match error {
        _ if is_busy(&error) => Problem::InUse(card, host.holders(card)),
        VfioError::ContainerSetIOMMU(cause) if cause.errno() == libc::EPERM => {
            Problem::NoInterruptRemapping
        }
        VfioError::VfioExtension => Problem::System(
            "use VFIO's type 1 IOMMU",
            io::Error::other("the module vfio_iommu_type1 is not loaded"),
        ),
        _ => Problem::System("open the card with VFIO", io::Error::other(error)),
    }
}
