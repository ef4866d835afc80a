//! What a board's folder says about it.

use std::fmt;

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
    /// The PCI vendor and device IDs under which it appears with its maker's images.
    pub factory_ids: &'static [(u16, u16)],
    /// Pins that every image must drive with a constant 0.
    pub low_pins: &'static [&'static str],
    /// Pins that no image may use.
    pub forbidden_pins: &'static [&'static str],
    pub jtag: Jtag,
    pub flash: Flash,
    pub sources: Sources,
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

/// How a probe reaches the FPGA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Jtag {
    pub hertz: u32,
    /// Whether users wire up a probe of their own to pins that take only 1.8 V.
    pub bare_1v8: bool,
    /// openFPGALoader's name for the board, if it knows the FPGA.
    pub open_fpga_loader: Option<&'static str>,
}

/// The SPI flash that the FPGA starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flash {
    /// Vivado's name for it.
    pub part: &'static str,
    pub bytes: u32,
    /// Where an image goes. Nothing below it is ever written.
    pub address: u32,
}

impl Flash {
    /// Whether an image takes the place of the maker's, which must then be saved first.
    pub const fn loses_factory_image(&self) -> bool {
        self.address == 0
    }
}

/// The other files of a board's folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sources {
    pub top_sv: &'static str,
    pub board_xdc: &'static str,
    pub timing_xdc: &'static str,
    pub ip_tcl: &'static str,
}

impl fmt::Debug for Sources {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Sources").finish_non_exhaustive()
    }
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
