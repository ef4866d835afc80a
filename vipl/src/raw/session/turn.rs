//! A lock that may be held while the agent is asked.
//!
//! The agent reuses the number of whatever is destroyed. So the calls that make, change or destroy
//! things take turns, and none can act on a number that has passed to another object.

use super::Session;
use crate::error::Result;
use crate::raw::lock;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Turns {
    #[default]
    Free,
    Taken,
    /// Taken, and another thread waits.
    Wanted,
}

/// Ends the turn when it is dropped.
#[must_use]
pub(in crate::raw) struct Turn<'a>(&'a Session);

impl Session {
    /// Waits through the runtime, since in a stepped simulation a thread that blocks on a mutex
    /// stops all others.
    pub fn turn(&self) -> Result<Turn<'_>> {
        self.sleep_until(|| {
            let mut turns = lock(&self.turns);
            let free = *turns == Turns::Free;
            *turns = if free { Turns::Taken } else { Turns::Wanted };
            Ok(free.then(|| Turn(self)))
        })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if std::mem::take(&mut *lock(&self.0.turns)) == Turns::Wanted {
            self.0.runtime.wake();
        }
    }
}
