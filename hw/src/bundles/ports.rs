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

/// The PCIe block's status and management ports, under its own names. Those for virtual functions
/// are cut to the first five.
#[derive(LogicInterface, Default)]
pub struct PcieBlock {
    pub max_payload: Signal<In, Bits<2>>,
    pub max_read_req: Signal<In, Bits<3>>,
    pub function_status: Signal<In, Bits<16>>,
    pub negotiated_width: Signal<In, Bits<3>>,
    pub current_speed: Signal<In, Bits<2>>,
    pub interrupt_msix_enable: Signal<In, Bits<4>>,
    pub interrupt_msix_mask: Signal<In, Bits<4>>,
    pub flr_in_process: Signal<In, Bits<4>>,
    pub flr_done: Signal<Out, Bits<4>>,
    pub vf_status: Signal<In, Bits<10>>,
    pub interrupt_msix_vf_enable: Signal<In, Bits<5>>,
    pub interrupt_msix_vf_mask: Signal<In, Bits<5>>,
    pub vf_flr_in_process: Signal<In, Bits<5>>,
    pub vf_flr_done: Signal<Out, Bit>,
    pub vf_flr_func_num: Signal<Out, Bits<8>>,
    pub mgmt_addr: Signal<Out, Bits<10>>,
    pub mgmt_function_number: Signal<Out, Bits<8>>,
    pub mgmt_read: Signal<Out, Bit>,
    pub mgmt_read_data: Signal<In, Bits<32>>,
    pub mgmt_read_write_done: Signal<In, Bit>,
}

/// The core's view of its Ethernet port, apart from the frames.
#[derive(LogicInterface, Default)]
pub struct EthernetPort {
    pub link_up: Signal<In, Bit>,
    /// A frame was dropped on its way to the core, for want of room.
    pub rx_lost: Signal<In, Bit>,
    /// This and the next three are the fields of [`PortStatus`](super::formats::PortStatus).
    pub gbps: Signal<In, Bits<16>>,
    pub has_fec: Signal<In, Bit>,
    pub no_signal: Signal<In, Bit>,
    pub remote_fault: Signal<In, Bit>,
    /// This and the next are fields of [`PortControl`](super::formats::PortControl).
    pub fec: Signal<Out, Bit>,
    pub loopback: Signal<Out, Bit>,
    /// The other end has asked that no frame begin.
    pub paused: Signal<Out, Bit>,
    /// The MAC has yet to finish a frame, so the time of a pause does not run.
    pub sending: Signal<In, Bit>,
}

/// What the 100G MAC is told. Each signal is on the clock that its name starts with.
#[derive(LogicInterface, Default)]
pub struct CmacControl {
    pub tx_enable: Signal<Out, Bit>,
    pub tx_send_rfi: Signal<Out, Bit>,
    pub tx_rsfec_enable: Signal<Out, Bit>,
    pub rx_enable: Signal<Out, Bit>,
    pub rx_rsfec_enable: Signal<Out, Bit>,
}

/// What the 100G MAC's receiver reports.
#[derive(LogicInterface, Default)]
pub struct CmacStatus {
    pub rx_aligned: Signal<In, Bit>,
    pub rx_remote_fault: Signal<In, Bit>,
}

/// A 64-bit XGMII, from the MAC's side.
#[derive(LogicInterface, Default)]
pub struct Xgmii {
    pub txd: Signal<Out, Bits<64>>,
    pub txc: Signal<Out, Bits<8>>,
    pub rxd: Signal<In, Bits<64>>,
    pub rxc: Signal<In, Bits<8>>,
}

/// What the 10G PCS's receiver reports.
#[derive(LogicInterface, Default)]
pub struct PcsStatus {
    pub rx_block_lock: Signal<In, Bit>,
    pub rx_hi_ber: Signal<In, Bit>,
}

/// The card's lamps, each lit while high.
#[derive(LogicInterface, Default)]
pub struct Leds {
    pub link: Signal<Out, Bit>,
    pub activity: Signal<Out, Bit>,
    pub heartbeat: Signal<Out, Bit>,
}
