//! Runs the client of a benchmark on the first simulated node, and a server on each of the others.

use anyhow::{Error, Result, anyhow};
use viaduct_sim::{Config, Stepped};

use super::sample::Sample;
use super::sides::{Prepare, Sides};
use super::station::Station;
use super::{Benchmark, stalls};
use crate::bench::endpoint::{Role, Terms};
use crate::bench::load::Load;

/// The loads share one run, so that one capture or log holds them all.
pub fn run(
    config: Config,
    benchmark: &Benchmark,
    loads: &[Load],
    prepare: Prepare,
) -> Result<Vec<Vec<Sample>>> {
    let (seed, servers) = (config.describe().seed, 1..config.nodes);
    let sides = &Sides::new(loads, Terms::of(benchmark.name, loads), prepare);
    // The user's hosts file could give the nodes' names to other hosts.
    let addresses = servers.clone().map(|node| config.address(node).ip);
    let addresses = Vec::from_iter(addresses.map(|address| address.to_string()));
    let roles = addresses.iter().map(|server| Role::Client { server });
    let links = Vec::from_iter(servers.clone().zip(roles));

    let mut run = start(config)?;
    let client = run.spawn(0, |context| {
        let station = Station::Simulated(context);
        sides.run(&links, |endpoints| {
            stalls::client(benchmark, endpoints, station)
        })
    });
    for node in servers {
        let server = benchmark.server;
        run.spawn(node, move |_| sides.run(&[(node, Role::Server)], server));
    }
    let outcome = run.run();
    sides.outcome().map_err(|error| with_replay(&error, seed))?;
    outcome?;
    Ok(client.result())
}

pub fn start<'a>(config: Config) -> Result<Stepped<'a>> {
    // A bad network may take any number of cycles, and a side notices a lack of progress.
    Ok(Stepped::new(Config {
        cycle_limit: u64::MAX,
        time_limit_ns: u64::MAX,
        ..config
    })?)
}

pub fn with_replay(failure: &Error, seed: u64) -> Error {
    anyhow!("{failure:#}; replay with --seed {seed} --log FILE")
}
