//! Each thing that a machine can lack is named, with its mend.

use std::io;

use vfio_ioctls::VfioError;

use super::super::tree::folder;
use super::*;

const OTHER: &str = "0000:01:00.1";

/// What opening the card says on a good machine that `change` has spoilt.
fn complaint(change: impl FnOnce(&Tree)) -> Problem {
    let root = scratch();
    let tree = Tree::new(root.path());
    tree.host().check_all(address()).unwrap();
    change(&tree);
    tree.host().check_all(address()).unwrap_err()
}

fn file(name: &str) -> String {
    format!("{}/{name}", folder(Tree::CARD))
}

#[test]
fn a_missing_device_is_named_with_the_cards_that_there_are() {
    let gone = |tree: &Tree| {
        tree.remove(&file("vendor"));
        tree.add_device("0000:00:1f.6", [0x8086, 0x15BB]);
    };
    let parts = ["no PCI device 0000:01:00.0", "1234:11e9", "board flash"];
    assert_says(complaint(gone), &parts);
    let moved = complaint(|tree| {
        gone(tree);
        tree.add_device("0000:82:00.0", [0x1234, 0x11E9]);
    });
    assert_eq!(
        moved.mend(),
        "give the address of a Viaduct card: 0000:82:00.0"
    );
}

#[test]
fn another_device_is_refused_before_anything_says_to_bind_it() {
    let disk = complaint(|tree| {
        tree.add_device(Tree::CARD, [0x144D, 0xA808]);
        tree.bind(Tree::CARD, Some("nvme"));
    });
    assert_says(&disk, &["not a Viaduct card", "144d:a808"]);
    assert!(!disk.mend().contains("vfio"));
    let reloaded = complaint(|tree| tree.write(&file("config"), [0xEE, 0x10, 0x20, 0x50]));
    assert_says(reloaded, &["10ee:5020", "rescan"]);
}

#[test]
fn a_card_that_reads_all_ones_is_named() {
    let silent = complaint(|tree| tree.write(&file("config"), [0xFF; 64]));
    assert_says(silent, &["reads as all ones", "01:00.0/remove", "rescan"]);
}

#[test]
fn no_iommu_is_named_rather_than_the_binding_that_it_prevents() {
    let off = complaint(|tree| {
        tree.remove(&file("iommu_group"));
        tree.bind(Tree::CARD, None);
    });
    assert_says(off, &["no IOMMU", "intel_iommu=on"]);
    let made_up = complaint(|tree| tree.write(&file("iommu_group/name"), "vfio-noiommu\n"));
    assert_says(made_up, &["no IOMMU"]);
}

#[test]
fn a_card_that_is_bound_elsewhere_or_to_nothing_is_named_with_the_commands_that_bind_it() {
    let bind = "echo vfio-pci > /sys/bus/pci/devices/0000:01:00.0/driver_override";
    let taken = complaint(|tree| tree.bind(Tree::CARD, Some("uio_pci_generic")));
    assert_says(taken, &["bound to uio_pci_generic", bind, "driver/unbind"]);
    let free = complaint(|tree| tree.bind(Tree::CARD, None));
    assert_says(&free, &["bound to no driver", bind, "drivers_probe"]);
    assert!(!free.mend().contains("unbind"));
}

#[test]
fn a_group_is_viable_unless_a_kernel_driver_holds_another_of_its_devices() {
    let shared = complaint(|tree| {
        tree.add_device(OTHER, [0x8086, 0x1901]);
        tree.join_group(OTHER, Tree::GROUP);
        for driver in ["pcieport", "pci-stub", "vfio-pci", "mlx5_vfio_pci"] {
            tree.host().check_all(address()).unwrap();
            tree.bind(OTHER, Some(driver));
        }
        tree.host().check_all(address()).unwrap();
        tree.bind(OTHER, Some("ahci"));
    });
    assert_says(shared, &["not viable", "0000:01:00.1 (ahci)", "slot"]);
}

#[test]
fn a_node_that_is_missing_or_closed_to_the_user_is_named() {
    let missing = complaint(|tree| tree.remove("dev/vfio/vfio"));
    assert_says(missing, &["dev/vfio/vfio does not exist", "modprobe"]);

    let root = scratch();
    let host = Tree::new(root.path()).host();
    let check = |modes: [u32; 2]| {
        let nodes = ["dev/vfio/vfio", "dev/vfio/17"];
        for (node, mode) in nodes.into_iter().zip(modes) {
            fs::set_permissions(root.path().join(node), Permissions::from_mode(mode)).unwrap();
        }
        unprivileged(|| host.check_permission(address()))
    };
    check([0o666, 0o666]).unwrap();
    let parts = ["may not open", "dev/vfio/17", "udev rule"];
    assert_says(check([0o666, 0o444]).unwrap_err(), &parts);
}

#[test]
fn a_low_locked_memory_limit_is_named_unless_the_process_is_exempt() {
    let low = complaint(|tree| {
        tree.limit_locked_memory(Some(AGENT_LOCKED_BYTES));
        tree.host().check_all(address()).unwrap();
        tree.limit_locked_memory(Some(64 << 10));
        tree.write("proc/self/status", "CapEff:\t0000000000004000\n");
        tree.host().check_all(address()).unwrap();
        tree.write("proc/self/status", "CapEff:\t000001ffffffbfff\n");
    });
    assert_says(low, &["limit is 64 KiB", "3072 KiB", "ulimit -l"]);
}

#[test]
fn the_kernels_refusals_are_named() {
    let root = scratch();
    let tree = Tree::new(root.path());
    let diagnose = |error| function::diagnose(&tree.host(), address(), error);
    let busy = || VfioError::OpenGroup(io::Error::from_raw_os_error(libc::EBUSY), "17".into());
    for (process, name, node) in [(7, "qemu", "dev/vfio/1"), (8, "program", "dev/vfio/vfio")] {
        tree.write(&format!("proc/{process}/comm"), format!("{name}\n"));
        tree.link(&format!("proc/{process}/fd/3"), node);
    }
    let parts = ["in use by another agent, or by programs", "suspended"];
    assert_says(diagnose(busy()), &parts);
    tree.write(
        "proc/8/maps",
        "7f00-8f00 rw-s 00041000 00:0f 26 anon_inode:[vfio-device]\n",
    );
    assert_says(diagnose(busy()), &parts);
    tree.write("proc/8/status", "Name:\tprogram\nState:\tT (stopped)\n");
    assert_says(diagnose(busy()), &["in use by process 8 (program);"]);
    tree.write("proc/9/comm", "viaduct\n");
    tree.link("proc/9/fd/5", "dev/vfio/17");
    let cause = "0000:01:00.0 is in use by process 9 (viaduct)";
    assert_eq!(diagnose(busy()).cause(), cause);

    let forbidden = VfioError::ContainerSetIOMMU(vmm_sys_util::errno::Error::new(libc::EPERM));
    assert_says(diagnose(forbidden), &["does not remap interrupts"]);
}
