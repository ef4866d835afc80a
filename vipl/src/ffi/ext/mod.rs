//! The calls and types of `vipl_ext.h`. A test holds the two to the same layout.

mod addresses;
mod atomics;
mod bundles;
mod cq;
mod events;
mod memory;
mod pool;
mod ports;
mod vi;

pub use addresses::*;
pub use atomics::*;
pub use bundles::*;
pub use cq::*;
pub use events::*;
pub use memory::*;
pub use pool::*;
pub use ports::*;
pub use vi::*;
