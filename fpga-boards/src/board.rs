//! What a board's folder says about it.

use crate::{BOARDS, CardTop, Sizes};

/// A card, and the build of Viaduct that it carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Board {
    /// What users call it on the command line. Its folder has the same name.
    pub name: &'static str,
    /// What its maker calls it.
    pub title: &'static str,
    pub sizes: Sizes,
    pub part: Part,
    pub card_top: CardTop,
}

/// An FPGA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// Vivado's name for it: device, package, speed grade and temperature range.
    pub name: &'static str,
    /// Its JTAG IDCODE, with the four bits of the silicon revision clear.
    pub idcode: u32,
    pub luts: u32,
    /// Block RAMs of 36 Kb.
    pub block_rams: u32,
    pub ultra_rams: u32,
}

impl Board {
    /// The board that users call `name`, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        let mut boards = BOARDS.iter().copied();
        boards.find(|board| board.name.eq_ignore_ascii_case(name))
    }

    /// The lanes of its PCIe Gen3 link.
    pub const fn pcie_lanes(&self) -> u8 {
        self.card_top.pcie_lanes()
    }

    /// The rate of its Ethernet port, in Gb/s.
    pub const fn line_rate(&self) -> u32 {
        self.card_top.line_rate()
    }
}
