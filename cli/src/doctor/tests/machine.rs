//! The plain checks.

use std::fs;

use viaduct_abi::registers::{BusStatus, PortStatus, identity};
use viaduct_driver::protocol::Links;
use viaduct_driver::vfio::Problem;
use viaduct_driver::vfio::tree::{Tree, folder};

use super::Patient;
use crate::doctor::{Access, RealAccess};

const OTHER: &str = "0000:02:00.0";

fn links() -> Links {
    Links {
        up: true,
        port: PortStatus {
            gbps: 10,
            ..PortStatus::default()
        },
        control: 0.into(),
        bus: BusStatus::from(0x0308_0308),
    }
}

fn with_agent() -> Patient {
    Patient {
        agent: Some(Ok(links())),
        ..Patient::new()
    }
}

#[test]
fn a_sound_machine_passes_and_its_agent_tells_of_the_links() {
    let patient = with_agent();
    // Its clients need no permission of their own.
    patient.tree.remove("dev/vfio/17");
    let visit = patient.visit();
    (visit.passes()).says(&["0000:01:00.0\n", "group 17", "Gen3 x8", "up at 10 Gb/s"]);
    assert_eq!(
        visit.checks("ok").join(", "),
        "device, IOMMU, interrupt remapping, group, binding, locked memory, agent, PCIe link, \
         Ethernet link"
    );
}

#[test]
fn each_fault_of_the_machine_is_named_with_its_mend_and_the_card_is_not_opened() {
    type Case = (fn(&Tree), &'static str, &'static [&'static str]);
    let cases: [Case; 8] = [
        (
            |tree| tree.write(&format!("{}/config", folder(Tree::CARD)), [0xFF; 64]),
            "device",
            &["all ones", "/sys/bus/pci/rescan"],
        ),
        (
            |tree| tree.remove(&format!("{}/iommu_group", folder(Tree::CARD))),
            "IOMMU",
            &["intel_iommu=on"],
        ),
        (
            |tree| tree.write("proc/interrupts", "  0:  33  IO-APIC  2-edge  timer\n"),
            "interrupt remapping",
            &["intremap"],
        ),
        (
            |tree| {
                tree.add_device(OTHER, [0x8086, 0x1572]);
                tree.join_group(OTHER, Tree::GROUP);
                tree.bind(OTHER, Some("i40e"));
            },
            "group",
            &["0000:02:00.0 (i40e)"],
        ),
        (
            |tree| tree.bind(Tree::CARD, Some("xdma")),
            "binding",
            &["bound to xdma", "driver/unbind"],
        ),
        (
            |tree| {
                tree.bind(Tree::CARD, None);
                tree.remove("dev/vfio/17");
            },
            "binding",
            &["no driver", "driver_override"],
        ),
        (
            |tree| tree.remove("dev/vfio/17"),
            "permissions",
            &["dev/vfio/17", "modprobe vfio-pci"],
        ),
        (
            |tree| tree.limit_locked_memory(Some(64 << 10)),
            "locked memory",
            &["64 KiB", "ulimit -l"],
        ),
    ];
    for (spoil, check, phrases) in cases {
        let patient = Patient::new();
        spoil(&patient.tree);
        patient.visit().fails(&[check]).says(phrases);
    }
}

#[test]
fn faults_that_do_not_depend_on_one_another_are_all_named_at_once() {
    let patient = Patient::new();
    (patient.tree).remove(&format!("{}/iommu_group", folder(Tree::CARD)));
    patient.tree.bind(Tree::CARD, Some("xdma\n"));
    patient.tree.limit_locked_memory(Some(0));
    let visit = patient.visit();
    (visit.fails(&["IOMMU", "binding", "locked memory"])).says(&["xdma\\n"]);
}

#[test]
fn what_is_unusual_but_works_is_told_and_passes() {
    let patient = with_agent();
    patient.tree.add_device(OTHER, [0x8086, 0x1901]);
    patient.tree.join_group(OTHER, Tree::GROUP);
    patient.tree.bind(OTHER, Some("pcieport"));
    patient.tree.limit_locked_memory(Some(8 << 20));
    (patient.tree).write("proc/interrupts", " 11:  9  GICv3  27 Level  arch_timer\n");
    let phrases = [
        "shared with 0000:02:00.0",
        "8192 KiB",
        "raise `memlock`",
        "not shown",
    ];
    patient.visit().passes().says(&phrases);

    (patient.tree).write("proc/interrupts", "  0:  33  IO-APIC  2-edge  timer\n");
    let parameter = "sys/module/vfio_iommu_type1/parameters/allow_unsafe_interrupts";
    patient.tree.write(parameter, "N\n");
    patient.visit().fails(&["interrupt remapping"]);
    patient.tree.write(parameter, "Y\n");
    patient.visit().passes().says(&["off, which"]);
}

#[test]
fn a_narrow_or_slow_bus_and_a_dead_link_fail_unless_they_are_accepted() {
    for (bus, found) in [(0x0308_0304, "Gen3 x4"), (0x0308_0208, "Gen2 x8")] {
        let mut links = links();
        (links.bus, links.up, links.port.remote_fault) = (bus.into(), false, true);
        let mut patient = Patient::new();
        patient.agent = Some(Ok(links));
        let phrases = [found, "built for Gen3 x8", "does not hear", "--no-cable"];
        (patient.visit().fails(&["PCIe link", "Ethernet link"])).says(&phrases);
        patient.options.leniency.slow_slot = true;
        patient.visit().fails(&["Ethernet link"]).says(&[found]);
        patient.options.leniency.no_cable = true;
        patient.visit().passes();
    }
}

#[test]
fn an_agent_that_refuses_this_user_or_stands_in_the_way_of_a_trial_is_named() {
    let mut patient = Patient::new();
    patient.agent = Some(Err("not for you; join its group"));
    (patient.visit().fails(&["agent"])).says(&["not for you\n", "To mend it: join its group"]);
    patient.agent = Some(Ok(links()));
    patient.options.card = true;
    // The manual names the unit without the PCI domain.
    let mend = "systemctl stop 'viaduct-agent@*01:00.0.service'";
    patient.visit().fails(&["agent"]).says(&[mend]);
}

#[test]
fn an_agent_at_an_unusual_socket_is_asked_for() {
    let (patient, card) = (Patient::new(), Tree::CARD.parse().unwrap());
    let problem = Problem::InUse(card, vec!["process 7 (viaduct)".into()]);
    patient.card.replace(Some(Err(problem)));
    (patient.visit().fails(&["agent"])).says(&["process 7", "--socket"]);

    let path = patient.folder.path().join("absent");
    let socket = Some(path.as_path());
    let error = RealAccess { socket }.ask_agent(card).unwrap_err();
    assert!(error.to_string().starts_with("no agent answers at"));
}

#[test]
fn a_bitstream_that_the_driver_refuses_is_named() {
    let patient = Patient::new();
    let problem = Problem::OtherVersion(Tree::CARD.parse().unwrap(), 99);
    patient.card.replace(Some(Err(problem)));
    patient.visit().fails(&["bitstream"]).says(&["version 99"]);
}

#[test]
fn every_card_is_checked_unless_one_is_named_and_only_one_is_tried() {
    let mut patient = with_agent();
    (patient.tree).add_device(OTHER, [identity::PCI_VENDOR, identity::PCI_DEVICE]);
    (patient.visit().fails(&["IOMMU", "binding"])).says(&["0000:01:00.0\n", "0000:02:00.0\n"]);

    patient.options.card = true;
    let error = patient.visit().outcome.unwrap_err().to_string();
    assert!(error.ends_with("--pci one of 0000:01:00.0, 0000:02:00.0"));

    patient.options.card = false;
    patient.options.pci = "01:00.0".parse().ok();
    patient.visit().passes();
    patient.options.pci = "03:00.0".parse().ok();
    (patient.visit().fails(&["device"])).says(&["no PCI device 0000:03:00.0"]);
}

/// Gives the card three more functions, in these IOMMU groups.
fn with_functions(groups: [u32; 3]) -> Patient {
    let patient = with_agent();
    for (function, group) in (1..).zip(groups) {
        let address = format!("0000:01:00.{function}");
        (patient.tree).add_device(&address, [identity::PCI_VENDOR, identity::PCI_DEVICE]);
        patient.tree.join_group(&address, group);
        patient.tree.bind(&address, Some("vfio-pci"));
    }
    patient
}

#[test]
fn four_functions_are_one_card_and_each_needs_a_real_group_of_its_own() {
    let mut patient = with_functions([18, 19, 20]);
    let visit = patient.visit();
    visit
        .passes()
        .says(&["each of its 4 functions has its own"]);
    assert_eq!(visit.printed.matches("0000:01:00.").count(), 1);
    patient.options.pci = "01:00.2".parse().ok();
    patient.visit().passes().says(&["group 19"]);

    let options = "ro quiet pcie_acs_override=downstream,multifunction\n";
    patient.tree.write("proc/cmdline", options);
    (patient.visit().fails(&["separation"])).says(&["boot without pcie_acs_override"]);
}

#[test]
fn functions_in_one_group_fail_an_adapter_and_are_a_note_for_function_0() {
    let mut patient = with_functions([18, 17, 20]);
    let phrases = ["not separate 0000:01:00.0, 0000:01:00.2:", "ACS"];
    let visit = patient.visit();
    assert_eq!(visit.passes().says(&phrases).checks("note"), ["separation"]);
    patient.options.pci = "01:00.2".parse().ok();
    patient.visit().fails(&["separation"]).says(&phrases);
}

#[test]
fn a_machine_with_no_card_is_told_to_load_one() {
    let patient = Patient::new();
    fs::remove_dir_all(patient.folder.path().join("sys")).unwrap();
    let error = patient.visit().outcome.unwrap_err().to_string();
    assert!(error.contains("1234:11e9") && error.contains("viaduct board flash"));
}
