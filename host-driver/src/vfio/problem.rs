//! Each reason why a card cannot be used, and its mend.

use std::path::PathBuf;
use std::{fmt, io};

use viaduct_abi::registers::{bar, identity};

use super::PciAddress;

/// Why a card cannot be used. It is shown as its [cause](Self::cause), then its [mend](Self::mend).
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// With the Viaduct cards that there are.
    NoDevice(PciAddress, Vec<PciAddress>),
    /// With the vendor and device IDs that it has.
    OtherDevice(PciAddress, [u16; 2]),
    AllOnes(PciAddress),
    NoIommu(PciAddress),
    /// The IOMMU cannot keep a device from forging interrupts, so VFIO refuses it.
    NoInterruptRemapping,
    /// With the driver that it has in place of vfio-pci.
    NotBound(PciAddress, Option<String>),
    /// With the devices of its IOMMU group that kernel drivers hold, and those drivers.
    SharedGroup(PciAddress, Vec<(String, String)>),
    NoNode(PathBuf),
    NoPermission(PathBuf),
    /// With the processes that are known to hold it.
    InUse(PciAddress, Vec<String>),
    /// In bytes.
    LockedMemory {
        limit: u64,
        wanted: u64,
    },
    /// The host's pages, in bytes, are larger than a doorbell page.
    PageSize(usize),
    /// It lets only the process that made a mapping remove it.
    OldKernel,
    /// With the size of its BAR.
    OtherBar(PciAddress, u64),
    /// With its `MAGIC` register.
    OtherBitstream(PciAddress, u64),
    /// With its `VERSION` register.
    OtherVersion(PciAddress, u64),
    StuckInReset(PciAddress),
    NoFec(PciAddress),
    /// It read as all ones while it was in use.
    Vanished(PciAddress),
    /// Something other than its agent has reset it.
    WasReset(PciAddress),
    /// It is a virtual adapter, and the card's manager has deleted it or is changing it.
    Deleted(PciAddress),
    /// The shared card has cut it off, as its host left a read unanswered.
    Stalled(PciAddress),
    /// The kernel wants it back.
    Recalled(PciAddress),
    /// What could not be done, and why.
    System(&'static str, io::Error),
}

impl Problem {
    /// What is wrong.
    pub fn cause(&self) -> String {
        match self {
            Self::NoDevice(card, _) => format!("there is no PCI device {card}"),
            Self::OtherDevice(card, [vendor, device]) => format!(
                "{card} is not a Viaduct card: its ID is {vendor:04x}:{device:04x}, not {}",
                own_id()
            ),
            Self::AllOnes(card) => format!(
                "{card} reads as all ones: its PCIe link is down, or its FPGA was loaded after \
                 the bus was scanned"
            ),
            Self::NoIommu(card) => format!("no IOMMU guards {card}"),
            Self::NoInterruptRemapping => "the IOMMU does not remap interrupts".into(),
            Self::NotBound(card, None) => format!("{card} is bound to no driver"),
            Self::NotBound(card, Some(driver)) => {
                format!("{card} is bound to {driver}, not to vfio-pci")
            }
            Self::SharedGroup(card, others) => {
                let others = others.iter().map(|(it, driver)| format!("{it} ({driver})"));
                let others = others.collect::<Vec<_>>().join(", ");
                format!("the IOMMU group of {card} is not viable: kernel drivers hold {others}")
            }
            Self::NoNode(node) => format!("{} does not exist", node.display()),
            Self::NoPermission(node) => format!("this user may not open {}", node.display()),
            Self::InUse(card, holders) if holders.is_empty() => format!(
                "{card} is in use by another agent, or by programs of an agent that has ended"
            ),
            Self::InUse(card, holders) => format!("{card} is in use by {}", holders.join(", ")),
            Self::LockedMemory { limit, wanted } => format!(
                "the locked-memory limit is {} KiB, and at least {} KiB are needed",
                limit >> 10,
                wanted.div_ceil(1 << 10)
            ),
            Self::PageSize(bytes) => format!("this kernel has pages of {} KiB", bytes >> 10),
            Self::OldKernel => "this kernel does not let the agent unmap a program's memory".into(),
            Self::OtherBar(card, bytes) => format!(
                "{card} holds a foreign bitstream: its BAR 0 has {bytes} bytes, not {}",
                bar::BYTES
            ),
            Self::OtherBitstream(card, magic) => {
                format!("{card} holds a foreign bitstream: it identifies as {magic:#018x}")
            }
            Self::OtherVersion(card, version) => format!(
                "the bitstream in {card} has interface version {version}, and this driver {}",
                identity::VERSION
            ),
            Self::StuckInReset(card) => format!("{card} does not come out of reset"),
            Self::NoFec(card) => format!("the port of {card} has no FEC"),
            Self::Vanished(card) => format!(
                "{card} has vanished: it reads as all ones, so its PCIe link is down or its FPGA \
                 was loaded anew"
            ),
            Self::WasReset(card) => format!(
                "{card} was reset while in use, as by a suspend or the recovery from a PCIe error"
            ),
            Self::Deleted(card) => {
                format!("the adapter {card} has been deleted, or is being changed")
            }
            Self::Stalled(card) => format!(
                "{card} has been cut off, as this machine took too long to answer a DMA read"
            ),
            Self::Recalled(card) => format!("{card} is being unbound from vfio-pci, or removed"),
            Self::System(action, error) => format!("cannot {action}: {error}"),
        }
    }

    /// What to do about it.
    pub fn mend(&self) -> String {
        const LOAD: &str = "load a Viaduct bitstream with `viaduct board flash`";
        match self {
            Self::NoDevice(_, cards) if cards.is_empty() => format!(
                "no device has Viaduct's ID, {}, so {LOAD} and restart the machine",
                own_id()
            ),
            Self::NoDevice(_, cards) => {
                let cards: Vec<_> = cards.iter().map(PciAddress::to_string).collect();
                format!("give the address of a Viaduct card: {}", cards.join(", "))
            }
            Self::OtherDevice(card, _)
            | Self::OtherBar(card, _)
            | Self::OtherBitstream(card, _) => {
                format!("check the address, or {LOAD} and {}", rescan(card))
            }
            Self::AllOnes(card) | Self::Vanished(card) | Self::StuckInReset(card) => {
                format!("check the card's power and cooling, then {}", rescan(card))
            }
            Self::NoIommu(_) => "turn on VT-d or AMD-Vi in the firmware's settings, and on an \
                Intel machine boot with intel_iommu=on"
                .into(),
            Self::NoInterruptRemapping => "turn on interrupt remapping in the firmware's \
                settings, and boot without intremap=off"
                .into(),
            Self::NotBound(card, driver) => {
                let folder = format!("/sys/bus/pci/devices/{card}");
                let unbind = format!("echo {card} > {folder}/driver/unbind; ");
                format!(
                    "as root, run `modprobe vfio-pci; echo vfio-pci > {folder}/driver_override; \
                     {}echo {card} > /sys/bus/pci/drivers_probe`; Viaduct's udev rule does that \
                     at each boot",
                    driver.as_ref().map_or("", |_| &unbind)
                )
            }
            Self::SharedGroup(..) => "move the card to a slot with a group of its own, turn on \
                ACS in the firmware's settings, or unbind those devices"
                .into(),
            Self::NoNode(_) => {
                "as root, run `modprobe vfio-pci`; in a container, pass /dev/vfio in".into()
            }
            Self::NoPermission(node) => format!(
                "install Viaduct's udev rule and join the group viaduct, or as root run \
                 `chown USER {}`",
                node.display()
            ),
            Self::InUse(..) => "stop the other agent, and end any of its programs that are \
                suspended, as those cannot let go of the card"
                .into(),
            Self::LockedMemory { .. } => "raise it with `ulimit -l`, as `memlock` in \
                /etc/security/limits.conf, or with LimitMEMLOCK= in a systemd unit"
                .into(),
            Self::PageSize(_) => "boot a kernel with pages of 4 KiB".into(),
            Self::OldKernel => "boot Linux 6.1 or later".into(),
            Self::OtherVersion(..) => "build the bitstream and the driver from one release".into(),
            Self::NoFec(_) => "set fec to off or auto".into(),
            Self::WasReset(_) | Self::Stalled(_) => {
                "look for the reason with `dmesg`, then start its agent".into()
            }
            Self::Deleted(_) => "see `viaduct adapter list` on the host that manages it".into(),
            Self::Recalled(_) => "bind it again, then start its agent".into(),
            Self::System(..) => "look for the reason in the kernel's log, with `dmesg`".into(),
        }
    }

    /// Whether the function was taken from a running agent, and may come back.
    pub(super) fn is_loss(&self) -> bool {
        use Problem::{Deleted, Recalled, Stalled, Vanished, WasReset};
        matches!(
            self,
            Vanished(_) | WasReset(_) | Deleted(_) | Stalled(_) | Recalled(_)
        )
    }

    /// For `map_err`.
    pub(super) fn system<E: Into<io::Error>>(action: &'static str) -> impl FnOnce(E) -> Self {
        move |error| Self::System(action, error.into())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}; {}", self.cause(), self.mend())
    }
}

fn own_id() -> String {
    format!("{:04x}:{:04x}", identity::PCI_VENDOR, identity::PCI_DEVICE)
}

fn rescan(card: &PciAddress) -> String {
    format!(
        "restart the machine, or as root run `echo 1 > /sys/bus/pci/devices/{card}/remove; \
         echo 1 > /sys/bus/pci/rescan`"
    )
}
