//! A request of 256 bytes and its reply, one after another, as a client of a server makes them.

use super::latency;
use crate::bench::harness::Benchmark;
use crate::bench::harness::sample::{Measurement, Sample};
use crate::bench::load::{KIB, Load};
use crate::bench::traffic::{Op, Traffic};

const REQUEST_BYTES: usize = 256;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "transactions",
    method: |_| format!("a Send of {REQUEST_BYTES} B and its reply, one at a time"),
    unit: "transactions/s",
    sweep: &[16, 64, 256, KIB, 4 * KIB, 16 * KIB, 64 * KIB],
    traffic: Traffic {
        request_size: Some(REQUEST_BYTES),
        ..Traffic::of(Op::Send)
    },
    choices: &[],
    measure,
    ..latency::BENCHMARK
};

fn measure(load: Load, sample: &Sample) -> Measurement {
    Measurement {
        value: load.messages as f64 / sample.elapsed.as_secs_f64(),
        details: sample.spread(1),
    }
}
