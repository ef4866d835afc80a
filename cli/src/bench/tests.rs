//! What cannot be seen through the command: wrong data, and the reading of sizes.

use viaduct_sim::Config;

use super::endpoint::Role;
use super::load::{Load, parse_size};
use super::{Benchmark, bandwidth, latency, pair, rate, simulator};

/// Checks that `finder` fails a run in which `spoil` flips the very last bit of three messages.
fn assert_found(benchmark: &Benchmark, finder: &str, spoil: fn(Role, &mut [u8])) {
    let load = Load {
        size: 100,
        messages: 3,
    };
    let outcome = pair::run(Config::default(), benchmark, &[load], spoil);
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
        simulator::BENCHMARK,
    ] {
        assert_found(&benchmark, "server", |role, bytes| {
            bytes[299] ^= u8::from(role != Role::Server);
        });
    }
}

#[test]
fn each_client_that_is_sent_data_finds_one_wrong_bit() {
    for benchmark in [latency::BENCHMARK, simulator::BENCHMARK] {
        assert_found(&benchmark, "client", |role, bytes| {
            bytes[299] ^= u8::from(role == Role::Server);
        });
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
