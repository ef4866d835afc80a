//! The simulator's own speed, while both cards write to each other as fast as they can.

use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};

use super::bandwidth;
use crate::bench::endpoint::Endpoint;
use crate::bench::harness::Benchmark;
use crate::bench::harness::sample::{Measurement, Sample};
use crate::bench::harness::station::Station;
use crate::bench::load::{KIB, Load, nanoseconds};

pub const BENCHMARK: Benchmark = Benchmark {
    name: "simulator",
    method: |_| "wall-clock speed, RDMA Writes both ways".into(),
    unit: "card-cycles/s",
    decimals: 0,
    sweep: &[64 * KIB],
    choices: &[],
    needs_simulator: Some("watches the simulator"),
    client,
    server,
    measure,
    ..bandwidth::BENCHMARK
};

/// The server signals twice: behind its own Writes, and once the client's have proved right.
fn client(endpoints: &mut [Endpoint], station: Station) -> Result<Sample> {
    let (endpoint, context) = (&mut endpoints[0], station.simulator()?);
    endpoint.expect_signals(2)?;
    let target = endpoint.greet()?;

    let (start, first_cycle) = (endpoint.now(), context.card_cycles());
    let (wall_start, cpu_start) = (Instant::now(), cpu_time());
    endpoint.write_all(target)?;
    endpoint.sleep_until_signal()?;
    let (wall, cpu) = (wall_start.elapsed(), cpu_time() - cpu_start);
    let (elapsed, cycles) = (endpoint.now() - start, context.card_cycles() - first_cycle);

    endpoint.check_all()?;
    endpoint.finish_sends()?;
    endpoint.await_signal()?;
    let mut sample = Sample::of(elapsed);
    sample.counts = vec![
        ("card_cycles", cycles),
        ("wall_ns", nanoseconds(wall)),
        ("cpu_ns", nanoseconds(cpu)),
    ];
    Ok(sample)
}

fn measure(load: Load, sample: &Sample) -> Measurement {
    let cycles = sample.count("card_cycles");
    let speed = |time| 1e9 * cycles as f64 / sample.count(time) as f64;
    Measurement {
        value: speed("wall_ns"),
        details: vec![
            ("per_cpu_second", (speed("cpu_ns") as u64).into()),
            ("card_cycles", cycles.into()),
            ("inbound_gbps", load.gbps(sample.elapsed).into()),
        ],
    }
}

fn server(endpoints: &mut [Endpoint]) -> Result<()> {
    let endpoint = &mut endpoints[0];
    endpoint.expect_signals(1)?;
    let target = endpoint.greet()?;
    endpoint.write_all(target)?;
    endpoint.sleep_until_signal()?;
    endpoint.check_all()?;
    endpoint.signal()?;
    endpoint.finish_sends()
}

/// The time that all threads of this process have run for, in the kernel too.
pub fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}
