//! `viaduct bench`, as a user runs it.
//!
//! `figures` pins the published figures. No test depends on wall-clock speed.

mod breakdown;
mod scaling;
mod stalls;

use std::collections::HashSet;
use std::fs;
use std::io;
use std::process::Command;

use serde_json::Value;

/// A register write, two MACs and a DMA write: 300 + 2 × 100 + 300.
const FLOOR_NS: f64 = 800.0;

/// What a packet takes of the wire besides its payload: preamble and gap, Ethernet header and FCS,
/// IPv4, UDP, BTH and ICRC.
const PACKET_OVERHEAD: f64 = (20 + 18 + 20 + 8 + 12 + 4) as f64;

/// The Gb/s of payload in packets of this size, on a wire of 100 Gb/s. It is 98.0 for 4,096 bytes.
fn ceiling_gbps(payload: f64) -> f64 {
    100.0 * payload / (payload + PACKET_OVERHEAD)
}

fn bench(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_viaduct"));
    command.arg("bench").args(arguments.split(' '));
    command
}

fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{complaint}");
    assert_eq!(complaint, "");
    String::from_utf8(output.stdout).unwrap()
}

/// The one line of a command that fails.
fn complaint(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success());
    assert_eq!(message.lines().count(), 1, "{message}");
    message
}

fn json(arguments: &str) -> Value {
    serde_json::from_str(&printed(bench(arguments).arg("--json"))).unwrap()
}

fn number(row: &Value, key: &str) -> f64 {
    row[key].as_f64().unwrap()
}

/// The rows of a report, which must be in `unit`.
fn rows(arguments: &str, unit: &str) -> Vec<Value> {
    let rows = json(arguments)["results"].as_array().unwrap().clone();
    assert!(rows.iter().all(|row| row["unit"] == unit), "{rows:?}");
    rows
}

#[test]
#[ignore = "it takes minutes; `make soak` runs it"]
fn loss_and_incast_hold_up_on_5_seeds() {
    for seed in 1..=5 {
        for (name, target) in [("loss", 80.0), ("incast", 85.0)] {
            let row = &rows(&format!("{name} --seed {seed}"), "Gb/s")[0];
            println!("{name}, seed {seed}: {row}");
            assert_eq!(row["size"], 65_536);
            assert!((target..98.0).contains(&number(row, "value")), "{row}");
            if name == "incast" {
                let shares = [number(row, "least_share"), number(row, "most_share")];
                assert!(shares.iter().all(|it| (80.0..=120.0).contains(it)), "{row}");
            }
        }
    }
}

#[test]
fn loss_and_incast_have_networks_of_their_own_unless_told_otherwise() {
    let report = json("loss --size 1 --messages 2000");
    assert_eq!(report["model"]["loss"], 0.01);
    assert!(number(&report["results"][0], "resends") > 0.0);

    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("cluster.toml");
    fs::write(&file, "loss = 0\nreorder = '5%'").unwrap();
    let table = printed(bench("loss --size 1 --messages 1 --reorder 0.1% --cluster").arg(file));
    assert!(table.contains("MTU 4096, reorder 0.1%, seed"), "{table}");

    let model = &json("incast --size 1 --messages 1")["model"];
    let network = ["nodes", "switch_buffer", "switch_mark", "loss"].map(|key| number(model, key));
    assert_eq!(network, [8.0, 262_144.0, 65_536.0, 0.0]);
}

#[test]
fn the_simulator_is_timed_with_both_cards_busy() {
    let row = &rows("simulator", "card-cycles/s")[0];
    let load = number(row, "inbound_gbps");
    assert!((80.0..=98.0).contains(&load), "{row}");
    // Two cards, at 4 ns a cycle, for as long as the data took, and no start-up.
    let elapsed_ns = 8.0 * number(row, "size") * number(row, "messages") / load;
    let clocked = number(row, "card_cycles") / (2.0 * elapsed_ns / 4.0);
    assert!((0.99..=1.001).contains(&clocked), "{row}");
    assert!(number(row, "value") > 0.0 && number(row, "per_cpu_second") > 0.0);
    assert!(number(row, "idle_cpu_percent") > 0.0);
}

#[test]
fn one_size_gives_one_object_with_the_same_row_as_the_sweep() {
    let report = json("latency --size 8");
    let keys: Vec<_> = report.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["benchmark", "model", "results"]);
    assert_eq!(report["benchmark"], "latency");
    assert_eq!(report["model"]["simulated"], true);
    let sweep = rows("latency", "ns");
    assert!(sweep.len() > 1);
    assert_eq!(report["results"].as_array().unwrap()[..], sweep[..1]);
}

#[test]
fn simulation_options_are_in_force_and_reported() {
    let report = json("bandwidth --size 63 --hostile --mtu 256 --seed 9");
    let model = &report["model"];
    let reported = ["max_payload", "mtu", "seed"].map(|key| number(model, key));
    assert_eq!(reported, [128.0, 256.0, 9.0]);
    assert!(number(&report["results"][0], "value") <= ceiling_gbps(63.0));

    let scratch = tempfile::tempdir().unwrap();
    let capture = scratch.path().join("ping pong.pcap");
    let mut command = bench("latency --size 256K --mtu 1024 --json --pcap");
    let report: Value = serde_json::from_str(&printed(command.arg(&capture))).unwrap();
    let bits = 8.0 * 262_144.0;
    assert!(number(&report["results"][0], "value") >= FLOOR_NS + bits / ceiling_gbps(1024.0));
    assert!(fs::metadata(capture).unwrap().len() > 2 * 262_144);
}

#[test]
fn a_random_seed_is_new_each_time_and_the_one_reported_repeats_the_run() {
    // The hostile host's stalls make the figures depend on the seed.
    let latency = "latency --size 8 --hostile --json";
    let report = |command: &mut Command| serde_json::from_str::<Value>(&printed(command)).unwrap();
    let mut seeds = HashSet::new();
    for word in ["random", "Random"] {
        for first in [
            report(bench(latency).args(["--seed", word])),
            report(bench(latency).env("VIADUCT_SEED", word)),
        ] {
            let seed = first["model"]["seed"].as_u64().unwrap().to_string();
            assert_eq!(report(bench(latency).args(["--seed", &seed])), first);
            assert!(seeds.insert(seed), "{first}");
        }
    }
}

#[test]
fn the_table_and_the_plot_say_that_they_are_simulated() {
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("my plot.svg");
    let table = printed(bench("latency --size 16KiB --plot").arg(&file));
    let lines: Vec<_> = table.lines().collect();
    assert_eq!(lines.len(), 3, "{table}");
    assert!(lines[0].contains("simulated") && lines[2].contains("16 KiB"));
    let plot = fs::read_to_string(file).unwrap();
    for part in ["<svg", "simulated", "16 KiB", "<circle"] {
        assert!(plot.contains(part), "{part} is not in {plot}");
    }
}

#[test]
fn offsets_and_split_completions_show_on_the_pcie_link() {
    let scratch = tempfile::tempdir().unwrap();
    let (file, log) = (scratch.path().join("lab"), scratch.path().join("log"));
    fs::write(&file, "split-completions = true").unwrap();
    let mut command = bench("bandwidth --size 200 --messages 1 --offset 1,3 --cluster");
    let table = printed(command.arg(file).arg("--log").arg(&log));
    assert!(table.contains("completions split at 64 B"), "{table}");
    let log = fs::read_to_string(log).unwrap();
    for event in [
        "001 bytes=200 ",
        "data bytes=63 ",
        "data bytes=9 ",
        "003 bytes=200",
    ] {
        assert!(log.contains(event), "{event} is not in {log}");
    }
}

#[test]
fn without_push_a_send_waits_for_one_more_read_and_takes_one_register_write() {
    let figure = |arguments, key| number(&json(arguments)["results"][0], key);
    let pushed = figure("latency --size 8 --messages 4", "value");
    let fetched = figure("latency --size 8 --messages 4 --no-push", "value");
    // The read takes 500 ns, and the push up to eight writes of 10.
    assert!(fetched - pushed >= 420.0, "{pushed} and {fetched}");
    let writes = "register_writes_per_message";
    assert_eq!(figure("rate --size 8 --messages 1 --no-push", writes), 1.0);
    assert!(figure("rate --size 8 --messages 1", writes) > 1.0);
}

#[test]
fn streams_longer_than_a_work_queue_run_both_ways_and_give_the_sum() {
    for op in ["send", "write", "read"] {
        let arguments = format!("rate --size 8 --messages 1100 --both-ways --op {op}");
        let row = &rows(&arguments, "M/s")[0];
        assert_eq!(row["traffic"]["op"], op);
        let messages = number(row, "value") * number(row, "elapsed_ns") / 1000.0;
        assert_eq!(messages.round(), 2200.0);
    }
}

#[test]
fn latency_under_load_has_the_wire_nearly_full() {
    for op in ["send", "read"] {
        let row = &rows(
            &format!("latency --under-load --messages 4 --op {op}"),
            "ns",
        )[0];
        assert!((80.0..98.0).contains(&number(row, "load_gbps")), "{row}");
    }
}

#[test]
fn a_closed_pipe_is_not_a_failure() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    printed(bench("latency --size 8").stdout(writer));
}

#[test]
fn bad_input_gets_one_line_that_says_how_to_mend_it() {
    let overflows = ["18446744073709551616", "17592186044417M"];
    let others = ["0", "-1", "16777217", "17M", "1.5K", "64KB", "K", "", "8\n"];
    for size in overflows.into_iter().chain(others) {
        let message = complaint(bench("rate --size").arg(size));
        assert!(message.contains("from 1 to 16 MiB"), "{message}");
    }
    for (arguments, remedy) in [
        ("latency --op copy", "send, write, read"),
        ("incast --op read", "does not take --op"),
        ("latency --both-ways", "does not take --both-ways"),
        ("rate --under-load", "does not take --under-load"),
        ("latency --plug", "leave out --plug"),
        ("rate --offset 4096", "from 0 to 4095"),
        ("rate --offset -1", "from 0 to 4095"),
        ("rate --offset 1,2,3", "from 0 to 4095"),
        ("latency --messages 0", "give --messages 1 to 1000"),
        ("latency --messages 1001", "give --messages 1 to 1000"),
        ("rate --size 16M --messages 17", "give --messages 1 to 16"),
    ] {
        let message = complaint(&mut bench(arguments));
        assert!(message.contains(remedy), "{message}");
    }
    let message = complaint(&mut bench("speed"));
    assert!(message.contains("latency, bandwidth, rate, loss, incast, simulator"));

    let folder = tempfile::tempdir().unwrap();
    let message = complaint(bench("latency --size 8 --plot").arg(folder.path()));
    assert!(message.contains("give --plot another file"), "{message}");
}
