//! A real card, from its bring-up until it is put to rest.

use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use viaduct_abi::Iova;
use viaduct_abi::adapters::{FunctionStatus, functions};
use viaduct_abi::registers::{PortControl, PortStatus, bar, identity, register};
use vmm_sys_util::eventfd::{EFD_CLOEXEC, EFD_NONBLOCK, EventFd};

use super::function::borrow;
use super::{Function, Host, Loan, PciAddress, Problem, Vfio};
use crate::{Device, Mapping, Page};

const RESET_POLL: Duration = Duration::from_millis(1);
/// What `SCRATCH` holds from the function's bring-up until any reset.
pub(super) const MARK: u64 = u64::from_le_bytes(*b"IN HAND\0");

/// Whether the Ethernet port is to use RS-FEC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fec {
    /// If it has that.
    #[default]
    Auto,
    On,
    Off,
}

/// A card that has been identified and reset, with bus mastering and all its interrupts on.
/// Dropping it stops all that it does.
pub struct Card<F: Function = Vfio> {
    function: F,
    address: PciAddress,
    time_scale: f64,
    /// By page.
    interrupts: Vec<EventFd>,
    recall: EventFd,
    iova_ranges: Vec<Range<u64>>,
    /// The card's time when it was last read, and when that was.
    clock: (Duration, Instant),
    /// What a method of [`Device`] met, and had no way to report.
    failure: Option<Problem>,
}

impl Card {
    /// Opens the card at `address`. It may run `time_scale` times slower than a real one.
    pub fn open(host: &Host, address: PciAddress, time_scale: f64) -> Result<Self, Problem> {
        Self::new(Vfio::open(host, address)?, address, time_scale)
    }
}

impl<F: Function> Card<F> {
    /// Takes charge of a function that has no memory mapped, so that no work of a former owner can
    /// reach any. Unless it is a card that this driver can drive, it is only read.
    pub fn new(function: F, address: PciAddress, time_scale: f64) -> Result<Self, Problem> {
        identify(&function, address)?;
        let eventfd = || EventFd::new(EFD_CLOEXEC | EFD_NONBLOCK);
        let interrupts = (0..bar::PAGES).map(|_| eventfd());
        let interrupts = interrupts.collect::<io::Result<_>>();
        let iova_ranges = function.iova_ranges();
        let card = Self {
            interrupts: interrupts.map_err(Problem::system("make an eventfd"))?,
            recall: eventfd().map_err(Problem::system("make an eventfd"))?,
            iova_ranges: iova_ranges.map_err(Problem::system("learn the IOMMU's ranges"))?,
            function,
            address,
            time_scale,
            clock: (Duration::ZERO, Instant::now()),
            failure: None,
        };
        card.reset()?;
        card.function.write(register::SCRATCH, MARK);
        card.check_kernel()?;
        (card.function.connect(&card.interrupts, &card.recall))
            .map_err(Problem::system("enable the card's MSI-X vectors"))?;
        (card.function.set_bus_master(true)).map_err(Problem::system("enable bus mastering"))?;
        Ok(card)
    }

    pub fn address(&self) -> PciAddress {
        self.address
    }

    /// Sets the port's FEC, and ends any loopback. The card ignores this from an adapter.
    pub fn set_fec(&mut self, fec: Fec) -> Result<(), Problem> {
        let has_fec = PortStatus::from(self.read(register::PORT)).has_fec;
        if fec == Fec::On && !has_fec {
            return Err(Problem::NoFec(self.address));
        }
        let control = PortControl {
            fec: has_fec && fec != Fec::Off,
            loopback: false,
            no_shortcut: false,
            ..self.read(register::PORT_CONTROL).into()
        };
        self.write(register::PORT_CONTROL, control.into());
        self.check()
    }

    /// Takes a page's interrupt, and says whether that came within `timeout` of wall-clock time.
    pub fn wait_for_interrupt(&self, page: Page, timeout: Duration) -> bool {
        let mut watched = [PollFd::from_borrowed_fd(
            self.interrupt(page),
            PollFlags::IN,
        )];
        let timeout = Timespec::try_from(timeout).ok();
        let _ = rustix::io::retry_on_intr(|| poll(&mut watched, timeout.as_ref()));
        self.take_interrupt(page)
    }

    /// Fails if, since the last check, a read has found the card gone or memory has stayed mapped.
    pub fn check(&mut self) -> Result<(), Problem> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Also fails if the function has been reset, deleted or cut off, of which no interrupt tells.
    pub(super) fn check_health(&mut self) -> Result<(), Problem> {
        let is_marked = self.read(register::SCRATCH) == MARK;
        let status = FunctionStatus::from(self.read(register::FUNCTION));
        self.check()?;
        if status.function != functions::MANAGEMENT && !status.enabled {
            Err(Problem::Deleted(self.address))
        } else if !is_marked || status.resetting {
            Err(Problem::WasReset(self.address))
        } else if status.stalled {
            Err(Problem::Stalled(self.address))
        } else {
            Ok(())
        }
    }

    pub(super) fn take_interrupt(&self, page: Page) -> bool {
        self.interrupts[usize::from(page.0)].read().is_ok()
    }

    pub(super) fn interrupt(&self, page: Page) -> BorrowedFd<'_> {
        borrow(&self.interrupts[usize::from(page.0)])
    }

    /// Readable once the kernel wants the card back.
    pub(super) fn recall(&self) -> BorrowedFd<'_> {
        borrow(&self.recall)
    }

    pub(super) fn lend(&self) -> Loan<'_> {
        self.function.lend()
    }

    pub(super) fn time_scale(&self) -> f64 {
        self.time_scale
    }

    /// What [`now`](Device::now) last gave, and when.
    pub(super) fn clock(&self) -> (Duration, Instant) {
        self.clock
    }

    /// Without this, the card would keep its way into memory that clients have taken back.
    fn check_kernel(&self) -> Result<(), Problem> {
        let free = Iova(self.iova_ranges.first().map_or(0, |range| range.start));
        let able = self.function.unmaps_for_others(free);
        let able = able.map_err(Problem::system("map memory for the card"))?;
        able.then_some(()).ok_or(Problem::OldKernel)
    }

    fn reset(&self) -> Result<(), Problem> {
        let patience =
            Duration::from_millis(2 * identity::RESET_MS).mul_f64(self.time_scale.max(1.0));
        self.function.write(register::RESET, 1);
        let start = Instant::now();
        loop {
            // Before the read, so that a busy host's delays do not count against the card.
            let is_late = start.elapsed() > patience;
            match self.function.read(register::RESET) {
                0 => return Ok(()),
                u64::MAX => return Err(Problem::AllOnes(self.address)),
                _ if is_late => return Err(Problem::StuckInReset(self.address)),
                _ => thread::sleep(RESET_POLL),
            }
        }
    }
}

impl<F: Function> Device for Card<F> {
    fn read(&mut self, offset: u32) -> u64 {
        let value = self.function.read(offset);
        if value == u64::MAX && self.function.read(register::MAGIC) == u64::MAX {
            self.failure = Some(Problem::Vanished(self.address));
        }
        value
    }

    fn write(&mut self, offset: u32, value: u64) {
        self.function.write(offset, value);
    }

    fn now(&mut self) -> Duration {
        let nanoseconds = self.read(register::TIME).checked_mul(identity::CYCLE_NS);
        let time = Duration::from_nanos(nanoseconds.unwrap_or(0));
        self.clock = (time.max(self.clock.0), Instant::now());
        self.clock.0
    }

    fn iova_ranges(&self) -> Vec<Range<u64>> {
        self.iova_ranges.clone()
    }

    unsafe fn map(&mut self, mapping: Mapping) -> io::Result<()> {
        // SAFETY: the caller promises the same.
        unsafe { self.function.map(mapping) }
    }

    fn unmap(&mut self, iova: Iova, bytes: u64) {
        if let Err(error) = self.function.unmap(iova, bytes) {
            self.failure = Some(Problem::System("take memory from the card", error));
        }
    }
}

impl<F: Function> Drop for Card<F> {
    /// Clients may hold the function for a while yet, and until then the kernel does not stop it.
    fn drop(&mut self) {
        // The FPGA may have been given another bitstream.
        if identify(&self.function, self.address).is_ok() {
            // The reset comes first, as it waits for the answers to the card's reads.
            let _ = self.reset();
            let _ = self.function.set_bus_master(false);
        }
    }
}

fn identify(function: &impl Function, address: PciAddress) -> Result<(), Problem> {
    match function.read(register::MAGIC) {
        identity::MAGIC => {}
        u64::MAX => return Err(Problem::AllOnes(address)),
        other => return Err(Problem::OtherBitstream(address, other)),
    }
    match function.read(register::VERSION) {
        identity::VERSION => Ok(()),
        u64::MAX => Err(Problem::AllOnes(address)),
        other => Err(Problem::OtherVersion(address, other)),
    }
}
