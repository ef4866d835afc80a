//! What limits each function's reads while the card is shared.
//!
//! `accounts` says what each function may do. Each tag ring has an `usher` that applies this to its
//! next read, and a `watchdog` that gives up its oldest. `strikes` finds the hosts that keep
//! answering late. The last two go by the beats of the `metronome`.

pub(super) mod accounts;
pub(super) mod metronome;
pub(super) mod strikes;
pub(super) mod usher;
pub(super) mod watchdog;
