//! Where the events of a NIC handle go, and those that have not been taken yet.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use viaduct_driver::protocol::RequestId;

use super::Event;
use crate::error::{Error, Result};
use crate::raw::connect::Offer;
use crate::raw::{Endpoints, PoolId, ViId};

/// What events are about. Its number will pass to another, so its events go when it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::raw) enum Subject {
    Vi(ViId),
    Port(u16),
    Pool(PoolId),
}

/// Names an event queue. No other ever has the same.
pub(super) type Key = u64;

/// An event queue, and the context that events are to carry there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::raw) struct Route {
    pub(super) queue: Key,
    pub context: u64,
}

/// The events of one queue.
struct Line {
    /// By their order of coming.
    events: BTreeMap<u64, (Subject, Event<Offer>)>,
    /// An eventfd, which is readable while there are any.
    ready: Arc<OwnedFd>,
}

#[derive(Default)]
pub(in crate::raw) struct Routes {
    lines: BTreeMap<Key, Line>,
    /// The line and the place of each event.
    by_subject: BTreeSet<(Subject, Key, u64)>,
    /// The next key or place.
    next: u64,
    /// The NIC handle is of no more use, and every queue is readable for good.
    ended: bool,
    /// For events that no call asks for. A tie may outlast its queue.
    pub ties: BTreeMap<Subject, Route>,
    /// Listeners whose port the agent has yet to name.
    pub opening: BTreeMap<RequestId, Route>,
    /// Of the VIs that are connected by port.
    pub endpoints: BTreeMap<ViId, Endpoints>,
}

impl Line {
    /// The count is far from its limit, so this cannot fail.
    fn signal(&self) {
        let _ = rustix::io::write(&self.ready, &1_u64.to_ne_bytes());
    }
}

impl Routes {
    pub(super) fn open(&mut self, ready: Arc<OwnedFd>) -> Key {
        let events = BTreeMap::new();
        self.next += 1;
        self.lines.insert(self.next, Line { events, ready });
        self.next
    }

    /// Removes a queue, and gives what it held.
    pub(super) fn close(&mut self, queue: Key) -> Vec<Event<Offer>> {
        let left = std::iter::from_fn(|| self.pop(queue).ok()?).collect();
        self.lines.remove(&queue);
        left
    }

    pub(super) fn is_open(&self, queue: Key) -> bool {
        self.lines.contains_key(&queue)
    }

    pub(super) fn end(&mut self) {
        self.ended = true;
        self.lines.values().for_each(Line::signal);
    }

    /// Says whether the event is the only one in its queue. Gives it back if that has gone.
    pub(super) fn push(
        &mut self,
        queue: Key,
        subject: Subject,
        event: Event<Offer>,
    ) -> std::result::Result<bool, Box<Event<Offer>>> {
        let Some(line) = self.lines.get_mut(&queue) else {
            return Err(Box::new(event));
        };
        self.next += 1;
        line.events.insert(self.next, (subject, event));
        self.by_subject.insert((subject, queue, self.next));
        if line.events.len() == 1 {
            line.signal();
        }
        Ok(line.events.len() == 1)
    }

    pub(super) fn pop(&mut self, queue: Key) -> Result<Option<Event<Offer>>> {
        let line = self.lines.get(&queue).ok_or(Error::CLOSED)?;
        let oldest = line.events.keys().next().copied();
        Ok(oldest.and_then(|place| self.remove(queue, place)))
    }

    /// Unties a subject, and gives its events.
    pub(super) fn forget(&mut self, subject: Subject) -> Vec<Event<Offer>> {
        self.ties.remove(&subject);
        let span = (subject, 0, 0)..=(subject, Key::MAX, u64::MAX);
        let places = Vec::from_iter(self.by_subject.range(span).copied());
        let remove = |(_, queue, place)| self.remove(queue, place);
        places.into_iter().filter_map(remove).collect()
    }

    fn remove(&mut self, queue: Key, place: u64) -> Option<Event<Offer>> {
        let line = self.lines.get_mut(&queue)?;
        let (subject, event) = line.events.remove(&place)?;
        self.by_subject.remove(&(subject, queue, place));
        if line.events.is_empty() && !self.ended {
            // It fails only if the program has read the descriptor itself.
            let _ = rustix::io::read(&line.ready, &mut [0; 8]);
        }
        Some(event)
    }
}
