//! Simulated time. The models count picoseconds, so that a byte's time on a link is near enough
//! whole; the public interface counts nanoseconds.

use viaduct_abi::registers::identity::CYCLE_NS;

/// An instant, counted from when the cards got power, or a duration.
pub(crate) type Picoseconds = u64;

pub(crate) const NANOSECOND: Picoseconds = 1000;
pub(crate) const CYCLE: Picoseconds = CYCLE_NS * NANOSECOND;

/// How long a hard block holds its reset.
pub(crate) const RESET: Picoseconds = 32 * CYCLE;

/// Later than anything that happens.
pub(crate) const NEVER: Picoseconds = u64::MAX / CYCLE * CYCLE;

/// The start of the first cycle that is not before `time`.
pub(crate) fn cycle_from(time: Picoseconds) -> Picoseconds {
    time.min(NEVER).next_multiple_of(CYCLE)
}
