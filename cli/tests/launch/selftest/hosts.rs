//! `viaduct selftest` between two running cards.

use rustix::process::Signal;

use super::{junit, list, passed};
use crate::scratch::{Job, Scratch, VIADUCT};

/// Starts `viaduct sim`, with time-outs that outlast a busy machine, and gives a way to start a
/// side on one of its nodes.
fn cluster(scratch: &Scratch) -> (Job, impl Fn(usize, &str) -> Job) {
    let mut sim = scratch.viaduct(&["sim", "--time-scale", "5"]);
    let nics = [sim.line(), sim.line()];
    let side = move |node: usize, arguments: &str| {
        let (variable, nic) = nics[node].split_once('=').unwrap();
        let mut command = scratch.command(VIADUCT);
        command.env(variable, nic).arg("selftest");
        Job::start(command.args(arguments.split(' ')))
    };
    (sim, side)
}

#[test]
fn two_processes_run_the_quick_cases_whichever_starts_first() {
    let scratch = Scratch::new();
    let (_sim, side) = cluster(&scratch);
    let mut client = side(0, "--quick --peer node1");
    assert!(client.line().starts_with("seeking"));
    let server = side(1, "--quick --listen --junit results.xml");
    let names = list("--quick");
    for ended in [client.end(), server.end()] {
        assert_eq!(ended.code, Some(0), "{}{}", ended.output, ended.errors);
        assert_eq!(passed(&ended.output), names);
    }
    assert_eq!(junit(&scratch).0, [names.len(), 0, 0]);
}

#[test]
fn both_sides_refuse_to_run_different_selections() {
    let scratch = Scratch::new();
    let (_sim, side) = cluster(&scratch);
    let mut server = side(1, "notify --listen");
    assert_eq!(
        server.line(),
        "waiting for `viaduct selftest --peer 10.0.0.2`"
    );
    let client = side(0, "offered --peer 10.0.0.2");
    client.fails(1, "this side selects all cases with \"offered\" (3) and the other all cases with \"notify\" (3)");
    server.fails(
        1,
        "this side selects all cases with \"notify\" (3) and the other",
    );
    side(0, "--peer node7").fails(1, "cannot find \"node7\"");
}

#[test]
fn when_a_side_is_killed_its_case_fails_and_a_new_one_goes_on_from_the_next() {
    let scratch = Scratch::new();
    let (_sim, side) = cluster(&scratch);
    let server = side(1, "call/ --listen");
    let mut client = side(0, "call/ --peer node1");
    while !client.line().contains("] ok ") {}
    client.signal(Signal::KILL);
    let successor = side(0, "call/ --peer node1").end();
    assert!(successor.output.contains("the other side gave it up"));
    let ended = server.end();
    assert_eq!(
        ended.errors, "viaduct: 1 of 41 cases failed\n",
        "{}",
        ended.output
    );
    assert!(
        ended
            .output
            .contains("the connection to the other side broke")
    );
    assert!(ended.output.contains("to meet the other side again"));
}

#[test]
fn a_side_that_is_interrupted_leaves_whole_xml_whether_it_waits_or_runs() {
    let scratch = Scratch::new();
    let (_sim, side) = cluster(&scratch);
    let total = list("").len();
    let mut lonely = side(0, "--listen --junit results.xml");
    lonely.line();
    lonely.signal(Signal::TERM);
    lonely.fails(128 + 15, "stopped by SIGTERM");
    assert_eq!(junit(&scratch).0, [total, 0, total]);

    let _server = side(1, "--listen");
    let mut client = side(0, "--peer node1 --junit results.xml");
    while !client.line().contains("] ok ") {}
    client.signal(Signal::INT);
    client.fails(128 + 2, "stopped by SIGINT");
    let ([_, failures, errors], cases) = junit(&scratch);
    assert!(failures == 0 && errors > 0);
    assert_eq!(cases[0].1, None);
}
