//! Small changes to numbers and bytes, which leave most of an input valid.

use crate::Rng;

/// One of `choices`, of which there must be some.
pub fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

pub fn one_in(random: &mut Rng, cases: usize) -> bool {
    random.usize(..cases) == 0
}

/// A number of so many `bits` that is near `value`, or at the edge of some range.
pub fn number(random: &mut Rng, value: u64, bits: u32) -> u64 {
    let power = 1_u64 << random.u32(..bits);
    let number = match random.u8(..8) {
        0 => value.wrapping_add(random.u64(1..5)),
        1 => value.wrapping_sub(random.u64(1..5)),
        2 | 3 => value ^ power,
        4 => power - 1 + random.u64(..3),
        5 => random.u64(..3),
        6 => u64::MAX - random.u64(..3),
        _ => random.u64(..),
    };
    number & u64::MAX >> (64 - bits)
}

/// Changes a field of one to four bytes, if there are any.
pub fn field(random: &mut Rng, bytes: &mut [u8]) {
    if bytes.is_empty() {
        return;
    }
    let start = random.usize(..bytes.len());
    let width = pick(random, &[1, 1, 1, 2, 3, 4]).min(bytes.len() - start);
    let field = &mut bytes[start..][..width];
    let value = (field.iter()).fold(0, |value, byte| value << 8 | u64::from(*byte));
    field.copy_from_slice(&number(random, value, 8 * width as u32).to_be_bytes()[8 - width..]);
}

/// Changes a field, or cuts bytes out, or puts some in.
pub fn bytes(random: &mut Rng, bytes: &mut Vec<u8>) {
    let at = random.usize(..=bytes.len());
    let end = bytes.len().min(at + random.usize(1..12));
    let insert = match random.u8(..10) {
        0 => return bytes.truncate(at),
        1 => return drop(bytes.drain(at..end)),
        2 => bytes[at..end].to_vec(),
        3 => Vec::from_iter((0..random.usize(1..12)).map(|_| random.u8(..))),
        _ => return field(random, bytes),
    };
    bytes.splice(at..at, insert);
}
