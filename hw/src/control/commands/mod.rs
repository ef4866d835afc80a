//! The agents' commands, by which the card's tables change.
//!
//! The `mailboxes` hold one for each function, and the `sequencer` runs them one at a time, once
//! `vetting` has found them in range. A command that is refused changes nothing. `freshness` knows
//! which VI contexts still hold what they had at power-on.

mod freshness;
pub(super) mod mailboxes;
pub(super) mod sequencer;
mod vetting;
