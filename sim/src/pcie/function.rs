//! What a host sets in its function's configuration space.

use crate::error::Violation;
use crate::time::{NANOSECOND, Picoseconds};

/// After bus mastering has gone off, a card has this long to send the requests that it had begun.
const MASTER_GRACE: Picoseconds = 2000 * NANOSECOND;
/// PCIe allows a function reset 100 ms. No more than this is worth simulating,
const RESET_LIMIT_MS: u64 = 1;
/// or than this on a shared card, which stops the function's VIs one by one.
const SHARED_RESET_LIMIT_MS: u64 = 20;

pub(crate) struct Function {
    /// When bus mastering went off, unless it is on.
    stopped: Option<Picoseconds>,
    pub msix_enabled: bool,
    pub msix_masked: bool,
    /// When the function reset that is under way began.
    resetting: Option<Picoseconds>,
    reset_limit_ms: u64,
}

impl Function {
    /// One that a driver has set up.
    pub(super) fn new(shared: bool) -> Self {
        Self {
            stopped: None,
            msix_enabled: true,
            msix_masked: false,
            resetting: None,
            reset_limit_ms: match shared {
                true => SHARED_RESET_LIMIT_MS,
                false => RESET_LIMIT_MS,
            },
        }
    }

    pub fn is_bus_master(&self) -> bool {
        self.stopped.is_none()
    }

    pub fn set_bus_master(&mut self, now: Picoseconds, enabled: bool) {
        self.stopped = (!enabled).then(|| self.stopped.unwrap_or(now));
    }

    pub fn is_resetting(&self) -> bool {
        self.resetting.is_some()
    }

    /// A reset clears the configuration.
    pub(super) fn start_reset(&mut self, now: Picoseconds) {
        self.set_bus_master(now, false);
        (self.msix_enabled, self.msix_masked) = (false, false);
        self.resetting.get_or_insert(now);
    }

    /// Takes the card's word on whether its reset is `done`.
    pub(super) fn watch_reset(&mut self, now: Picoseconds, done: bool) -> Result<(), Violation> {
        self.resetting.take_if(|_| done);
        let limit_ms = self.reset_limit_ms;
        match self.resetting {
            Some(since) if now >= since + limit_ms * 1_000_000 * NANOSECOND => {
                Err(Violation::ResetUnfinished { limit_ms })
            }
            _ => Ok(()),
        }
    }

    /// Whether the block sends on a request from the card, or drops it.
    pub(super) fn admits(&self, now: Picoseconds) -> Result<bool, Violation> {
        match self.stopped {
            Some(since) if now >= since + MASTER_GRACE => Err(Violation::BusMasterOff),
            stopped => Ok(stopped.is_none()),
        }
    }
}
