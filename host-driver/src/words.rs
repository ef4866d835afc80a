//! The records of the data path as the 64-bit words in which they are stored.

use viaduct_abi::doorbells::{Ring, doorbell};
use viaduct_abi::queues::WorkEntry;
use viaduct_abi::via::DataSegment;

/// What `to_bytes` gives, but built in registers.
pub trait Words<const COUNT: usize> {
    /// Packs the record.
    fn words(&self) -> [u64; COUNT];
}

macro_rules! words {
    (little_endian $name:ident { $($field:ident: $ty:ident = $bits:literal,)* }) => {
        impl Words<{ $name::BYTES / 8 }> for $name {
            #[inline(always)]
            fn words(&self) -> [u64; $name::BYTES / 8] {
                let (mut words, mut position) = ([0; $name::BYTES / 8], 0);
                $(put(&mut words, &mut position, $bits, self.$field.into());)*
                words
            }
        }
    };
}

viaduct_abi::work_entry_layout!(words);
viaduct_abi::data_segment_layout!(words);
viaduct_abi::ring_layout!(words);

/// A field may lie in two words, but not in three.
#[inline(always)]
fn put(words: &mut [u64], position: &mut usize, bits: usize, value: u128) {
    let (index, shift) = (*position / 64, *position % 64);
    assert!(shift + bits <= 128);
    let placed = (value & u128::MAX >> (128 - bits)) << shift;
    words[index] |= placed as u64;
    if shift + bits > 64 {
        words[index + 1] |= (placed >> 64) as u64;
    }
    *position += bits;
}

/// Calls `store` with the offset and the value of each word that pushes an entry, and gives their
/// number. Zeros at the end are left out.
#[inline(always)]
pub fn send_pushed(entry: [u64; 8], mut store: impl FnMut(u32, u64)) -> u8 {
    let mut first = |count: u8| {
        for index in 0..count {
            store(
                doorbell::PUSH + 8 * u32::from(index),
                entry[usize::from(index)],
            );
        }
        count
    };
    // A case for each length leaves no loop, and none for the words that are known to be zero.
    match entry {
        [.., (1..)] => first(8),
        [.., (1..), _] => first(7),
        [.., (1..), _, _] => first(6),
        [.., (1..), _, _, _] => first(5),
        [.., (1..), _, _, _, _] => first(4),
        // These name the descriptor and its region, whose handle is never 0.
        _ => first(3),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_of_a_record_are_its_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let (mut entry, mut ring) = ([0; WorkEntry::BYTES], [0; Ring::BYTES]);
            random.fill(&mut entry);
            random.fill(&mut ring);
            let words = WorkEntry::from_bytes(&entry).words();
            assert_eq!(words.map(u64::to_le_bytes).as_flattened(), entry);
            assert_eq!(Ring::from_bytes(&ring).words(), [u64::from_le_bytes(ring)]);
        }
    }

    #[test]
    fn a_push_ends_with_the_last_word_that_is_not_zero() {
        for last in 2..8 {
            let mut entry = [0; 8];
            entry[last] = 9;
            let mut stored = Vec::new();
            let count = send_pushed(entry, |offset, word| stored.push((offset, word)));
            let expected = (0x40..).step_by(8).zip(entry).take(last + 1);
            assert_eq!((count, stored), (last as u8 + 1, Vec::from_iter(expected)));
        }
    }
}
