//! Starting and stopping a crowd of VIs in batches.
//!
//! The card takes one command at a time, so each answer wakes the agent. Most of a wake's cost is
//! in fetching the code and the records that it uses. So while commands queue, a wake only notes the
//! answer and gives the card the next. Answers, frames and timers are then handled many at a time.
//! If a busy wake leaves no command to wait for, the interrupt stays off for a short lull instead.

use std::collections::VecDeque;
use std::time::Duration;

use super::Agent;
use crate::Device;
use crate::protocol::{ConnectionId, Snapshot};

/// A batch follows only a wake with so many answers, frames and queued commands, so a lone
/// handshake never waits.
const LEAST_WORK: usize = 4;
/// Long enough for the answers to a burst of frames to come back.
const LULL: Duration = Duration::from_micros(8);
/// The longest that a batch lasts. A peer does not repeat a message that has waited for two.
const LONGEST: Duration = Duration::from_micros(80);

#[derive(Debug, Default)]
pub(super) struct Batch {
    /// When it ends at the latest, if one is being gathered.
    until: Option<Duration>,
    /// When the lull ends, if there is one.
    lull: Option<Duration>,
    /// Oldest first. To the rest of the agent, their commands are still running.
    answers: VecDeque<Noted>,
}

/// An answer that can wait for the end of its batch.
#[derive(Debug)]
pub(super) enum Noted {
    /// With whether the card accepted it.
    Started(ConnectionId, bool),
    Stopped(ConnectionId, Snapshot),
}

impl Batch {
    pub fn deadline(&self) -> Option<Duration> {
        self.until.or(self.lull)
    }

    pub fn noted(&self) -> usize {
        self.answers.len()
    }

    pub fn note(&mut self, answer: Noted) {
        self.answers.push_back(answer);
    }
}

impl<D: Device> Agent<D> {
    /// Prepares for the next wake, after one that has handled so many answers and frames.
    pub(super) fn await_more(&mut self, handled: usize) {
        let backlog = self.commands.backlog();
        // A card that answers nothing must not keep the agent awake.
        if handled == 0 || handled + backlog < LEAST_WORK {
            self.arm();
        } else if backlog == 0 {
            self.batch.lull = Some(self.device.now() + LULL);
        } else {
            self.batch.until = Some(self.device.now() + LONGEST);
            self.arm();
        }
    }

    /// In a batch, gives the card its next command, and says whether all else can wait.
    pub(super) fn batch_goes_on(&mut self) -> bool {
        self.batch.until.is_some_and(|until| {
            // The card works while the clock, which is one of its registers, is read.
            self.commands.flush(&mut self.device);
            self.commands.backlog() > 0 && !self.port.is_filling() && self.device.now() < until
        })
    }

    /// Acts on the answers that have been noted.
    pub(super) fn end_batch(&mut self) {
        (self.batch.until, self.batch.lull) = (None, None);
        while let Some(noted) = self.batch.answers.pop_front() {
            match noted {
                Noted::Started(id, accepted) => self.vi_started(id, accepted),
                Noted::Stopped(id, snapshot) => self.vi_stopped(id, snapshot),
            }
        }
    }
}
