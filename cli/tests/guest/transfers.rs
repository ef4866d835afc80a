//! What a user does with a card that works.

use std::fs;

use crate::guest::as_user;
use crate::rig::{Rig, in_checkout};
use crate::scratch::{Job, VIADUCT};

const PASSED: &str = "test-hw: all passed";
/// The exit code of a process that SIGSYS has killed.
const FORBIDDEN_CALL: i32 = 128 + libc::SIGSYS;

pub fn the_kernel_finds_the_identity_and_the_link_of_the_board(rig: &mut Rig) {
    let names = "vendor device class current_link_speed current_link_width reset_method";
    let read = format!("(cd /sys/bus/pci/devices/$PCI && cat {names})");
    let expected = ["0x1234\n0x11e9\n0x020000\n8.0 GT/s PCIe\n16\nflr"];
    rig.guest.run(&read).ends_with(0, &expected);
}

pub fn the_doctor_passes_the_host_and_the_card(rig: &mut Rig) {
    rig.guest.run("viaduct doctor").succeeds();
    let steps = ["scratch", "DMA write", "DMA read", "MSI-X", "MAC loopback"];
    rig.guest.run("viaduct doctor --card").ends_with(0, &steps);
    rig.start_agent();
    rig.user("viaduct doctor");
}

/// Here the script has the card to itself, and starts the agent, as it does for `make test-hw`.
pub fn test_hw_passes_alone(rig: &mut Rig) {
    let lend = "chown user /dev/vfio/[0-9]* && chmod a+rw /dev/vfio/vfio";
    rig.guest.run(lend).succeeds();
    let outcome = rig.guest.run(&as_user("env QUICK=1 test-hw"));
    outcome.ends_with(0, &["viaduct doctor", "--loopback=mac", PASSED]);
    rig.guest.run("chown root /dev/vfio/*").succeeds();
}

pub fn test_hw_passes_against_a_second_card(rig: &mut Rig) {
    rig.start_agent();
    let script = in_checkout("ci/test-hw.sh");
    let peer = rig.on_peer("env", &["QUICK=1", "LISTEN=1", script.to_str().unwrap()]);
    let outcome = rig
        .guest
        .run(&as_user("env QUICK=1 PCI= PEER=node1 test-hw"));
    outcome.ends_with(0, &[PASSED]);
    let peer = peer.end();
    assert!(peer.output.contains(PASSED), "{peer:?}");
    let (agent, clients) = rig.interrupts();
    assert!(agent > 0 && clients > 0, "{agent} {clients}");
}

pub fn the_whole_self_test_passes(rig: &mut Rig) {
    rig.start_agent();
    let cases = rig.user("viaduct selftest --list").lines().count();
    let peer = rig.on_peer(VIADUCT, &["selftest", "--listen"]);
    // A task's output is a file, so it has no progress bar.
    let own = rig.guest.start(&as_user("viaduct selftest --peer node1"));
    let report = rig.guest.join(own).succeeds();
    let summary = report.lines().last().unwrap();
    println!("{summary}");
    assert_eq!(summary, format!("{cases} passed, 0 failed"));
    assert_eq!(peer.end().code, Some(0));
}

/// Copies a file from node1 to the guest and back, which compares it too.
pub fn copy_there_and_back(rig: &mut Rig, length: usize) {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    fs::write(rig.scratch.path("original"), &bytes).unwrap();
    let receiver = rig.guest.start(&as_user("filecopy --listen there"));
    (rig.on_peer("./filecopy", &["--peer", "node0", "original"])).succeeds();
    rig.guest.join(receiver).succeeds();

    let receiver = rig.on_peer("./filecopy", &["--listen", "back"]);
    rig.user("filecopy --peer node1 there");
    receiver.succeeds();
    assert!(fs::read(rig.scratch.path("back")).unwrap() == bytes);
}

pub fn the_examples_run_alone_and_against_a_second_card_with_interrupts(rig: &mut Rig) {
    rig.start_agent();
    let peer = rig.on_peer("./pingpong", &["--listen"]);
    assert!(
        rig.user("pingpong --peer node1")
            .contains("100 round trips")
    );
    peer.succeeds();

    // filecopy sleeps for each completion, so only its own vector can have woken it.
    let (_, before) = rig.interrupts();
    copy_there_and_back(rig, 300_000);
    let (_, after) = rig.interrupts();
    assert!(after > before, "{before} {after}");

    for (server, client) in [
        ("pingpong --listen", "pingpong --peer node0"),
        ("filecopy --listen copy", "filecopy --peer node0 there"),
    ] {
        let server = rig.guest.start(&as_user(server));
        rig.user(client);
        rig.guest.join(server).succeeds();
    }
    rig.user("cmp there copy");
    rig.await_reclaimed();
}

pub fn posting_and_polling_make_no_system_call(rig: &mut Rig) {
    rig.start_agent();
    rig.user("client poll");

    // The check can fail: sleeping is a system call, and so is a doorbell of the simulator.
    let sleeper = rig.guest.run(&as_user("client sleep"));
    sleeper.ends_with(FORBIDDEN_CALL, &[]);
    let mut simulated = rig.scratch.command(VIADUCT);
    let simulated = Job::start(simulated.args(["run", "-n", "1", "./client", "poll"]));
    simulated.fails(FORBIDDEN_CALL, "rank 0 was killed");
}
