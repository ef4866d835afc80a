use crate::{Board, CardTop, Part, Sizes};

/// The Alibaba AS02MC04: PCIe Gen3 x8, and 10G Ethernet in the first of its two cages.
pub const BOARD: Board = Board {
    name: "as02mc04",
    title: "Alibaba AS02MC04",
    sizes: Sizes {
        vis: 1024,
        regions: 32_768,
        cqs: 1024,
    },
    part: Part {
        // Some cards are said to have speed grade 2. An image for grade 1 runs on those too.
        name: "xcku3p-ffvb676-1-e",
        idcode: 0x04A6_3093,
        luts: 162_720,
        block_rams: 360,
        ultra_rams: 48,
    },
    card_top: CardTop::X8Xgmii,
};
