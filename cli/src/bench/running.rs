//! Runs one side of a benchmark, or both, on the card that `VIADUCT_NIC` names.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::thread;

use anyhow::{Result, bail};
use serde::Serialize;

use super::endpoint::{Role, Terms};
use super::load::Load;
use super::sample::Sample;
use super::sides::Sides;
use super::station::Station;
use super::{Benchmark, holdups, output};
use crate::inspect::card::Card;
use crate::meeting::{MEETING, Meeting, Part};

/// What the figures of running cards were measured on.
#[derive(Serialize)]
pub struct Description {
    clock: &'static str,
    pub address: String,
    /// The card's own address, in a loopback.
    pub peer: String,
    pub loopback: Option<String>,
    pub mtu: u32,
}

/// Gives the figures, unless this host is only the server.
pub fn run(
    part: Part,
    benchmark: &'static Benchmark,
    loads: &[Load],
) -> Result<Option<(Description, Vec<Vec<Sample>>)>> {
    if let Some(reason) = benchmark.needs_simulator {
        bail!(
            "`{}` {reason}, so it cannot run on a card; leave out --listen, --peer and --loopback",
            benchmark.name
        );
    }
    if loads.iter().any(|load| load.traffic.breakdown) {
        bail!(
            "--breakdown watches signals inside simulated cards; \
             leave out --listen, --peer and --loopback, or use --stalls"
        );
    }
    let meeting = Meeting::open(part)?;
    let announcement = meeting.announcement(&format!("bench {}", benchmark.name));
    let terms = Terms {
        // A person may have to get to the other host.
        meeting: (!matches!(meeting.part, Part::Server)).then_some(MEETING),
        by_wall_clock: true,
        ..Terms::of(benchmark, loads)
    };
    let sides = Arc::new(Sides::new(loads, terms, |_, _| ()));
    let serve = |sides: &Sides| {
        sides.run(&[(0, Role::Server)], benchmark.server);
    };
    let server = match meeting.part {
        Part::Server => {
            output::print(&format!("{announcement}\n"))?;
            serve(&sides);
            sides.outcome()?;
            output::print("the data was right; the other host has the figures\n")?;
            return Ok(None);
        }
        Part::Client(_) if io::stderr().is_terminal() => {
            eprintln!("{announcement}");
            None
        }
        Part::Client(_) => None,
        Part::Both(_) => {
            let sides = Arc::clone(&sides);
            Some(thread::Builder::new().spawn(move || serve(&sides))?)
        }
    };
    let description = describe(&meeting);
    let role = Role::Client {
        server: &description.peer,
    };
    let card = Card::open()?;
    let client =
        |endpoints: &mut [_]| holdups::client(benchmark, endpoints, Station::Running(&card));
    let samples = sides.run(&[(0, role)], client);
    // After a failure, the server may be waiting for a client that will not come.
    sides.outcome().map_err(|error| meeting.explain(error))?;
    if server.is_some_and(|server| server.join().is_err()) {
        bail!("the server panicked");
    }
    sides.outcome()?;
    Ok(Some((description, samples)))
}

fn describe(meeting: &Meeting) -> Description {
    Description {
        clock: "wall",
        address: meeting.card.address.to_string(),
        peer: meeting.server(),
        loopback: match meeting.part {
            Part::Both(turn) => Some(turn.to_string()),
            Part::Server | Part::Client(_) => None,
        },
        mtu: meeting.card.mtu,
    }
}
