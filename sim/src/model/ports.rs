//! The pins of a card top. `shim.cpp` declares the same structs.

use crate::stream::Stream;

/// A bit for each of a card's clocks.
pub(crate) mod clocks {
    pub const CORE: u8 = 1;
    pub const TX: u8 = 2;
    pub const RX: u8 = 4;
}

/// The pins on the core's clock, in one cycle.
#[derive(Clone, Default)]
#[repr(C)]
pub(crate) struct Ports {
    pub cq: Stream,
    pub cc: Stream,
    pub rq: Stream,
    pub rc: Stream,
    pub cfg: ConfigPorts,
    pub skipped: u32,
    pub sleep: u32,
    pub reset: bool,
    pub idle: bool,
    /// The card asks for a reset of the CMAC.
    pub mac_reset: bool,
    pub adapters: AdapterPorts,
}

/// The `cfg_` pins of functions 1 to 8, from bit 0 up. The shim deals them out to the PCIe block's
/// ports for physical and for virtual functions.
#[derive(Clone, Default)]
#[repr(C)]
pub(crate) struct AdapterPorts {
    pub bus_master: u8,
    pub msix_enable: u8,
    pub msix_mask: u8,
    pub flr_in_process: u8,
    pub flr_done: u8,
}

/// The `cfg_` pins of the PCIe block. Where it has a bit for each function, these are function 0's.
#[derive(Clone, Default)]
#[repr(C)]
pub(crate) struct ConfigPorts {
    pub mgmt_read_data: u32,
    pub mgmt_addr: u16,
    pub mgmt_function_number: u8,
    pub mgmt_read: bool,
    pub mgmt_read_write_done: bool,
    pub function_status: u8,
    /// As in configuration space: 128 bytes times 2 to this power.
    pub max_payload: u8,
    /// Likewise.
    pub max_read_req: u8,
    /// The link has 2 to this power lanes.
    pub negotiated_width: u8,
    /// The generation, less 1.
    pub current_speed: u8,
    pub msix_enable: bool,
    pub msix_mask: bool,
    pub flr_in_process: bool,
    pub flr_done: bool,
}

/// The pins on the Ethernet clocks. A card has either the streams and controls of the CMAC, or XGMII.
#[derive(Clone, Default)]
#[repr(C)]
pub(crate) struct MacPorts {
    pub tx: Stream,
    pub rx: Stream,
    pub xgmii_tx: Word,
    pub xgmii_rx: Word,
    pub tx_reset: bool,
    pub rx_reset: bool,
    /// `stat_rx_aligned`, or `stat_rx_block_lock`.
    pub locked: bool,
    pub remote_fault: bool,
    pub tx_enable: bool,
    pub tx_send_rfi: bool,
    pub rx_enable: bool,
    pub tx_rsfec_enable: bool,
    pub rx_rsfec_enable: bool,
}

/// One cycle of XGMII.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Word {
    /// Lane 0 goes first.
    pub lanes: [u8; 8],
    /// A bit for each lane that holds a control character.
    pub control: u8,
}
