//! How a card's packets are classed, and how it takes part in congestion control.

use serde::Serialize;
use viaduct_abi::registers::PortControl;

use crate::settings::Parsed;

/// What the network's switches must agree with. It holds for the whole card, so only function 0's
/// counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct TrafficClass {
    /// That of the VIs' packets: below 64.
    pub dscp: u8,
    /// The priority whose pause frames the card obeys, and that of its VLAN tags: below 8.
    pub priority: u8,
    /// Whether reliable VIs' packets are ECN-capable.
    pub ecn: bool,
    pub obey_pause: bool,
}

impl TrafficClass {
    /// Fills in the defaults. Most switches take the top three bits of a DSCP for its priority.
    pub fn new(
        dscp: Option<u8>,
        priority: Option<u8>,
        ecn: Option<bool>,
        obey_pause: Option<bool>,
    ) -> Self {
        let dscp = dscp.unwrap_or(0);
        Self {
            dscp,
            priority: priority.unwrap_or(dscp >> 3),
            ecn: ecn.unwrap_or(true),
            obey_pause: obey_pause.unwrap_or(true),
        }
    }

    pub fn parse_dscp(text: &str) -> Parsed<u8> {
        let dscp = text.trim().parse().ok().filter(|it| *it < 64);
        dscp.ok_or("give 0 to 63, such as 26; a ToS or traffic class is four times its DSCP")
    }

    pub fn parse_priority(text: &str) -> Parsed<u8> {
        let priority = text.trim().parse().ok().filter(|it| *it < 8);
        priority.ok_or("give a priority from 0 to 7, such as 3")
    }

    /// The port's settings with this class.
    pub(super) fn applied_to(self, control: PortControl) -> PortControl {
        PortControl {
            dscp: self.dscp,
            priority: self.priority,
            no_ecn: !self.ecn,
            no_pause: !self.obey_pause,
            ..control
        }
    }
}

impl Default for TrafficClass {
    fn default() -> Self {
        PortControl::default().into()
    }
}

impl From<PortControl> for TrafficClass {
    fn from(control: PortControl) -> Self {
        Self {
            dscp: control.dscp,
            priority: control.priority,
            ecn: !control.no_ecn,
            obey_pause: !control.no_pause,
        }
    }
}
