//! `viaduct selftest`: a VIPL conformance suite.
//!
//! A case is one function, which a client and a server both run. They use nothing but `vipl::raw`
//! and meet only through their cards, so it is all the same to them whether those are simulated.
//! `docs/selftest.md` describes the cases.

mod cases;
mod check;
mod control;
mod end;
mod junit;
mod memory;
mod pair;
mod session;
mod side;
mod tally;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use viaduct_sim::Config;

use crate::meeting::{self, Meeting, Part};
use crate::simulation::{self, Watch};
use cases::{Plan, Suite};
use control::Role;
use junit::Junit;
use memory::Card;
use tally::Tally;

#[derive(clap::Args)]
pub struct Options {
    /// Run only the case of this name, or else those whose names contain it
    filter: Option<String>,
    /// Print the names of the selected cases, and run none
    #[arg(long, conflicts_with = "junit")]
    list: bool,
    /// Run a sample of every kind of case, with at most 4 MiB pinned
    #[arg(long)]
    quick: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    meeting: meeting::Options,
    #[command(flatten)]
    simulation: simulation::Options,
}

/// Where the cases run.
enum Place {
    Simulated(Box<Config>),
    Attached(Box<Card>, Meeting),
}

pub fn run(options: &Options) -> Result<()> {
    let plan = Suite::whole().select(options.filter.as_deref(), options.quick)?;
    if options.list {
        return list(&plan);
    }
    let (place, replay) = match options.meeting.part() {
        Some(part) => {
            let replay = match part {
                Part::Both(turn) => format!("--loopback {turn}`"),
                _ => "--listen` on one host, and --peer HOST in place of --listen on the other"
                    .into(),
            };
            let meeting = Meeting::open(part)?;
            (Place::Attached(Card::open()?.into(), meeting), replay)
        }
        None => {
            let config = options.simulation.config(2)?;
            ensure!(
                !config.plug,
                "the cards of a self-test must reach each other; leave out --plug, or use it with \
                 `viaduct sim` and give --loopback cage here"
            );
            if let Some(junit) = &options.junit {
                options.simulation.check_output(&config, "--junit", junit)?;
            }
            let seed = config.describe().seed;
            let replay = format!("--seed {seed} --log FILE` and this run's simulation options");
            (Place::Simulated(config.into()), replay)
        }
    };
    let junit = options.junit.as_deref().map(Junit::create).transpose()?;

    // It ends before the card is closed, which can wait for ever on an agent that has stopped.
    let _watch = matches!(place, Place::Attached(..)).then(Watch::start);
    let mut tally = Tally::printing(plan, replay);
    let ending = match &place {
        Place::Simulated(config) => pair::simulated(Config::clone(config), &mut tally, |_| ())
            .map(|cycles| format!("; simulated, in {cycles} card-cycles")),
        Place::Attached(card, meeting) => {
            tally.say(&meeting.announcement("selftest"));
            let server = meeting.server();
            let ending = match meeting.part {
                Part::Server => pair::attached(card, &Role::Server, &mut tally),
                Part::Client(_) => pair::attached(card, &Role::Client(server), &mut tally),
                Part::Both(_) => pair::alone(card, server, &mut tally),
            };
            let ending = ending.map_err(|error| meeting.explain(error));
            ending.map(|()| String::new())
        }
    };
    tally.close(ending.as_deref().unwrap_or_default());
    let reason = ending.as_ref().err().map(|error| format!("{error:#}"));
    let written = junit.map(|junit| junit.write(&tally, &reason.unwrap_or_default()));
    ending?;
    written.transpose()?;
    let (failed, total) = (tally.failures(), tally.next());
    ensure!(failed == 0, "{failed} of {total} cases failed");
    Ok(())
}

fn list(plan: &Plan) -> Result<()> {
    let lines = String::from_iter(plan.cases.iter().map(|case| format!("{}\n", case.name)));
    match io::stdout().write_all(lines.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot print the list"),
    }
}
