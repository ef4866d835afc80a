//! The stream of `bandwidth`, on links that lose frames in both directions.

use anyhow::Result;
use viaduct_abi::counters::counter;

use super::bandwidth;
use crate::bench::endpoint::Endpoint;
use crate::bench::harness::Benchmark;
use crate::bench::harness::sample::Sample;
use crate::bench::harness::station::{Station, recovery};
use crate::bench::load::{Amount, KIB, MIB};

pub const BENCHMARK: Benchmark = Benchmark {
    name: "loss",
    method: |traffic| bandwidth::method(traffic) + ", on a lossy link",
    sweep: &[64 * KIB],
    // At 1% it loses some 250 frames, and so has its share of the rare losses that need a time-out.
    amount: Amount {
        bytes: 64 * MIB,
        messages: 16_384,
        ..Amount::STREAM
    },
    loss: 0.01,
    client,
    ..bandwidth::BENCHMARK
};

/// A real link does not say what it has lost, but the card says what it has seen of that.
const COUNTERS: [(&str, usize); 4] = [
    ("rx_bad_fcs", counter::RX_BAD_FCS),
    ("rx_out_of_order", counter::RX_OUT_OF_ORDER),
    ("resends", counter::RESENDS),
    ("timeouts", counter::TIMEOUTS),
];

fn client(endpoints: &mut [Endpoint], station: Station) -> Result<Sample> {
    match station {
        Station::Simulated(context) => {
            let mut sample = bandwidth::client(endpoints, station)?;
            let network = context.with_cluster(|cluster| cluster.network_counters());
            sample.counts.push(("lost", network.lost));
            sample.counts.extend(recovery(context));
            Ok(sample)
        }
        Station::Running(card) => {
            let before = card.counters()?;
            let mut sample = bandwidth::client(endpoints, station)?;
            let after = card.counters()?;
            let growth = COUNTERS.map(|(column, at)| (column, after[at] - before[at]));
            sample.counts.extend(growth);
            Ok(sample)
        }
    }
}
