use crate::{Board, CardTop, Flash, Jtag, Part, Sizes, Sources};

/// The AMD Alveo U50: PCIe Gen3 x16 and 100G Ethernet.
pub const BOARD: Board = Board {
    name: "u50",
    title: "AMD Alveo U50",
    sizes: Sizes {
        // Two are reserved, and programs are to have at least 16,384. These fill five UltraRAMs.
        vis: 20_480,
        // The agent keeps one, and programs are to have at least 16,384.
        regions: 32_768,
        cqs: 1024,
        pools: 64,
    },
    part: Part {
        name: "xcu50-fsvh2104-2-e",
        idcode: 0x04B7_7093,
        luts: 871_680,
        block_rams: 1344,
        ultra_rams: 640,
    },
    card_top: CardTop::X16Cmac,
    // The fallback image, and the two functions of AMD's shell. These are unconfirmed.
    factory_ids: &[(0x10EE, 0xD020), (0x10EE, 0x5020), (0x10EE, 0x5021)],
    // hbm_cattrip.
    low_pins: &["J18"],
    // The reset and the bus of the chip that makes the card's clocks.
    forbidden_pins: &["F20", "J16", "L19"],
    jtag: Jtag {
        hertz: 15_000_000,
        bare_1v8: false,
        open_fpga_loader: None,
    },
    flash: Flash {
        part: "mt25qu01g-spi-x1_x2_x4",
        bytes: 128 << 20,
        // The factory's fallback image lies below.
        address: 0x0100_2000,
    },
    sources: Sources {
        top_sv: include_str!("top.sv"),
        board_xdc: include_str!("board.xdc"),
        timing_xdc: include_str!("timing.xdc"),
        ip_tcl: include_str!("ip.tcl"),
    },
};
