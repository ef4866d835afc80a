//! What the card knows of each PCIe function.
//!
//! The `roster` has its state, `profiles` its addresses and share, and `windows` its part of each
//! table. The last two give every change as a [`Setting`](crate::bundles::Setting), from which
//! other blocks keep what they need, as in a `window_copy`.

pub(super) mod profiles;
pub(super) mod roster;
pub(super) mod window_copy;
pub(super) mod windows;
