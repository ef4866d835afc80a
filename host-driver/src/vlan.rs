//! Looking past the VLAN tags of a frame.

use viaduct_abi::wire::{Ethernet, ethernet};

/// 802.1Q and 802.1ad.
const TYPES_OF_TAGS: [u16; 2] = [ethernet::TYPE_VLAN, 0x88A8];

/// Splits a frame as if it had no tags: the header has the type of the packet behind them.
pub fn untagged(frame: &[u8]) -> Option<(Ethernet, &[u8])> {
    let (mut header, mut packet) = Ethernet::split(frame)?;
    while TYPES_OF_TAGS.contains(&header.ether_type) {
        let (&[_, _, high, low], rest) = packet.split_first_chunk()?;
        (header.ether_type, packet) = (u16::from_be_bytes([high, low]), rest);
    }
    Some((header, packet))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_whole_tags_is_skipped() {
        let behind = |tags: &[u8]| {
            let frame = [&[2; 12], tags, &[8, 6, 7]].concat();
            untagged(&frame).map(|(header, packet)| (header.ether_type, packet.to_vec()))
        };
        for tags in [
            &[][..],
            &[0x81, 0, 0, 5],
            &[0x88, 0xA8, 0, 1, 0x81, 0, 0, 5],
        ] {
            assert_eq!(behind(tags), Some((0x0806, vec![7])));
        }
        assert_eq!(behind(&[0x81, 0]), None);
    }
}
