//! The card's outer ports, as the vendor's hard blocks define them.

use crate::prelude::*;

/// A 512-bit AXI stream that the card drives, with `KEEP` keep bits and `USER` user bits.
#[derive(LogicInterface, Default)]
#[join = "AxisIn"]
pub struct AxisOut<const KEEP: usize, const USER: usize> {
    pub tdata: Signal<Out, Bits<512>>,
    pub tkeep: Signal<Out, Bits<KEEP>>,
    pub tlast: Signal<Out, Bit>,
    pub tuser: Signal<Out, Bits<USER>>,
    pub tvalid: Signal<Out, Bit>,
    pub tready: Signal<In, Bit>,
}

/// A 512-bit AXI stream that the card takes.
#[derive(LogicInterface, Default)]
#[join = "AxisOut"]
pub struct AxisIn<const KEEP: usize, const USER: usize> {
    pub tdata: Signal<In, Bits<512>>,
    pub tkeep: Signal<In, Bits<KEEP>>,
    pub tlast: Signal<In, Bit>,
    pub tuser: Signal<In, Bits<USER>>,
    pub tvalid: Signal<In, Bit>,
    pub tready: Signal<Out, Bit>,
}

/// Frames from the 100G MAC, which cannot be stalled. `tuser` with `tlast` marks a bad frame.
#[derive(LogicInterface, Default)]
pub struct MacIn {
    pub tdata: Signal<In, Bits<512>>,
    pub tkeep: Signal<In, Bits<64>>,
    pub tlast: Signal<In, Bit>,
    pub tuser: Signal<In, Bit>,
    pub tvalid: Signal<In, Bit>,
}

/// What the host has set in the card's configuration space.
#[derive(LogicInterface, Default)]
pub struct PcieConfig {
    /// The largest write carries `128 << max_payload` bytes.
    pub max_payload: Signal<In, Bits<2>>,
    /// The largest read asks for `128 << max_read_req` bytes.
    pub max_read_req: Signal<In, Bits<3>>,
    /// Whether 256 tags may be used, or only 32.
    pub extended_tags: Signal<In, Bit>,
    pub bus_master: Signal<In, Bit>,
    pub msix_enable: Signal<In, Bit>,
    /// Masks every vector.
    pub msix_mask: Signal<In, Bit>,
}
