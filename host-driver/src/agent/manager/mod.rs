//! The agent of function 0, as the manager of the card's virtual adapters.
//!
//! It makes one change at a time. A change is checked on a copy of the plan, then stored, and only
//! then given to the card, so one that is refused leaves no trace, and one that a crash interrupts
//! is finished by the next agent. Each step follows a fence, as registers are read only in `poll`.

mod adoption;
mod programming;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use viaduct_abi::adapters::{FunctionStatus, adapter, functions, offset};
use viaduct_abi::registers::identity;

use super::commands::Command;
use super::{Agent, Caller, LATER, Outcome, Then};
use crate::adapters::{Change, Objection, Plan, Setup, Store, StoreError};
use crate::protocol::{Answer, Refusal};
use crate::{Device, Page};

/// The first and the longest wait between two looks at an adapter's reset.
const FIRST_WAIT: Duration = Duration::from_micros(10);
const LONGEST_WAIT: Duration = Duration::from_millis(50);
/// How long a reset may take before those who wait for it are told.
const PATIENCE: Duration = Duration::from_millis(2 * identity::RESET_MS);
/// The most changes that may wait for their turn.
const BACKLOG: usize = 256;

/// Why an agent cannot manage its card's adapters, or cannot make a change.
#[derive(Debug, thiserror::Error)]
pub enum ManageError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Objection(#[from] Objection),
    /// With where it is.
    #[error("the profile {0} cannot be used: {1}")]
    Profile(String, Objection),
    /// With where its profile would be.
    #[error(
        "function {0} is an adapter in use, but there is no profile {1}; give the agent the \
         card's own profiles, or stop that adapter's agent to have it deleted"
    )]
    Orphan(u8, String),
    #[error(
        "function {0} does not come out of reset, and no adapter can change until it does; \
         restart its host"
    )]
    Stuck(u8),
}

pub(super) struct Manager {
    store: Box<dyn Store>,
    /// What the store holds, and the card is to have.
    plan: Plan,
    /// The port's line rate.
    gbps: u16,
    /// The adapters that are enabled on the card.
    enabled: BTreeMap<u8, Setup>,
    /// Those that have been disabled, and may still be using their slots.
    draining: BTreeSet<u8>,
    waiting: VecDeque<(Caller, Change, bool)>,
    /// Set while the card lags behind the plan.
    job: Option<Job>,
    /// Whether a fence is on its way, after which the work goes on.
    is_fenced: bool,
}

struct Job {
    /// Who is to hear when it is done, and about which function.
    asker: Option<(Caller, u8)>,
    begun: Duration,
    /// When to look at the resets again.
    look: Option<Duration>,
}

impl Job {
    fn new(asker: Option<(Caller, u8)>, begun: Duration) -> Self {
        let look = None;
        Self { asker, begun, look }
    }
}

impl Manager {
    pub fn deadline(&self) -> Option<Duration> {
        self.job.as_ref()?.look
    }
}

fn read_status(device: &mut impl Device, function: u8) -> FunctionStatus {
    device.read(offset(function, adapter::STATUS)).into()
}

impl<D: Device> Agent<D> {
    /// The card's adapters, if this agent manages them.
    pub fn plan(&self) -> Option<&Plan> {
        self.manager.as_ref().map(|manager| &manager.plan)
    }

    /// Whether the card does not have all of the [`plan`](Self::plan) yet.
    pub fn is_changing(&self) -> bool {
        self.manager.as_ref().is_some_and(|it| it.job.is_some())
    }

    fn manager(&mut self) -> &mut Manager {
        self.manager.as_mut().expect("only a manager has changes")
    }

    pub(super) fn change_adapter(
        &mut self,
        caller: Caller,
        change: Change,
        force: bool,
    ) -> Outcome {
        let Some(manager) = &mut self.manager else {
            return Ok(Some(Answer::objection(match self.function() {
                functions::MANAGEMENT => Objection::Unmanaged,
                _ => Objection::NotManagement,
            })));
        };
        if manager.waiting.len() == BACKLOG {
            return Err(Refusal::Exhausted);
        }
        manager.waiting.push_back((caller, change, force));
        self.fence_for_manager();
        LATER
    }

    /// The page may have another client by the time of an answer. A change that is stored goes on.
    pub(super) fn forget_changes_of(&mut self, page: Page) {
        if let Some(manager) = &mut self.manager {
            manager.waiting.retain(|(caller, ..)| caller.page != page);
            if let Some(job) = &mut manager.job {
                job.asker.take_if(|(caller, _)| caller.page == page);
            }
        }
    }

    pub(super) fn run_manager_timer(&mut self) {
        let job = self.manager.as_mut().and_then(|it| it.job.as_mut());
        let due = job.and_then(|job| job.look.take_if(|due| *due <= self.device.now()));
        if due.is_some() {
            self.fence_for_manager();
        }
    }

    fn fence_for_manager(&mut self) {
        if !std::mem::replace(&mut self.manager().is_fenced, true) {
            self.submit(Command::FENCE, Then::Manage);
        }
    }

    pub(super) fn go_on_managing(&mut self) {
        self.manager().is_fenced = false;
        self.go_on_with_job();
        while !self.is_changing()
            && let Some((caller, change, force)) = self.manager().waiting.pop_front()
        {
            match self.accept_change(change, force) {
                Ok(function) => {
                    let job = Job::new(Some((caller, function)), self.device.now());
                    self.manager().job = Some(job);
                    // Commands for the slots that function 0 gives up may be queued yet.
                    self.fence_for_manager();
                }
                Err(error) => self.reply(caller, Ok(Answer::objection(error))),
            }
        }
    }

    /// Checks and stores a change, and gives the function that it concerns.
    fn accept_change(&mut self, change: Change, force: bool) -> Result<u8, ManageError> {
        if self.clients.values().any(|it| it.loopback.is_some()) {
            return Err(Objection::Loopback.into());
        }
        let mut plan = self.manager().plan.clone();
        plan.keep(self.slots_in_use());
        let function = plan.apply(change)?;
        let new = plan.adapters().get(&function);
        if let Some(old) = self.manager().plan.adapters().get(&function).cloned()
            && new.map(Setup::of) != Some(Setup::of(&old))
            && !force
            && read_status(&mut self.device, function).in_use
        {
            return Err(Objection::InUse(old.profile.name).into());
        }
        let manager = self.manager();
        match new {
            Some(new) => manager.store.save(function, &new.profile.clone().into())?,
            None => manager.store.remove(function)?,
        }
        manager.plan = plan;
        self.give_up_slots();
        Ok(function)
    }

    fn go_on_with_job(&mut self) {
        let Some(mut job) = self.manager().job.take() else {
            return;
        };
        let Err(resetting) = self.program() else {
            if let Some((caller, function)) = job.asker {
                let report = self.function_report(function);
                self.reply(caller, Ok(report.map_or(Answer::Done, Answer::Function)));
            }
            return;
        };
        let now = self.device.now();
        let taken = now.saturating_sub(job.begun);
        job.look = Some(now + taken.clamp(FIRST_WAIT, LONGEST_WAIT));
        if taken > PATIENCE {
            let stuck = ManageError::Stuck(resetting);
            if let Some((caller, _)) = job.asker.take() {
                let reason = format!("the change is stored, but {stuck}");
                self.reply(caller, Ok(Answer::objection(reason)));
            }
            for (caller, ..) in std::mem::take(&mut self.manager().waiting) {
                self.reply(caller, Ok(Answer::objection(&stuck)));
            }
        }
        self.manager().job = Some(job);
    }
}
