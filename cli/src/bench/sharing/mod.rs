//! Eight virtual adapters of one card, which all send to one other card.
//!
//! `script` runs on the management node. It tells the `streams` and the `pings` when to send, and
//! watches the `wire`.

mod pings;
mod script;
mod streams;
mod wire;

use anyhow::{Result, bail, ensure};
use viaduct_abi::adapters::functions;
use viaduct_driver::adapters::Portion;
use viaduct_sim::{Adapter, Config, SharedCard};

use super::Options;
use super::harness::sides::FirstFailure;
use super::harness::simulated;
use super::load::KIB;
use super::output::Model;
use super::output::figures::Report;
use pings::Pings;
use streams::{Flow, Streams};
use wire::Wire;

/// Adapter `n` is that of node `n`, and the receiver is the node after them.
const ADAPTERS: usize = functions::ADAPTERS as usize;
const RECEIVER: usize = ADAPTERS;

/// In percent of the line rate.
const MINIMUMS: [u8; ADAPTERS] = [10, 25, 20, 15, 12, 8, 5, 5];

/// The first has the short messages, and later the pings.
const FLOWS: [Flow; ADAPTERS] = {
    let mut flows = [Flow {
        vis: 1,
        size: 64 * KIB,
        depth: 3,
    }; ADAPTERS];
    flows[0] = Flow {
        vis: 64,
        size: 256,
        depth: 2,
    };
    flows
};

pub fn run(options: &Options) -> Result<()> {
    let given = [
        (options.size.is_some(), "--size"),
        (options.messages.is_some(), "--messages"),
        (options.vis.is_some(), "--vis"),
        (options.plot.is_some(), "--plot"),
    ];
    let unwanted = (given.into_iter()).find_map(|(is_given, option)| is_given.then_some(option));
    if let Some(option) = unwanted.or(options.traffic.any_given()) {
        bail!("`sharing` does not take {option}; leave it out");
    }
    ensure!(
        options.meeting.part().is_none(),
        "`sharing` builds a network of nine hosts, so it cannot run on a card"
    );
    let config = shared(options.config(RECEIVER + 1, 0.0)?)?;
    let model = Model::Simulated(config.describe());
    simulate(config)?.publish("sharing", &model, options)
}

fn shared(mut config: Config) -> Result<Config> {
    ensure!(
        config.shared.is_empty(),
        "`sharing` attaches the nodes to a card itself; leave out --shared and the file's cards"
    );
    let adapter = |(node, minimum)| {
        let mut adapter = Adapter::of(node);
        adapter.profile.minimum = Some(Portion::percent(minimum));
        adapter
    };
    config.shared.push(SharedCard {
        adapters: MINIMUMS.into_iter().enumerate().map(adapter).collect(),
        ..SharedCard::default()
    });
    Ok(config)
}

fn simulate(config: Config) -> Result<Report> {
    let seed = config.describe().seed;
    let manager = config.node_at(0, functions::MANAGEMENT);
    let wire = Wire::new(&config);
    let (streams, pings) = (&Streams::new(FLOWS), &Pings::default());
    let failure = &FirstFailure::default();
    let fail = move |error| {
        failure.note(error);
        streams.abandon();
    };

    let mut run = simulated::start(config)?;
    run.with_cluster(|cluster| wire.tap(cluster));
    for adapter in 0..ADAPTERS {
        run.spawn(adapter, move |it| streams.send(it, adapter).map_err(fail));
    }
    run.spawn(RECEIVER, move |it| streams.receive(it).map_err(fail));
    run.spawn(0, move |it| pings.send(it).map_err(fail));
    run.spawn(RECEIVER, move |it| pings.receive(it).map_err(fail));
    let script = run.spawn(manager, move |context| {
        let report = script::play(context, &wire, streams, pings).map_err(fail);
        streams.end();
        report.ok()
    });
    let outcome = run.run();
    (failure.outcome()).map_err(|error| simulated::with_replay(&error, seed))?;
    outcome?;
    Ok(script.result().expect("a script that fails says why"))
}
