//! Linux's Soft-RoCE and its stock programs as the card's peer.
//!
//! The tests take turns in one guest. Each has a simulator of its own, which the guest joins.

mod network;

use std::fs;
use std::time::Duration;

use libtest_mimic::Trial;

use crate::scratch::{Job, Scratch};
pub use network::stop_guest;
use network::{CARD, LINUX, Network, launcher};

/// More than one Read request can ask for, and no multiple of 4.
const PING_BYTES: u64 = 20_001;
const PINGS: u64 = 6;
const MESSAGE_BYTES: u64 = 8192;
const MESSAGES: u64 = 16;

type Test = fn(&mut Network);

pub fn trials() -> Vec<Trial> {
    let transfers: [(&str, Test); 5] = [
        ("rping_as_client", rping_as_client),
        ("rping_as_server", rping_as_server),
        ("ibv_rc_pingpong_as_client", ibv_rc_pingpong_as_client),
        ("ibv_rc_pingpong_as_server", ibv_rc_pingpong_as_server),
        ("atomics_and_reads_both_ways", atomics_and_reads_both_ways),
    ];
    let trial = |name: String, options: String, test: Test| {
        Trial::test(format!("peer::{name}"), move || {
            network::with(&options, test);
            Ok(())
        })
    };
    let mut trials = Vec::new();
    for (seed, (name, test)) in (1..).zip(transfers) {
        trials.push(trial(name.into(), format!("--seed {seed}"), test));
        let lossy = format!("--seed 1{seed} --loss 2%");
        trials.push(trial(format!("{name}_with_loss"), lossy, test));
    }
    trials.push(trial("refusals".into(), "--mtu 1024".into(), refusals));
    trials.push(trial("jumbo_frames".into(), "--mtu 4096".into(), jumbo));
    for seed in 100..110 {
        let faults = format!("--seed {seed} --loss 2% --duplicate 2% --corrupt 1%");
        let all = transfers
            .map(|(name, test)| trial(format!("{name}_with_faults_{seed}"), faults.clone(), test));
        trials.extend(all.map(|trial| trial.with_ignored_flag(true)));
    }
    trials
}

fn rping_as_client(network: &mut Network) {
    let server = network.start_server("via_rping", "-s");
    serve_rping(network, server);
}

fn serve_rping(network: &mut Network, server: Job) {
    let client = format!("rping -c -V -v -a {CARD} -C {PINGS} -S {PING_BYTES} | cut -c 1-30");
    let pings = network.linux(&client).succeeds();
    assert_eq!(pings.matches("ping data: rdma-ping-").count() as u64, PINGS);
    let bytes = PINGS * PING_BYTES;
    let report = format!("Echoed {PINGS} pings, {bytes} bytes each way.\n");
    assert_eq!(server.succeeds(), report);
    network.assert_carried(bytes);
}

fn rping_as_server(network: &mut Network) {
    let server = format!("rping -s -V -S {PING_BYTES}");
    let server = network.start_on_linux(&server, "rdma resource show cm_id | grep -q LISTEN");
    let client = format!("-c -V -a {LINUX} -C {PINGS} -S {PING_BYTES}");
    let bytes = PINGS * PING_BYTES;
    let report = format!("Verified {PINGS} pings, {bytes} bytes each way.\n");
    assert_eq!(network.start("via_rping", &client).succeeds(), report);
    (network.guest().join(server)).ends_with(0, &["server DISCONNECT EVENT"]);
    network.assert_carried(bytes);
}

fn pingpong_options(port: u16) -> String {
    format!("-p {port} -s {MESSAGE_BYTES} -n {MESSAGES}")
}

fn ibv_rc_pingpong_as_client(network: &mut Network) {
    let options = pingpong_options(network.port_to_host());
    let own = format!("{options} -w 3600 -a 127.0.0.1");
    let server = network.start_server("via_rc_pingpong", &own);
    let client = format!("ibv_rc_pingpong -g 1 -e -c {options} host");
    let report = network.linux(&client).succeeds();
    judge_pingpong(network, &report, server);
}

fn ibv_rc_pingpong_as_server(network: &mut Network) {
    let port = network.port_to_guest();
    let options = pingpong_options(port);
    let server = format!("ibv_rc_pingpong -g 1 -e -c {options}");
    let server = network.start_on_linux(&server, &format!("netstat -ltn | grep -q :{port}"));
    let client = network.start("via_rc_pingpong", &format!("{options} -w 3600 127.0.0.1"));
    let report = network.guest().join(server).succeeds();
    judge_pingpong(network, &report, client);
}

/// The example stays for as long as Linux may need it, however slow the machine, and is left to
/// end with its simulator.
fn judge_pingpong(network: &mut Network, report: &str, mut example: Job) {
    let bytes = MESSAGES * MESSAGE_BYTES;
    assert!(
        report.contains(&format!("{} bytes in", 2 * bytes)),
        "{report}"
    );
    assert!(!report.contains("invalid data"), "{report}");
    let own = format!("Verified {MESSAGES} messages, {bytes} bytes each way.");
    assert_eq!(example.line(), own);
    network.assert_carried(bytes);
    network.outlast(example);
}

/// See `plan.h`.
fn atomics_and_reads_both_ways(network: &mut Network) {
    let report = "verified 44 atomics and 80000 bytes\n";
    let card = network.start_server("via", "");
    (network.linux(&format!("verbs {CARD}"))).ends_with(0, &[report]);
    assert_eq!(card.succeeds(), report);
    assert_eq!(network.counter("atomics"), 44);
    network.assert_carried(80_000 + 44 * 8);
}

/// Each side learns why, and the listener is none the worse.
fn refusals(network: &mut Network) {
    let client = network.start("via_rping", &format!("-c -a {LINUX}"));
    client.fails(1, "nobody listens on port 7174");

    let server = network.start_server("via_rping", "-s");
    let mut refused = |command: &str, text: &str| {
        let outcome = network.linux(command);
        assert!(outcome.output.contains(text), "{outcome:?}");
    };
    let rping = format!("rping -c -C 1 -a {CARD}");
    refused(&format!("{rping} -p 7175"), "REJECTED, error 8");
    refused(&format!("udaddy -s {CARD}"), "UNREACHABLE, error: 1");
    refused(
        &format!("ip link set eth0 mtu 4200; {rping}"),
        "REJECTED, error 26",
    );
    network.linux("ip link set eth0 mtu 1500").succeeds();
    serve_rping(network, server);
}

fn jumbo(network: &mut Network) {
    let widen = "ip link set eth0 mtu 4200; ibv_devinfo | grep active_mtu";
    network.linux(widen).ends_with(0, &["4096"]);
    rping_as_client(network);
    rping_as_server(network);
}

pub fn the_launcher_starts_a_simulator_of_its_own() {
    let scratch = Scratch::hung_after(Duration::from_secs(1200), "a, \"b\"");
    let script = "until ping -c 1 10.0.0.2; do :; done; rping -c -a 10.0.0.2; exit 42";
    fs::write(scratch.path("script"), script).unwrap();
    let ended = Job::start(launcher(&scratch).arg("script")).end();
    assert_eq!(ended.code, Some(42), "{ended:?}");
    assert!(ended.output.contains("REJECTED, error 8"), "{ended:?}");
    scratch.assert_clean();
}

pub fn bad_options_are_refused() {
    let scratch = Scratch::new();
    for (line, message) in [
        ("--to-guest 65536", "give a port from 1 to 65535"),
        ("--to-host x", "give a port from 1 to 65535"),
        ("--build missing.c", "cannot read the file 'missing.c'"),
        ("--iommu 48", "there is no option --iommu"),
        ("--switch x -- -n 1", "give the simulator its options where"),
    ] {
        Job::start(launcher(&scratch).args(line.split(' '))).fails(125, message);
    }
    scratch.build("examples/via_rping.c");
    scratch.build("examples/via_rc_pingpong.c");
    for (program, line, message) in [
        ("via_rping", "-c", "start me with -s"),
        ("via_rping", "-s -x", "start me with -s"),
        ("via_rping", "-s -S 65536", "from 32 to 65535"),
        ("via_rc_pingpong", "-m 1500", "give 256, 512, 1024"),
        ("via_rc_pingpong", "-n -1", "-n cannot be \"-1\""),
        ("via_rc_pingpong", "a b", "my options are"),
    ] {
        let arguments = Vec::from_iter(line.split(' '));
        (scratch.attach("".as_ref(), program, &arguments)).fails(1, message);
    }
    scratch.assert_clean();
}
