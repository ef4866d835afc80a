//! The PCIe side of a card top, against the formats and rules of the UltraScale+ PCIe block.

mod adapters;
mod configuration;
mod formats;
mod frame_guard;
mod gearbox;
mod reset_sequencer;
