//! The event counters: those of the `whole_card`, and the `tallies` of each function.
//!
//! Both count in a few low bits, and a sweep carries those into totals in RAM before they can wrap.
//! `slumber` adds the cycles that a simulator left out.

pub(super) mod slumber;
pub(super) mod tallies;
pub(super) mod whole_card;
