//! The ICRC, a whole beat at a time.
//!
//! A packet seldom ends where a beat does. Its last beat is therefore filled with zeros and summed
//! like any other: the sender then winds the sum back over those zeros, and the receiver knows
//! what they make of a correct one. A packet always ends two bytes into a 4-byte word of its beat,
//! so there are only 16 cases.

use viaduct_abi::wire::{ICRC_MASKED_BYTES, header};

use crate::prelude::*;

/// Ethernet's CRC-32, with its bits reversed.
const POLYNOMIAL: u32 = 0xEDB8_8320;
/// The sum of any packet and its correct ICRC.
const RESIDUE: u32 = 0xDEBB_20E3;

/// The sum after this many more zero bits.
fn advance(sum: u32, bits: usize) -> u32 {
    (0..bits).fold(sum, |sum, _| (sum >> 1) ^ ((sum & 1) * POLYNOMIAL))
}

/// The sum as it was before this many zero bits.
fn rewind(sum: u32, bits: usize) -> u32 {
    (0..bits).fold(sum, |sum, _| match sum >> 31 {
        0 => sum << 1,
        _ => ((sum ^ POLYNOMIAL) << 1) | 1,
    })
}

/// The sum of any packet, its correct CRC, and then this many zero bytes.
pub fn residue(zero_bytes: usize) -> u32 {
    advance(RESIDUE, 8 * zero_bytes)
}

/// The sum of one word of `BITS` bits, from a start of zero.
#[derive(Default)]
pub struct Whole<const BITS: usize>;

impl<const BITS: usize> LinearMap for Whole<BITS> {
    fn column(bit: usize) -> u32 {
        advance(1, BITS - bit)
    }
}

/// Winds a sum back over `LEAST + n * STEP` zero bytes. The sum is word `n` of the argument, whose
/// other words are zero.
#[derive(Default)]
pub struct Rewind<const LEAST: usize, const STEP: usize>;

impl<const LEAST: usize, const STEP: usize> LinearMap for Rewind<LEAST, STEP> {
    fn column(bit: usize) -> u32 {
        rewind(1 << (bit % 32), 8 * (LEAST + bit / 32 * STEP))
    }
}

/// The sum of a correct packet, by the word of its last beat in which its ICRC ends.
#[derive(Default)]
pub struct Residues;

impl Mapping for Residues {
    type Key = Bits<4>;
    type Value = Bits<32>;

    fn entries() -> impl Iterator<Item = (Bits<4>, Bits<32>)> {
        (0..16_usize).map(|word| {
            let zero_bytes = 64 - (4 * word + 2);
            (word.to_bits(), residue(zero_bytes).to_bits())
        })
    }
}

/// Sums a frame as the ICRC does, one beat every cycle. The sum shows a cycle later, and holds.
#[derive(LogicBlock)]
pub struct Crc {
    pub clock: Signal<In, Clock>,
    pub valid: Signal<In, Bit>,
    /// The beat starts a frame.
    pub first: Signal<In, Bit>,
    pub data: Signal<In, Bits<512>>,
    /// Not yet inverted.
    pub sum: Signal<Out, Bits<32>>,
    matrix: XorMatrix<Whole<512>, 512, 32>,
    /// The lanes of a first beat that follow the Ethernet header.
    covered: Constant<Bits<512>>,
    /// The lanes of a first beat that count as all ones.
    forced: Constant<Bits<512>>,
}

fn lanes(numbers: impl Iterator<Item = usize>) -> Constant<Bits<512>> {
    let bits = numbers.flat_map(|lane| 8 * lane..8 * lane + 8);
    Constant::new(bits.fold(Bits::default(), |mask, bit| mask.replace_bit(bit, true)))
}

impl Default for Crc {
    fn default() -> Self {
        // The ICRC starts from all ones and then takes eight bytes of ones, the first four of which
        // clear it. So a start of zero and four such bytes, in the Ethernet header's place, serve.
        let start = header::IPV4 - 4..header::IPV4;
        Self {
            clock: Signal::default(),
            valid: Signal::default(),
            first: Signal::default(),
            data: Signal::default(),
            sum: Signal::default(),
            matrix: XorMatrix::default(),
            covered: lanes(header::IPV4..64),
            forced: lanes(start.chain(ICRC_MASKED_BYTES.map(|byte| header::IPV4 + byte))),
        }
    }
}

impl Logic for Crc {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, matrix);
        self.sum.next = self.matrix.q.val();
        self.matrix.enable.next = self.valid.val();
        if self.first.val() {
            self.matrix.d.next = (self.data.val() & self.covered.val()) | self.forced.val();
        } else {
            self.matrix.d.next = self.data.val() ^ bit_cast::<512, _>(self.matrix.q.val());
        }
    }
}
