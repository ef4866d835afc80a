//! A completion queue's file descriptor: an eventfd, which the provider thread sets.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::MutexGuard;

use rustix::event::{EventfdFlags, eventfd};

use super::Cq;
use super::entries::Entries;
use crate::error::{Error, Result};
use crate::raw::handlers::Source;
use crate::raw::lock;

/// Makes the file descriptor readable when it is dropped, so also when the NIC handle closes.
struct Lookout(Cq);

impl Lookout {
    fn has_news(&self) -> bool {
        self.0.0.session.take_messages().is_err() || lock(&self.0.0.entries).has_news()
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        lock(&self.0.0.entries).signal(&self.0);
    }
}

impl Entries {
    /// Whether a poll would give anything but `None`.
    fn has_news(&mut self) -> bool {
        !self.gather().is_empty() || self.overflowed || self.destroyed
    }

    fn signal(&mut self, cq: &Cq) {
        if let Some(fd) = cq.0.fd.get() {
            // It fails only if the count is huge, and then it is readable already.
            let _ = rustix::io::write(fd, &1_u64.to_ne_bytes());
            self.signalled = true;
        }
    }
}

impl Cq {
    /// A file descriptor for `poll` or `epoll`, which becomes readable when the queue has an entry
    /// or an error to give. It is made by the first call, and must not be read, written or closed.
    ///
    /// It stays readable until [`done`](Self::done) gives `None`, and that arms it again. So after
    /// each wake-up take entries until there are none; then no wake-up is lost, with any number of
    /// threads, level-triggered or edge-triggered. A wake-up may find the queue empty.
    ///
    /// The thread that runs [handlers](crate::raw#handlers) sets it, so a slow handler delays it. In
    /// a stepped simulation time stands still during a system call: let time pass in some other
    /// way, such as [`Vi::query`](crate::raw::Vi::query), and poll with a time-out of zero.
    pub fn fd(&self) -> Result<BorrowedFd<'_>> {
        self.0.session.check_open()?;
        drop(self.entries()?);
        if self.0.fd.get().is_none() {
            drop(self.0.session.provider()?);
            let failure = |cause| Error::System(format!("cannot make an eventfd ({cause})"));
            let fd = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).map_err(failure)?;
            let mut entries = self.entries()?;
            match self.0.fd.set(fd) {
                Ok(()) if entries.has_news() => entries.signal(self),
                Ok(()) => self.rearm(entries),
                Err(_another_threads_came_first) => {}
            }
        }
        Ok(self.0.fd.wait().as_fd())
    }

    /// The queue has just been found empty.
    #[cold]
    pub(super) fn rearm(&self, mut entries: MutexGuard<Entries>) {
        if let Some(fd) = self.0.fd.get() {
            // It fails only if the count is zero already.
            let _ = rustix::io::read(fd, &mut [0; 8]);
        }
        entries.signalled = false;
        drop(entries);
        let lookout = Lookout(self.clone());
        // After a failure the lookout is dropped, and the next poll tells the program why.
        let watch = Box::new(move || lookout.has_news());
        let _ = self.0.session.watch(Source::Cq(self.id()), watch);
    }
}
