//! One side's run through the cases, for as long as it can talk to the other side.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::cases::{Case, Plan};
use super::check::{Check, Stop};
use super::control::{Control, MESSAGE_BYTES, Role};
use super::side::Side;

/// How often a case is tried if the link keeps losing what it needs. Should one attempt in three
/// succeed, all of them fail once in ten million runs.
const ATTEMPTS: u32 = 40;

/// What a session tells whoever watches it.
#[derive(Debug)]
pub enum Event {
    /// An attempt at the plan's case of this index begins.
    Began(usize),
    /// That case is over. It has passed unless there is a complaint.
    Ended(Vec<String>),
}

/// The first message of each side.
#[derive(Serialize, Deserialize)]
struct Greeting {
    version: String,
    selection: String,
    digest: u32,
    /// The index of the first case that this side has yet to run.
    next: usize,
}

/// Every later message.
#[derive(Serialize, Deserialize)]
pub enum Message {
    /// The sender has come to a point where the two sides meet, and brings this.
    Value(serde_json::Value),
    Verdict(Verdict),
}

/// How an attempt went on one side.
#[derive(Clone, Serialize, Deserialize)]
pub enum Verdict {
    Passed,
    Failed(String),
    Lost(String),
    StoppedByPeer,
}

/// Meets the other side and runs the cases from `next` on, while `watch` gives `true`.
/// An error leaves the case that has begun, if any, without an end.
pub fn run(
    role: &Role,
    plan: &Plan,
    next: usize,
    patience: Option<Duration>,
    mut watch: impl FnMut(Event) -> bool,
) -> Result<()> {
    let control = Control::connect(role, patience)?;
    let next = greet(&control, plan, next)?;
    let is_client = matches!(role, Role::Client(_));
    for (index, case) in plan.cases.iter().enumerate().skip(next) {
        for attempt in 1..=ATTEMPTS {
            ensure!(watch(Event::Began(index)), "the case was given up");
            let serial = index as u32 * ATTEMPTS + attempt;
            let verdicts = try_once(&control, case, is_client, serial)?;
            if let Some(complaints) = judge(verdicts, attempt == ATTEMPTS) {
                watch(Event::Ended(complaints));
                break;
            }
        }
    }
    // The other side may still lack the last verdict. If this fails, it has had it and gone.
    let _ = control.reap(0);
    Ok(())
}

/// Makes sure that both sides mean the same cases, and gives the first that neither has run.
fn greet(control: &Control, plan: &Plan, next: usize) -> Result<usize> {
    let own = Greeting {
        version: plan.version.clone(),
        selection: plan.selection.chars().take(200).collect(),
        digest: plan.digest(),
        next,
    };
    control.send(&own)?;
    let other: Greeting = control.receive()?;
    // Whatever follows, the other side must have the greeting, to come to the same conclusion.
    let _ = control.reap(0);
    ensure!(
        own.version == other.version,
        "this side is version {} and the other {}; run the same viaduct on both hosts",
        own.version,
        other.version
    );
    ensure!(
        own.digest == other.digest,
        "this side selects {} and the other {}; give both the same filter, and --quick to both or neither",
        own.selection,
        other.selection
    );
    Ok(next.max(other.next))
}

/// Gives the verdicts of the client and of the server.
fn try_once(control: &Control, case: &Case, is_client: bool, serial: u32) -> Result<[Verdict; 2]> {
    // It stays open until both verdicts are in, as closing it would disturb the other side.
    let side = Side::open(control, is_client, case.level, serial);
    let outcome = match &side {
        Ok(side) => guarded(|| (case.run)(side)),
        Err(error) => Err(error.clone().into()),
    };
    // A character takes at most six bytes in JSON.
    let brief = |text: String| text.chars().take(MESSAGE_BYTES / 7).collect();
    let own = match outcome {
        Ok(()) => Verdict::Passed,
        Err(Stop::Failed(text)) => Verdict::Failed(brief(text)),
        Err(Stop::Lost(text)) => Verdict::Lost(brief(text)),
        Err(Stop::ByPeer) => Verdict::StoppedByPeer,
        Err(Stop::Cut(reason)) => bail!(reason),
    };
    let other = trade(control, &own).map_err(|error| match &own {
        Verdict::Failed(text) => anyhow!("{text}; then {error:#}"),
        _ => error,
    })?;
    Ok(if is_client {
        [own, other]
    } else {
        [other, own]
    })
}

fn trade(control: &Control, own: &Verdict) -> Result<Verdict> {
    control.send(&Message::Verdict(own.clone()))?;
    loop {
        if let Message::Verdict(other) = control.receive()? {
            return Ok(other);
        }
    }
}

/// Makes a panic the failure of one case.
fn guarded(case: impl FnOnce() -> Check) -> Check {
    catch_unwind(AssertUnwindSafe(case)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        match text.or(panic.downcast_ref::<&str>().copied()) {
            Some(text) => Err(Stop::Failed(format!("panicked: {text}"))),
            // This is how a simulation that has failed ends its tasks.
            None => resume_unwind(panic),
        }
    })
}

/// The complaints against a case, or `None` if it is to be tried again.
fn judge(verdicts: [Verdict; 2], is_last: bool) -> Option<Vec<String>> {
    let sides = ["client", "server"].into_iter().zip(&verdicts);
    let complaints = sides.filter_map(|(side, verdict)| match verdict {
        Verdict::Failed(text) => Some(format!("{side}: {text}")),
        Verdict::Lost(text) if is_last => Some(format!(
            "{side}, in the last of {ATTEMPTS} attempts: {text}"
        )),
        _ => None,
    });
    let complaints = Vec::from_iter(complaints);
    let passed = matches!(verdicts, [Verdict::Passed, Verdict::Passed]);
    (passed || !complaints.is_empty()).then_some(complaints)
}
