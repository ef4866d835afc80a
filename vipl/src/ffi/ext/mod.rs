//! The calls and types of `vipl_ext.h`. A test holds the two to the same layout.

mod atomics;
mod cq;
mod memory;
mod pool;
mod vi;

pub use atomics::*;
pub use cq::*;
pub use memory::*;
pub use pool::*;
pub use vi::*;
