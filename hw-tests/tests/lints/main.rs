//! Static checks of the card tops. Each is also shown to catch a planted fault.

mod crossings;
mod memory;
mod source;
mod syntax_tree;
mod verilog;

use std::sync::LazyLock;

use viaduct_boards::{BOARDS, Board, Sizes, TOP_MODULE, U50};
use viaduct_hw::emit::{Design, elaborate};
use viaduct_hw::shell::Core;

/// Each board's card top, and the smallest and largest designs that `viaduct rtl` writes.
static DESIGNS: LazyLock<Vec<(&str, Design)>> = LazyLock::new(|| {
    let sizes = |vis, regions, cqs| Sizes {
        vis,
        regions,
        cqs,
        ..U50.sizes
    };
    let smallest = Board {
        sizes: sizes(8, 8, 8),
        ..U50
    };
    let largest = || Core::new(sizes(1 << 15, 1 << 16, 1 << 15), 16);
    let extremes = [
        ("the smallest", smallest.design()),
        ("the largest core", elaborate(TOP_MODULE, largest)),
    ];
    let boards = BOARDS.iter().map(|board| (board.name, board.design()));
    boards.chain(extremes).collect()
});
