//! The provider thread, which does what cannot wait for the program's next call: it runs handlers,
//! flushes VIs that have broken, and concludes peer-to-peer requests.
//!
//! A NIC handle gets one with its first handler or attempt to connect. Unless a notify handler or
//! a peer-to-peer request is waiting, traffic does not wake it.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use viaduct_abi::doorbells::doorbell;
use viaduct_driver::runtime::Join;

use super::session::Session;
use super::{CqId, ErrorCode, ErrorReport, Queue, ViId, lock};
use crate::error::{Error, Result};

/// Programs that end together do so within this time of each other.
const LOSS_DELAY: Duration = Duration::from_millis(250);
/// Once so many reports wait for a slow handler, those that say nothing new are dropped.
const BACKLOG: usize = 1024;

thread_local! {
    static IS_PROVIDER: Cell<bool> = const { Cell::new(false) };
}

pub(super) type ErrorHandler = Arc<dyn Fn(&ErrorReport) + Send + Sync>;
/// Looks for a completion, and if there is one gives it to its handler. Says whether it is spent.
pub(super) type Watch = Box<dyn FnMut() -> bool + Send>;

/// What a [`Watch`] looks at.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    Queue(ViId, Queue),
    Cq(CqId),
}

/// The thread's work. No handler is run or dropped while this is locked.
#[derive(Default)]
pub(super) struct Provider {
    thread: Option<Join>,
    stopped: bool,
    /// The loss of the agent has been reported.
    orphaned: bool,
    /// For each source, oldest first.
    watches: BTreeMap<Source, VecDeque<Watch>>,
    on_error: Option<ErrorHandler>,
    reports: VecDeque<ErrorReport>,
    /// Lost connections, with the times at which they are to be reported.
    losses: VecDeque<(Duration, ViId)>,
    /// What the default handler has said, and will not repeat until the VI is disconnected.
    logged: BTreeSet<(Option<ViId>, Option<CqId>, ErrorCode)>,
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
        let gist = |report: &ErrorReport| (report.vi, report.cq, report.code);
        if provider.on_error.is_some() {
            let reports = &mut provider.reports;
            if reports.len() < BACKLOG || !reports.iter().any(|old| gist(old) == gist(&report)) {
                reports.push_back(report);
                self.runtime.wake();
            }
        } else if !provider.stopped && provider.logged.insert(gist(&report)) {
            // Past the stream's own lock, which a thread that is calling the library may hold.
            let _ = rustix::io::write(std::io::stderr(), format!("vipl: {report}\n").as_bytes());
        }
    }

    pub fn report_loss(&self, vi: ViId) {
        let due = self.runtime.now() + LOSS_DELAY;
        lock(&self.provider).losses.push_back((due, vi));
        self.runtime.wake();
    }

    /// The program has disconnected a VI, and so has no more use for news of that connection's end.
    pub fn forget_connection(&self, vi: ViId) {
        let mut provider = lock(&self.provider);
        provider.losses.retain(|(_, lost)| *lost != vi);
        provider.logged.retain(|(of, ..)| *of != Some(vi));
    }

    /// Removes all trace of a VI or completion queue whose number is about to pass to another.
    pub fn forget(&self, vi: Option<ViId>, cq: Option<CqId>) {
        let mut provider = lock(&self.provider);
        (provider.reports).retain(|report| (report.vi, report.cq) != (vi, cq));
        provider.logged.retain(|gist| (gist.0, gist.1) != (vi, cq));
        // Its watches find that it has gone.
        self.runtime.wake();
    }

    fn provide(&self) {
        IS_PROVIDER.set(true);
        loop {
            let seen = self.runtime.events();
            let alive = self.take_messages().is_ok();
            let expiry = self.expire_attempts();
            if self.deliver_report() | self.run_watches() {
                continue;
            }
            let provider = lock(&self.provider);
            let (stopped, watching) = (provider.stopped, !provider.watches.is_empty());
            let loss = provider.losses.front().map(|(due, _)| *due);
            drop(provider);
            let deadline = loss.into_iter().chain(expiry).min();
            if stopped || !alive {
                return;
            } else if watching {
                self.runtime.write_doorbell(doorbell::ARM, &[0]);
                self.runtime.wait(seen, deadline);
            } else if self.seeks_peer() {
                self.runtime.wait(seen, deadline);
            } else {
                self.runtime.doze(seen, deadline);
            }
        }
    }

    /// Says whether one was due.
    fn deliver_report(&self) -> bool {
        let now = self.runtime.now();
        let mut provider = lock(&self.provider);
        let report = provider.reports.pop_front().or_else(|| {
            let (_, vi) = *provider.losses.front().filter(|(due, _)| *due <= now)?;
            provider.losses.pop_front();
            Some(ErrorReport::of_vi(vi, ErrorCode::ConnectionLost))
        });
        drop(provider);
        report.map(|report| self.deliver(report)).is_some()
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
