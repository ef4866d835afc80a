//! The simulator's own speed, while both cards write to each other as fast as they can.

use std::time::Instant;

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};
use viaduct_sim::Context;

use super::endpoint::Endpoint;
use super::load::{KIB, Load};
use super::{Benchmark, Client, Measurement};

pub const BENCHMARK: Benchmark = Benchmark {
    name: "simulator",
    method: "wall-clock speed, RDMA Writes both ways",
    unit: "card-cycles/s",
    decimals: 0,
    sweep: &[64 * KIB],
    load: Load::stream,
    loss: 0.0,
    servers: 1,
    client: Client::Simulated(client),
    server,
};

/// The server signals twice: behind its own Writes, and once the client's have proved right.
fn client(endpoints: &mut [Endpoint], context: &Context) -> Result<Measurement> {
    let endpoint = &mut endpoints[0];
    endpoint.expect_signals(2)?;
    let target = endpoint.greet()?;

    let (start, first_cycle) = (endpoint.now(), context.card_cycles());
    let (wall_start, cpu_start) = (Instant::now(), cpu_seconds());
    endpoint.write_all(target)?;
    endpoint.sleep_until_signal()?;
    let (wall, cpu) = (wall_start.elapsed(), cpu_seconds() - cpu_start);
    let (elapsed, cycles) = (endpoint.now() - start, context.card_cycles() - first_cycle);

    endpoint.check(0..endpoint.load.messages)?;
    endpoint.finish_sends()?;
    endpoint.await_signal()?;
    Ok(Measurement {
        value: cycles as f64 / wall.as_secs_f64(),
        details: vec![
            ("per_cpu_second", ((cycles as f64 / cpu) as u64).into()),
            ("card_cycles", cycles.into()),
            ("inbound_gbps", endpoint.load.gbps(elapsed).into()),
        ],
    })
}

fn server(endpoint: &mut Endpoint) -> Result<()> {
    endpoint.expect_signals(1)?;
    let target = endpoint.greet()?;
    endpoint.write_all(target)?;
    endpoint.sleep_until_signal()?;
    endpoint.check(0..endpoint.load.messages)?;
    endpoint.signal()?;
    endpoint.finish_sends()
}

/// The time that all threads of this process have run for, in the kernel too.
fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
