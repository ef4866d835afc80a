//! What cannot be seen through the command: wrong data, and arithmetic.

use std::time::Duration;

use viaduct_sim::{Config, Faults};

use super::{bandwidth, incast, latency, loss, rate, simulator, transactions};
use crate::bench::endpoint::Role;
use crate::bench::harness::sample::{Measurement, Sample};
use crate::bench::harness::{Benchmark, simulated};
use crate::bench::load::{Load, parse_size};
use crate::bench::traffic::{Offsets, Op, Traffic};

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

/// Checks that `finder` fails a run in which the other side flips the very last bit that it sends.
fn assert_found(benchmark: &Benchmark, traffic: Traffic, finder: &str) {
    let load = Load {
        size: 100,
        messages: 3,
        traffic,
    };
    let spoil: fn(Role, &mut [u8]) = match finder {
        "server" => |role, bytes| *bytes.last_mut().unwrap() ^= u8::from(role != Role::Server),
        _ => |role, bytes| *bytes.last_mut().unwrap() ^= u8::from(role == Role::Server),
    };
    let outcome = simulated::run(config(benchmark, 1), benchmark, &[load], spoil);
    let message = outcome.map(drop).unwrap_err().to_string();
    let last = load.size_from(finder == "client") - 1;
    let expected = format!("the {finder} failed with messages of 100 B: byte {last} of message 2 ");
    assert!(message.starts_with(&expected), "{traffic:?}: {message}");
}

#[test]
fn each_benchmark_finds_one_wrong_bit_wherever_its_data_goes() {
    for (benchmark, finders) in [
        (latency::BENCHMARK, &["server", "client"][..]),
        (transactions::BENCHMARK, &["server", "client"]),
        (simulator::BENCHMARK, &["server", "client"]),
        (bandwidth::BENCHMARK, &["server"]),
        (rate::BENCHMARK, &["server"]),
        (loss::BENCHMARK, &["server"]),
        (incast::BENCHMARK, &["client"]),
    ] {
        for finder in finders {
            assert_found(&benchmark, benchmark.traffic, finder);
        }
    }
}

#[test]
fn each_operation_finds_one_wrong_bit_in_each_direction_at_odd_offsets() {
    for (op, destination) in [
        (Op::Send, "server"),
        (Op::Write, "server"),
        (Op::Read, "client"),
    ] {
        let mut traffic = Traffic::of(op);
        traffic.offsets = Offsets {
            source: 4095,
            destination: 3,
        };
        assert_found(&latency::BENCHMARK, traffic, "client");
        assert_found(&latency::BENCHMARK, traffic, destination);
        assert_found(&bandwidth::BENCHMARK, traffic, destination);
        traffic.both_ways = true;
        assert_found(&bandwidth::BENCHMARK, traffic, "client");
        assert_found(&bandwidth::BENCHMARK, traffic, "server");
    }
}

#[test]
fn one_wrong_bit_in_the_background_load_is_found() {
    let mut load = Load {
        size: 8,
        messages: 1,
        traffic: Traffic::of(Op::Send),
    };
    load.traffic.under_load = true;
    let spoil =
        |_: Role, bytes: &mut [u8]| bytes.iter_mut().skip(8).take(1).for_each(|it| *it ^= 1);
    let benchmark = &latency::BENCHMARK;
    let outcome = simulated::run(config(benchmark, 1), benchmark, &[load], spoil);
    let message = outcome.map(drop).unwrap_err().to_string();
    assert!(message.contains("byte 8 of message 0 "), "{message}");
}

#[test]
fn the_data_of_one_round_cannot_pass_for_that_of_the_next() {
    let benchmark = &Benchmark {
        client: |endpoints, station| {
            let sample = bandwidth::client(endpoints, station)?;
            endpoints[0].renew()?;
            endpoints[0].check(2..3).map(|()| sample)
        },
        ..bandwidth::BENCHMARK
    };
    let load = Load {
        size: 100,
        messages: 3,
        traffic: Traffic::of(Op::Read),
    };
    let outcome = simulated::run(config(benchmark, 1), benchmark, &[load], |_, _| ());
    let message = outcome.map(drop).unwrap_err().to_string();
    assert!(message.contains("byte 0 of message 2 "), "{message}");
}

#[test]
fn rounds_add_up_and_percentiles_go_by_nearest_rank() {
    let round = |round_trips_ns: Vec<u64>| Sample {
        elapsed: Duration::from_nanos(round_trips_ns.iter().sum()),
        round_trips_ns,
        counts: vec![("load_bytes", 10_000), ("load_ns", 1000)],
        ..Sample::default()
    };
    let mut load = Load {
        size: 8,
        messages: 100,
        traffic: Traffic::of(Op::Read),
    };
    load.traffic.under_load = true;
    let rounds = vec![round((101..=200).collect()), round((1..=100).collect())];
    let ((load, row), _) = latency::BENCHMARK.row(load, rounds);
    assert_eq!((load.messages, row.value), (200, 100.5));
    let columns = Vec::from_iter(row.details.iter().map(|it| it.1.as_f64().unwrap()));
    assert_eq!(columns, [1.0, 100.0, 198.0, 200.0, 80.0]);
}

#[test]
fn half_the_bandwidth_lies_between_the_sizes_on_either_side_of_it() {
    let half_size = |points: &[(usize, f64)]| {
        let row = |&(size, value)| {
            let (messages, traffic, details) = (1, Traffic::of(Op::Write), Vec::new());
            (
                Load {
                    size,
                    messages,
                    traffic,
                },
                Measurement { value, details },
            )
        };
        bandwidth::half_size(&Vec::from_iter(points.iter().map(row)))
    };
    let sweep = [(65_536, 100.0), (128, 20.0), (256, 40.0), (512, 80.0)];
    assert_eq!(half_size(&sweep), Some(320));
    assert_eq!(half_size(&[(65_536, 10.0), (64, 5.0)]), None);
    assert_eq!(half_size(&sweep[..1]), None);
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
