//! `viaduct selftest` on a simulated pair.

mod as02mc04;
mod coverage;
mod hosts;

use std::fs;
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};

use roxmltree::Document;
use rustix::process::Signal;

use crate::scratch::{Job, Scratch, VIADUCT};

fn selftest(scratch: &Scratch, arguments: &str) -> Job {
    let words = ["selftest"].into_iter().chain(arguments.split_whitespace());
    scratch.viaduct(&Vec::from_iter(words))
}

fn list(arguments: &str) -> Vec<String> {
    let output = selftest(&Scratch::new(), &format!("--list {arguments}")).succeeds();
    output.lines().map(str::to_owned).collect()
}

/// The names in the lines of cases that passed.
fn passed(output: &str) -> Vec<&str> {
    let rests = output.lines().filter_map(|line| line.split_once("] ok "));
    rests
        .filter_map(|(_, rest)| rest.split_whitespace().next())
        .collect()
}

/// The totals of tests, failures and errors, and each case's name with the kind of its complaint.
fn junit(scratch: &Scratch) -> ([usize; 3], Vec<(String, Option<String>)>) {
    let text = fs::read_to_string(scratch.path("results.xml")).unwrap();
    let document = Document::parse(&text).unwrap();
    let suite = document.root_element().first_element_child().unwrap();
    assert!(suite.has_tag_name("testsuite"));
    let total = |name| suite.attribute(name).unwrap().parse().unwrap();
    let cases = suite.children().filter(|it| it.has_tag_name("testcase"));
    let cases = cases.map(|case| {
        let kind = case
            .first_element_child()
            .map(|it| it.tag_name().name().to_owned());
        (case.attribute("name").unwrap().to_owned(), kind)
    });
    (["tests", "failures", "errors"].map(total), cases.collect())
}

#[test]
fn every_case_passes_at_its_first_attempt_and_is_in_the_xml() {
    let (scratch, names) = (Scratch::new(), list(""));
    let ended = selftest(&scratch, "--junit results.xml").end();
    assert_eq!(ended.code, Some(0), "{}", ended.output);
    assert_eq!(passed(&ended.output), names);
    assert!(!ended.output.contains("attempt"), "{}", ended.output);
    assert!(
        ended
            .output
            .contains(&format!("\n{} passed, 0 failed;", names.len()))
    );
    let (totals, cases) = junit(&scratch);
    assert_eq!(totals, [names.len(), 0, 0]);
    assert_eq!(
        cases,
        Vec::from_iter(names.into_iter().map(|name| (name, None)))
    );
    scratch.assert_clean();
}

#[test]
fn every_case_holds_on_a_faulty_link() {
    let scratch = Scratch::new();
    let faults = "--loss 5% --corrupt 5% --duplicate 5% --reorder 5%";
    let ended = selftest(&scratch, faults).end();
    assert_eq!(ended.code, Some(0), "{}", ended.output);
    // Unreliable messages were really lost, and no other case was tried twice.
    let repeated = Vec::from_iter(
        ended
            .output
            .lines()
            .filter(|line| line.contains("(attempt")),
    );
    assert!(!repeated.is_empty());
    assert!(repeated.iter().all(|line| line.contains("/unreliable ")));
}

#[test]
fn the_quick_cases_take_about_a_million_cycles_even_with_hostile_hosts_and_small_packets() {
    let output = selftest(&Scratch::new(), "--quick --hostile --mtu 256").succeeds();
    assert_eq!(passed(&output), list("--quick"));
    let cycles = output.split_whitespace().nth_back(1).unwrap();
    assert!(cycles.parse::<u64>().unwrap() < 1_500_000, "{cycles}");
}

#[test]
fn on_a_link_that_loses_everything_no_case_passes() {
    let scratch = Scratch::new();
    let job = selftest(&scratch, "offered --loss 100% --junit results.xml");
    job.fails(1, "cannot connect to \"10.0.0.2\"");
    let (totals, cases) = junit(&scratch);
    assert_eq!(totals, [3, 0, 3]);
    assert!(
        cases
            .iter()
            .all(|(_, kind)| kind.as_deref() == Some("error"))
    );
}

#[test]
fn loopback_plugs_are_refused_before_the_xml_is_made() {
    let scratch = Scratch::new();
    selftest(&scratch, "--plug --junit results.xml").fails(1, "leave out --plug");
    assert!(!scratch.path("results.xml").exists());
}

#[test]
fn a_case_that_fails_says_why_and_how_to_replay_it_and_the_rest_still_run() {
    let scratch = Scratch::new();
    // Each of these cases writes a hosts file there.
    fs::remove_dir(&scratch.temporary).unwrap();
    let mut command = scratch.command(VIADUCT);
    let arguments = [
        "selftest",
        "call/VipNS",
        "--seed",
        "7",
        "--junit",
        "results.xml",
    ];
    let ended = Job::start(command.args(arguments)).end();
    assert_eq!(ended.code, Some(1));
    assert_eq!(ended.errors, "viaduct: 4 of 4 cases failed\n");
    let lines = Vec::from_iter(ended.output.lines());
    assert_eq!(lines[0], "[1/4] FAILED call/VipNSInit");
    assert!(
        lines[1].starts_with("    client: a hosts file in TMPDIR: expected to write it, found ")
    );
    assert!(lines[3].contains("`viaduct selftest call/VipNSInit --seed 7 --log FILE`"));
    let (totals, cases) = junit(&scratch);
    assert_eq!(totals, [4, 4, 0]);
    assert!(
        cases
            .iter()
            .all(|(_, kind)| kind.as_deref() == Some("failure"))
    );
}

#[test]
fn a_filter_takes_one_name_or_part_of_many_and_must_match() {
    let notify = [
        "call/VipSendNotify",
        "call/VipRecvNotify",
        "call/VipCQNotify",
    ];
    assert_eq!(list("NOTIFY"), notify);
    assert_eq!(list("call/VipCQWait"), ["call/VipCQWait"]);
    let scratch = Scratch::new();
    assert_eq!(passed(&selftest(&scratch, "notify").succeeds()), notify);
    selftest(&scratch, "nonesuch").fails(1, "no case has \"nonesuch\" in its name; see");
    selftest(&scratch, "long-message --quick").fails(1, "leave out --quick");
}

#[test]
fn a_bad_command_line_is_refused_before_the_run_and_wipes_no_file() {
    let scratch = Scratch::new();
    let ended = selftest(&scratch, "--junit absent/results.xml").end();
    assert_eq!((ended.code, ended.output.as_str()), (Some(1), ""));
    assert!(ended.errors.contains("cannot write \"absent/results.xml\""));

    fs::write(scratch.path("kept"), "old").unwrap();
    for (arguments, code, text) in [
        ("nonesuch", 1, "no case"),
        ("--mtu 1500", 1, "MTU"),
        ("--log ./kept", 1, "named for two outputs"),
        ("--listen", 1, "VIADUCT_NIC is not set"),
        ("--peer node1", 1, "a value that `viaduct sim` prints"),
        ("--listen --peer node1", 2, "cannot be used with"),
        ("--peer node1 --loss 1%", 2, "cannot be used with"),
    ] {
        selftest(&scratch, &format!("--junit kept {arguments}")).fails(code, text);
        assert_eq!(fs::read_to_string(scratch.path("kept")).unwrap(), "old");
    }
}

#[test]
fn an_interrupted_run_ends_and_leaves_whole_xml() {
    let scratch = Scratch::new();
    let mut job = selftest(&scratch, "--junit results.xml");
    job.line();
    job.signal(Signal::INT);
    job.fails(130, "stopped by");
    let ([_, failures, errors], cases) = junit(&scratch);
    assert!(failures == 0 && errors > 0);
    assert_eq!(cases[0].1, None);
}

/// A new pseudo-terminal: the end that shows what is written, and the end for a program.
fn terminal() -> (fs::File, fs::File) {
    let screen = fs::File::options()
        .read(true)
        .write(true)
        .open("/dev/ptmx")
        .unwrap();
    let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: neither call takes a pointer, and nothing else owns the new descriptor.
    let terminal = unsafe {
        assert_eq!(libc::unlockpt(screen.as_raw_fd()), 0);
        let peer = libc::ioctl(screen.as_raw_fd(), libc::TIOCGPTPEER, flags);
        assert!(peer >= 0);
        fs::File::from_raw_fd(peer)
    };
    (screen, terminal)
}

#[test]
fn a_terminal_gets_a_bar_in_place_of_the_lines() {
    let (mut screen, terminal) = terminal();
    let scratch = Scratch::new();
    let mut command = scratch.command(VIADUCT);
    command.args(["selftest", "notify"]).env("TERM", "xterm");
    command.stdout(terminal);
    let mut child = command.spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // The end of a terminal's output is an error.
    let _ = screen.read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    let shown = String::from_utf8(shown).unwrap();
    assert!(shown.contains("] 0/3 call/VipSendNotify"), "{shown:?}");
    assert!(shown.contains("3 passed, 0 failed") && !shown.contains(" ok "));
}
