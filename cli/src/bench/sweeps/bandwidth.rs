//! The payload of a stream, from the first post until the client knows that the last byte is there.

use anyhow::Result;

use super::stream;
use crate::bench::endpoint::Endpoint;
use crate::bench::harness::Benchmark;
use crate::bench::harness::sample::{Measurement, Sample};
use crate::bench::harness::station::Station;
use crate::bench::load::{Amount, KIB, Load, MIB};
use crate::bench::traffic::{Choice, Op, Traffic};

pub const BENCHMARK: Benchmark = Benchmark {
    name: "bandwidth",
    method,
    unit: "Gb/s",
    decimals: 2,
    sweep: &[64 * KIB, 64, 128, 256, 512, KIB, 4 * KIB, MIB],
    amount: Amount::STREAM,
    traffic: Traffic::of(Op::Write),
    choices: &[Choice::Op, Choice::BothWays],
    loss: 0.0,
    servers: 1,
    needs_simulator: None,
    client,
    server: stream::server,
    measure,
};

pub fn method(traffic: &Traffic) -> String {
    let ways = match traffic.both_ways {
        true => "both ways in all",
        false => "one way",
    };
    format!("payload of {}, {ways}", traffic.messages())
}

pub fn client(endpoints: &mut [Endpoint], _: Station) -> Result<Sample> {
    let endpoint = &mut endpoints[0];
    let target = stream::open(endpoint)?;
    let start = endpoint.now();
    stream::deliver(endpoint, target)?;
    let elapsed = endpoint.now() - start;
    stream::close(endpoint)?;
    Ok(Sample::of(elapsed))
}

pub fn measure(load: Load, sample: &Sample) -> Measurement {
    Measurement {
        value: load.ways() * load.gbps(sample.elapsed),
        details: sample.columns(),
    }
}

/// The size at which half the best figure is reached, on the line between the two nearest sizes.
/// It is `None` unless some size falls short of that.
pub fn half_size(rows: &[(Load, Measurement)]) -> Option<usize> {
    let mut points = Vec::from_iter(rows.iter().map(|(load, row)| (load.size as f64, row.value)));
    points.sort_by(|left, right| left.0.total_cmp(&right.0));
    let half = points.iter().map(|(_, gbps)| gbps / 2.0).reduce(f64::max)?;
    let first = points.iter().position(|(_, gbps)| *gbps >= half)?;
    let (below, above) = (points[first.checked_sub(1)?], points[first]);
    let share = (half - below.1) / (above.1 - below.1);
    Some((below.0 + share * (above.0 - below.0)).round() as usize)
}
