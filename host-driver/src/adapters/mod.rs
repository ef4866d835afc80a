//! Virtual adapters, as the host that manages a card knows them.
//!
//! ```text
//!  command, file ── Draft ──> Change ──> Plan ── Setup ──> the card's registers
//!                     └────── Store <──────┘
//! ```
//!
//! A [`Profile`] says all about one adapter, and a [`Draft`] is as much of one as somebody gave. A
//! [`Plan`] holds the profiles of a card with their places in its tables, and raises every
//! [`Objection`] before anything is touched. [`Agent::manage`](crate::Agent::manage) keeps a plan,
//! its [`Store`] and the card in step.

mod file;
mod objection;
mod plan;
mod profile;
mod setup;
mod store;
mod tables;
#[cfg(test)]
mod tests;
pub mod values;

pub use objection::Objection;
pub use plan::{Adapter, Change, Owner, Plan};
pub use profile::{Draft, Profile};
pub(crate) use setup::{Setup, write_share, write_windows};
pub use store::{Drafts, FolderStore, MemoryStore, Store, StoreError};
pub use tables::{Table, Tables};
pub use values::{Name, Portion};
