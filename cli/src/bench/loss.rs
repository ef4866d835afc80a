//! The stream of `bandwidth`, on links that lose frames in both directions.

use anyhow::Result;
use viaduct_sim::Context;

use super::endpoint::Endpoint;
use super::load::{KIB, Load, MIB};
use super::{Benchmark, Client, Measurement, bandwidth, recovery};

pub const BENCHMARK: Benchmark = Benchmark {
    name: "loss",
    method: "payload of RDMA Writes, one way, on a lossy link",
    sweep: &[64 * KIB],
    // At 1% it loses some 250 frames, and so has its share of the rare losses that need a time-out.
    load: |size| Load::new(size, 64 * MIB, 16_384),
    loss: 0.01,
    client: Client::Simulated(client),
    ..bandwidth::BENCHMARK
};

fn client(endpoints: &mut [Endpoint], context: &Context) -> Result<Measurement> {
    let mut measurement = bandwidth::client(&mut endpoints[0])?;
    let network = context.with_cluster(|cluster| cluster.network_counters());
    measurement.details.push(("lost", network.lost.into()));
    measurement.details.extend(recovery(context));
    Ok(measurement)
}
