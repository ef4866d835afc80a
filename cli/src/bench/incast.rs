//! Seven cards that write to one at once, through one port of a switch.
//!
//! The client is the receiver, so that one clock times it all.

use anyhow::Result;
use viaduct_sim::Context;

use super::endpoint::Endpoint;
use super::load::{KIB, Load, nanoseconds};
use super::{Benchmark, Client, Measurement, recovery};

const SENDERS: usize = 7;

/// The senders start up to this far apart, so that each seed has them meet in another way.
const STAGGER_NS: u64 = 1000;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "incast",
    method: "payload of RDMA Writes, seven senders into one receiver",
    unit: "Gb/s",
    decimals: 2,
    sweep: &[64 * KIB],
    load: Load::stream,
    loss: 0.0,
    servers: SENDERS,
    client: Client::Simulated(client),
    server,
};

/// It signals twice to each sender: to start, and once all the data has proved right.
fn client(endpoints: &mut [Endpoint], context: &Context) -> Result<Measurement> {
    for endpoint in &mut *endpoints {
        endpoint.expect_signals(1)?;
        endpoint.greet()?;
    }

    let start = endpoints[0].now();
    let mut random = fastrand::Rng::with_seed(context.seed());
    for endpoint in &mut *endpoints {
        endpoint.signal()?;
        context.sleep_ns(random.u64(..STAGGER_NS));
    }
    for endpoint in &mut *endpoints {
        endpoint.sleep_until_signal()?;
        endpoint.check(0..endpoint.load.messages)?;
    }
    let elapsed = endpoints[0].now() - start;

    // These succeed only on connections that are still whole.
    endpoints.iter_mut().try_for_each(Endpoint::signal)?;
    endpoints.iter_mut().try_for_each(Endpoint::finish_sends)?;
    let network = context.with_cluster(|cluster| cluster.network_counters());
    let mut details = vec![
        ("elapsed_ns", nanoseconds(elapsed).into()),
        ("senders", SENDERS.into()),
        ("switch_dropped", network.switch_dropped.into()),
    ];
    details.extend(recovery(context));
    Ok(Measurement {
        value: SENDERS as f64 * endpoints[0].load.gbps(elapsed),
        details,
    })
}

fn server(endpoint: &mut Endpoint) -> Result<()> {
    endpoint.expect_signals(2)?;
    let target = endpoint.greet()?;
    endpoint.await_signal()?;
    endpoint.write_all(target)?;
    endpoint.sleep_until_signal()?;
    endpoint.finish_sends()
}
