//! The Ethernet clocks, which are related neither to the core's nor to another card's.

use crate::time::Picoseconds;

const FEMTOSECONDS_PER_PICOSECOND: u128 = 1000;

/// IEEE 802.3 lets a clock be off by one part in this many, or 100 ppm.
pub(super) const TOLERANCE: u64 = 10_000;

/// A square wave. Its edges depend on the time alone, and so are the same whether or not idle
/// cycles are left out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    /// In femtoseconds, as is the phase.
    half_period: u128,
    phase: u128,
}

impl Clock {
    /// A clock of about `hertz`, with a random phase and a random error within [`TOLERANCE`].
    pub fn new(hertz: u64, random: &mut fastrand::Rng) -> Self {
        let nominal = 10_u64.pow(15) / (2 * hertz);
        let slack = nominal / TOLERANCE;
        let half_period = random.u64(nominal - slack..=nominal + slack);
        Self {
            half_period: half_period.into(),
            phase: random.u64(..2 * half_period).into(),
        }
    }

    /// The time of each edge that is not before `start`, and whether it rises.
    pub fn edges(self, start: Picoseconds) -> impl Iterator<Item = (Picoseconds, bool)> {
        let start = u128::from(start) * FEMTOSECONDS_PER_PICOSECOND;
        let first = start.saturating_sub(self.phase).div_ceil(self.half_period);
        (first..).map(move |edge| {
            let time = (self.phase + edge * self.half_period) / FEMTOSECONDS_PER_PICOSECOND;
            (time as Picoseconds, edge % 2 == 0)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_spread_over_100_ppm_either_way() {
        let random = &mut fastrand::Rng::with_seed(1);
        let error_ppm = |clock: Clock| {
            let first = clock.edges(0).next().unwrap().0;
            let later = clock.edges(0).nth(200_000).unwrap().0;
            // 100,000 periods of 6.4 ns.
            (later - first) as f64 / 640.0 - 1e6
        };
        let errors = Vec::from_iter((0..50).map(|_| error_ppm(Clock::new(156_250_000, random))));
        assert!(errors.iter().all(|it| it.abs() < 100.01), "{errors:?}");
        assert!(errors.iter().any(|it| *it > 70.0) && errors.iter().any(|it| *it < -70.0));
    }

    #[test]
    fn edges_are_the_same_from_any_start() {
        let clock = Clock::new(322_265_625, &mut fastrand::Rng::with_seed(2));
        for origin in [0, 1 << 62] {
            let all = Vec::from_iter(clock.edges(origin).take(20));
            for start in origin..origin + 20_000 {
                let expected = all.iter().find(|(time, _)| *time >= start).copied();
                assert_eq!(clock.edges(start).next(), expected);
            }
        }
    }
}
