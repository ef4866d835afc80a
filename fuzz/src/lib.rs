//! What the fuzzers share: the driver that runs their cases, and ways to spoil an input.
//!
//! Each fuzzer is a test beside the code that it feeds. `docs/fuzzing.md` lists them.
//!
//! This crate is internal to Viaduct: its interface may change in any release.

mod driver;
pub mod frame;
pub mod socket;
pub mod spoil;
mod tally;

pub use driver::Fuzzer;
pub use fastrand::Rng;
pub use tally::{Tally, variant};
