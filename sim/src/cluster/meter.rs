//! The CPU time of the software that is simulated, apart from the simulator's own.

use rustix::time::{ClockId, clock_gettime};
use std::time::{Duration, Instant};

/// A stopwatch of thread CPU time, for threads that run one at a time. The thread that starts it
/// must stop it. That takes system calls, so it counts nothing until it is first read.
#[derive(Default)]
pub(crate) struct Meter {
    /// `None` until it has been read.
    total: Option<Duration>,
    /// The clock of the thread that runs and then the wall clock, at the start.
    since: Option<(Duration, Instant)>,
}

impl Meter {
    pub fn start(&mut self) {
        self.since = self.total.map(|_| (thread_time(), Instant::now()));
    }

    /// Says whether it was running.
    pub fn stop(&mut self) -> bool {
        let (Some(total), Some((thread, wall))) = (&mut self.total, self.since.take()) else {
            return false;
        };
        // A thread runs for no longer than the wall clock does between the two system calls. So
        // the lesser leaves those calls out, and none of the software's time.
        *total += wall.elapsed().min(thread_time().saturating_sub(thread));
        true
    }

    /// The total so far. It leaves the meter running for this thread.
    pub fn read(&mut self) -> Duration {
        self.stop();
        let total = *self.total.get_or_insert_default();
        self.start();
        total
    }
}

/// The time that this thread has run for, in the kernel too.
fn thread_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}
