//! Runs the two sides of a benchmark on a simulated pair of cards.

use std::sync::OnceLock;

use anyhow::{Error, Result, bail};
use viaduct_sim::{Config, NodeAddress, Stepped};

use super::endpoint::{Endpoint, Role};
use super::load::{Load, format_size};
use super::{Benchmark, Client, Measurement};

const CLIENT: usize = 0;
const SERVER: usize = 1;

/// Measures each load on a connection of its own. They share one run, so that one capture or log
/// holds them all. `prepare` gets the bytes that each side is about to send.
pub fn run(
    config: Config,
    benchmark: &Benchmark,
    loads: &[Load],
    prepare: fn(Role, &mut [u8]),
) -> Result<Vec<Measurement>> {
    let seed = config.describe().seed;
    let sides = Sides {
        loads,
        prepare,
        first_failure: OnceLock::new(),
    };
    let mut run = Stepped::new(config)?;
    let client = run.spawn(CLIENT, |context| {
        let server = &NodeAddress::of(SERVER).name;
        let role = Role::Client { server };
        sides.run(role, |endpoint| match benchmark.client {
            Client::Portable(client) => client(endpoint),
            Client::Simulated(client) => client(endpoint, context),
        })
    });
    run.spawn(SERVER, |_| sides.run(Role::Server, benchmark.server));
    let outcome = run.run();
    if let Some(failure) = sides.first_failure.get() {
        bail!("{failure}; replay with --seed {seed} --log FILE");
    }
    outcome?;
    Ok(client.result())
}

struct Sides<'a> {
    loads: &'a [Load],
    prepare: fn(Role, &mut [u8]),
    /// A side that fails closes its connection, and so fails the other side too.
    first_failure: OnceLock<String>,
}

impl Sides<'_> {
    /// Runs one side's program for each load, up to the first failure.
    fn run<T>(&self, role: Role, program: impl Fn(&mut Endpoint) -> Result<T>) -> Vec<T> {
        let side = match role {
            Role::Client { .. } => "client",
            Role::Server => "server",
        };
        let attempt = |load: &Load| {
            let fail = |error: Error| {
                let size = format_size(load.size);
                let failure = || format!("the {side} failed with messages of {size}: {error:#}");
                self.first_failure.get_or_init(failure);
            };
            let prepare = |bytes: &mut [u8]| (self.prepare)(role, bytes);
            let mut endpoint = Endpoint::open(role, *load, prepare).map_err(fail).ok()?;
            program(&mut endpoint).map_err(fail).ok()
        };
        self.loads.iter().map_while(attempt).collect()
    }
}
