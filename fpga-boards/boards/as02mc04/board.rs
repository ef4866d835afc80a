use crate::{Board, CardTop, Flash, Jtag, Part, Sizes, Sources};

/// The Alibaba AS02MC04: PCIe Gen3 x8, and 10G Ethernet in the first of its two cages.
pub const BOARD: Board = Board {
    name: "as02mc04",
    title: "Alibaba AS02MC04",
    sizes: Sizes {
        vis: 1024,
        regions: 32_768,
        cqs: 1024,
        pools: 64,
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
    factory_ids: &[(0xDABC, 0x1017)],
    low_pins: &[],
    // The buses of the two EEPROMs.
    forbidden_pins: &["G9", "G10", "J14", "J15"],
    jtag: Jtag {
        // As fast as jumper wires allow.
        hertz: 6_000_000,
        bare_1v8: true,
        open_fpga_loader: Some("alibaba_u3p"),
    },
    flash: Flash {
        part: "mt25qu256-spi-x1_x2_x4",
        bytes: 32 << 20,
        address: 0,
    },
    sources: Sources {
        top_sv: include_str!("top.sv"),
        board_xdc: include_str!("board.xdc"),
        timing_xdc: include_str!("timing.xdc"),
        ip_tcl: include_str!("ip.tcl"),
    },
};
