//! A completion queue. It grows with the endpoints that feed it, and so cannot overrun.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use rustc_hash::FxHashMap;
use vipl::raw::{self, Queue, ViId};

use crate::alarm::exit_if_asked;
use crate::domain::Domain;
use crate::error::{Errno, Result, ensure};
use crate::link::Link;
use crate::lock;
use crate::sys::*;
use crate::wait::{self, Bell};

#[derive(Clone, Copy)]
pub struct Entry {
    pub context: Address,
    pub flags: u64,
    pub length: usize,
    pub data: u64,
    pub error: Option<Errno>,
    /// After an error, that of the descriptor.
    pub status: u32,
}

impl Entry {
    pub fn new(context: Address, flags: u64) -> Self {
        Self {
            context,
            flags,
            length: 0,
            data: 0,
            error: None,
            status: 0,
        }
    }

    pub fn failed(self, error: Errno, status: u32) -> Self {
        Self {
            error: Some(error),
            status,
            ..self
        }
    }
}

pub struct Cq {
    pub raw: raw::Cq,
    pub bell: Option<Bell>,
    /// Of an entry, in the format that the program chose. Each format begins with the one before.
    pub entry_bytes: usize,
    /// It is taken before a ledger's lock.
    state: Mutex<State>,
    pub domain: Arc<Domain>,
}

#[derive(Default)]
struct State {
    feeds: FxHashMap<(ViId, Queue), Arc<Link>>,
    /// The entries that the feeds can have outstanding, and those that the card's queue holds.
    needed: usize,
    room: usize,
    ready: VecDeque<Entry>,
    /// What the next read gives that finds no entry.
    alarm: Option<Errno>,
    /// A signal that found no thread waiting, and is kept for the next.
    signalled: bool,
    /// The threads that wait, and whether each has been signalled.
    waiters: FxHashMap<ThreadId, bool>,
}

impl Cq {
    pub fn open(domain: Arc<Domain>, attr: &fi_cq_attr) -> Result<Self> {
        ensure(attr.flags & !FI_AFFINITY == 0, FI_EBADFLAGS)?;
        let entry_bytes = match attr.format {
            FI_CQ_FORMAT_UNSPEC | FI_CQ_FORMAT_CONTEXT => size_of::<fi_cq_entry>(),
            FI_CQ_FORMAT_MSG => size_of::<fi_cq_msg_entry>(),
            FI_CQ_FORMAT_DATA => size_of::<fi_cq_data_entry>(),
            FI_CQ_FORMAT_TAGGED => size_of::<fi_cq_tagged_entry>(),
            _ => return Err(Errno(FI_EINVAL)),
        };
        let mut cq = Self {
            raw: domain.nic().create_cq(1)?,
            bell: None,
            entry_bytes,
            state: Mutex::default(),
            domain,
        };
        cq.bell = Bell::open(attr.wait_obj, || Ok(cq.raw.fd()?))?;
        Ok(cq)
    }

    pub fn attach(&self, link: &Arc<Link>, queue: Queue) -> Result<()> {
        let mut state = lock(&self.state);
        let needed = state.needed + room_for(link, queue);
        if needed > state.room {
            self.raw.resize(needed)?;
            state.room = needed.next_power_of_two();
        }
        state.needed = needed;
        state.feeds.insert((link.vi.id(), queue), link.clone());
        Ok(())
    }

    pub fn detach(&self, link: &Link, queue: Queue) {
        let mut state = lock(&self.state);
        if state.feeds.remove(&(link.vi.id(), queue)).is_some() {
            state.needed -= room_for(link, queue);
        }
    }

    /// Takes back what the card has finished, which frees those places in their work queues.
    pub fn progress(&self) -> Result<()> {
        self.with(|state| self.gather(state))
    }

    /// Gives up to `count` entries to `put`, with their indices. It stops before a failure.
    pub fn read(&self, count: usize, mut put: impl FnMut(usize, &Entry)) -> Result<usize> {
        self.with(|state| {
            self.fill(state)?;
            let Some(first) = state.ready.front() else {
                return Err(state.alarm.take().unwrap_or(Errno(FI_EAGAIN)));
            };
            ensure(first.error.is_none(), FI_EAVAIL)?;
            let successes = state.ready.iter().take_while(|entry| entry.error.is_none());
            let count = successes.take(count).count();
            for (index, entry) in state.ready.drain(..count).enumerate() {
                put(index, &entry);
            }
            Ok(count)
        })
    }

    /// As `read`, but waits for an entry or a [`signal`](Self::signal).
    pub fn wait(
        &self,
        count: usize,
        timeout: i32,
        mut put: impl FnMut(usize, &Entry),
    ) -> Result<usize> {
        let me = thread::current().id();
        self.with(|state| state.waiters.insert(me, false));
        let is_signalled = || self.with(|state| state.waiters[&me]) || self.take_signal();
        let outcome = wait::block(self.bell.as_ref(), timeout, || {
            match self.read(count, &mut put) {
                Err(Errno(FI_EAGAIN)) if !is_signalled() => Ok(None),
                outcome => outcome.map(Some),
            }
        });
        self.with(|state| {
            // A thread that leaves with entries has not been told, and may come straight back.
            let was_signalled = state.waiters.remove(&me) == Some(true);
            state.signalled |= was_signalled && outcome != Err(Errno(FI_EAGAIN));
        });
        outcome
    }

    pub fn read_error(&self) -> Result<Entry> {
        self.with(|state| {
            self.fill(state)?;
            let failure = state.ready.front().copied().filter(|it| it.error.is_some());
            let failure = failure.ok_or(Errno(FI_EAGAIN))?;
            state.ready.pop_front();
            Ok(failure)
        })
    }

    pub fn fail_next_read(&self, error: Errno) {
        self.with(|state| state.alarm = Some(error));
    }

    pub fn signal(&self) {
        self.with(|state| {
            state.signalled |= state.waiters.is_empty();
            state.waiters.values_mut().for_each(|it| *it = true);
        });
    }

    /// Succeeds if the program may now sleep on the file descriptor.
    pub fn try_wait(&self) -> Result<()> {
        ensure(self.bell.is_some(), FI_EINVAL)?;
        ensure(!self.take_signal(), FI_EAGAIN)?;
        self.with(|state| {
            self.fill(state)?;
            ensure(state.ready.is_empty() && state.alarm.is_none(), FI_EAGAIN)
        })
    }

    fn take_signal(&self) -> bool {
        self.with(|state| std::mem::take(&mut state.signalled))
    }

    fn with<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        let outcome = change(&mut state);
        if let Some(bell) = &self.bell {
            let is_signalled = state.signalled || state.waiters.values().any(|it| *it);
            bell.set(is_signalled || !state.ready.is_empty() || state.alarm.is_some());
        }
        outcome
    }

    /// The loss of the agent is an error only once the entries before it have been read.
    fn fill(&self, state: &mut State) -> Result<()> {
        if state.ready.is_empty() {
            let gathered = self.gather(state);
            return if state.ready.is_empty() {
                gathered
            } else {
                Ok(())
            };
        }
        Ok(())
    }

    fn gather(&self, state: &mut State) -> Result<()> {
        loop {
            match self.raw.done() {
                Ok(None) => return Ok(()),
                Ok(Some(done)) => {
                    let link = state.feeds.get(&(done.vi, done.queue));
                    state.ready.extend(link.and_then(|it| it.take(done.queue)));
                }
                Err(error) => {
                    exit_if_asked(&error);
                    for ((_, queue), link) in &state.feeds {
                        state.ready.extend(link.ledger(*queue).abandon());
                    }
                    return Err(error.into());
                }
            }
        }
    }
}

/// The library keeps the entries of a pool's buffers apart, in a ring that it sizes.
fn room_for(link: &Link, queue: Queue) -> usize {
    match queue {
        Queue::Receive if link.is_pooled => 0,
        _ => link.ledger(queue).depth(),
    }
}

impl Drop for Cq {
    fn drop(&mut self) {
        // No endpoint feeds it any more, so this fails only if the agent has gone.
        let _ = self.raw.destroy();
    }
}
