//! The rust-hdl design that a board's top level instantiates.

use viaduct_hw::emit::{Design, elaborate};
use viaduct_hw::shell;

use crate::Board;

/// The name of the card top's module in the Verilog.
pub const TOP_MODULE: &str = "viaduct";

/// Which vendor IP the card is wrapped to meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CardTop {
    /// PCIe Gen3 x16 at 512 bits, and the 100G CMAC.
    X16Cmac,
    /// PCIe Gen3 x8 at 256 bits, and XGMII to a 10G PCS.
    X8Xgmii,
}

impl CardTop {
    pub const fn pcie_lanes(self) -> u8 {
        match self {
            Self::X16Cmac => 16,
            Self::X8Xgmii => 8,
        }
    }

    /// The width of the four PCIe streams, which run at 250 MHz.
    pub const fn pcie_bits(self) -> usize {
        32 * self.pcie_lanes() as usize
    }

    /// In Gb/s.
    pub const fn line_rate(self) -> u32 {
        match self {
            Self::X16Cmac => 100,
            Self::X8Xgmii => 10,
        }
    }
}

impl Board {
    /// The card top, with this board's table sizes.
    pub fn design(&self) -> Design {
        self.design_named(TOP_MODULE)
    }

    /// The same, as a module called `name`.
    pub fn design_named(&self, name: &str) -> Design {
        match self.card_top {
            CardTop::X16Cmac => elaborate(name, || shell::X16Cmac::new(self.sizes)),
            CardTop::X8Xgmii => elaborate(name, || shell::X8Xgmii::new(self.sizes)),
        }
    }
}
