//! The CPU time of the software that is simulated, apart from the simulator's own.

use rustix::time::{ClockId, clock_gettime};
use std::time::Duration;

/// A stopwatch of thread CPU time, for threads that run one at a time. The thread that starts it
/// must stop it. Each reading is a system call, so it counts nothing until it is first read.
#[derive(Default)]
pub(crate) struct Meter {
    /// `None` until it has been read.
    total: Option<Duration>,
    /// The clock of the thread that runs, at the start.
    since: Option<Duration>,
}

impl Meter {
    pub fn start(&mut self) {
        self.since = self.total.map(|_| thread_time());
    }

    /// Says whether it was running.
    pub fn stop(&mut self) -> bool {
        let (Some(total), Some(since)) = (&mut self.total, self.since.take()) else {
            return false;
        };
        *total += thread_time().saturating_sub(since);
        true
    }

    /// The total so far. It leaves the meter running for this thread.
    pub fn read(&mut self) -> Duration {
        let (now, total) = (thread_time(), self.total.get_or_insert_default());
        *total += now.saturating_sub(self.since.replace(now).unwrap_or(now));
        *total
    }
}

/// The time that this thread has run for, in the kernel too.
fn thread_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}
