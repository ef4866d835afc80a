//! All that may pass from one clock to another, and the resets that go with clocks.
//!
//! `ci/synthesis/crossings.py` fails a design in which anything else crosses.

pub(super) mod dual_clock_ram;
pub(super) mod restart;
pub(super) mod synchroniser;
