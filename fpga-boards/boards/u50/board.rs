use crate::{Board, CardTop, Part, Sizes};

/// The AMD Alveo U50: PCIe Gen3 x16 and 100G Ethernet.
pub const BOARD: Board = Board {
    name: "u50",
    title: "AMD Alveo U50",
    sizes: Sizes {
        vis: 1024,
        // The agent keeps one, and programs are to have at least 16,384.
        regions: 32_768,
        cqs: 1024,
    },
    part: Part {
        name: "xcu50-fsvh2104-2-e",
        idcode: 0x04B7_7093,
        luts: 871_680,
        block_rams: 1344,
        ultra_rams: 640,
    },
    card_top: CardTop::X16Cmac,
};
