//! What the machine says of a card, before anything opens it.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use rustix::io::Errno;
use viaduct_abi::registers::identity;

use super::{PciAddress, Problem};

/// The locked memory that an agent needs for its own queues, with the largest tables.
pub const AGENT_LOCKED_BYTES: u64 = 3 << 20;

const DEVICES: &str = "sys/bus/pci/devices";
const CONTAINER: &str = "dev/vfio/vfio";
const VIADUCT: [u16; 2] = [identity::PCI_VENDOR, identity::PCI_DEVICE];
/// A process with this capability has no locked-memory limit.
const CAP_IPC_LOCK: u64 = 1 << 14;

/// A machine, as its `/sys`, `/dev`, `/proc` and `/etc` show it. Nothing here writes to them.
#[derive(Clone, Debug)]
pub struct Host {
    root: PathBuf,
}

impl Host {
    /// This machine.
    pub fn real() -> Self {
        Self::at("/")
    }

    /// The machine whose folders lie in `root`.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// The devices that have Viaduct's ID, in order.
    pub fn cards(&self) -> Vec<PciAddress> {
        let names = names_in(&self.root.join(DEVICES));
        let all = names.iter().filter_map(|name| name.parse().ok());
        all.filter(|it| self.scanned_id(*it) == Some(VIADUCT))
            .collect()
    }

    /// A device's folder in sysfs.
    pub fn folder(&self, card: PciAddress) -> PathBuf {
        self.root.join(DEVICES).join(card.to_string())
    }

    /// Makes the checks of a card, from the first that must be mended to the last.
    pub fn check_all(&self, card: PciAddress) -> Result<(), Problem> {
        self.check_identity(card)?;
        self.check_iommu(card)?;
        self.check_binding(card)?;
        self.check_group(card)?;
        self.check_permission(card)?;
        self.check_locked_memory(AGENT_LOCKED_BYTES)
    }

    /// Checks that the device had Viaduct's ID when the bus was scanned, and still answers with it.
    /// VFIO resets what it opens, so no other device may get that far.
    pub fn check_identity(&self, card: PciAddress) -> Result<(), Problem> {
        let scanned = self.scanned_id(card);
        let scanned = scanned.ok_or_else(|| Problem::NoDevice(card, self.cards()))?;
        if scanned != VIADUCT {
            return Err(Problem::OtherDevice(card, scanned));
        }
        let mut words = [[0; 2]; 2];
        File::open(self.folder(card).join("config"))
            .and_then(|mut config| config.read_exact(words.as_flattened_mut()))
            .map_err(Problem::system("read the card's configuration space"))?;
        match words.map(u16::from_le_bytes) {
            VIADUCT => Ok(()),
            [u16::MAX, _] => Err(Problem::AllOnes(card)),
            other => Err(Problem::OtherDevice(card, other)),
        }
    }

    /// Gives the number of the card's IOMMU group.
    pub fn check_iommu(&self, card: PciAddress) -> Result<u32, Problem> {
        let group = self.folder(card).join("iommu_group");
        // In its no-IOMMU mode, VFIO makes up a group of this name.
        let is_real = line_of(&group.join("name")).is_none_or(|name| name != "vfio-noiommu");
        let number = target_of(&group).and_then(|number| number.parse().ok());
        number.filter(|_| is_real).ok_or(Problem::NoIommu(card))
    }

    /// Checks that the card is bound to vfio-pci.
    pub fn check_binding(&self, card: PciAddress) -> Result<(), Problem> {
        match target_of(&self.folder(card).join("driver")) {
            Some(driver) if driver == "vfio-pci" => Ok(()),
            other => Err(Problem::NotBound(card, other)),
        }
    }

    /// Checks that no kernel driver does DMA with another device of the card's IOMMU group.
    pub fn check_group(&self, card: PciAddress) -> Result<(), Problem> {
        let members = self.folder(card).join("iommu_group/devices");
        let held = names_in(&members).into_iter().filter_map(|member| {
            let driver = target_of(&members.join(&member).join("driver"))?;
            let harmless = ["vfio-pci", "pci-stub", "pcieport"].contains(&&*driver)
                || driver.ends_with("_vfio_pci");
            (!harmless && member != card.to_string()).then_some((member, driver))
        });
        match held.collect::<Vec<_>>() {
            held if held.is_empty() => Ok(()),
            held => Err(Problem::SharedGroup(card, held)),
        }
    }

    /// Checks that this user may open VFIO's nodes for the card.
    pub fn check_permission(&self, card: PciAddress) -> Result<(), Problem> {
        for node in [self.root.join(CONTAINER), self.group_node(card)?] {
            match rustix::fs::access(&node, Access::READ_OK | Access::WRITE_OK) {
                Ok(()) => {}
                Err(Errno::NOENT) => return Err(Problem::NoNode(node)),
                Err(_) => return Err(Problem::NoPermission(node)),
            }
        }
        Ok(())
    }

    /// Checks that this process may pin so many bytes.
    pub fn check_locked_memory(&self, wanted: u64) -> Result<(), Problem> {
        match self.locked_memory() {
            Some(limit) if limit < wanted => Err(Problem::LockedMemory { limit, wanted }),
            _ => Ok(()),
        }
    }

    /// The bytes that this process may pin, if it is known to have a limit.
    pub fn locked_memory(&self) -> Option<u64> {
        let first_after = |file: &str, label: &str| {
            let text = fs::read_to_string(self.root.join("proc/self").join(file)).ok()?;
            let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
            rest.split_whitespace().next().map(str::to_owned)
        };
        let powers = first_after("status", "CapEff:");
        let powers = powers.and_then(|digits| u64::from_str_radix(&digits, 16).ok());
        let limit = first_after("limits", "Max locked memory")?.parse().ok();
        limit.filter(|_| powers.unwrap_or(0) & CAP_IPC_LOCK == 0)
    }

    /// The processes that have the card's group open, as an agent has. Failing those, the ones that
    /// are suspended with some card's registers mapped, as the client of a dead agent may be. Only
    /// root sees those of other users.
    pub fn holders(&self, card: PciAddress) -> Vec<String> {
        let node = self.group_node(card).ok();
        let owners = self.processes(|process| {
            let files = process.join("fd");
            let target = |file: &String| fs::read_link(files.join(file)).ok();
            (names_in(&files).iter().filter_map(target)).any(|file| Some(file) == node)
        });
        match owners.is_empty() {
            true => self.processes(|process| {
                let has =
                    |file, text| line_of(&process.join(file)).is_some_and(|it| it.contains(text));
                (has("status", "State:\tT") || has("status", "State:\tt"))
                    && has("maps", "[vfio-device]")
            }),
            false => owners,
        }
    }

    /// What tells this machine from all others, if it has been given that.
    pub fn machine_id(&self) -> Option<String> {
        let places = ["etc/machine-id", "var/lib/dbus/machine-id"];
        let mut ids = places.iter().filter_map(|it| line_of(&self.root.join(it)));
        ids.find(|id| !id.is_empty() && id != "uninitialized")
    }

    /// The number and name of each process whose folder `is_wanted`.
    fn processes(&self, is_wanted: impl Fn(&Path) -> bool) -> Vec<String> {
        let all = self.root.join("proc");
        let numbers = names_in(&all)
            .into_iter()
            .filter(|it| it.parse::<u32>().is_ok());
        let wanted = numbers.filter(|number| is_wanted(&all.join(number)));
        let describe = |number: String| {
            let name = line_of(&all.join(&number).join("comm"))?;
            Some(format!("process {number} ({name})"))
        };
        wanted.filter_map(describe).collect()
    }

    fn group_node(&self, card: PciAddress) -> Result<PathBuf, Problem> {
        let group = self.check_iommu(card)?.to_string();
        Ok(self.root.join(CONTAINER).with_file_name(group))
    }

    fn scanned_id(&self, card: PciAddress) -> Option<[u16; 2]> {
        let number = |file| {
            let line = line_of(&self.folder(card).join(file))?;
            u16::from_str_radix(line.strip_prefix("0x")?, 16).ok()
        };
        Some([number("vendor")?, number("device")?])
    }
}

fn line_of(file: &Path) -> Option<String> {
    Some(fs::read_to_string(file).ok()?.trim().into())
}

/// The last part of the path that a link holds.
fn target_of(link: &Path) -> Option<String> {
    Some(fs::read_link(link).ok()?.file_name()?.to_str()?.into())
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}
