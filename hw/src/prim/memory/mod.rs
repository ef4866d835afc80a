//! Memories on one clock, each with one write port and one read port.
//!
//! Reset clears no row, so a row is unknown until it is written. Only a `zeroed_ram` hides that.

pub(super) mod byte_ram;
pub(super) mod line_ram;
pub(super) mod lut_ram;
pub(super) mod ram;
pub(super) mod table;
pub(super) mod zeroed_ram;
