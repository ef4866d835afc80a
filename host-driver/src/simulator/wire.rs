//! What a process sends to a free-running simulator, once its [`greeting`](crate::channel::greeting)
//! has been answered.

use serde::{Deserialize, Serialize};

use crate::Mapping;
use crate::protocol::Request;

/// All go down one socket, which keeps them in order.
#[derive(Debug, Serialize, Deserialize)]
pub enum Action {
    /// Comes first, with the process's `/proc/self/mem`, through which the simulated host does DMA.
    Memory,
    /// See [`Runtime::write_doorbell`](crate::Runtime::write_doorbell).
    Doorbell { offset: u32, words: Vec<u64> },
    /// See [`Runtime::map`](crate::Runtime::map).
    Map(Mapping),
    /// See [`Runtime::send`](crate::Runtime::send).
    Request(Request),
}
