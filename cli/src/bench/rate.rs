//! Sends on one VI, from the first post until every descriptor is Done at both ends.
//!
//! A Send that finds no receive breaks the connection, so the client sends only against credit.
//! It starts with a window's worth, and each signal of the server's is worth one more batch.

use anyhow::Result;

use super::endpoint::Endpoint;
use super::load::{KIB, Load, nanoseconds};
use super::{Benchmark, Client, Measurement};

pub const BENCHMARK: Benchmark = Benchmark {
    name: "rate",
    method: "Sends on one VI",
    unit: "M/s",
    decimals: 2,
    sweep: &[8, 16, 64, 256, KIB, 4 * KIB],
    load: Load::stream,
    loss: 0.0,
    servers: 1,
    client: Client::Portable(client),
    server,
};

/// The receives that the server keeps posted: enough for a credit's round trip at the wire's limit.
const WINDOW: usize = 768;
const BATCH: usize = 128;

/// The server signals after each batch, the last one included, and only if its data was right.
fn client(endpoint: &mut Endpoint) -> Result<Measurement> {
    let messages = endpoint.load.messages;
    let batches = messages.div_ceil(BATCH);
    endpoint.expect_signals(batches)?;
    endpoint.greet()?;

    let start = endpoint.now();
    let mut signals = 0;
    for message in 0..messages {
        if message == WINDOW + signals * BATCH {
            endpoint.await_signal()?;
            signals += 1;
        }
        endpoint.send(message)?;
    }
    endpoint.finish_sends()?;
    (signals..batches).try_for_each(|_| endpoint.await_signal())?;
    let elapsed = nanoseconds(endpoint.now() - start);

    Ok(Measurement {
        value: 1000.0 * messages as f64 / elapsed as f64,
        details: vec![("elapsed_ns", elapsed.into())],
    })
}

fn server(endpoint: &mut Endpoint) -> Result<()> {
    let messages = endpoint.load.messages;
    (0..messages.min(WINDOW)).try_for_each(|message| endpoint.expect_message(message))?;
    endpoint.greet()?;
    for message in 0..messages {
        endpoint.await_message()?;
        let received = message + 1;
        endpoint.check(message..received)?;
        if message + WINDOW < messages {
            endpoint.expect_message(message + WINDOW)?;
        }
        if received % BATCH == 0 || received == messages {
            endpoint.signal()?;
        }
    }
    endpoint.finish_sends()
}
