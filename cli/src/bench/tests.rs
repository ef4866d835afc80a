//! What cannot be seen through the command: wrong data, and the reading of sizes.

use viaduct_sim::Config;

use super::load::{Load, parse_size};
use super::{bandwidth, latency, pair, rate, simulator};

#[test]
fn one_wrong_bit_at_the_very_end_fails_each_benchmark() {
    let load = Load {
        size: 100,
        messages: 3,
    };
    for benchmark in [
        latency::BENCHMARK,
        bandwidth::BENCHMARK,
        rate::BENCHMARK,
        simulator::BENCHMARK,
    ] {
        let run = |prepare| pair::run(Config::default(), &benchmark, &[load], prepare).map(drop);
        run(|_| ()).unwrap();
        let message = run(|bytes| bytes[299] ^= 1).unwrap_err().to_string();
        let expected = "the server failed with messages of 100 B: byte 99 of message 2 arrived as";
        assert!(message.starts_with(expected), "{message}");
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
