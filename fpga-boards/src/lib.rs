//! The FPGA cards that Viaduct is built for.
//!
//! This crate is internal to Viaduct: its interface may change in any release.

use viaduct_hw::card::{Card, Sizes};
use viaduct_hw::emit::{Design, elaborate};

/// The name of the card's top module in the Verilog.
pub const TOP_MODULE: &str = "viaduct";

/// A card, and the build of Viaduct that it carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Board {
    /// What users call it on the command line.
    pub name: &'static str,
    pub sizes: Sizes,
}

/// The AMD Alveo U50: PCIe Gen3 x16 and 100G Ethernet.
pub const U50: Board = Board {
    name: "u50",
    sizes: Sizes {
        vis: 1024,
        // The agent keeps one, and programs are to have at least 16,384.
        regions: 32_768,
        cqs: 1024,
    },
};

/// Every board.
pub const BOARDS: &[Board] = &[U50];

impl Board {
    /// The card, with this board's table sizes.
    pub fn design(&self) -> Design {
        elaborate(TOP_MODULE, || Card::new(self.sizes))
    }
}
