//! What cuts a function off from its host: a reset, a pulled link, or reads that get no answer.

use super::reads::Fault;
use super::{Bus, Upstream};
use crate::time::{NANOSECOND, NEVER, Picoseconds};

/// When the PCIe block gives up on a host that does not answer. PCIe allows 50 µs to 50 ms.
const SILENCE_TIMEOUT: Picoseconds = 200_000 * NANOSECOND;

impl Bus {
    /// Begins a function-level reset, which clears the function's configuration and ends its reads.
    pub fn start_function_reset(&mut self, now: Picoseconds, function: u8) {
        self.host_mut(function).function.start_reset(now);
        let stays = |request: &Upstream| request.tag.is_none() || request.function != function;
        self.upstream.retain(stays);
        self.withheld.retain(stays);
        self.reads.fail_all(function, now, Fault::FunctionReset);
    }

    /// Pulls a host's link, and loses all that is on it. The card sees a reset of that function.
    pub fn disconnect(&mut self, now: Picoseconds, function: u8) {
        self.start_function_reset(now, function);
        self.registers.forget(function);
        self.host_mut(function).connected = false;
    }

    /// Has a host leave reads unanswered, or answer them again, those that still wait first.
    pub fn set_answering(&mut self, now: Picoseconds, function: u8, answering: bool) {
        self.host_mut(function).answering = answering;
        let resumes = |request: &Upstream| answering && request.function == function;
        for request in self.withheld.iter().rev().filter(|it| resumes(it)) {
            let arrival = now;
            self.upstream.push_front(Upstream {
                arrival,
                ..*request
            });
        }
        self.withheld.retain(|request| !resumes(request));
    }

    /// Whether some read waits for a host that does not answer.
    pub fn is_waiting_for(&self, function: u8) -> bool {
        self.withheld.iter().any(|it| it.function == function)
    }

    /// When the PCIe block next gives up on such a read.
    pub(super) fn next_timeout(&self) -> Picoseconds {
        let oldest = self.withheld.front();
        oldest.map_or(NEVER, |request| request.arrival + SILENCE_TIMEOUT)
    }

    pub(super) fn time_out(&mut self, now: Picoseconds) {
        while self.next_timeout() <= now {
            let request = self.withheld.pop_front().expect("a read is due");
            self.host_mut(request.function).timeouts += 1;
            let tag = request.tag.expect("only reads wait");
            self.reads.fail(tag, now, Fault::Timeout);
        }
    }
}
