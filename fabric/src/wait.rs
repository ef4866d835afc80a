//! The wait object of a completion queue or an event queue.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags, epoll, eventfd, poll};

use crate::error::{Errno, Result};
use crate::sys::*;

/// A file descriptor that is readable while the library's is, or while the bell rings for what the
/// provider has taken from the library and not yet given out.
pub struct Bell {
    both: OwnedFd,
    own: OwnedFd,
    rings: AtomicBool,
}

impl Bell {
    /// Makes one if a queue with this `wait_obj` has one.
    pub fn open<'a>(
        wait_obj: u32,
        source: impl FnOnce() -> Result<BorrowedFd<'a>>,
    ) -> Result<Option<Self>> {
        match wait_obj {
            FI_WAIT_NONE | FI_WAIT_YIELD => return Ok(None),
            FI_WAIT_UNSPEC | FI_WAIT_FD => {}
            _ => return Err(Errno(FI_ENOSYS)),
        }
        let both = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let own = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        for fd in [source()?, own.as_fd()] {
            epoll::add(
                &both,
                fd,
                epoll::EventData::new_u64(0),
                epoll::EventFlags::IN,
            )?;
        }
        let rings = AtomicBool::new(false);
        Ok(Some(Self { both, own, rings }))
    }

    pub fn fd(&self) -> RawFd {
        self.both.as_raw_fd()
    }

    /// The queue's lock must be held. The count is only ever 0 or 1, so neither call can fail.
    pub fn set(&self, rings: bool) {
        let _ = match (self.rings.swap(rings, Ordering::Relaxed), rings) {
            (false, true) => rustix::io::write(&self.own, &1_u64.to_ne_bytes()),
            (true, false) => rustix::io::read(&self.own, &mut [0; 8]),
            _ => Ok(0),
        };
    }
}

/// Tries until `attempt` gives something, for `timeout` milliseconds, or for ever if that is negative.
/// A signal that is caught while it sleeps ends the wait as a time-out does.
pub fn block<T>(
    bell: Option<&Bell>,
    timeout: i32,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let deadline = u64::try_from(timeout).map(|it| Instant::now() + Duration::from_millis(it));
    loop {
        if let Some(found) = attempt()? {
            return Ok(found);
        }
        let left = (deadline.ok()).map(|it| it.saturating_duration_since(Instant::now()));
        if left == Some(Duration::ZERO) {
            return Err(Errno(FI_EAGAIN));
        }
        let Some(bell) = bell else {
            std::thread::yield_now();
            continue;
        };
        let left = left.and_then(|left| left.try_into().ok());
        match poll(&mut [PollFd::new(&bell.both, PollFlags::IN)], left.as_ref()) {
            Ok(_) => {}
            Err(rustix::io::Errno::INTR) => return attempt()?.ok_or(Errno(FI_EAGAIN)),
            Err(error) => return Err(error.into()),
        }
    }
}
