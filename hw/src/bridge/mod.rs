//! What fits the core to a real PCIe block: its configuration, its resets, and streams of 256 bits.

mod configuration;
mod frame_guard;
mod gearbox;
mod reset_sequencer;

pub use configuration::Configuration;
pub use frame_guard::FrameGuard;
pub use gearbox::{Gearbox, NarrowIn, NarrowOut};
pub use reset_sequencer::ResetSequencer;
