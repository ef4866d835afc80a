//! How much of the card's memory each VI takes.

use viaduct_boards::{Board, Sizes, TOP_MODULE, U50};
use viaduct_hw::emit::{Design, elaborate};
use viaduct_hw::prelude::*;

const LIMIT_BITS: usize = 256 * 8;

/// The bits of all registers and memories. Each instance has a module of its own, so each
/// declaration counts once.
fn stored_bits(design: &Design) -> usize {
    let extent = |range: &str| {
        let (left, right) = range.split_once(']')?.0.split_once(':')?;
        Some(left.parse::<usize>().ok()?.abs_diff(right.parse().ok()?) + 1)
    };
    let bits = |declaration: &str| {
        let ranges = declaration
            .split([';', '='])
            .next()
            .unwrap()
            .split('[')
            .skip(1);
        let extents = ranges.map(|range| extent(range).expect(declaration));
        extents.product::<usize>()
    };
    let declarations = design.verilog.lines().filter_map(|line| {
        let (before, declaration) = line.split_once("reg ")?;
        (before.is_empty() || before.ends_with(' ')).then_some(declaration)
    });
    declarations.map(bits).sum()
}

/// What a design for `vis` VIs stores beyond one for half as many, for each VI more.
fn bits_per_vi(vis: usize, design: impl Fn(usize) -> Design) -> usize {
    let [half, whole] = [vis / 2, vis].map(|vis| stored_bits(&design(vis)));
    (whole - half).div_ceil(vis / 2)
}

#[test]
fn a_vi_takes_at_most_256_bytes_of_the_card() {
    let bits = bits_per_vi(U50.sizes.vis, |vis| {
        let sizes = Sizes { vis, ..U50.sizes };
        Board { sizes, ..U50 }.design()
    });
    println!("a VI takes {bits} bits of the card's memory");
    assert!(
        bits <= LIMIT_BITS,
        "a VI takes {bits} bits, more than {LIMIT_BITS}"
    );
}

#[test]
fn every_bit_of_a_table_and_of_a_queue_is_counted() {
    let table = |vis| elaborate(TOP_MODULE, move || Table::<Bits<9>, Bits<2049>>::new(vis));
    assert_eq!(bits_per_vi(20_480, table), LIMIT_BITS + 1);
    // Rows that no VI uses count too.
    let queue = |vis: usize| {
        elaborate(TOP_MODULE, move || {
            Fifo::<Bits<10>>::new(vis.next_power_of_two())
        })
    };
    assert_eq!(bits_per_vi(20_480, queue), 16);
}
