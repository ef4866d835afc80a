//! What a process sends to a free-running simulator.
//!
//! It opens with a [`Hello`], and gets a [`Welcome`]. If that admits it, it goes on to send
//! [`Action`]s and to get [`Notice`](crate::channel::Notice)s.

use serde::{Deserialize, Serialize};

use crate::Mapping;
use crate::protocol::Request;

/// Library and simulator must agree on this.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Comes with the process's `/proc/self/mem`, through which the simulated host does its DMA.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    /// The library's [`RELEASE`].
    pub release: String,
}

/// The answer to a [`Hello`].
#[derive(Debug, Serialize, Deserialize)]
pub enum Welcome {
    /// The simulator's [`RELEASE`], which differs. Every release must keep this variant first.
    OtherRelease(String),
    /// The agent has no doorbell page to give.
    NoPage,
    /// The process has a doorbell page.
    Admitted {
        /// The wall-clock seconds that a second of a VIPL time-out lasts.
        time_scale: f64,
    },
}

/// All go down one socket, which keeps them in order.
#[derive(Debug, Serialize, Deserialize)]
pub enum Action {
    /// See [`Runtime::write_doorbell`](crate::Runtime::write_doorbell).
    Doorbell { offset: u32, words: Vec<u64> },
    /// See [`Runtime::map`](crate::Runtime::map).
    Map(Mapping),
    /// See [`Runtime::send`](crate::Runtime::send).
    Request(Request),
}
