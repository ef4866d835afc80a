//! The addresses that the bridges above a card keep from its DMA.
//!
//! A bridge takes a request for an address in its own windows to be meant for a device below it, so
//! that request may never reach the IOMMU. VFIO's ranges do not leave these addresses out.

use std::fs;
use std::ops::Range;
use std::path::Path;

use crate::memory::PAGE_BYTES;

/// The flag of a resource that is in memory space.
const IORESOURCE_MEM: u64 = 0x200;

/// The pages that are taken by the devices above the one that has `folder` in sysfs.
pub(super) fn windows_above(folder: &Path) -> Vec<Range<u64>> {
    let folder = folder.canonicalize().unwrap_or_default();
    let above = folder.ancestors().skip(1);
    let lists = above.map_while(|bridge| fs::read_to_string(bridge.join("resource")).ok());
    let lists: Vec<_> = lists.collect();
    let lines = lists.iter().flat_map(|list| list.lines());
    lines.filter_map(window).collect()
}

/// Reads a resource's first byte, its last byte and its flags.
fn window(line: &str) -> Option<Range<u64>> {
    let mut words = line.split_whitespace();
    let mut number = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let (first, last, flags) = (number()?, number()?, number()?);
    let pages = first - first % PAGE_BYTES..(last | (PAGE_BYTES - 1)).saturating_add(1);
    (flags & IORESOURCE_MEM != 0 && first < last).then_some(pages)
}

/// What is left of `ranges` without `holes`.
pub(super) fn without(ranges: Vec<Range<u64>>, holes: &[Range<u64>]) -> Vec<Range<u64>> {
    holes.iter().fold(ranges, |ranges, hole| {
        let sides = |it: Range<u64>| {
            [
                it.start..it.end.min(hole.start),
                it.start.max(hole.end)..it.end,
            ]
        };
        let parts = ranges.into_iter().flat_map(sides);
        parts.filter(|part| !part.is_empty()).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vfio::tree::Tree;

    /// The card is below a switch's two ports, in a slot. Its own BAR is in their windows.
    #[test]
    fn the_windows_of_every_bridge_above_a_card_are_left_out() {
        let root = tempfile::tempdir().unwrap();
        let tree = Tree::new(root.path());
        let mut folder = "sys/devices/pci0000:00".to_owned();
        for (name, resources) in [
            (
                "0000:00:01.0",
                &[
                    [0, 0, 0],
                    [0x1000, 0x2FFF, 0x101],
                    [0x9000_0000, 0x902F_FFFF, 0x200],
                ][..],
            ),
            (
                "0000:01:00.0",
                &[[0x40_0000_0000, 0x40_0FFF_FFFF, 0x10_2201]],
            ),
            ("0000:02:00.0", &[[0x9010_0000, 0x901F_FFFF, 0x200]]),
            ("0000:03:00.0", &[[0x9010_0000, 0x9017_FFFF, 0x14_0204_u64]]),
        ] {
            folder += &format!("/{name}");
            let line = |[a, b, c]: &[u64; 3]| format!("{a:#018x} {b:#018x} {c:#018x}\n");
            let list = String::from_iter(resources.iter().map(line));
            tree.write(&format!("{folder}/resource"), list);
        }
        tree.link("card", &folder);
        let windows = windows_above(&root.path().join("card"));
        let left = without(vec![0..0xFEE0_0000, 0xFEF0_0000..1 << 39], &windows);
        let expected = [
            0..0x9000_0000,
            0x9030_0000..0xFEE0_0000,
            0xFEF0_0000..0x40_0000_0000,
            0x40_1000_0000..1 << 39,
        ];
        assert_eq!(left, expected);
    }
}
