//! Seven cards that write to one at once, through one port of a switch.
//!
//! The client is the receiver, so that one clock times it all.

use anyhow::{Result, ensure};
use viaduct_sim::Context;

use super::bandwidth;
use crate::bench::PATIENCE;
use crate::bench::endpoint::Endpoint;
use crate::bench::harness::Benchmark;
use crate::bench::harness::sample::{Measurement, Sample};
use crate::bench::harness::station::{Station, recovery};
use crate::bench::load::{KIB, Load};

const SENDERS: usize = 7;

/// The senders start up to this far apart, so that each seed has them meet in another way.
const STAGGER_NS: u64 = 1000;

/// How often the receiver looks whether a sender has finished, unless a thousandth of its wait is more.
const LOOK_NS: u64 = 2000;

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
    let before = landed(endpoints);
    let first = first_to_finish(endpoints, context)?;
    let after = landed(endpoints);
    for (sender, endpoint) in endpoints.iter_mut().enumerate() {
        if sender != first {
            endpoint.sleep_until_signal()?;
        }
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
        ("switch_marked", network.switch_marked),
        ("switch_pauses", network.switch_pauses),
    ];
    sample.counts.extend(shares(&before, &after));
    sample.counts.extend(recovery(context));
    Ok(sample)
}

/// Takes the signal that follows the last message of whichever sender is first.
fn first_to_finish(endpoints: &mut [Endpoint], context: &Context) -> Result<usize> {
    let start = endpoints[0].now();
    loop {
        for (sender, endpoint) in endpoints.iter_mut().enumerate() {
            if endpoint.has_signal()? {
                return Ok(sender);
            }
        }
        let waited = endpoints[0].now() - start;
        ensure!(waited < PATIENCE, "no sender finished in {PATIENCE:?}");
        context.sleep_ns(LOOK_NS.max(waited.as_micros() as u64));
    }
}

/// The messages of each sender that are in the receiver's memory. They land in order, and a
/// simulated card stands still meanwhile.
fn landed(endpoints: &[Endpoint]) -> Vec<u64> {
    let count = |endpoint: &Endpoint| {
        let has_landed = |message: &usize| endpoint.check(*message..message + 1).is_ok();
        (0..endpoint.load.messages).take_while(has_landed).count() as u64
    };
    endpoints.iter().map(count).collect()
}

/// The least and the most that a sender has delivered between two counts, where 100 is an equal
/// share. Each is rounded away from that.
fn shares(before: &[u64], after: &[u64]) -> [(&'static str, u64); 2] {
    let gains = after
        .iter()
        .zip(before)
        .map(|(after, before)| after - before);
    let total = gains.clone().sum::<u64>().max(1);
    let scaled = |gain: Option<u64>| 100 * SENDERS as u64 * gain.unwrap_or(0);
    [
        ("least_share", scaled(gains.clone().min()) / total),
        ("most_share", scaled(gains.max()).div_ceil(total)),
    ]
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
