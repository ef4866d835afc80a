//! A client's end of the socket, and the count of its events.

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, ptr};

use rustix::net::{self, Shutdown};
use serde::Serialize;

use super::{Channel, Notice};
use crate::protocol::Message;
use crate::runtime::{Gone, Join};

/// A program's handlers get as much stack as its own threads usually have.
const STACK_BYTES: usize = 8 << 20;

/// A channel with a thread that reads it, so that a poll for events makes no system call.
///
/// The methods are those of [`Runtime`](crate::Runtime). To a forked child the agent has gone.
/// There they take no lock, as the thread that holds it would not exist.
pub(crate) struct Link {
    shared: Arc<Shared>,
    reader: Option<JoinHandle<()>>,
}

struct Shared {
    channel: Channel,
    /// Changes only while `inbox` is locked.
    events: AtomicU64,
    inbox: Mutex<Inbox>,
    changed: Condvar,
    /// Signalled by the events that end a doze.
    alerted: Condvar,
}

#[derive(Default)]
struct Inbox {
    messages: VecDeque<Message>,
    gone: bool,
}

impl Link {
    /// From now on, all that arrives on `channel` must be a [`Notice`].
    pub fn new(channel: Channel) -> io::Result<Self> {
        channel.set_patience(None)?;
        let shared = Arc::new(Shared {
            channel,
            events: AtomicU64::new(0),
            inbox: Mutex::default(),
            changed: Condvar::new(),
            alerted: Condvar::new(),
        });
        let (thread, share) = (thread::Builder::new(), shared.clone());
        let reader =
            with_signals_blocked(|| thread.name("vipl-link".into()).spawn(move || share.read()))?;
        Ok(Self {
            shared,
            reader: Some(reader),
        })
    }

    pub fn events(&self) -> u64 {
        self.shared.events.load(Ordering::Acquire) + u64::from(self.live().is_err())
    }

    pub fn wake(&self) {
        if let Ok(shared) = self.live() {
            shared.count_event(|_| {});
            shared.alerted.notify_all();
        }
    }

    /// The time-out is in wall-clock time.
    pub fn wait(&self, seen: u64, timeout: Duration) {
        if let Ok(shared) = self.live() {
            let unchanged = |_: &mut Inbox| shared.events.load(Ordering::Acquire) == seen;
            drop((shared.changed).wait_timeout_while(shared.inbox(), timeout, unchanged));
        }
    }

    pub fn doze(&self, seen: u64, timeout: Duration) {
        if let Ok(shared) = self.live() {
            let inbox = shared.inbox();
            if shared.events.load(Ordering::Acquire) == seen {
                drop(shared.alerted.wait_timeout(inbox, timeout));
            }
        }
    }

    pub fn spawn(&self, body: Box<dyn Fn() + Send>) -> io::Result<Join> {
        let run = move || while catch_unwind(AssertUnwindSafe(&body)).is_err() {};
        let thread = thread::Builder::new().name("vipl-provider".into());
        let thread = with_signals_blocked(|| thread.stack_size(STACK_BYTES).spawn(run))?;
        let shared = self.shared.clone();
        Ok(Box::new(move || match shared.channel.0.is_lost() {
            // A forked child has no such thread to join or to detach.
            true => std::mem::forget(thread),
            false => drop(thread.join()),
        }))
    }

    pub fn send(&self, message: &impl Serialize) -> Result<(), Gone> {
        self.live()?.channel.send(message, None).or(Err(Gone))
    }

    pub fn receive(&self) -> Result<Option<Message>, Gone> {
        let mut inbox = self.live()?.inbox();
        match inbox.messages.pop_front() {
            None if inbox.gone => Err(Gone),
            message => Ok(message),
        }
    }

    fn live(&self) -> Result<&Shared, Gone> {
        match self.shared.channel.0.is_lost() {
            true => Err(Gone),
            false => Ok(&self.shared),
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let reader = self.reader.take();
        match self.live() {
            Ok(shared) if net::shutdown(&shared.channel, Shutdown::Both).is_ok() => {
                drop(reader.map(JoinHandle::join));
            }
            // A forked child has no such thread to join or to detach.
            _ => std::mem::forget(reader),
        }
    }
}

impl Shared {
    fn read(&self) {
        while let Ok((notice, _)) = self.channel.receive() {
            let Notice::Message(message) = notice else {
                self.count_event(|_| {});
                continue;
            };
            let unasked = !matches!(message, Message::Reply(..));
            self.count_event(|inbox| inbox.messages.push_back(message));
            if unasked {
                self.alerted.notify_all();
            }
        }
        self.count_event(|inbox| inbox.gone = true);
        self.alerted.notify_all();
    }

    fn count_event(&self, change: impl FnOnce(&mut Inbox)) {
        let mut inbox = self.inbox();
        change(&mut inbox);
        self.events.fetch_add(1, Ordering::Release);
        drop(inbox);
        self.changed.notify_all();
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A thread that is started within `start` takes none of the signals that are meant for the program.
fn with_signals_blocked<T>(start: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the first call fills `all`, and the second `before`. With these arguments neither fails.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let started = start();
    // SAFETY: `before` was filled above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    started
}

#[cfg(test)]
mod tests {
    use rustix::net::{AddressFamily, SocketFlags, SocketType};

    use super::super::Unshared;
    use super::*;

    #[test]
    fn a_threads_body_runs_anew_after_a_panic() {
        let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
        let (own, _agent) = net::socketpair(family, kind, SocketFlags::CLOEXEC, None).unwrap();
        let link = Link::new(Channel(Unshared::open(|| Ok(own)).unwrap())).unwrap();
        let runs = Arc::new(AtomicU64::new(0));
        let count = runs.clone();
        let body = move || assert_eq!(count.fetch_add(1, Ordering::Relaxed), 2, "on purpose");
        link.spawn(Box::new(body)).unwrap()();
        assert_eq!(runs.load(Ordering::Relaxed), 3);
    }
}
