//! How a connection opens: the client says [`Hello`], and gets a [`Welcome`].
//!
//! If that admits it, it gets [`Notice`](super::Notice)s from then on.

use std::io;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Channel, Unshared};

/// Library and agent must agree on this.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// How long an agent may take to admit a process.
const PATIENCE: Duration = Duration::from_secs(60);

/// A client's first message.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    /// The library's [`RELEASE`].
    pub release: String,
}

/// The answer to a [`Hello`]. A time scale is the wall-clock seconds that a second of a VIPL
/// time-out lasts.
#[derive(Debug, Serialize, Deserialize)]
pub enum Welcome {
    /// The agent's [`RELEASE`], which differs. Every release must keep this variant first.
    OtherRelease(String),
    /// The process is not the agent's user's, and not in this group. Every release must keep this
    /// variant second, as it is sent before the `Hello` is read.
    Forbidden { group: Option<String> },
    /// The agent has no doorbell page to give.
    NoPage,
    /// The process has a page of a simulated card, and goes on to send
    /// [`Action`](crate::simulator::wire::Action)s.
    Simulated { time_scale: f64 },
    /// The process has a page of a real card, and goes on to send
    /// [`Request`](crate::protocol::Request)s. With this come VFIO's container, its device, and
    /// the eventfd of the page's interrupt.
    Real {
        time_scale: f64,
        /// The page's offset in the device's file.
        doorbell: u64,
    },
    /// A simulated node has no agent just now. The text says why, and what to do.
    Absent(String),
}

/// Connects to the agent at `path`, and gives its answer with the descriptors that came with that.
pub(crate) fn greet(path: &Path) -> io::Result<(Channel, Welcome, Vec<Unshared>)> {
    let channel = Channel::connect(path, PATIENCE)?;
    let release = RELEASE.into();
    // An agent that forbids this user may have answered and closed already.
    let _ = channel.send(&Hello { release }, &[]);
    match channel.receive_unshared() {
        Ok((welcome, descriptors)) => Ok((channel, welcome, descriptors)),
        // A simulator turns other users away without a word.
        Err(error) => channel.check_user().and(Err(error)),
    }
}
