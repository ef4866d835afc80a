//! Reads and writes host memory.
//!
//! ```text
//! readers ─> ReadPort ─> TagRing ─┐                   RC ─> RcPort ─> Depositor ─> readers
//!                                 ├─> Mover ─> RQ                         │
//! writers ─> WriteQueue ──────────┘     ^                  TagRing <──────┘
//!                                 receive buffer
//! ```
//!
//! While the card is shared, `Accounts` says what each function may do. Each `TagRing` has an
//! `Usher` that applies this to its next read, and a `Watchdog` that gives up its oldest.
//! `Strikes` finds the hosts that keep answering late.

mod accounts;
mod depositor;
mod engine;
mod metronome;
mod mover;
mod read_buffer;
mod read_engine;
mod read_port;
mod receive_buffer;
mod row_fetcher;
mod splitter;
mod strikes;
mod tag_ring;
mod usher;
mod watchdog;
mod write_queue;

pub use engine::Dma;
pub use read_buffer::ReadBuffer;
pub use row_fetcher::RowFetcher;

const FUNCTIONS: usize = viaduct_abi::adapters::functions::COUNT as usize;

/// The clients whose reads are short, and which something waits for.
pub const SHORT_READERS: usize = 5;
/// Those, and then the one that reads payload.
pub const READERS: usize = SHORT_READERS + 1;
