//! What the work of a program costs, on simulated cards or on running ones.

use std::hint;
use std::ops::{Add, Sub};
use std::time::{Duration, Instant};

use viaduct_sim::Context;

use crate::bench::load::nanoseconds;

#[derive(Clone, Copy)]
pub enum Clock<'a> {
    Simulated(&'a Context),
    /// With its origin.
    Wall(Instant),
}

/// Simulated software takes no time, so its CPU time is counted apart. The wall clock covers both.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub elapsed: Duration,
    /// That of all programs, libraries and agents, on all nodes. It is zero by the wall clock.
    pub cpu: Duration,
}

impl Clock<'_> {
    pub fn is_simulated(self) -> bool {
        matches!(self, Self::Simulated(_))
    }

    pub fn now(self) -> Duration {
        match self {
            Self::Simulated(context) => Duration::from_nanos(context.now_ns()),
            Self::Wall(origin) => origin.elapsed(),
        }
    }

    /// The cost of all that has happened since some fixed moment.
    pub fn cost(self) -> Cost {
        Cost {
            elapsed: self.now(),
            cpu: match self {
                Self::Simulated(context) => context.software_cpu_time(),
                Self::Wall(_) => Duration::ZERO,
            },
        }
    }

    /// Keeps this thread away from the library for a time.
    pub fn compute(self, time: Duration) {
        if let Self::Simulated(context) = self {
            return context.sleep_ns(nanoseconds(time));
        }
        let end = self.now() + time;
        while self.now() < end {
            hint::spin_loop();
        }
    }
}

impl Cost {
    pub fn total(self) -> Duration {
        self.elapsed + self.cpu
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            elapsed: self.elapsed + other.elapsed,
            cpu: self.cpu + other.cpu,
        }
    }
}

impl Sub for Cost {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            elapsed: self.elapsed - earlier.elapsed,
            cpu: self.cpu - earlier.cpu,
        }
    }
}
