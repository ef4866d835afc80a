//! Messages on one VI, from the first post until every descriptor is Done at both ends.

use anyhow::Result;

use super::{bandwidth, stream};
use crate::bench::endpoint::Endpoint;
use crate::bench::harness::Benchmark;
use crate::bench::harness::sample::{Measurement, Sample};
use crate::bench::harness::station::Station;
use crate::bench::load::{KIB, Load, nanoseconds};
use crate::bench::traffic::{Op, Traffic};

pub const BENCHMARK: Benchmark = Benchmark {
    name: "rate",
    method: |traffic| match traffic.both_ways {
        true => format!("{} on one VI, both ways in all", traffic.messages()),
        false => format!("{} on one VI", traffic.messages()),
    },
    unit: "M/s",
    sweep: &[8, 16, 64, 256, KIB, 4 * KIB],
    traffic: Traffic::of(Op::Send),
    client,
    measure,
    ..bandwidth::BENCHMARK
};

fn client(endpoints: &mut [Endpoint], station: Station) -> Result<Sample> {
    let endpoint = &mut endpoints[0];
    let target = stream::open(endpoint)?;
    let (_, before) = station.register_writes()?;
    let start = endpoint.now();
    stream::deliver(endpoint, target)?;
    endpoint.finish_sends()?;
    let mut sample = Sample::of(endpoint.now() - start);
    let (column, after) = station.register_writes()?;
    sample.counts.push((column, after - before));
    stream::close(endpoint)?;
    Ok(sample)
}

fn measure(load: Load, sample: &Sample) -> Measurement {
    let (messages, elapsed) = (load.messages as f64, nanoseconds(sample.elapsed));
    let mut details = vec![("elapsed_ns", elapsed.into())];
    let counts = sample.counts.iter();
    details.extend(counts.map(|(column, count)| (*column, (*count as f64 / messages).into())));
    Measurement {
        value: 1000.0 * load.ways() * messages / elapsed as f64,
        details,
    }
}
