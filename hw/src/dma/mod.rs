//! Reads and writes host memory.
//!
//! ```text
//! readers ─> ReadPort ─> TagRing ─┐                   RC ─> RcPort ─> Depositor ─> readers
//!                                 ├─> Mover ─> RQ                         │
//! writers ─> WriteQueue ──────────┘     ^                  TagRing <──────┘
//!                                 receive buffer
//! ```

mod depositor;
mod engine;
mod mover;
mod read_buffer;
mod read_engine;
mod read_port;
mod receive_buffer;
mod row_fetcher;
mod splitter;
mod tag_ring;
mod write_queue;

pub use engine::Dma;
pub use read_buffer::ReadBuffer;
pub use row_fetcher::RowFetcher;

/// The clients whose reads are short, and which something waits for.
pub const SHORT_READERS: usize = 5;
/// Those, and then the one that reads payload.
pub const READERS: usize = SHORT_READERS + 1;
