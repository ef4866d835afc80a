//! Processes that attach to a simulator, and what happens when either side goes.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;

use rustix::process::Signal;

use crate::scratch::{Scratch, eventually};

const PROBE: &str = "cli/tests/launch/probe.c";

/// Runs a scenario of `probe.c`, which makes its own checks.
fn probe(scratch: &Scratch, options: &[&str], scenario: &str) -> String {
    scratch.build(PROBE);
    let arguments = [&["run", "-n", "1"], options, &["--", "./probe", scenario]].concat();
    let ended = scratch.viaduct(&arguments).end();
    assert_eq!(ended.code, Some(0), "{ended:?}");
    ended.output
}

#[test]
fn registration_recognises_read_only_and_unmapped_memory() {
    probe(&Scratch::new(), &[], "register");
}

#[test]
fn each_write_to_unmapped_memory_is_logged_and_the_first_gets_a_warning() {
    let scratch = Scratch::new();
    scratch.build(PROBE);
    let arguments = ["run", "-n", "1", "--log", "run.log", "./probe", "unmap"];
    let ended = scratch.viaduct(&arguments).end();
    assert_eq!(ended.code, Some(0), "{ended:?}");
    let warning = format!("a card's write to {} is lost", ended.output.trim());
    assert_eq!(ended.errors.lines().count(), 1, "{ended:?}");
    assert!(ended.errors.contains(&warning), "{ended:?}");
    assert!(ended.errors.contains("VipDeregisterMem"), "{ended:?}");

    let log = fs::read_to_string(scratch.path("run.log")).unwrap();
    let lost = log.lines().filter(|it| it.contains("node0 write-lost "));
    let lengths: Vec<_> = lost.filter_map(|it| it.rsplit(' ').next()).collect();
    assert_eq!(lengths, ["bytes=40", "bytes=41"]);
}

#[test]
fn a_child_inherits_no_descriptor_and_cannot_harm_its_parent() {
    probe(&Scratch::new(), &[], "fork");
}

#[test]
fn the_library_takes_none_of_the_programs_signals() {
    probe(&Scratch::new(), &[], "signal");
}

#[test]
fn a_time_out_is_stretched_by_the_time_scale() {
    let waited = probe(&Scratch::new(), &["--time-scale", "50"], "wait-10-ms");
    assert!(waited.trim().parse::<u32>().unwrap() >= 500, "{waited} ms");
}

#[test]
fn the_agents_timers_run_out_in_an_idle_cluster() {
    let scratch = Scratch::new();
    scratch.build("examples/pingpong.c");
    let (_sim, [nic, _]) = scratch.sim();
    // The simulated network has no such node.
    let job = scratch.attach(&nic, "pingpong", &["--peer", "10.0.0.99"]);
    job.fails(1, "does not answer");
}

#[test]
fn a_temporary_directory_too_long_for_a_socket_address_works() {
    let name = [b"caf\xE9 ".as_slice(), &[b'x'; 200]].concat();
    let scratch = Scratch::with_temporary(OsStr::from_bytes(&name));
    probe(&scratch, &[], "fork");
    scratch.assert_clean();
}

#[test]
fn all_that_a_killed_process_held_is_free_again() {
    let scratch = Scratch::new();
    scratch.build(PROBE);
    let (_sim, [nic]) = scratch.sim();
    for _ in 0..3 {
        eventually(|| {
            let mut job = scratch.attach(&nic, "probe", &["hoard"]);
            let handles = job.line();
            job.signal(Signal::KILL);
            job.end();
            // The card has 64 doorbell pages, and the agent takes one.
            handles == "63"
        });
    }
}

#[test]
fn either_end_can_be_killed_in_mid_transfer() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    let (sim, [first, second]) = scratch.sim();
    for victim in 0..2 {
        let mut receiver = scratch.attach(&second, "filecopy", &["--listen", "/dev/stdout"]);
        let sender = scratch.attach(&first, "filecopy", &["--peer", "node1", "/dev/zero"]);
        // The first piece has arrived. The second is under way once the simulator is running again.
        receiver.output.read_exact(&mut vec![0; 256 << 10]).unwrap();
        let status = format!("/proc/{}/status", sim.id().as_raw_nonzero());
        eventually(|| {
            let running = fs::read_to_string(&status).unwrap().contains("R (running)");
            running || rustix::io::ioctl_fionread(receiver.output.get_ref()).unwrap() > 0
        });
        let mut ends = vec![receiver, sender];
        let victim = ends.remove(victim);
        victim.signal(Signal::KILL);
        assert_eq!(victim.end().code, None);
        ends.remove(0).fails(1, "the connection has broken");
    }

    fs::write(scratch.path("a"), "still alive").unwrap();
    let receiver = scratch.attach(&second, "filecopy", &["--listen", "/dev/stdout"]);
    let sender = scratch.attach(&first, "filecopy", &["--peer", "node1", "a"]);
    sender.succeeds();
    assert_eq!(receiver.succeeds(), "still alive");
    sim.signal(Signal::TERM);
    sim.succeeds();
    scratch.assert_clean();
}

#[test]
fn every_kind_of_call_that_is_blocked_returns_when_the_simulator_dies() {
    let scratch = Scratch::new();
    scratch.build("cli/tests/launch/blocked.c");
    let (sim, [nic]) = scratch.sim();
    let mut job = scratch.attach(&nic, "blocked", &[]);
    assert_eq!(job.line(), "ready");
    sim.signal(Signal::STOP);
    let status = format!("/proc/{}/status", sim.id().as_raw_nonzero());
    eventually(|| fs::read_to_string(&status).unwrap().contains("T (stopped)"));
    job.type_in("\n");
    assert_eq!(job.line(), "blocked");
    sim.signal(Signal::KILL);
    let ended = job.end();
    assert_eq!((ended.code, &*ended.output), (Some(0), ""), "{ended:?}");
}

#[test]
fn blocked_calls_fail_when_the_simulator_dies() {
    let scratch = Scratch::new();
    scratch.build(PROBE);
    let (sim, [nic]) = scratch.sim();
    let mut jobs = ["listen", "sleep", "spin"].map(|how| scratch.attach(&nic, "probe", &[how]));
    for job in &mut jobs {
        assert_eq!(job.line(), "ready");
    }
    sim.signal(Signal::KILL);
    sim.end();
    for job in jobs {
        job.fails(0, "vipl: the card's agent has gone");
    }
    eventually(|| scratch.leftovers().is_empty());

    let late = scratch.attach(&nic, "probe", &["listen"]).end();
    assert!(late.errors.contains("start `viaduct sim"), "{late:?}");
}
