//! When to look at the card's clock again.
//!
//! The agent's timers count the card's time, and a process can sleep only in the host's. On a real
//! card the two agree. A simulated one lags, and each look at its clock holds it up further, so
//! looks that come too early grow rarer.

use std::time::{Duration, Instant};

/// The least sleep, on a card that runs at full speed.
const SHORTEST: Duration = Duration::from_micros(50);
/// What the least sleep may grow to.
const LONGEST: Duration = Duration::from_millis(250);

pub(super) struct Alarm {
    shortest: Duration,
    /// The least sleep for the present deadline.
    least: Duration,
    deadline: Option<Duration>,
    rings: Option<Instant>,
}

impl Alarm {
    pub fn new(time_scale: f64) -> Self {
        let shortest = SHORTEST.mul_f64(time_scale).min(LONGEST);
        Self {
            shortest,
            least: shortest,
            deadline: None,
            rings: None,
        }
    }

    /// Gives the host's time at which to look for `deadline`, given that the card's time was `time`
    /// at the host's `then`.
    pub fn set(
        &mut self,
        deadline: Option<Duration>,
        (time, then): (Duration, Instant),
    ) -> Option<Instant> {
        if deadline != self.deadline {
            self.least = self.shortest;
        } else if self.rings.is_some_and(|rings| rings <= then) {
            self.least = LONGEST.min(2 * self.least);
        } else {
            return self.rings;
        }
        self.deadline = deadline;
        self.rings = deadline.map(|due| then + due.saturating_sub(time).max(self.least));
        self.rings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: Duration = Duration::from_millis(1);

    #[test]
    fn a_card_that_keeps_time_is_looked_at_when_its_deadline_is_due() {
        let (mut alarm, start) = (Alarm::new(1.0), Instant::now());
        let (due, rings) = (Some(9 * MILLISECOND), Some(start + 4 * MILLISECOND));
        assert_eq!(alarm.set(due, (5 * MILLISECOND, start)), rings);
        assert_eq!(
            alarm.set(due, (6 * MILLISECOND, start + MILLISECOND)),
            rings
        );
        assert_eq!(alarm.set(None, (7 * MILLISECOND, start)), None);
    }

    /// The clock of an idle simulator stands still for 20 ms after each look.
    #[test]
    fn a_card_that_each_look_holds_up_reaches_its_deadline_in_a_few_looks() {
        let (mut alarm, due) = (Alarm::new(1.0), MILLISECOND);
        let (mut time, mut wall, mut looks) = (Duration::ZERO, Instant::now(), 0);
        while time < due {
            let rings = alarm.set(Some(due), (time, wall)).unwrap();
            time += (rings - wall).saturating_sub(20 * MILLISECOND);
            (wall, looks) = (rings, looks + 1);
            assert!(looks <= 12);
        }
    }
}
