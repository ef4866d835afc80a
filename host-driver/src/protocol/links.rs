//! The card's two links: Ethernet and PCIe.

use std::fmt;

use serde::{Deserialize, Serialize};
use viaduct_abi::registers::{BusStatus, PortControl, PortStatus, register};

use crate::Device;

/// The state of both links. It is shown as that of the Ethernet link, with what to check if that
/// is down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u64; 4]", into = "[u64; 4]")]
pub struct Links {
    /// Whether the Ethernet link is up.
    pub up: bool,
    pub port: PortStatus,
    pub control: PortControl,
    pub bus: BusStatus,
}

impl Links {
    /// Reads the card's registers.
    pub fn read(device: &mut impl Device) -> Self {
        use register::{BUS, LINK, PORT, PORT_CONTROL};
        let values = [LINK, PORT, PORT_CONTROL, BUS].map(|offset| device.read(offset));
        values.into()
    }
}

impl From<[u64; 4]> for Links {
    fn from([link, port, control, bus]: [u64; 4]) -> Self {
        Self {
            up: link == 1,
            port: port.into(),
            control: control.into(),
            bus: bus.into(),
        }
    }
}

impl From<Links> for [u64; 4] {
    fn from(links: Links) -> Self {
        let Links { port, control, .. } = links;
        [
            links.up.into(),
            port.into(),
            control.into(),
            links.bus.into(),
        ]
    }
}

impl fmt::Display for Links {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { port, control, .. } = self;
        let (gbps, fec) = match (port.has_fec, control.fec) {
            (false, _) => (port.gbps, ""),
            (true, true) => (port.gbps, " with RS-FEC"),
            (true, false) => (port.gbps, " without FEC"),
        };
        let why = match (self.up, port.no_signal, port.remote_fault) {
            (true, ..) if control.loopback => return formatter.write_str("looped back at the MAC"),
            (true, ..) => return write!(formatter, "up at {gbps} Gb/s{fec}"),
            (false, true, _) => ": there is no signal",
            (false, _, true) => ": the other end does not hear this card",
            (false, false, false) => "",
        };
        write!(
            formatter,
            "down{why}; check the cable, and that the other end runs at {gbps} Gb/s{fec}"
        )
    }
}
