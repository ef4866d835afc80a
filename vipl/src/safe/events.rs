//! Event queues.

use std::fmt;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

use super::{Nic, Pool, PortRequest, Vi};
use crate::error::Result;
use crate::raw;

/// What an [`EventQueue`] tells. [`raw::Event`] describes each kind.
pub type Event = raw::Event<PortRequest>;

/// One place to hear of connections that are asked for, made and lost, for a program that must not
/// block. See [`Listener`](super::Listener) for an example.
///
/// Its file descriptor is readable while it holds an event, and for good once the agent has gone.
/// Do not read that: give it to `poll` or `epoll`, and then call [`done`](Self::done) until there
/// is nothing left.
///
/// It cannot overflow. Events of a VI, a listener or a pool go when that does. Dropping the queue
/// rejects the requests in it and any that would follow. Connections and attempts stay.
pub struct EventQueue {
    pub(super) raw: raw::EventQueue,
    nic: Arc<raw::Nic>,
}

impl Nic {
    /// Makes an event queue. It takes a file descriptor, and nothing of the card's.
    pub fn event_queue(&self) -> Result<EventQueue> {
        Ok(EventQueue {
            raw: self.0.create_event_queue()?,
            nic: self.0.clone(),
        })
    }
}

impl EventQueue {
    /// Takes the oldest event, if there is one.
    pub fn done(&self) -> Result<Option<Event>> {
        Ok(self.raw.done()?.map(|event| self.wrap(event)))
    }

    /// As [`done`](Self::done), but waits.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<Event> {
        Ok(self.wrap(self.raw.wait(timeout)?))
    }

    fn wrap(&self, event: raw::Event) -> Event {
        event.map(|raw| PortRequest::new(raw, self.nic.clone()))
    }
}

impl AsFd for EventQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.raw.as_fd()
    }
}

impl AsRawFd for EventQueue {
    fn as_raw_fd(&self) -> RawFd {
        self.raw.as_raw_fd()
    }
}

impl fmt::Debug for EventQueue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(formatter)
    }
}

impl Pool {
    /// As [`on_low`](Self::on_low), but what comes of it is one `PoolLow` event.
    pub fn arm(&self, mark: usize, events: &EventQueue, context: u64) -> Result<()> {
        self.0.raw.arm(mark, &events.raw, context)
    }
}

impl Vi {
    /// From now on, has the loss of a connection told to `events` at once, and not to the error
    /// handler. Call it before connecting, so that no loss is missed.
    ///
    /// A connection by port does this by itself. It lasts until either is done again.
    pub fn watch(&self, events: &EventQueue, context: u64) -> Result<()> {
        self.raw.watch(&events.raw, context)
    }
}
