//! The back end of a real card, which Linux's VFIO lends to the agent's process.
//!
//! ```text
//!  Host ── checks ──> Vfio ── Function ──> Card ── Device ──> Agent, in a Server
//!                      │                                              │ Socket
//!                      └─ container, doorbell page, eventfd ──> client's Runtime
//! ```
//!
//! [`Host`] reads what the machine says of a card, and [`Problem`] is each way in which that or the
//! card can be wrong. [`Vfio`] is the kernel's interface. [`Card`] brings a card up and puts it to
//! rest, and [`Server`] runs its agent. On a shared card, [`keep_serving`] starts that again.
//!
//! A client maps its own memory through the container, and writes to its own doorbell page. Those
//! two would let it reach the whole card, so the processes of one card must trust one another.

mod address;
mod alarm;
mod bridges;
mod card;
mod client;
mod container;
mod doorbell;
mod function;
mod host;
mod problem;
mod recovery;
mod server;
mod socket;
#[cfg(test)]
mod tests;
#[doc(hidden)]
pub mod tree;
mod window;

pub use address::PciAddress;
pub use card::{Card, Fec};
pub(crate) use client::attach;
pub use doorbell::DoorbellPage;
pub use function::{Function, Loan, Vfio};
pub use host::{AGENT_LOCKED_BYTES, Host};
pub use problem::Problem;
pub use recovery::{News, keep_serving};
pub use server::Server;
pub(crate) use socket::only_socket;
pub use socket::{RUN_FOLDER, Socket, SocketError, socket_of};
