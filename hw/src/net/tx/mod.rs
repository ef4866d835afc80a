//! The way out: from fragments of packets to whole frames.
//!
//! `intake` gives each packet its rows in the `buffer`, where it waits for its payload, and `turns`
//! lets ACKs pass. The `framer` lays the `headers` over those rows. The `sealer` works out the ICRC,
//! which the `finisher` puts in with any VLAN tag, and the `port` sends the frame on its course.
//! The `meter` tells the shaper what each costs.
//!
//! Packets leave in the order in which they were taken, and no frame has a gap.

pub(super) mod buffer;
pub(super) mod finisher;
pub(super) mod framer;
mod headers;
pub(super) mod intake;
pub(super) mod meter;
pub(super) mod port;
pub(super) mod sealer;
pub(super) mod turns;
