//! The library under real threads. `threads.c` makes its own checks.

use std::fs;

use crate::scratch::{Job, Scratch, eventually};

const SOURCE: &str = "cli/tests/launch/threads.c";

fn scenario(name: &str) {
    let scratch = Scratch::new();
    scratch.build(SOURCE);
    let ended = scratch
        .viaduct(&["run", "-n", "1", "--", "./threads", name])
        .end();
    assert_eq!(ended.code, Some(0), "{ended:?}");
}

#[test]
fn many_threads_share_a_vi_a_cq_and_a_nic() {
    scenario("crowd");
}

#[test]
fn neither_a_wait_nor_a_handler_loses_a_wake_up() {
    scenario("ping-pong");
}

#[test]
fn a_close_by_a_thread_or_a_handler_ends_the_calls_of_the_others() {
    scenario("closing");
}

#[test]
fn the_provider_thread_takes_no_signal_and_a_child_does_without_it() {
    scenario("signal");
}

#[test]
fn descriptors_that_are_unmapped_while_posted_crash_neither_program_nor_simulator() {
    scenario("unmapped");
}

#[test]
fn the_default_handler_logs_and_a_flush_needs_no_call() {
    let scratch = Scratch::new();
    scratch.build(SOURCE);
    let (_sim, [nic]) = scratch.sim();
    let mut shell = scratch.command("sh");
    shell.args(["-c", "./threads unhandled 2>log"]);
    let job = Job::start(shell.env("VIADUCT_NIC", nic));
    let log = || fs::read_to_string(scratch.path("log")).unwrap_or_default();
    eventually(|| log().lines().count() >= 3);
    job.succeeds();
    let log = log();
    let counts = ["vipl: VI ", "found no receive", "connection is lost"]
        .map(|text| log.matches(text).count());
    assert_eq!(counts, [3, 1, 2], "{log}");
}
