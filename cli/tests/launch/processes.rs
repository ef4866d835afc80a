//! What the programs are given, and how they and the simulator end.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::{Signal, kill_process_group};

use crate::scratch::{Job, Scratch, VIADUCT, eventually};

/// Starts a child, and an orphan in a session of its own, and says so once they exist.
const FAMILY: &str = "sleep 999 & (setsid sleep 999 &); echo ready";

fn two_families(scratch: &Scratch) -> Job {
    let mut job = scratch.script("2", &format!("{FAMILY}; wait"));
    assert_eq!([job.line(), job.line()], ["ready"; 2]);
    job
}

fn sorted(output: &str) -> Vec<&str> {
    let mut lines: Vec<_> = output.lines().collect();
    lines.sort();
    lines
}

#[test]
fn each_copy_gets_its_rank_and_its_own_card() {
    let scratch = Scratch::new();
    let script = r#"test -S "$VIADUCT_NIC" && echo $VIADUCT_RANK $VIADUCT_SIZE ${VIADUCT_NIC##*/}"#;
    let output = scratch.script("3", script).succeeds();
    assert_eq!(sorted(&output), ["0 3 node0", "1 3 node1", "2 3 node2"]);
    scratch.assert_clean();
}

#[test]
fn arguments_pass_through_untouched() {
    let scratch = Scratch::new();
    let odd: [&[u8]; 7] = [b"--", b"-n", b"--help", b"", b"a b", b"$x '*", b"caf\xE9\n"];
    for separator in [&["--"][..], &[]] {
        let mut command = scratch.command(VIADUCT);
        command.args(["run", "-n", "1"]).args(separator);
        command.args(["sh", "-c", r#"printf '%s|' "$@" > seen"#, "sh"]);
        Job::start(command.args(odd.map(OsStr::from_bytes))).succeeds();
        let seen = fs::read(scratch.path("seen")).unwrap();
        assert_eq!(seen, b"--|-n|--help||a b|$x '*|caf\xE9\n|");
    }
}

#[test]
fn a_program_inherits_the_descriptors_and_signal_state_that_it_would_without_viaduct() {
    let scratch = Scratch::new();
    for program in [
        ["ls", "-1", "/proc/self/fd"],
        ["grep", "^Sig[BI]", "/proc/self/status"],
    ] {
        let alone = Job::start(scratch.command("env").args(program)).succeeds();
        let mut under = scratch.command("env");
        under.args([VIADUCT, "run", "-n", "1", "--"]).args(program);
        assert_eq!(Job::start(&mut under).succeeds(), alone);
    }
}

#[test]
fn only_rank_0_gets_the_input() {
    let scratch = Scratch::new();
    let mut job = scratch.script("2", r#"echo "$VIADUCT_RANK:$(cat)""#);
    assert_eq!(job.line(), "1:");
    job.type_in("hello");
    assert_eq!(job.succeeds(), "0:hello\n");
}

#[test]
fn rank_0_reads_a_terminal_whose_ctrl_c_stops_the_run() {
    let scratch = Scratch::new();
    let program = r#"[ $VIADUCT_RANK = 1 ] || { read -r line; echo "got $line"; }; sleep 999"#;
    let mut command = scratch.command("script");
    command.env("VIADUCT", VIADUCT).env("PROGRAM", program);
    let line = r#"exec "$VIADUCT" run -- sh -c "$PROGRAM""#;
    let mut job = Job::start(command.args(["--quiet", "--return", "-c", line, "/dev/null"]));
    job.type_in("hello\n");
    while job.line() != "got hello\r" {}
    job.type_in("\x03");
    assert!(job.line().contains("viaduct: stopped by SIGINT"));
    assert_eq!(job.end().code, Some(130));
    scratch.assert_clean();
}

#[test]
fn a_copy_that_fails_is_named_and_the_others_are_stopped() {
    for (end, code, message) in [
        ("exit 7", 7, "rank 0 exited with code 7"),
        ("kill -KILL $$", 137, "rank 0 was killed by SIGKILL"),
    ] {
        let scratch = Scratch::new();
        let script = format!("{FAMILY}; read -r line && {end}; wait");
        let mut job = scratch.script("3", &script);
        assert_eq!([job.line(), job.line(), job.line()], ["ready"; 3]);
        job.type_in("now\n");
        job.fails(code, message);
        scratch.assert_clean();
    }
    let scratch = Scratch::new();
    let job = scratch.script("3", "[ $VIADUCT_RANK != 2 ]");
    job.fails(1, "rank 2 exited with code 1");
}

#[test]
fn what_a_successful_program_leaves_running_is_stopped() {
    let scratch = Scratch::new();
    scratch.script("2", FAMILY).succeeds();
    scratch.assert_clean();
}

#[test]
fn a_request_to_stop_ends_everything() {
    for (signal, code, name) in [(Signal::INT, 130, "SIGINT"), (Signal::TERM, 143, "SIGTERM")] {
        for send in [rustix::process::kill_process, kill_process_group] {
            let scratch = Scratch::new();
            let job = two_families(&scratch);
            send(job.id(), signal).unwrap();
            job.fails(code, &format!("stopped by {name}"));
            scratch.assert_clean();
        }
    }
}

#[test]
fn a_hang_up_ends_the_run_unless_it_is_ignored() {
    for (disposition, code) in [("--default-signal=HUP", 129), ("--ignore-signal=HUP", 0)] {
        let scratch = Scratch::new();
        let mut command = scratch.command("env");
        command.args([disposition, VIADUCT, "run", "-n", "1"]);
        let mut job = Job::start(command.args(["sh", "-c", "echo ready; cat"]));
        assert_eq!(job.line(), "ready");
        job.signal(Signal::HUP);
        assert_eq!(job.end().code, Some(code));
        scratch.assert_clean();
    }
}

#[test]
fn a_program_is_asked_to_stop_and_then_killed() {
    let scratch = Scratch::new();
    let script = "trap 'echo asked' TERM; echo ready; while :; do sleep 999 & wait; done";
    let mut job = scratch.script("1", script);
    assert_eq!(job.line(), "ready");
    job.signal(Signal::TERM);
    assert_eq!(job.line(), "asked");
    job.fails(143, "stopped by SIGTERM");
    scratch.assert_clean();
}

#[test]
fn even_sigkill_leaves_nothing_behind() {
    for send in [rustix::process::kill_process, kill_process_group] {
        let scratch = Scratch::new();
        let job = two_families(&scratch);
        send(job.id(), Signal::KILL).unwrap();
        assert_eq!(job.end().code, None);
        eventually(|| scratch.leftovers().is_empty());
    }
}

#[test]
fn sim_keeps_its_sockets_private_sleeps_while_idle_and_ends_cleanly() {
    for signal in [Signal::INT, Signal::TERM] {
        let scratch = Scratch::new();
        let (sim, [nic, _]) = scratch.sim();
        let directory = fs::metadata(Path::new(&nic).parent().unwrap()).unwrap();
        assert_eq!(directory.permissions().mode() & 0o777, 0o700);

        // Asleep, and not woken between two looks.
        let mut before = Vec::new();
        eventually(|| {
            let status = format!("/proc/{}/status", sim.id().as_raw_nonzero());
            let status = fs::read_to_string(status).unwrap();
            let switches = status.lines().filter(|line| line.contains("ctxt_switches"));
            let switches: Vec<_> = switches.map(String::from).collect();
            std::mem::replace(&mut before, switches) == before && status.contains("S (sleeping)")
        });
        sim.signal(signal);
        assert_eq!(sim.succeeds(), "");
        scratch.assert_clean();
    }
}
