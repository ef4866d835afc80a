//! Data moved between two cards, through the public API.

mod congestion;
mod extended;
mod faults;
mod foreign;
mod hosts;
mod levels;
mod mixed;
mod outages;
mod pair;
mod protection;
mod reconnection;
mod recovery;
mod segments;
mod sharing;
mod stalls;
mod sweep;
pub mod wire;
