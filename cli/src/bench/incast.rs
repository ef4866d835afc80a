//! Seven cards that write to one at once, through one port of a switch.
//!
//! The client is the receiver, so that one clock times it all.

use anyhow::Result;

use super::endpoint::Endpoint;
use super::load::{KIB, Load};
use super::sample::{Measurement, Sample};
use super::station::{Station, recovery};
use super::{Benchmark, bandwidth};

const SENDERS: usize = 7;

/// The senders start up to this far apart, so that each seed has them meet in another way.
const STAGGER_NS: u64 = 1000;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "incast",
    method: |_| "payload of RDMA Writes, seven senders into one receiver".into(),
    sweep: &[64 * KIB],
    choices: &[],
    servers: SENDERS,
    needs_simulator: Some("builds a network of eight hosts"),
    client,
    server,
    measure,
    ..bandwidth::BENCHMARK
};

/// It signals twice to each sender: to start, and once all the data has proved right.
fn client(endpoints: &mut [Endpoint], station: Station) -> Result<Sample> {
    let context = station.simulator()?;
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
        endpoint.check_all()?;
    }
    let mut sample = Sample::of(endpoints[0].now() - start);

    // These succeed only on connections that are still whole.
    endpoints.iter_mut().try_for_each(Endpoint::signal)?;
    endpoints.iter_mut().try_for_each(Endpoint::finish_sends)?;
    let network = context.with_cluster(|cluster| cluster.network_counters());
    sample.counts = vec![
        ("senders", SENDERS as u64),
        ("switch_dropped", network.switch_dropped),
    ];
    sample.counts.extend(recovery(context));
    Ok(sample)
}

fn measure(load: Load, sample: &Sample) -> Measurement {
    Measurement {
        value: SENDERS as f64 * load.gbps(sample.elapsed),
        details: sample.columns(),
    }
}

fn server(endpoints: &mut [Endpoint]) -> Result<()> {
    let endpoint = &mut endpoints[0];
    endpoint.expect_signals(2)?;
    let target = endpoint.greet()?;
    endpoint.await_signal()?;
    endpoint.write_all(target)?;
    endpoint.sleep_until_signal()?;
    endpoint.finish_sends()
}
