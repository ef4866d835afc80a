//! Half a ping-pong of Sends, from before the post until the peer sees Done.

use anyhow::Result;

use super::endpoint::Endpoint;
use super::load::{KIB, Load, nanoseconds};
use super::{Benchmark, Client, Measurement};

pub const BENCHMARK: Benchmark = Benchmark {
    name: "latency",
    method: "half a ping-pong of Sends",
    unit: "ns",
    decimals: 0,
    sweep: &[8, 64, 256, KIB, 4 * KIB, 16 * KIB, 64 * KIB],
    load: |size| Load::new(size, 256 * KIB, 50),
    loss: 0.0,
    servers: 1,
    client: Client::Portable(client),
    server,
};

fn client(endpoint: &mut Endpoint) -> Result<Measurement> {
    let messages = endpoint.load.messages;
    (0..messages).try_for_each(|message| endpoint.expect_message(message))?;
    endpoint.expect_signals(1)?;
    endpoint.greet()?;

    let (mut total, mut least, mut most) = (0, u64::MAX, 0);
    for message in 0..messages {
        let start = endpoint.now();
        endpoint.send(message)?;
        endpoint.await_message()?;
        let round_trip = nanoseconds(endpoint.now() - start);
        endpoint.check(message..message + 1)?;
        total += round_trip;
        least = least.min(round_trip);
        most = most.max(round_trip);
    }

    endpoint.finish_sends()?;
    endpoint.await_signal()?;
    Ok(Measurement {
        value: total as f64 / (2 * messages) as f64,
        details: vec![
            ("min_ns", least.div_ceil(2).into()),
            ("max_ns", most.div_ceil(2).into()),
        ],
    })
}

fn server(endpoint: &mut Endpoint) -> Result<()> {
    let messages = endpoint.load.messages;
    (0..messages).try_for_each(|message| endpoint.expect_message(message))?;
    endpoint.greet()?;
    for message in 0..messages {
        endpoint.await_message()?;
        endpoint.send(message)?;
        endpoint.check(message..message + 1)?;
    }
    // The signal says that the data was right. It must not share the path with the last answer.
    endpoint.finish_sends()?;
    endpoint.signal()?;
    endpoint.finish_sends()
}
