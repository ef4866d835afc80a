//! Takes a card off the PCI bus while it is programmed, as a link that drops under a device that
//! the kernel knows can stop the host.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs, thread};

use anyhow::{Context, Result, bail};
use rustix::fs::{Access, access};
use viaduct_abi::registers::identity::{PCI_DEVICE, PCI_VENDOR};
use viaduct_boards::Board;

/// The vendor ID that designs for AMD's FPGAs have unless they choose another.
const XILINX: u16 = 0x10EE;
/// A link trains within 100 ms, so this many scans that far apart are plenty.
const SCANS: usize = 5;
const SCAN_INTERVAL: Duration = Duration::from_millis(100);

/// Where a card is, or will be, on the bus.
pub struct Slot {
    /// `bus/pci` in sysfs.
    bus: PathBuf,
    /// Domain, bus and device, without the function.
    name: String,
}

impl fmt::Display for Slot {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.0", self.name)
    }
}

impl Slot {
    /// The slot at `address`, or else that of the only card that looks like this board.
    pub fn find(sysfs: &Path, board: &Board, address: Option<&str>) -> Result<Self> {
        let bus = sysfs.join("bus/pci");
        let at = |address: &str| Self {
            bus: bus.clone(),
            name: address.split('.').next().unwrap_or(address).to_owned(),
        };
        let cards = |wanted: &dyn Fn(&Device) -> bool| -> Vec<_> {
            let found = devices(&bus).into_iter().filter(wanted);
            let names = found.map(|device| device.name());
            names.filter(|name| name.ends_with(".0")).collect()
        };
        let names = cards(&|device| device.looks_like(board));
        let candidates = cards(&|device| device.may_be(board));
        let title = board.title;
        let slot = match (address, names.as_slice()) {
            (Some(address), _) => at(address),
            (None, [only]) => at(only),
            (None, []) if !candidates.is_empty() => bail!(
                "no {title} is recognised, but it may be {} with another design; if so, give --pci \
                 that address",
                candidates.join(" or ")
            ),
            (None, []) => bail!(
                "no {title} is seen on this machine's PCI bus; give --pci its address, or --pci \
                 none if it is blank or in another machine, which must then have removed it"
            ),
            (None, _) => bail!(
                "give --pci the card that the probe is on: {}",
                names.join(", ")
            ),
        };
        let functions = slot.functions();
        if functions.is_empty() && !candidates.is_empty() {
            bail!(
                "there is no PCI device {slot}; the {title} may be {}. If it is off the bus, load \
                 it with --pci none first",
                candidates.join(" or ")
            );
        }
        for function in functions {
            let (vendor, device) = function.identity();
            if !function.may_be(board) {
                bail!(
                    "the PCI device {} is {vendor:04x}:{device:04x}, which does not look like the \
                     {title}; check --pci, or remove the device yourself and give --pci none",
                    function.name()
                );
            }
        }
        Ok(slot)
    }

    /// Fails if [`remove`](Self::remove) would be refused, or would wait for a process.
    pub fn check_removable(&self) -> Result<()> {
        if self.functions().iter().any(Device::is_open) {
            bail!("a process is using the card {self}; stop its agent or virtual machine first");
        }
        if access(self.bus.join("rescan"), Access::WRITE_OK).is_err() {
            bail!("only root can take the card {self} off the PCI bus; run this with sudo");
        }
        Ok(())
    }

    /// Unbinds and removes each of the card's functions, the last first.
    pub fn remove(&self) -> Result<()> {
        for function in self.functions().iter().rev() {
            if function.driver().is_some() {
                request(&function.0.join("driver/unbind"), &function.name())?;
            }
            request(&function.0.join("remove"), "1")?;
        }
        Ok(())
    }

    /// Has the kernel look for the card again, and says whether it is there as Viaduct.
    pub fn rescan(&self) -> Result<bool> {
        for _ in 0..SCANS {
            thread::sleep(SCAN_INTERVAL);
            request(&self.bus.join("rescan"), "1")?;
            if let Some(first) = self.functions().first() {
                return Ok(first.identity() == (PCI_VENDOR, PCI_DEVICE));
            }
        }
        Ok(false)
    }

    fn functions(&self) -> Vec<Device> {
        let mut functions = devices(&self.bus);
        functions.retain(|device| device.name().starts_with(&format!("{}.", self.name)));
        functions
    }
}

fn request(file: &Path, text: &str) -> Result<()> {
    fs::write(file, text).with_context(|| format!("cannot write {text} to {file:?}"))
}

/// A function's folder in sysfs.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Device(PathBuf);

fn devices(bus: &Path) -> Vec<Device> {
    let entries = fs::read_dir(bus.join("devices")).into_iter().flatten();
    let mut devices: Vec<_> = entries
        .flatten()
        .map(|entry| Device(entry.path()))
        .collect();
    devices.sort();
    devices
}

impl Device {
    fn name(&self) -> String {
        self.0
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    fn attribute(&self, name: &str) -> String {
        let text = fs::read_to_string(self.0.join(name)).unwrap_or_default();
        text.trim().to_owned()
    }

    fn identity(&self) -> (u16, u16) {
        let number = |name| u16::from_str_radix(self.attribute(name).trim_start_matches("0x"), 16);
        (number("vendor").unwrap_or(0), number("device").unwrap_or(0))
    }

    /// Viaduct has one identity on all boards, so their links tell them apart.
    fn looks_like(&self, board: &Board) -> bool {
        match self.identity() {
            (PCI_VENDOR, PCI_DEVICE) => {
                self.attribute("max_link_width") == board.pcie_lanes().to_string()
            }
            other => board.factory_ids.contains(&other),
        }
    }

    /// Whether it could be this board with some other design in it.
    fn may_be(&self, board: &Board) -> bool {
        self.identity().0 == XILINX || self.looks_like(board)
    }

    fn driver(&self) -> Option<PathBuf> {
        fs::read_link(self.0.join("driver")).ok()
    }

    /// vfio-pci enables a device only while a process has it open.
    fn is_open(&self) -> bool {
        let vfio = self
            .driver()
            .is_some_and(|driver| driver.ends_with("vfio-pci"));
        vfio && self.attribute("enable") != "0"
    }
}
