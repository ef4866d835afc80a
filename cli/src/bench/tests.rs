//! What cannot be seen through the command: wrong data, short runs, and the reading of sizes.

use viaduct_sim::{Config, Faults};

use super::endpoint::Role;
use super::load::{Load, parse_size};
use super::{Benchmark, bandwidth, incast, latency, loss, rate, simulated, simulator};

fn config(benchmark: &Benchmark, seed: u64) -> Config {
    Config {
        nodes: 1 + benchmark.servers,
        seed: Some(seed),
        faults: Faults {
            loss: benchmark.loss,
            ..Faults::NONE
        },
        ..Config::default()
    }
}

/// Checks that `finder` fails a run in which `spoil` flips the very last bit of three messages.
fn assert_found(benchmark: &Benchmark, finder: &str, spoil: fn(Role, &mut [u8])) {
    let load = Load {
        size: 100,
        messages: 3,
    };
    let outcome = simulated::run(config(benchmark, 1), benchmark, &[load], spoil);
    let message = outcome.map(drop).unwrap_err().to_string();
    let expected = format!("the {finder} failed with messages of 100 B: byte 99 of message 2 ");
    assert!(message.starts_with(&expected), "{message}");
}

#[test]
fn each_server_finds_one_wrong_bit() {
    for benchmark in [
        latency::BENCHMARK,
        bandwidth::BENCHMARK,
        rate::BENCHMARK,
        loss::BENCHMARK,
        simulator::BENCHMARK,
    ] {
        assert_found(&benchmark, "server", |role, bytes| {
            bytes[299] ^= u8::from(role != Role::Server);
        });
    }
}

#[test]
fn each_client_that_is_sent_data_finds_one_wrong_bit() {
    for benchmark in [latency::BENCHMARK, incast::BENCHMARK, simulator::BENCHMARK] {
        assert_found(&benchmark, "client", |role, bytes| {
            bytes[299] ^= u8::from(role == Role::Server);
        });
    }
}

/// Sends an eighth of the headline's messages, and returns the Gb/s and the column `trouble`.
fn shortened(benchmark: &Benchmark, seed: u64, trouble: &str) -> (f64, u64) {
    let mut load = (benchmark.load)(benchmark.sweep[0]);
    load.messages /= 8;
    let rows = simulated::run(config(benchmark, seed), benchmark, &[load], |_, _| ()).unwrap();
    let column = rows[0].details.iter().find(|(name, _)| *name == trouble);
    (rows[0].value, column.unwrap().1.as_u64().unwrap())
}

#[test]
fn one_percent_of_loss_leaves_70_gbps() {
    // One time-out costs a short run a tenth of its figure, so the runs count as one stream.
    let runs = [1, 2, 3].map(|seed| shortened(&loss::BENCHMARK, seed, "lost"));
    let gbps = 3.0 / runs.iter().map(|(gbps, _)| 1.0 / gbps).sum::<f64>();
    assert!((70.0..98.0).contains(&gbps), "{runs:?}");
    // Each has over 3,000 frames.
    assert!(runs.iter().all(|(_, lost)| *lost >= 15), "{runs:?}");
}

#[test]
fn seven_senders_overflow_the_switch_and_still_reach_60_gbps() {
    for seed in [1, 2] {
        let (gbps, dropped) = shortened(&incast::BENCHMARK, seed, "switch_dropped");
        assert!((60.0..98.0).contains(&gbps), "seed {seed}: {gbps}");
        assert_ne!(dropped, 0);
    }
}

#[test]
fn suffixes_are_powers_of_two() {
    for (text, bytes) in [
        ("1", 1),
        ("8B", 8),
        ("64k", 65_536),
        ("64KiB", 65_536),
        ("64 KiB", 65_536),
        ("1M", 1_048_576),
        ("16MiB", 16_777_216),
    ] {
        assert_eq!(parse_size(text), Ok(bytes), "{text}");
    }
}
