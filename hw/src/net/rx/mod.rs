//! The way in: from the MAC's beats to checked packets, with their payload in the receive buffer.
//!
//! The `merger` fits the card's own frames between those from the wire, which meanwhile form a
//! `backlog`. In the `parser`, the `decoder` reads the headers, the `inspector` and the `icrc_check`
//! judge them, and `pauses` picks out MAC control frames. `admission` keeps a good packet in a
//! `queue`, within its function's `allowance`, and the `distributor` repeats a broadcast.
//!
//! Nothing here can stall the MAC. A frame that is bad, or finds no room, is dropped whole.

pub(super) mod admission;
mod allowance;
mod backlog;
mod decoder;
mod distributor;
mod icrc_check;
pub(super) mod inspector;
pub(super) mod merger;
pub(super) mod parser;
mod pauses;
mod queue;
