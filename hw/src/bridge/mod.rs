//! What fits the core to a real PCIe block: its configuration, its resets, and streams of 256 bits.

mod adapters;
mod configuration;
mod frame_guard;
mod gearbox;
mod reset_sequencer;

pub use adapters::AdapterConfiguration;
pub use configuration::Configuration;
pub use frame_guard::FrameGuard;
pub use gearbox::{Gearbox, NarrowIn, NarrowOut};
pub(crate) use reset_sequencer::COMPLETION_TIMEOUT_CYCLES;
pub use reset_sequencer::ResetSequencer;
