//! Made-up machines, for tests of what reads a [`Host`]. Each call panics if it cannot write.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use viaduct_abi::registers::identity;

use super::Host;
use super::socket::make_folders_for;

/// The folders of a machine, laid out as Linux does.
pub struct Tree(PathBuf);

impl Tree {
    /// The address of the card that a new tree has.
    pub const CARD: &str = "0000:01:00.0";
    /// Its IOMMU group.
    pub const GROUP: u32 = 17;

    /// Makes, in the empty folder `root`, a machine with one card and nothing wrong.
    pub fn new(root: &Path) -> Self {
        let tree = Self(root.into());
        tree.add_device(Self::CARD, [identity::PCI_VENDOR, identity::PCI_DEVICE]);
        tree.join_group(Self::CARD, Self::GROUP);
        tree.bind(Self::CARD, Some("vfio-pci"));
        tree.write("dev/vfio/vfio", "");
        tree.write(&format!("dev/vfio/{}", Self::GROUP), "");
        tree.write("proc/self/status", "CapEff:\t0000000000000000\n");
        tree.limit_locked_memory(None);
        tree
    }

    pub fn host(&self) -> Host {
        Host::at(&self.0)
    }

    /// Adds a device that has no driver and no IOMMU group, or changes one's vendor and device IDs.
    pub fn add_device(&self, address: &str, id: [u16; 2]) {
        let folder = folder(address);
        self.write(&format!("{folder}/vendor"), format!("{:#06x}\n", id[0]));
        self.write(&format!("{folder}/device"), format!("{:#06x}\n", id[1]));
        self.write(
            &format!("{folder}/config"),
            id.map(u16::to_le_bytes).concat(),
        );
    }

    pub fn join_group(&self, address: &str, group: u32) {
        let (device, group) = (folder(address), format!("sys/kernel/iommu_groups/{group}"));
        self.link(&format!("{device}/iommu_group"), &group);
        self.link(&format!("{group}/devices/{address}"), &device);
    }

    pub fn bind(&self, address: &str, driver: Option<&str>) {
        let link = format!("{}/driver", folder(address));
        match driver {
            Some(driver) => self.link(&link, &format!("sys/bus/pci/drivers/{driver}")),
            None => self.remove(&link),
        }
    }

    pub fn limit_locked_memory(&self, bytes: Option<u64>) {
        let soft = bytes.map_or("unlimited".into(), |bytes| bytes.to_string());
        let line = format!("Max locked memory         {soft:<20} unlimited            bytes\n");
        self.write("proc/self/limits", line);
    }

    /// Writes the file at a path that counts from the root.
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.place(path), contents).unwrap();
    }

    /// Makes or replaces a symbolic link. Both paths count from the root.
    pub fn link(&self, path: &str, target: &str) {
        let _ = fs::remove_file(self.place(path));
        symlink(self.0.join(target), self.place(path)).unwrap();
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.place(path)).unwrap();
    }

    fn place(&self, path: &str) -> PathBuf {
        let path = self.0.join(path);
        make_folders_for(&path).unwrap();
        path
    }
}

/// The folder of a device, from the root.
pub fn folder(address: &str) -> String {
    format!("sys/bus/pci/devices/{address}")
}
