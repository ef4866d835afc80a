//! Event queues: news of connections, for a program that must not block.

mod event;
mod routes;

use std::fmt;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{EventfdFlags, eventfd};
use viaduct_driver::protocol::Cause;

pub use event::Event;
pub(super) use routes::{Route, Routes, Subject};

use super::connect::Offer;
use super::session::Session;
use super::{Nic, Pool, PortRequest, Vi, ViId, lock};
use crate::error::{Error, Result};

/// One place to hear of connections that are asked for, made and lost. See [`Event`].
///
/// Its file descriptor is readable while it holds an event, and for good once the agent or the
/// [`Nic`] has gone. Do not read that: give it to `poll` or `epoll`, and then call
/// [`done`](Self::done) until there is nothing left. Events come whether or not the program makes
/// any call, though not while a [handler](super#handlers) runs.
///
/// It cannot overflow. Events of a VI, a listener or a pool go when that does. Dropping the queue
/// rejects the requests in it and any that would follow. Connections and attempts stay.
pub struct EventQueue {
    session: Arc<Session>,
    key: routes::Key,
    ready: Arc<OwnedFd>,
}

impl Nic {
    /// Makes an event queue. It takes a file descriptor, and nothing of the card's.
    pub fn create_event_queue(&self) -> Result<EventQueue> {
        let ready = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        let ready = Arc::new(ready.map_err(|cause| {
            Error::System(format!(
                "cannot make a file descriptor ({cause}); see `ulimit -n`"
            ))
        })?);
        drop(self.session.provider()?);
        Ok(EventQueue {
            session: self.session.clone(),
            key: lock(&self.session.routes).open(ready.clone()),
            ready,
        })
    }
}

impl EventQueue {
    /// Takes the oldest event, if there is one.
    pub fn done(&self) -> Result<Option<Event>> {
        self.session.take_messages()?;
        self.session.expire_attempts();
        self.session.poll(|| self.take())
    }

    /// As [`done`](Self::done), but waits.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<Event> {
        let deadline = self.session.deadline(timeout);
        if let Some(event) = self.done()? {
            return Ok(event);
        }
        (self.session.sleep_at_most(deadline, || self.take())?).ok_or(Error::Timeout)
    }

    fn take(&self) -> Result<Option<Event>> {
        self.session.check_open()?;
        let event = lock(&self.session.routes).pop(self.key)?;
        Ok(event.map(|event| event.map(|offer| PortRequest::new(&self.session, offer))))
    }

    /// The way to this queue, if it exists and was made through that NIC handle.
    pub(super) fn route(&self, session: &Arc<Session>, context: u64) -> Result<Route> {
        if !Arc::ptr_eq(session, &self.session) {
            return Err(Error::InvalidParameter(
                "the event queue is another NIC handle's",
            ));
        }
        let (queue, is_open) = (self.key, lock(&session.routes).is_open(self.key));
        (is_open.then_some(Route { queue, context })).ok_or(Error::CLOSED)
    }

    /// Does what dropping does, while other threads may still wait on it.
    pub(crate) fn close(&self) {
        let left = lock(&self.session.routes).close(self.key);
        self.session.discard(left);
        self.session.runtime.wake();
    }
}

impl Drop for EventQueue {
    fn drop(&mut self) {
        self.close();
    }
}

impl AsFd for EventQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.ready.as_fd()
    }
}

impl AsRawFd for EventQueue {
    fn as_raw_fd(&self) -> RawFd {
        self.ready.as_raw_fd()
    }
}

impl fmt::Debug for EventQueue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "EventQueue({})", self.key)
    }
}

impl Vi {
    /// From now on, has the loss of a connection told to `events` at once, as
    /// [`Disconnected`](Event::Disconnected) or [`Broken`](Event::Broken), and not to the error
    /// handler. Call it before connecting, so that no loss is missed.
    ///
    /// A connection by port does this by itself. It lasts until either is done again.
    pub fn watch(&self, events: &EventQueue, context: u64) -> Result<()> {
        let route = events.route(&self.0.session, context)?;
        let _alive = self.work()?;
        (lock(&self.0.session.routes).ties).insert(Subject::Vi(self.id()), route);
        Ok(())
    }
}

impl Pool {
    /// As [`on_low`](Self::on_low), but what comes of it is one [`PoolLow`](Event::PoolLow) event.
    pub fn arm(&self, mark: usize, events: &EventQueue, context: u64) -> Result<()> {
        let (route, pool) = (events.route(self.session(), context)?, self.id());
        let session = events.session.clone();
        let alarm = move || {
            session.announce(route, Subject::Pool(pool), Event::PoolLow { context, pool });
        };
        self.arm_with(mark, Box::new(alarm))
    }
}

impl Session {
    /// Queues an event, and says whether its queue was still there.
    pub(super) fn announce(&self, route: Route, subject: Subject, event: Event<Offer>) -> bool {
        let pushed = lock(&self.routes).push(route.queue, subject, event);
        let is_queued = pushed.is_ok();
        match pushed {
            Ok(true) => self.rouse(),
            Ok(false) => {}
            Err(event) => self.discard([*event]),
        }
        is_queued
    }

    /// Tells of a lost connection: the VI's event queue if it has one, or else the error handler.
    pub(super) fn announce_loss(&self, vi: ViId, cause: Cause) {
        let subject = Subject::Vi(vi);
        let route = lock(&self.routes).ties.get(&subject).copied();
        let is_told = route.is_some_and(|route @ Route { context, .. }| {
            let event = match cause {
                Cause::PeerLeft => Event::Disconnected { context, vi },
                Cause::Denied(_) | Cause::Fault(_) | Cause::Unreachable => Event::Broken {
                    context,
                    vi,
                    peer_lost: cause == Cause::Unreachable,
                },
            };
            self.announce(route, subject, event)
        });
        if !is_told {
            self.report_loss(vi);
        }
    }

    /// Unties what is going, and drops its events.
    pub(super) fn forget_events(&self, subject: Subject) {
        let left = lock(&self.routes).forget(subject);
        self.discard(left);
    }

    /// Makes every queue readable, so that its program calls and learns that all is over.
    pub(super) fn end_events(&self) {
        lock(&self.routes).end();
    }

    fn discard(&self, events: impl IntoIterator<Item = Event<Offer>>) {
        for event in events {
            if let Event::Request { request, .. } = event {
                self.turn_away(request.connection);
            }
        }
    }
}
