//! The PCIe side of a card top: the hard block's configuration ports, and streams of 256 bits.

mod adapters;
mod configuration;
mod gearbox;

pub use adapters::AdapterConfiguration;
pub use configuration::Configuration;
pub use gearbox::{Gearbox, NarrowIn, NarrowOut};

pub use crate::reset::{FrameGuard, ResetSequencer};
