//! The switch between the card's functions and the wire.
//!
//! The `directory` finds a function by number, and the `matcher` by address. With them the `router`
//! chooses a frame's way out, unless the `filter` finds it forged, and `recipients` says whom an
//! incoming one is for. A frame that stays inside waits in the `hairpin`, where `reserves` keeps a
//! place for each sender.
//!
//! No frame passes from one VLAN to another, and none from or to a function that is cut.

pub(super) mod directory;
mod filter;
pub(super) mod hairpin;
pub(super) mod matcher;
pub(super) mod recipients;
pub(super) mod reserves;
pub(super) mod router;
