//! How time passes in an idle cluster: not at all at first, and then as on the wall clock.
//!
//! So a program's prompt reaction costs no simulated time, and yet timers run out.

use crate::world::{NEVER_NS, nanoseconds};
use std::time::{Duration, Instant};

const HOLD: Duration = Duration::from_millis(20);
/// An ACK time-out wakes its card thousands of times. After so many spells of idleness with no
/// word from anyone, no prompt reaction is to come, and time is held for none.
const LONELY_SPELLS: u32 = 16;

/// Counts the spells of idleness since a program or a peer last spoke.
#[derive(Default)]
pub(super) struct Solitude(u32);

impl Solitude {
    pub fn end(&mut self) {
        self.0 = 0;
    }

    /// How long time stands still in the spell that now begins.
    pub fn next_hold(&mut self) -> Duration {
        self.0 = self.0.saturating_add(1);
        match self.0 > LONELY_SPELLS {
            true => Duration::ZERO,
            false => HOLD,
        }
    }
}

/// One spell of idleness.
pub(super) struct Rest {
    start_ns: u64,
    /// When time starts to pass again.
    thaw: Instant,
    /// How many times slower than the wall clock it then passes.
    slowdown: f64,
}

impl Rest {
    pub fn new(start_ns: u64, thaw: Instant, slowdown: f64) -> Self {
        Self {
            start_ns,
            thaw,
            slowdown,
        }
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
        let rest = Rest::new(5000, start + HOLD, 1.0);
        assert_eq!(rest.time_ns(after(19)), 5000);
        assert_eq!(rest.time_ns(after(23)), 3_005_000);

        let wait = |due_ns, wall| rest.wait_for(due_ns, wall).map(|wait| wait.as_micros());
        assert_eq!(wait(70_000, after(5)), Some(15_065));
        assert_eq!(wait(70_000, after(21)), Some(0));
        assert_eq!(wait(NEVER_NS, after(5)), None);

        let slow = Rest::new(5000, start + HOLD, 10.0);
        assert_eq!(slow.time_ns(after(23)), 305_000);
        let wait = slow.wait_for(70_000, after(5));
        assert_eq!(wait, Some(Duration::from_micros(15_650)));
    }

    #[test]
    fn the_hold_ends_once_only_timers_wake_the_cluster() {
        let mut solitude = Solitude::default();
        let holds = (0..18).map(|_| solitude.next_hold().as_millis());
        assert_eq!(Vec::from_iter(holds)[14..], [20, 20, 0, 0]);
        solitude.end();
        assert_eq!(solitude.next_hold(), HOLD);
    }
}
