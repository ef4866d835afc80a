//! Where the two sides run: on a simulated pair of cards, or one or both on this host's card.
//!
//! Either way, a case that hangs or parts the sides costs only its session. A new one goes on
//! from the next case.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use viaduct_sim::{Config, Stepped};

use super::control::{PATIENCE, Role};
use super::memory::Card;
use super::session::{self, Event};
use super::tally::Tally;
use crate::meeting::MEETING;
use crate::simulation::Watch;

/// An attempt that takes this long is stuck in a call that has no time-out.
const HUNG: Duration = PATIENCE.saturating_mul(5);

// A side must wait long enough for the other to give up a hung case.
const _: () = assert!(HUNG.as_secs() < MEETING.as_secs());

/// The card-cycles that a simulation may spend for each case, on top of its usual limit.
const CYCLES_PER_CASE: u64 = 500_000;

/// Runs sessions until every case has its result. Fails if the sides cannot meet.
fn persist(tally: &mut Tally, mut session: impl FnMut(&mut Tally) -> Result<()>) -> Result<()> {
    while let Err(error) = session(tally) {
        let is_interrupted = matches!(error.downcast_ref(), Some(viaduct_sim::Error::Interrupted));
        if is_interrupted || !tally.is_in_case() {
            return Err(error);
        }
        tally.note(Event::Ended(vec![format!("{error:#}")]));
        if tally.next() == tally.plan.cases.len() {
            break;
        }
    }
    Ok(())
}

/// Runs both sides, and gives the card-cycles that they took. `prepare` sees each new simulation.
pub fn simulated(config: Config, tally: &mut Tally, prepare: impl Fn(&mut Stepped)) -> Result<u64> {
    let plan = tally.plan.clone();
    let mut config = Config {
        // Every wait of the suite has its own limit, and waiting costs no cycles.
        time_limit_ns: u64::MAX / 2,
        cycle_limit: config.cycle_limit + CYCLES_PER_CASE * plan.cases.len() as u64,
        ..config
    };
    let (mut cycles, mut discarded) = (0, Vec::new());
    // The user's hosts file could give its name to another host.
    let server = config.address(1).ip.to_string();
    persist(tally, |tally| {
        let mut run = Stepped::new(config.clone())?;
        // A second simulation must not write over the record of how the first one failed.
        let files = [&mut config.pcap, &mut config.trace, &mut config.log];
        for (name, path) in ["pcap", "fst", "log"].into_iter().zip(files) {
            if let Some(path) = path {
                let folder = tempfile::tempdir()?;
                *path = folder.path().join(name);
                discarded.push(folder);
            }
        }
        prepare(&mut run);
        let (plan, next) = (&plan, tally.next());
        let role = Role::Client(server.clone());
        let client = run.spawn(0, move |_| {
            session::run(&role, plan, next, Some(MEETING), |event| {
                tally.note(event);
                true
            })
        });
        run.spawn(1, move |_| {
            session::run(&Role::Server, plan, next, Some(MEETING), |_| true)
        });
        cycles += run.run()?.card_cycles;
        client.result()
    })?;
    Ok(cycles)
}

/// Runs one side on the card that `VIADUCT_NIC` names, whose clock is that of `card`.
pub fn attached(card: &Card, role: &Role, tally: &mut Tally) -> Result<()> {
    persist(tally, |tally| {
        let (role, plan, next) = (role.clone(), tally.plan.clone(), tally.next());
        // At first, a person may have to get to the other host.
        let is_waiting_for_person = next == 0 && matches!(role, Role::Server);
        let patience = (!is_waiting_for_person).then_some(MEETING);
        if next > 0 {
            tally.say(&format!(
                "waiting up to {MEETING:?} to meet the other side again"
            ));
        }
        let (sender, events) = mpsc::channel();
        let side = thread::Builder::new().spawn(move || {
            session::run(&role, &plan, next, patience, |event| {
                sender.send(event).is_ok()
            })
        })?;
        // A thread that hangs is left behind.
        follow(&events, || card.nic.now(), tally)?;
        side.join().map_err(|_| anyhow!("this side panicked"))?
    })
}

/// Runs both sides on that card, whose own address is `address`.
pub fn alone(card: &Card, address: String, tally: &mut Tally) -> Result<()> {
    let plan = tally.plan.clone();
    // The client reports both sides' verdicts, and its greeting says where to go on after a break.
    thread::Builder::new().spawn(move || {
        loop {
            let mut has_met = false;
            let ending = session::run(&Role::Server, &plan, 0, None, |_| {
                has_met = true;
                true
            });
            if ending.is_ok() || !has_met {
                break;
            }
        }
    })?;
    attached(card, &Role::Client(address), tally)
}

/// Notes events until the last, or fails once a case has hung or a signal has come.
pub(super) fn follow(
    events: &Receiver<Event>,
    mut now: impl FnMut() -> Duration,
    tally: &mut Tally,
) -> Result<()> {
    let mut latest = now();
    loop {
        let event = events.recv_timeout(Duration::from_millis(200));
        Watch::check()?;
        match event {
            Ok(event) => {
                tally.note(event);
                latest = now();
            }
            Err(RecvTimeoutError::Timeout) => ensure!(
                !tally.is_in_case() || now() - latest < HUNG,
                "expected the case to end, found it still running after {HUNG:?}"
            ),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}
