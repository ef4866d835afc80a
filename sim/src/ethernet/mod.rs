//! The network: each card's Ethernet IP, and a cable, a plug or a switch beyond it.

mod clock;
mod cmac;
mod congestion;
mod faults;
mod inlet;
mod network;
mod port;
mod switch;
#[cfg(test)]
mod tests;
mod xgmii;

pub use congestion::Congestion;
pub(crate) use congestion::pause_quanta;
pub use faults::Faults;
pub(crate) use network::Network;
pub(crate) use port::Port;

use crate::error::Violation;
use crate::time::{NANOSECOND, Picoseconds};
use serde::Serialize;
use viaduct_abi::wire::ethernet::MIN_FRAME_BYTES;

/// At each end of a link.
pub(crate) const MAC_AND_PHY_NS: u64 = 100;
const LINK_LATENCY: Picoseconds = 2 * MAC_AND_PHY_NS * NANOSECOND;
const PREAMBLE_BYTES: u64 = 8;
const FCS_BYTES: u64 = 4;
const GAP_BYTES: u64 = 12;
/// The longest frame that a MAC can be set to carry.
pub(crate) const MAX_FRAME_BYTES: usize = 9600;

/// The time of a byte at a rate in Gb/s.
const fn byte_time(line_rate: u32) -> Picoseconds {
    8 * NANOSECOND / line_rate as u64
}

/// Checks the length of a frame without its FCS, which is `whole` or may yet grow.
fn check_length(bytes: usize, whole: bool) -> Result<(), Violation> {
    match bytes > MAX_FRAME_BYTES || whole && bytes < MIN_FRAME_BYTES as usize {
        true => Err(Violation::FrameLength { bytes }),
        false => Ok(()),
    }
}

/// What a port sends all the time, frames apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Signal {
    /// Without this, the rest means nothing.
    present: bool,
    rs_fec: bool,
    /// The sender says that it receives nothing.
    remote_fault: bool,
}

/// A frame on the wire.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// From the destination address up to the FCS. A frame with none is dropped.
    pub bytes: Vec<u8>,
    /// Whether the MAC that receives it finds the FCS wrong.
    pub bad_fcs: bool,
}

impl From<Vec<u8>> for Frame {
    fn from(bytes: Vec<u8>) -> Self {
        let bad_fcs = false;
        Self { bytes, bad_fcs }
    }
}

/// Gets the sending node and a frame, and returns the frames that travel on in its place.
pub(crate) type Interceptor = Box<dyn FnMut(usize, Frame) -> Vec<Frame> + Send>;

/// What the links and the switch have done since reset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct NetworkCounters {
    /// Frames that set out on the link into a card. The next four count among these.
    pub frames: u64,
    pub lost: u64,
    pub corrupted: u64,
    pub duplicated: u64,
    pub reordered: u64,
    /// Frames that found the buffer of a switch's port full.
    pub switch_dropped: u64,
    /// Packets that the switch has marked, and pause frames that it has sent.
    pub switch_marked: u64,
    pub switch_pauses: u64,
}
