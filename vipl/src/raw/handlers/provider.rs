//! The provider thread, which does what cannot wait for the program's next call: it runs handlers,
//! flushes VIs that have broken, and concludes the attempts to connect that nobody waits for.
//!
//! A NIC handle gets one with its first handler, event queue or attempt to connect. Unless a notify
//! handler or such an attempt is waiting, traffic does not wake it.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use viaduct_abi::doorbells::doorbell;
use viaduct_driver::runtime::Join;

use super::backlog::Backlog;
use crate::error::{Error, Result};
use crate::raw::events::Subject;
use crate::raw::session::Session;
use crate::raw::{CqId, ErrorReport, Queue, ViId, lock};

/// Programs that end together do so within this time of each other.
const LOSS_DELAY: Duration = Duration::from_millis(250);

thread_local! {
    static IS_PROVIDER: Cell<bool> = const { Cell::new(false) };
}

pub(super) type ErrorHandler = Arc<dyn Fn(&ErrorReport) + Send + Sync>;
/// Looks for a completion, and if there is one gives it to its handler. Says whether it is spent.
pub(super) type Watch = Box<dyn FnMut() -> bool + Send>;

pub(super) type Job = Box<dyn FnOnce() + Send>;

/// What a [`Watch`] looks at.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::raw) enum Source {
    Queue(ViId, Queue),
    Cq(CqId),
}

/// The thread's work. No handler is run or dropped while this is locked.
#[derive(Default)]
pub(in crate::raw) struct Provider {
    thread: Option<Join>,
    stopped: bool,
    /// The loss of the agent has been reported.
    orphaned: bool,
    /// For each source, oldest first.
    watches: BTreeMap<Source, VecDeque<Watch>>,
    on_error: Option<ErrorHandler>,
    backlog: Backlog,
    /// Oldest first.
    jobs: VecDeque<Job>,
}

impl Session {
    /// Makes sure that the thread runs.
    pub fn provider(self: &Arc<Self>) -> Result<MutexGuard<'_, Provider>> {
        self.take_messages()?;
        let mut provider = lock(&self.provider);
        if provider.stopped {
            return Err(Error::CLOSED);
        }
        if provider.thread.is_none() {
            let session = self.clone();
            let thread = self.runtime.spawn(Box::new(move || session.provide()));
            let failure = |cause| Error::System(format!("cannot start a thread ({cause})"));
            provider.thread = Some(thread.map_err(failure)?);
        }
        Ok(provider)
    }

    /// Drops every handler, and waits for one that is running. A handler does not wait, as it might
    /// be for itself.
    pub fn stop_provider(&self) {
        let stopped = Provider {
            stopped: true,
            ..Provider::default()
        };
        let mut provider = std::mem::replace(&mut *lock(&self.provider), stopped);
        self.runtime.wake();
        if let Some(join) = provider.thread.take().filter(|_| !IS_PROVIDER.get()) {
            join();
        }
    }

    pub fn watch(self: &Arc<Self>, source: Source, watch: Watch) -> Result<()> {
        let mut provider = self.provider()?;
        provider.watches.entry(source).or_default().push_back(watch);
        self.runtime.wake();
        Ok(())
    }

    /// Has the thread run `job` once, as it would a handler. This may be called while messages are
    /// being taken, so it does not start the thread: [`provider`](Self::provider) must have.
    pub fn defer(&self, job: Job) {
        let mut provider = lock(&self.provider);
        if !provider.stopped {
            provider.jobs.push_back(job);
            self.runtime.wake();
        }
    }

    /// Drops the notify handlers that wait for a VI's work queues.
    pub fn forget_watches(&self, vi: ViId) {
        let mut provider = lock(&self.provider);
        let sources = [Queue::Send, Queue::Receive].map(|queue| Source::Queue(vi, queue));
        let watches = sources.map(|source| provider.watches.remove(&source));
        drop((provider, watches));
    }

    pub fn set_error_handler(self: &Arc<Self>, handler: Option<ErrorHandler>) -> Result<()> {
        let former = match handler {
            Some(_) => std::mem::replace(&mut self.provider()?.on_error, handler),
            None => lock(&self.provider).on_error.take(),
        };
        drop(former);
        Ok(())
    }

    #[cold]
    pub fn report(&self, report: ErrorReport) {
        self.report_to(&mut lock(&self.provider), report);
    }

    /// Reports, once, that the agent has gone. That is no news to a program that is leaving.
    #[cold]
    pub fn gone(&self) -> Error {
        if self.check_open().is_ok() && !std::thread::panicking() {
            let mut provider = lock(&self.provider);
            if !std::mem::replace(&mut provider.orphaned, true) {
                self.report_to(&mut provider, ErrorReport::AGENT_GONE);
            }
        }
        Error::AgentGone
    }

    /// The default handler runs here and now, since the program may be about to exit.
    fn report_to(&self, provider: &mut Provider, report: ErrorReport) {
        if provider.on_error.is_some() {
            if provider.backlog.push(report) {
                self.runtime.wake();
            }
        } else if !provider.stopped && provider.backlog.log(&report) {
            // Past the stream's own lock, which a thread that is calling the library may hold.
            let _ = rustix::io::write(std::io::stderr(), format!("vipl: {report}\n").as_bytes());
        }
    }

    pub fn report_loss(&self, vi: ViId) {
        let due = self.runtime.now() + LOSS_DELAY;
        let backlog = &mut lock(&self.provider).backlog;
        // The thread is to wake for an earlier one in any case.
        if backlog.next_loss().is_none() {
            self.runtime.wake();
        }
        backlog.push_loss(vi, due);
    }

    /// The program has disconnected a VI, and so has no more use for news of that connection's end.
    pub fn forget_connection(&self, vi: ViId) {
        lock(&self.routes).endpoints.remove(&vi);
        let backlog = &mut lock(&self.provider).backlog;
        backlog.forget_loss(vi);
        backlog.forget_logged((Some(vi), None));
    }

    /// Removes all trace of a VI or completion queue whose number is about to pass to another.
    pub fn forget(&self, vi: Option<ViId>, cq: Option<CqId>) {
        if let Some(vi) = vi {
            self.forget_events(Subject::Vi(vi));
        }
        let backlog = &mut lock(&self.provider).backlog;
        backlog.forget_reports((vi, cq));
        backlog.forget_logged((vi, cq));
        // Its watches find that it has gone. Those of a VI are woken by the agent's reply.
        if cq.is_some() {
            self.runtime.wake();
        }
    }

    fn provide(&self) {
        IS_PROVIDER.set(true);
        loop {
            let seen = self.runtime.events();
            let alive = self.take_messages().is_ok();
            let expiry = self.expire_attempts();
            if self.deliver_report() | self.run_job() | self.run_watches() {
                continue;
            }
            let provider = lock(&self.provider);
            let (stopped, watching) = (provider.stopped, !provider.watches.is_empty());
            let loss = provider.backlog.next_loss();
            drop(provider);
            let deadline = loss.into_iter().chain(expiry).min();
            if stopped || !alive {
                return self.end_events();
            } else if watching {
                self.runtime.write_doorbell(doorbell::ARM, &[0]);
                self.runtime.wait(seen, deadline);
            } else if self.has_unattended() && !self.is_provider_relieved() {
                self.runtime.wait(seen, deadline);
            } else {
                self.runtime.doze(seen, deadline);
            }
        }
    }

    /// Says whether one was due.
    fn deliver_report(&self) -> bool {
        let now = self.runtime.now();
        let report = lock(&self.provider).backlog.pop(now);
        report.map(|report| self.deliver(report)).is_some()
    }

    /// Says whether there was one.
    fn run_job(&self) -> bool {
        let job = lock(&self.provider).jobs.pop_front();
        job.map(|job| job()).is_some()
    }

    fn deliver(&self, report: ErrorReport) {
        let handler = lock(&self.provider).on_error.clone();
        match handler {
            Some(handler) => handler(&report),
            None => self.report(report),
        }
    }

    /// Tries the oldest watch of each source once. Says whether any is spent.
    fn run_watches(&self) -> bool {
        let (mut after, mut any) = (Bound::Unbounded, false);
        while let Some((source, mut watch)) = self.take_watch(after) {
            after = Bound::Excluded(source);
            if watch() {
                any = true;
                continue;
            }
            let mut provider = lock(&self.provider);
            if !provider.stopped {
                (provider.watches.entry(source).or_default()).push_front(watch);
            }
        }
        any
    }

    fn take_watch(&self, after: Bound<Source>) -> Option<(Source, Watch)> {
        let watches = &mut lock(&self.provider).watches;
        let (&source, line) = watches.range_mut((after, Bound::Unbounded)).next()?;
        let watch = line.pop_front()?;
        if line.is_empty() {
            watches.remove(&source);
        }
        Some((source, watch))
    }
}
