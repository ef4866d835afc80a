//! Runs one program as both sides, on simulated cards or on running ones.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use viaduct_sim::Config;

use super::clock::Clock;
use super::side::{Side, TooMany};
use super::{Plan, Rules};
use crate::bench::Options;
use crate::bench::endpoint::{Role, Terms};
use crate::bench::harness::sides::FirstFailure;
use crate::bench::harness::{running, simulated};
use crate::bench::output::Model;
use crate::bench::output::figures::Report;

/// The client's report is the one that counts.
pub type Program = fn(&Side, Plan) -> Result<Report>;

struct Pair {
    program: Program,
    plan: Plan,
    terms: Terms,
    failure: FirstFailure,
}

impl Pair {
    fn new(program: Program, plan: Plan, terms: Terms) -> Self {
        Self {
            program,
            plan,
            terms,
            failure: FirstFailure::default(),
        }
    }

    /// A failure is noted while the side is still open, and so before the other's that it causes.
    fn play(&self, role: Role, clock: Clock) -> Option<Report> {
        let fail = |error| self.failure.note(error);
        let side = Side::open(role, self.terms, clock).map_err(fail).ok()?;
        let report = (self.program)(&side, self.plan).map_err(fail).ok()?;
        side.meet().map_err(fail).ok()?;
        Some(report)
    }
}

pub fn run(options: &Options, rules: &Rules, program: Program) -> Result<()> {
    let (name, plan) = (rules.name, rules.plan(options)?);
    let Some(part) = options.meeting.part() else {
        let config = options.config(2, 0.0)?;
        let model = Model::Simulated(config.describe());
        return simulate(config, program, plan)?.publish(name, &model, options);
    };
    let pair = Arc::new(Pair::new(program, plan, running::terms(&part, name, plan)));
    let (served, origin) = (Arc::clone(&pair), Instant::now());
    let server = move || drop(served.play(Role::Server, Clock::Wall(origin)));
    let client = |role: Role| Ok(pair.play(role, Clock::Wall(origin)));
    match running::play(part, name, client, server, || pair.failure.outcome())? {
        Some((cards, Some(report))) => report.publish(name, &Model::Running(cards), options),
        _ => Ok(()),
    }
}

pub fn simulate(config: Config, program: Program, plan: Plan) -> Result<Report> {
    let (seed, server) = (config.describe().seed, config.address(1).ip.to_string());
    let pair = &Pair::new(program, plan, Terms::of("", plan));
    let mut run = simulated::start(config)?;
    let role = Role::Client { server: &server };
    let client = run.spawn(0, |context| pair.play(role, Clock::Simulated(context)));
    run.spawn(1, |context| {
        pair.play(Role::Server, Clock::Simulated(context))
    });
    let outcome = run.run();
    (pair.failure.outcome()).map_err(|error| match error.is::<TooMany>() {
        true => error,
        false => simulated::with_replay(&error, seed),
    })?;
    outcome?;
    Ok(client.result().expect("a side that fails says why"))
}
