//! Reads and writes host memory.
//!
//! ```text
//! readers ─> ReadPort ─> TagRing ─┐                   RC ─> RcPort ─> Depositor ─> readers
//!                                 ├─> Mover ─> RQ                         │
//! writers ─> WriteQueue ──────────┘     ^                  TagRing <──────┘
//!                                 receive buffer
//! ```
//!
//! [`Dma`] joins these. The parts for reads are in `read`, and `sharing` keeps one function's host
//! from holding up the others. `client` has what other blocks put at their end of a read port.

mod client;
mod engine;
mod mover;
mod read;
mod receive_buffer;
mod sharing;
mod splitter;
mod write_queue;

pub use client::read_buffer::ReadBuffer;
pub use client::row_fetcher::RowFetcher;
pub use engine::Dma;

const FUNCTIONS: usize = viaduct_abi::adapters::functions::COUNT as usize;

/// The clients whose reads are short, and which something waits for.
pub const SHORT_READERS: usize = 5;
/// Those, and then the one that reads payload.
const READERS: usize = SHORT_READERS + 1;
