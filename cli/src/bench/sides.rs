//! Runs the client of a benchmark on the first simulated node, and a server on each of the others.

use std::ops::Range;
use std::sync::OnceLock;

use anyhow::{Error, Result, bail};
use viaduct_sim::{Config, Stepped};

use super::endpoint::{Endpoint, Role};
use super::load::{Load, format_size};
use super::{Benchmark, Client, Measurement};

/// Measures each load on connections of its own. They share one run, so that one capture or log
/// holds them all. `prepare` gets the bytes that each side is about to send.
pub fn run(
    config: Config,
    benchmark: &Benchmark,
    loads: &[Load],
    prepare: fn(Role, &mut [u8]),
) -> Result<Vec<Measurement>> {
    let (seed, servers) = (config.describe().seed, 1..config.nodes);
    let sides = &Sides {
        loads,
        prepare,
        addresses: Vec::from_iter(
            (0..config.nodes).map(|node| config.address(node).ip.to_string()),
        ),
        first_failure: OnceLock::new(),
    };
    // A bad network may take any number of cycles, and an endpoint notices a lack of progress.
    let mut run = Stepped::new(Config {
        cycle_limit: u64::MAX,
        time_limit_ns: u64::MAX,
        ..config
    })?;
    let links = servers.clone();
    let client = run.spawn(0, |context| {
        sides.run(false, links, |endpoints| match benchmark.client {
            Client::Portable(client) => client(&mut endpoints[0]),
            Client::Simulated(client) => client(endpoints, context),
        })
    });
    for node in servers {
        let server = |endpoints: &mut [Endpoint]| (benchmark.server)(&mut endpoints[0]);
        run.spawn(node, move |_| sides.run(true, node..node + 1, server));
    }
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
    /// By node. The user's hosts file could give their names to other hosts.
    addresses: Vec<String>,
    /// A side that fails closes its connections, and so fails the others too.
    first_failure: OnceLock<String>,
}

impl Sides<'_> {
    /// Runs one side's program for each load, up to the first failure. It gets its end of each of
    /// `links`, which have the numbers of their servers' nodes.
    fn run<T>(
        &self,
        is_server: bool,
        links: Range<usize>,
        program: impl Fn(&mut [Endpoint]) -> Result<T>,
    ) -> Vec<T> {
        let side = if is_server { "server" } else { "client" };
        let attempt = |load: &Load| {
            let fail = |error: Error| {
                let size = format_size(load.size);
                let failure = || format!("the {side} failed with messages of {size}: {error:#}");
                self.first_failure.get_or_init(failure);
            };
            let open = |link: usize| {
                let server = &self.addresses[link];
                let role = match is_server {
                    true => Role::Server,
                    false => Role::Client { server },
                };
                let prepare = |bytes: &mut [u8]| (self.prepare)(role, bytes);
                Endpoint::open(role, link, *load, prepare)
                    .map_err(fail)
                    .ok()
            };
            let mut endpoints = links.clone().map(open).collect::<Option<Vec<_>>>()?;
            program(&mut endpoints).map_err(fail).ok()
        };
        self.loads.iter().map_while(attempt).collect()
    }
}
