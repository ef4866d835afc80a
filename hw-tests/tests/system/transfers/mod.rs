//! Data moved between two cards, through the public API.

mod faults;
mod pair;
mod protection;
mod recovery;
mod segments;
mod sharing;
mod sweep;
mod wire;
