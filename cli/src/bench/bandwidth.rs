//! RDMA Writes in one direction, from the first post until the peer says that it has the last byte.

use anyhow::Result;

use super::endpoint::Endpoint;
use super::load::{KIB, Load, MIB, nanoseconds};
use super::{Benchmark, Client, Measurement};

pub const BENCHMARK: Benchmark = Benchmark {
    name: "bandwidth",
    method: "payload of RDMA Writes, one way",
    unit: "Gb/s",
    decimals: 2,
    sweep: &[64 * KIB, 64, 256, KIB, 4 * KIB, MIB],
    load: Load::stream,
    loss: 0.0,
    servers: 1,
    client: Client::Portable(client),
    server,
};

/// The server signals twice: that the data has arrived, and that it is right.
pub fn client(endpoint: &mut Endpoint) -> Result<Measurement> {
    endpoint.expect_signals(2)?;
    let target = endpoint.greet()?;

    // A Write is Done once the peer's card accepts it, which is before the peer can see it.
    let start = endpoint.now();
    endpoint.write_all(target)?;
    endpoint.await_signal()?;
    let elapsed = endpoint.now() - start;

    endpoint.finish_sends()?;
    endpoint.await_signal()?;
    Ok(Measurement {
        value: endpoint.load.gbps(elapsed),
        details: vec![("elapsed_ns", nanoseconds(elapsed).into())],
    })
}

fn server(endpoint: &mut Endpoint) -> Result<()> {
    endpoint.expect_signals(1)?;
    endpoint.greet()?;
    endpoint.await_signal()?;
    endpoint.signal()?;
    endpoint.check(0..endpoint.load.messages)?;
    endpoint.signal()?;
    endpoint.finish_sends()
}
