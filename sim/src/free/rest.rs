//! How time passes in an idle cluster: not at all at first, and then as on the wall clock.
//!
//! So a program's prompt reaction costs no simulated time, and yet timers run out.

use crate::world::{NEVER_NS, nanoseconds};
use std::time::{Duration, Instant};

pub(crate) const HOLD: Duration = Duration::from_millis(20);

/// One spell of idleness.
pub(super) struct Rest {
    start_ns: u64,
    /// When time starts to pass again.
    thaw: Instant,
    /// How many times slower than the wall clock it then passes.
    slowdown: f64,
}

impl Rest {
    pub fn new(start_ns: u64, wall: Instant, slowdown: f64) -> Self {
        Self {
            start_ns,
            thaw: wall + HOLD,
            slowdown,
        }
    }

    /// The same, but time passes again at `thaw`, if that is given.
    pub fn until(self, thaw: Option<Instant>) -> Self {
        let thaw = thaw.unwrap_or(self.thaw);
        Self { thaw, ..self }
    }

    /// The simulated time at `wall`.
    pub fn time_ns(&self, wall: Instant) -> u64 {
        let passed = wall.saturating_duration_since(self.thaw);
        self.start_ns + nanoseconds(Some(passed.div_f64(self.slowdown)))
    }

    /// How long from `wall` it is until the simulated time is `due_ns`, unless that is never.
    pub fn wait_for(&self, due_ns: u64, wall: Instant) -> Option<Duration> {
        let ahead = Duration::from_nanos(due_ns.saturating_sub(self.start_ns));
        let due = || self.thaw + ahead.mul_f64(self.slowdown);
        (due_ns != NEVER_NS).then(|| due().saturating_duration_since(wall))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_holds_for_twenty_milliseconds_and_then_follows_the_wall() {
        let start = Instant::now();
        let after = |milliseconds| start + Duration::from_millis(milliseconds);
        let rest = Rest::new(5000, start, 1.0);
        assert_eq!(rest.time_ns(after(19)), 5000);
        assert_eq!(rest.time_ns(after(23)), 3_005_000);

        let wait = |due_ns, wall| rest.wait_for(due_ns, wall).map(|wait| wait.as_micros());
        assert_eq!(wait(70_000, after(5)), Some(15_065));
        assert_eq!(wait(70_000, after(21)), Some(0));
        assert_eq!(wait(NEVER_NS, after(5)), None);

        let slow = Rest::new(5000, start, 10.0);
        assert_eq!(slow.time_ns(after(23)), 305_000);
        let wait = slow.wait_for(70_000, after(5));
        assert_eq!(wait, Some(Duration::from_micros(15_650)));
    }
}
