//! Real programs on the adapters of one card, and `viaduct link`.

use std::ffi::OsStr;
use std::fs;

use rustix::process::Signal;

use crate::examples::random_file;
use crate::scratch::{Job, Scratch, VIADUCT};

fn viaduct(scratch: &Scratch, nic: impl AsRef<OsStr>, line: &str) -> Job {
    let mut command = scratch.command(VIADUCT);
    Job::start(command.env("VIADUCT_NIC", nic).args(line.split(' ')))
}

/// Starts `viaduct sim`, and returns the first sockets that it prints.
fn sim<const LINES: usize>(scratch: &Scratch, options: &str) -> (Job, [String; LINES]) {
    let mut job = viaduct(scratch, "", &format!("sim --time-scale 10 {options}"));
    let sockets = [(); LINES].map(|()| job.line().split_once('=').unwrap().1.to_owned());
    (job, sockets)
}

fn stop(scratch: &Scratch, sim: Job) {
    sim.signal(Signal::TERM);
    sim.succeeds();
    scratch.assert_clean();
}

/// Copies a file from the node whose socket is `from` to the one at `to`, whose name is `peer`.
fn copy(scratch: &Scratch, from: &str, to: &str, peer: &str) {
    let bytes = random_file(scratch, "a", 20_000);
    let receiver = scratch.attach(to.as_ref(), "filecopy", &["--listen", "b"]);
    (scratch.attach(from.as_ref(), "filecopy", &["--peer", peer, "a"])).succeeds();
    receiver.succeeds();
    assert!(fs::read(scratch.path("b")).unwrap() == bytes);
    fs::remove_file(scratch.path("b")).unwrap();
}

#[test]
fn a_program_runs_unchanged_on_two_adapters_and_its_data_stays_off_the_cable() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    let bytes = random_file(&scratch, "a", 100_000);
    let line = "run --shared --time-scale 10 --pcap wire.pcap ./filecopy a b";
    viaduct(&scratch, "", line).succeeds();
    assert!(fs::read(scratch.path("b")).unwrap() == bytes);
    assert!(fs::metadata(scratch.path("wire.pcap")).unwrap().len() < 4000);
    scratch.assert_clean();
}

#[test]
fn two_adapters_of_one_card_pass_the_quick_self_test() {
    let scratch = Scratch::new();
    let report = viaduct(&scratch, "", "selftest --shared --quick").succeeds();
    assert!(report.contains(" passed, 0 failed"), "{report}");
}

/// Pulls the PCIe link of node0 under a program that waits there.
fn pull_the_pcie_link(options: &str, meanwhile: fn(&Scratch, &str, &str)) {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    scratch.build("cli/tests/launch/probe.c");
    let (sim, [first, second, third]) = sim(&scratch, options);
    let mut waiter = scratch.attach(first.as_ref(), "probe", &["sleep"]);
    assert_eq!(waiter.line(), "ready");
    viaduct(&scratch, &first, "link pcie down").succeeds();
    waiter.fails(0, "the card's agent has gone");
    viaduct(&scratch, &first, "info").fails(1, "its PCIe link is down; run `viaduct link");
    meanwhile(&scratch, &second, &third);
    viaduct(&scratch, &first, "link pcie up").succeeds();
    copy(&scratch, &first, &second, "node1");
    stop(&scratch, sim);
}

#[test]
fn programs_get_errors_while_their_pcie_link_is_down_and_new_ones_work_after() {
    pull_the_pcie_link("-n 3", |_, _, _| ());
}

#[test]
fn the_other_hosts_of_a_card_work_while_one_has_no_pcie_link() {
    let meanwhile = |scratch: &Scratch, from: &str, to: &str| copy(scratch, from, to, "node2");
    pull_the_pcie_link("-n 3 --shared", meanwhile);
}

#[test]
fn a_transfer_breaks_at_both_ends_without_its_cable_and_the_next_works() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    let (sim, [first, second]) = sim(&scratch, "-n 2");
    let receiver = scratch.attach(second.as_ref(), "filecopy", &["--listen", "sink"]);
    let arguments = ["--peer", "node1", "/dev/zero"];
    let sender = scratch.attach(first.as_ref(), "filecopy", &arguments);
    crate::scratch::eventually(|| fs::metadata(scratch.path("sink")).is_ok_and(|it| it.len() > 0));
    viaduct(&scratch, &first, "link ethernet down").succeeds();
    for end in [sender, receiver] {
        end.fails(1, "the connection has broken");
    }
    viaduct(&scratch, &first, "link ethernet up").succeeds();
    copy(&scratch, &first, &second, "node1");
    stop(&scratch, sim);
}

#[test]
fn link_needs_a_node_of_a_running_simulation() {
    let scratch = Scratch::new();
    let (sim, [node]) = sim(&scratch, "-n 1");
    let stranger = node.replace("node0", "other");
    fs::write(&stranger, "").unwrap();
    for (nic, line, code, complaint) in [
        ("", "link pcie up", 1, "VIADUCT_NIC is not set"),
        ("missing", "link pcie up", 1, "no node of a running"),
        ("tmp", "link pcie up", 1, "no node of a running"),
        (&stranger, "link pcie up", 1, "has no such node"),
        (&node, "link ethernet stalled", 2, "down, up"),
    ] {
        viaduct(&scratch, nic, line).fails(code, complaint);
    }
    stop(&scratch, sim);
}

#[test]
fn a_cards_folder_keeps_what_management_has_changed_for_the_next_run() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    let file = "nodes = 2\n[[card]]\nname = 'blade'\nprofiles = 'kept'\n\
                [[node]]\ncard = 'blade'\nminimum = '20%'\n";
    fs::write(scratch.path("lab.toml"), file).unwrap();
    for is_first in [true, false] {
        let (sim, [tenant, outsider, manager]) = sim(&scratch, "--cluster lab.toml");
        assert!(manager.ends_with("/blade"), "{manager}");
        let spare = format!("{manager}-2");
        if is_first {
            viaduct(&scratch, &spare, "info").fails(1, "its adapter does not exist");
            viaduct(&scratch, &manager, "adapter create late").succeeds();
            viaduct(&scratch, &manager, "adapter set node0 --cap 55%").succeeds();
        }
        copy(&scratch, &spare, &tenant, "node0");
        copy(&scratch, &outsider, &spare, "blade-2");
        stop(&scratch, sim);
        let profile = fs::read_to_string(scratch.path("kept/1.toml")).unwrap();
        assert!(
            profile.contains("minimum = \"20%\"\ncap = \"55%\""),
            "{profile}"
        );
    }
    let late = fs::read(scratch.path("kept/2.toml")).unwrap();
    let crowded = format!("{file}[[node]]\ncard = 'blade'");
    fs::write(scratch.path("crowded.toml"), crowded).unwrap();
    viaduct(&scratch, "", "sim --cluster crowded.toml").fails(1, "node1 would replace the profile");
    assert_eq!(fs::read(scratch.path("kept/2.toml")).unwrap(), late);

    fs::write(scratch.path("kept/2.toml"), "name = 'late'").unwrap();
    viaduct(&scratch, "", "sim --cluster lab.toml").fails(1, "2.toml");
}
