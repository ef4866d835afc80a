//! Resets the core while its links stay up, for `RESET` and for an unshared card's FLR.
//!
//! The [`ResetSequencer`] waits for a moment that cuts no TLP, and the [`FrameGuard`] ends the
//! frames that it does cut. Only the PCIe block's own reset clears these two. The reset of one
//! function of a shared card is the work of `control`.

mod frame_guard;
mod sequencer;

pub use frame_guard::FrameGuard;
pub(crate) use sequencer::COMPLETION_TIMEOUT_CYCLES;
pub use sequencer::ResetSequencer;
