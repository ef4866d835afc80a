//! A client's end of the socket, and the count of its events.

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, ptr};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::net::{self, Shutdown};
use serde::Serialize;

use super::{Channel, Notice, Unshared};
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

/// What ties a client to a real card, beside its channel.
pub(crate) struct Tether {
    /// The eventfd of the page's interrupt.
    pub interrupt: Unshared,
    /// Lets go of the card. It runs as soon as the channel closes, whatever the program is doing.
    pub release: Box<dyn FnOnce() + Send>,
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
    pub fn new(channel: Channel, tether: Option<Tether>) -> io::Result<Self> {
        channel.set_patience(None)?;
        let shared = Arc::new(Shared {
            channel,
            events: AtomicU64::new(0),
            inbox: Mutex::default(),
            changed: Condvar::new(),
            alerted: Condvar::new(),
        });
        let (thread, share) = (thread::Builder::new(), shared.clone());
        let read = move || share.read(tether);
        let reader = with_signals_blocked(|| thread.name("vipl-link".into()).spawn(read))?;
        Ok(Self {
            shared,
            reader: Some(reader),
        })
    }

    #[inline]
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
        self.live()?.channel.send(message, &[]).or(Err(Gone))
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
    fn read(&self, tether: Option<Tether>) {
        while let Ok(notice) = self.next(tether.as_ref().map(|it| &it.interrupt)) {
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
        if let Some(Tether { release, .. }) = tether {
            release();
        }
        self.count_event(|inbox| inbox.gone = true);
        self.alerted.notify_all();
    }

    /// The channel comes first, so that no flood of interrupts hides its end.
    fn next(&self, interrupt: Option<&Unshared>) -> io::Result<Notice> {
        if let Some(interrupt) = interrupt {
            let channel = PollFd::new(&self.channel, PollFlags::IN);
            let mut both = [channel, PollFd::new(interrupt, PollFlags::IN)];
            retry_on_intr(|| poll(&mut both, None))?;
            if both[0].revents().is_empty() {
                // The eventfd does not block, and if it is empty the interrupt was a spare one.
                let _ = rustix::io::read(interrupt, &mut [0; 8]);
                return Ok(Notice::Interrupt);
            }
        }
        Ok(self.channel.receive()?.0)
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

    use super::*;

    #[test]
    fn a_threads_body_runs_anew_after_a_panic() {
        let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
        let (own, _agent) = net::socketpair(family, kind, SocketFlags::CLOEXEC, None).unwrap();
        let link = Link::new(Channel(Unshared::open(|| Ok(own)).unwrap()), None).unwrap();
        let runs = Arc::new(AtomicU64::new(0));
        let count = runs.clone();
        let body = move || assert_eq!(count.fetch_add(1, Ordering::Relaxed), 2, "on purpose");
        link.spawn(Box::new(body)).unwrap()();
        assert_eq!(runs.load(Ordering::Relaxed), 3);
    }
}
