//! Prints the AS02MC04's card top with small tables, for `make route`. That board has the 10G MAC,
//! and the same core as any other.

use viaduct_boards::{AS02MC04, Board, Sizes};

/// Smaller tables would be made of LUTs, which answer sooner than the block RAM of real ones.
const ROWS: usize = 512;

fn main() {
    let sizes = Sizes {
        vis: ROWS,
        regions: ROWS,
        cqs: ROWS,
        ..AS02MC04.sizes
    };
    print!("{}", Board { sizes, ..AS02MC04 }.design().verilog);
}
