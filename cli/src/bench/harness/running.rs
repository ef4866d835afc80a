//! Runs one side of a benchmark, or both, on the card that `VIADUCT_NIC` names.

use std::fmt::Debug;
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::thread;

use anyhow::{Result, bail};
use serde::Serialize;

use super::sample::Sample;
use super::sides::Sides;
use super::station::Station;
use super::{Benchmark, stalls};
use crate::bench::endpoint::{Role, Terms};
use crate::bench::load::Load;
use crate::bench::output;
use crate::card::Card;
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
    let terms = terms(&part, benchmark.name, loads);
    let sides = Arc::new(Sides::new(loads, terms, |_, _| ()));
    let served = Arc::clone(&sides);
    let server = move || drop(served.run(&[(0, Role::Server)], benchmark.server));
    let client = |role: Role| {
        let card = Card::open()?;
        let station = Station::Running(&card);
        Ok(sides.run(&[(0, role)], |endpoints| {
            stalls::client(benchmark, endpoints, station)
        }))
    };
    play(part, benchmark.name, client, server, || sides.outcome())
}

pub fn terms(part: &Part, name: &str, plan: impl Debug) -> Terms {
    Terms {
        // A person may have to get to the other host.
        meeting: (!matches!(part, Part::Server)).then_some(MEETING),
        by_wall_clock: true,
        ..Terms::of(name, plan)
    }
}

/// Runs the sides that are this host's part. `outcome` gives the first failure of either.
pub fn play<T>(
    part: Part,
    name: &str,
    client: impl FnOnce(Role) -> Result<T>,
    server: impl FnOnce() + Send + 'static,
    outcome: impl Fn() -> Result<()>,
) -> Result<Option<(Description, T)>> {
    let meeting = Meeting::open(part)?;
    let announcement = meeting.announcement(&format!("bench {name}"));
    let server = match meeting.part {
        Part::Server => {
            output::print(&format!("{announcement}\n"))?;
            server();
            outcome()?;
            output::print("the data was right; the other host has the figures\n")?;
            return Ok(None);
        }
        Part::Client(_) if io::stderr().is_terminal() => {
            eprintln!("{announcement}");
            None
        }
        Part::Client(_) => None,
        Part::Both(_) => Some(thread::Builder::new().spawn(server)?),
    };
    let description = describe(&meeting);
    let figures = client(Role::Client {
        server: &description.peer,
    })?;
    // After a failure, the server may be waiting for a client that will not come.
    outcome().map_err(|error| meeting.explain(error))?;
    if server.is_some_and(|server| server.join().is_err()) {
        bail!("the server panicked");
    }
    outcome()?;
    Ok(Some((description, figures)))
}

pub fn describe(meeting: &Meeting) -> Description {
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
