//! The VI Provider Library (VIPL) of the Viaduct RDMA card.
//!
//! [`raw`] gives Rust programs VIPL's objects one for one. C programs get the same code through
//! `vipl.h` and `libvipl`. Start either kind with `viaduct run -n 2 -- PROGRAM`.

mod error;
#[doc(hidden)]
pub mod ffi;
pub mod raw;

pub use error::Error;
