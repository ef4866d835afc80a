//! What lies beyond an outside port.

use rustix::event::PollFd;
use std::fmt::Display;
use std::io::{self, Write};
use std::time::{Duration, Instant};

/// The pause between two attempts to reach a peer.
pub(super) const RETRY: Duration = Duration::from_millis(250);

/// A way for frames, which have no FCS. No call waits.
pub(super) trait Link: Send {
    /// What to wait on.
    fn interest(&self) -> Option<PollFd<'_>>;

    /// When it must be tended, even if that is not ready.
    fn deadline(&self) -> Option<Instant>;

    /// Goes on seeking a peer, or notes that the one it has may be read.
    fn tend(&mut self, is_ready: bool, warnings: &mut Warnings);

    fn has_peer(&self) -> bool;

    fn receive(&mut self, warnings: &mut Warnings) -> Option<Vec<u8>>;

    /// Sends or queues a frame, and says whether it could.
    fn send(&mut self, frame: &[u8], warnings: &mut Warnings) -> bool;

    /// Whether frames are queued.
    fn is_behind(&self) -> bool {
        false
    }
}

/// Tells of a port's troubles on standard error, once each.
pub(super) struct Warnings {
    port: String,
    told: Vec<String>,
}

impl Warnings {
    pub fn new(port: String) -> Self {
        let told = Vec::new();
        Self { port, told }
    }

    pub fn tell(&mut self, trouble: impl Display) {
        let trouble = trouble.to_string();
        if !self.told.contains(&trouble) {
            warn(format_args!("the outside port {:?}: {trouble}", self.port));
            self.told.push(trouble);
        }
    }
}

/// The run goes on even if nobody reads this.
pub(super) fn warn(news: impl Display) {
    let _ = io::stderr().write_all(format!("viaduct: {news}\n").as_bytes());
}
