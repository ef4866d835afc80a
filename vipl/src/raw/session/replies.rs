//! Hearing from the agent: taking its messages, and sleeping until a reply has come.
//!
//! Thousands of requests may be in flight, so a reply must not wake every thread that waits for
//! some other. Of the threads that sleep here one, the reader, wakes for each message and acts on
//! it. The rest doze until something has come that a thread waits for, or the reader leaves.

use std::sync::atomic::Ordering;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use viaduct_driver::protocol::{Answer, Message, Refusal, RequestId};

use super::{Session, UNHEEDED};
use crate::error::{Error, Result};
use crate::raw::lock;

pub(in crate::raw) type Reply = std::result::Result<Answer, Refusal>;

/// A thread that waits for more replies than this takes them in batches, with a nap before each.
const CROWD: usize = 64;
const SHORTEST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_millis(1);
/// Between those, a nap is this long for each reply to come: less than the card takes over a command.
const NAP_PER_REPLY: Duration = Duration::from_nanos(500);

/// Both are keyed by the number of the request.
#[derive(Default)]
pub(in crate::raw) struct Replies {
    /// Those that their callers have not collected yet.
    arrived: FxHashMap<u64, Reply>,
    /// Those that a thread has looked for in vain.
    awaited: FxHashSet<u64>,
}

#[derive(Default)]
pub(super) struct Sleepers {
    has_reader: bool,
    has_napper: bool,
    dozing: usize,
    /// The provider thread dozes only because there is a reader.
    relieved: bool,
}

/// Makes way for another reader when it is dropped.
struct Reader<'a>(&'a Session);

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let mut sleepers = lock(&self.0.sleepers);
        sleepers.has_reader = false;
        if std::mem::take(&mut sleepers.relieved) || sleepers.dozing > 0 {
            self.0.runtime.wake();
        }
    }
}

impl Session {
    /// Waits for a reply. Once the time is out it cancels the request, and takes what comes of that.
    pub fn finish(&self, id: RequestId, timeout: Option<Duration>) -> Result<Answer> {
        let collect = || Ok(self.collect(id));
        if let Some(outcome) = self.sleep_at_most(self.deadline(timeout), collect)? {
            return outcome;
        }
        self.runtime.pause();
        self.cancel(id);
        self.sleep_until(collect)?
    }

    /// Waits for the replies to many requests, and gives them in the same order.
    pub fn finish_all(&self, ids: impl IntoIterator<Item = RequestId>) -> Vec<Result<Answer>> {
        let (mut ids, mut outcomes) = (Vec::from_iter(ids), Vec::new());
        // From the last, as the others have most likely come before it.
        let mut has_slept = false;
        let ended = self.sleep_until(|| {
            while let Some(outcome) = ids.last().and_then(|id| self.collect(*id)) {
                ids.pop();
                outcomes.push(outcome);
            }
            if std::mem::replace(&mut has_slept, true) && ids.len() > CROWD {
                let to_come = ids.len().saturating_sub(lock(&self.replies).arrived.len());
                self.nap((NAP_PER_REPLY * to_come as u32).clamp(SHORTEST_NAP, LONGEST_NAP));
            }
            Ok(ids.is_empty().then_some(()))
        });
        if let Err(error) = ended {
            let rest = ids.into_iter().rev().map(|id| self.collect(id));
            outcomes.extend(rest.map(|outcome| outcome.unwrap_or(Err(error.clone()))));
        }
        outcomes.reverse();
        outcomes
    }

    /// Lets messages gather, unless another thread waits for one, or until it does.
    fn nap(&self, length: Duration) {
        let seen = self.runtime.events();
        let mut sleepers = lock(&self.sleepers);
        if sleepers.dozing == 0 {
            sleepers.has_napper = true;
            drop(sleepers);
            self.runtime.doze(seen, Some(self.runtime.now() + length));
            lock(&self.sleepers).has_napper = false;
        }
    }

    fn collect(&self, RequestId(id): RequestId) -> Option<Result<Answer>> {
        let mut replies = lock(&self.replies);
        let reply = replies.arrived.remove(&id);
        if reply.is_none() {
            replies.awaited.insert(id);
        }
        reply.map(|reply| reply.map_err(Error::refused))
    }

    /// Tries until `attempt` finds something. Whoever brings that about, be it by acting on a
    /// message, must then call [`rouse`](Self::rouse) or wake the runtime.
    pub fn sleep_until<T>(&self, attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        self.sleep_at_most(None, attempt)?.ok_or(Error::Timeout)
    }

    /// As [`sleep_until`](Self::sleep_until), but gives up at `deadline`.
    pub fn sleep_at_most<T>(
        &self,
        deadline: Option<Duration>,
        mut attempt: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut reader = None;
        loop {
            let seen = self.runtime.events();
            let alive = self.take_messages();
            if let Some(found) = attempt()? {
                return Ok(Some(found));
            }
            alive?;
            if deadline.is_some_and(|due| self.runtime.now() >= due) {
                return Ok(None);
            }
            // This may be the provider thread, which would otherwise see to the time-outs.
            let until = deadline.into_iter().chain(self.expire_attempts()).min();
            reader = reader.or_else(|| self.read_or_doze());
            if reader.is_some() {
                self.runtime.wait(seen, until);
            } else {
                self.runtime.doze(seen, until);
                lock(&self.sleepers).dozing -= 1;
            }
        }
    }

    /// Makes this thread the reader, or else counts it as dozing.
    fn read_or_doze(&self) -> Option<Reader<'_>> {
        let mut sleepers = lock(&self.sleepers);
        let is_second = std::mem::replace(&mut sleepers.has_reader, true);
        sleepers.dozing += usize::from(is_second);
        if is_second && std::mem::take(&mut sleepers.has_napper) {
            self.runtime.wake();
        }
        (!is_second).then(|| Reader(self))
    }

    /// Whether there is a reader. If so, the provider thread is woken when that leaves.
    pub fn is_provider_relieved(&self) -> bool {
        let mut sleepers = lock(&self.sleepers);
        sleepers.relieved = sleepers.has_reader;
        sleepers.relieved
    }

    /// Says that a message has brought what a thread may be waiting for.
    pub fn rouse(&self) {
        if lock(&self.sleepers).dozing > 0 {
            self.runtime.wake();
        }
    }

    /// Acts on all that the agent has said. If it has said nothing, this makes no system call.
    #[inline]
    pub fn take_messages(&self) -> Result<()> {
        match self.runtime.events() {
            events if events == self.handled.load(Ordering::Acquire) => Ok(()),
            events => self.take_messages_up_to(events),
        }
    }

    #[cold]
    fn take_messages_up_to(&self, events: u64) -> Result<()> {
        let mut replies = lock(&self.replies);
        while let Some(message) = self.runtime.receive().map_err(|_| self.gone())? {
            match message {
                Message::Requested(connection, peer) => self.announce_request(connection, &peer),
                Message::Reply(UNHEEDED, _) => {}
                Message::Reply(id, reply) => {
                    if self.conclude(id, &reply) {
                        replies.arrived.insert(id.0, reply);
                    }
                    if replies.awaited.remove(&id.0) {
                        self.rouse();
                    }
                }
                Message::Broken(vi, cause) => self.vi(vi).iter().for_each(|vi| vi.fail(cause)),
                Message::Warning(vi, fault) => self.vi(vi).iter().for_each(|vi| vi.warn(fault)),
                Message::Created(_, numbers) => lock(&self.store.created).extend(numbers),
                Message::PoolLow(pool) => self.store.pool_is_low(pool),
            }
        }
        self.handled.store(events, Ordering::Release);
        Ok(())
    }
}
