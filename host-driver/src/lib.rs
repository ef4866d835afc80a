//! The host's side of a Viaduct card: the agent, and the seams between it, its clients and the card.
//!
//! ```text
//!  library ── Runtime ──(protocol)──> Agent ── Device ──> card
//!                └────── doorbells, interrupts, DMA ──────┘
//! ```
//!
//! A back end implements [`Device`] and [`Runtime`], and runs the loop that [`Agent`] describes.
//! Above those two traits there is one code path. It reads no clock, starts no thread, draws no
//! unseeded random number and holds no lock while it waits, so that a stepped simulation replays.
//!
//! | Modules | Hold |
//! |---|---|
//! | [`agent`], [`adapters`] | The owner of a card, and its plan for the virtual adapters |
//! | [`protocol`], [`channel`] | What a client and its agent say, and the socket that carries it |
//! | [`runtime`], [`vfio`], [`simulator`] | A client's view of a card, and the back ends of a real one and a simulated one |
//! | [`memory`], [`words`] | The rings of the data path, and their entries |
//! | [`tap`] | The card as a network interface |
//! | [`settings`], [`hosts`], [`addresses`], [`text`], [`durable`] | Reading and writing the user's files |
//!
//! This crate is internal to Viaduct: its interface may change in any release.

pub mod adapters;
pub mod addresses;
pub mod agent;
pub mod channel;
mod device;
pub mod durable;
pub mod hosts;
pub mod memory;
pub mod protocol;
pub mod runtime;
pub mod settings;
pub mod simulator;
pub mod tap;
pub mod text;
pub mod vfio;
pub mod vlan;
pub mod words;

pub use agent::Agent;
pub use device::{Device, Mapping, Page};
pub use runtime::Runtime;
