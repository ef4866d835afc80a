//! What a user does to test running cards: `bench` and `selftest` on them, and `ci/test-hw.sh`.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::scratch::{Job, Scratch, VIADUCT};

/// A simulator that is left running, with time-outs that outlast a busy machine.
struct Cards<'a> {
    scratch: &'a Scratch,
    sim: Job,
    nics: Vec<String>,
}

impl<'a> Cards<'a> {
    fn start(scratch: &'a Scratch, nodes: usize, options: &[&str]) -> Self {
        let count = nodes.to_string();
        let common = ["sim", "--time-scale", "20", "--link-stats", "-n", &count];
        let mut sim = scratch.viaduct(&[&common, options].concat());
        let nics = (0..nodes).map(|_| sim.line().replace("VIADUCT_NIC=", ""));
        let nics = nics.collect();
        Self { scratch, sim, nics }
    }

    fn viaduct(&self, node: usize, arguments: &str) -> Job {
        let mut command = self.scratch.command(VIADUCT);
        command.env("VIADUCT_NIC", &self.nics[node]);
        Job::start(command.args(arguments.split(' ')))
    }

    fn test_hw(&self, node: usize, variables: &[(&str, &str)]) -> Job {
        let mut command = test_hw(self.scratch);
        command.env("VIADUCT_NIC", &self.nics[node]);
        Job::start(command.envs(variables.iter().copied()))
    }

    /// Stops the simulator, and gives the number of frames that reached its network.
    fn frames(self) -> u64 {
        self.sim.signal(rustix::process::Signal::TERM);
        let errors = self.sim.end().errors;
        let mut counters = errors.split_whitespace();
        let count = counters.find_map(|counter| counter.strip_prefix("frames="));
        count.expect(&errors).parse().unwrap()
    }
}

fn test_hw(scratch: &Scratch) -> Command {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../ci/test-hw.sh");
    let mut path = Path::new(VIADUCT).parent().unwrap().as_os_str().to_owned();
    path.push(":");
    path.push(std::env::var_os("PATH").unwrap());
    let mut command = scratch.command(script);
    command.env("PATH", path).env("VIADUCT_NIC", "");
    command
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn a_benchmark_between_two_running_cards_gives_wall_clock_figures_on_the_client() {
    let scratch = Scratch::new();
    let cards = Cards::start(&scratch, 2, &[]);
    let client = cards.viaduct(0, "bench latency --size 100 --peer node1 --json");
    let server = cards.viaduct(1, "bench latency --size 100 --listen");
    let report = json(&client.succeeds());
    let model = r#"{"clock": "wall", "address": "10.0.0.1", "peer": "node1", "loopback": null,
                    "mtu": 4096}"#;
    assert_eq!(report["model"], json(model));
    assert_eq!(report["results"][0]["size"], 100);
    let said = server.succeeds();
    assert!(said.contains("`viaduct bench latency --peer 10.0.0.2`"));
    assert!(cards.frames() >= 2 * 50);
}

#[test]
fn every_benchmark_of_two_hosts_runs_on_running_cards_in_whole_rounds() {
    let scratch = Scratch::new();
    let cards = Cards::start(&scratch, 2, &[]);
    for (benchmark, column) in [
        ("transactions", "p99_ns"),
        ("latency --op read", "p99_ns"),
        ("bandwidth --op send --both-ways", "elapsed_ns"),
        ("rate --op read --stalls", "doorbells_per_message"),
        ("loss", "resends"),
    ] {
        let command = format!("bench {benchmark} --size 100 --messages 3 --offset 1,3");
        let server = cards.viaduct(1, &format!("{command} --listen"));
        let client = cards.viaduct(0, &format!("{command} --peer node1 --json"));
        let row = &json(&client.succeeds())["results"][0];
        assert!(row[column].is_number(), "{row}");
        let busy = row["stalls"][0]["busy_cycles"].as_u64();
        assert_eq!(busy > Some(0), benchmark.ends_with("--stalls"), "{row}");
        assert_eq!(row["messages"].as_u64().unwrap() % 3, 0, "{row}");
        server.succeeds();
    }
}

#[test]
fn the_benchmarks_of_scale_run_between_running_cards_and_on_one_alone() {
    let scratch = Scratch::new();
    let cards = Cards::start(&scratch, 2, &[]);
    let check = |client: Job, name: &str| {
        let row = &json(&client.succeeds())["results"][0];
        assert!(row["name"] == name && row["includes_cpu"] == false, "{row}");
    };
    for (command, name) in [
        ("bench connect --vis 10", "open"),
        ("bench scale --vis 10 --messages 20", "rate"),
        ("bench overlap --size 100 --messages 1", "hidden"),
    ] {
        let server = cards.viaduct(1, &format!("{command} --listen"));
        check(
            cards.viaduct(0, &format!("{command} --peer node1 --json")),
            name,
        );
        server.succeeds();
    }
    for (command, name) in [
        ("bench connect --vis 10", "open"),
        ("bench register --size 100 --messages 1", "register"),
    ] {
        check(
            cards.viaduct(0, &format!("{command} --loopback mac --json")),
            name,
        );
    }
}

#[test]
fn both_hosts_refuse_to_run_different_benchmarks() {
    let scratch = Scratch::new();
    let cards = Cards::start(&scratch, 2, &[]);
    for other in [
        "rate --size 8",
        "latency --size 9",
        "latency --size 8 --op read",
    ] {
        let server = cards.viaduct(1, "bench latency --size 8 --listen");
        let client = cards.viaduct(0, &format!("bench {other} --peer node1"));
        for side in [client, server] {
            side.fails(1, "give both the same benchmark and options");
        }
    }
    let stranger = cards.viaduct(0, "bench rate --peer node7");
    stranger.fails(1, "cannot find \"node7\"");
}

/// `make test-hw` starts each host's agent itself, so one may be much later than the other.
#[test]
fn a_host_that_has_no_agent_yet_is_waited_for() {
    let scratch = Scratch::new();
    let (_sim, [nic]) = scratch.sim();
    let mut command = scratch.command("sh");
    let script = r#"exec "$0" selftest --peer 10.0.0.9 2>&1"#;
    command.env("VIADUCT_NIC", nic);
    let mut client = Job::start(command.args(["-c", script, VIADUCT]));
    let news = "waiting up to 120s for the agent of \"10.0.0.9\"";
    assert_eq!(client.line(), news);
    client.signal(rustix::process::Signal::TERM);
    client.end();
}

#[test]
fn options_that_make_no_sense_on_running_cards_are_refused() {
    let scratch = Scratch::new();
    for (arguments, code, text) in [
        ("bench incast --listen", 1, "cannot run on a card"),
        ("bench rate --listen --json", 2, "cannot be used with"),
        ("bench rate --peer a --loss 1%", 2, "cannot be used with"),
        ("selftest --listen --loopback mac", 2, "cannot be used with"),
        ("selftest --loopback wire", 2, "mac, cage"),
    ] {
        let arguments = Vec::from_iter(arguments.split(' '));
        scratch.viaduct(&arguments).fails(code, text);
    }
}

#[test]
fn one_card_passes_all_the_checks_through_its_mac_and_sends_nothing() {
    let scratch = Scratch::new();
    let cards = Cards::start(&scratch, 2, &[]);
    let said = cards.test_hw(0, &[("QUICK", "1")]).succeeds();
    assert_eq!(said.matches("mac loopback").count(), 3, "{said}");
    assert!(said.contains("Gen3 x16") && said.contains("up at 100 Gb/s with RS-FEC"));
    assert!(said.ends_with("test-hw: all passed\n"));
    assert_eq!(cards.frames(), 0);
}

#[test]
fn a_cage_loopback_sends_every_frame_out_and_ends_with_its_command() {
    let scratch = Scratch::new();
    let cards = Cards::start(&scratch, 1, &["--plug"]);
    cards
        .viaduct(0, "bench latency --size 8 --loopback cage")
        .succeeds();
    cards
        .viaduct(0, "selftest operation/send --quick --loopback cage")
        .succeeds();
    let sent =
        || json(&cards.viaduct(0, "stats --json").succeeds())["counters"]["tx_frames"].clone();
    let looped = sent().as_u64().unwrap();
    let server = cards.viaduct(0, "bench latency --size 8 --listen");
    cards
        .viaduct(0, "bench latency --size 8 --peer node0")
        .succeeds();
    server.succeeds();
    assert!(sent().as_u64().unwrap() >= looped + 100);
    assert_eq!(cards.frames(), looped);
}

#[test]
fn a_cage_with_no_loop_in_it_is_named_as_the_cause() {
    let scratch = Scratch::new();
    let cards = Cards::start(&scratch, 2, &[]);
    for command in ["selftest", "bench latency"] {
        let ended = cards
            .viaduct(0, &format!("{command} --loopback cage"))
            .end();
        assert_eq!(ended.code, Some(1));
        assert!(ended.errors.contains("fit a loopback module"), "{ended:?}");
    }
}

#[test]
fn the_script_refuses_what_it_cannot_do_and_stops_at_a_failure() {
    let scratch = Scratch::new();
    for (variables, text) in [
        (&[("PEER", "a"), ("LISTEN", "1")][..], "give only one of"),
        (&[("LOOPBACK", "wire")], "must be mac or cage"),
        (&[("QUICK", "yes")], "QUICK must be 1 or 0"),
        (&[("PCI", "01:00.0"), ("PEER", "a")], "need an address each"),
    ] {
        Job::start(test_hw(&scratch).envs(variables.iter().copied())).fails(1, text);
    }
    let ended = Job::start(&mut test_hw(&scratch)).end();
    assert!(ended.errors.contains("no agent answers"), "{ended:?}");

    let cards = Cards::start(&scratch, 1, &[]);
    let ended = cards.test_hw(0, &[("PEER", "$(touch x); a b")]).end();
    assert_eq!(ended.code, Some(1));
    assert!(ended.errors.contains("cannot find \"$(touch x); a b\""));
    assert!(!ended.output.contains("bench") && !scratch.path("x").exists());
}
