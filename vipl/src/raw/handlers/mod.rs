//! The calls that take a handler, and the [`provider`] thread that runs them.
//!
//! [`reports`] are what an error handler is told, and they wait for it in the [`backlog`].

mod backlog;
mod provider;
mod reports;

use std::sync::Arc;

use super::{Completion, Cq, Descriptor, Nic, Queue, Vi};
use crate::error::{Error, Result};

pub(super) use provider::{Provider, Source};
pub use reports::{ErrorCode, ErrorReport};

impl Nic {
    /// Has `handler` called with each [`ErrorReport`] of this NIC handle, in place of the handler
    /// before it. See [Handlers](super#handlers).
    ///
    /// A call of the former handler that has begun is not waited for. Reports on a VI or a
    /// completion queue that is destroyed before their turn are dropped.
    pub fn on_error(&self, handler: impl Fn(&ErrorReport) + Send + Sync + 'static) -> Result<()> {
        self.session.set_error_handler(Some(Arc::new(handler)))
    }

    /// Restores the default error handler. That writes a line to standard error, once for each
    /// kind of error on each connection.
    pub fn log_errors(&self) -> Result<()> {
        self.session.set_error_handler(None)
    }
}

impl Vi {
    /// Has `handler` called once, with what [`send_wait`](Self::send_wait) would give: the next
    /// descriptor to finish, or [`Error::Descriptor`]. See [Handlers](super#handlers).
    ///
    /// The queue must hold a descriptor, and must not feed a completion queue. Several handlers
    /// for one queue get a descriptor each, in order. If another call takes the descriptor first,
    /// the handler waits for the next, until the VI is destroyed.
    pub fn send_notify(
        &self,
        handler: impl FnOnce(&Vi, Result<*mut Descriptor>) + Send + 'static,
    ) -> Result<()> {
        self.notify(Queue::Send, handler)
    }

    /// As [`send_notify`](Self::send_notify), for the receive queue.
    pub fn receive_notify(
        &self,
        handler: impl FnOnce(&Vi, Result<*mut Descriptor>) + Send + 'static,
    ) -> Result<()> {
        self.notify(Queue::Receive, handler)
    }

    fn notify(
        &self,
        queue: Queue,
        handler: impl FnOnce(&Vi, Result<*mut Descriptor>) + Send + 'static,
    ) -> Result<()> {
        let empty = self.work()?.queues[queue as usize].posted.is_empty();
        if self.0.cqs[queue as usize].is_some() {
            return Err(Error::QueueFeedsCq);
        } else if empty {
            return Err(Error::QueueEmpty);
        }
        let (vi, mut handler) = (self.clone(), Some(handler));
        let watch = move || match vi.take(queue).transpose() {
            None | Some(Err(Error::QueueEmpty)) => false,
            Some(taken @ (Ok(_) | Err(Error::Descriptor { .. }))) => {
                handler.take().map(|handler| handler(&vi, taken)).is_some()
            }
            Some(Err(_)) => true,
        };
        (self.0.session).watch(Source::Queue(self.id(), queue), Box::new(watch))
    }
}

impl Cq {
    /// Has `handler` called once, with the next entry. See [Handlers](super#handlers).
    ///
    /// Several handlers get an entry each, in order. An overflow goes to the error handler.
    pub fn notify(&self, handler: impl FnOnce(&Cq, Completion) + Send + 'static) -> Result<()> {
        let session = self.session();
        self.number_in(session)?;
        let (cq, mut handler) = (self.clone(), Some(handler));
        let watch = move || loop {
            break match cq.take() {
                Ok(None) => false,
                Ok(Some(entry)) => handler.take().map(|handler| handler(&cq, entry)).is_some(),
                Err(Error::CqOverflow) => continue,
                Err(_) => true,
            };
        };
        session.watch(Source::Cq(self.id()), Box::new(watch))
    }
}
