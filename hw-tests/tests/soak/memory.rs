//! A process's memory, beside a model of what each byte of it must be.
//!
//! It starts as noise, and whatever comes back from the card is checked and made noise again. So
//! any byte that the card writes without cause, or too late, differs from the model.

use std::ops::Range;

use fastrand::Rng;
use viaduct_driver::memory::{DmaBuffer, PAGE_BYTES};

/// Offsets in a [`Memory`].
pub type Piece = Range<usize>;

/// The three regions. Those for data start and end at odd places, and none touches another.
pub const DESCRIPTORS: Piece = 0..384 << 10;
pub const STEADY: Piece = (388 << 10) + 3..(2560 << 10) - 5;
/// The one that is deregistered in mid-transfer.
pub const FRAGILE: Piece = (2564 << 10) + 9..(3 << 20) - 1;
/// The part of [`STEADY`] that holds the boards.
pub const BOARDS: Piece = (388 << 10) + 8..390 << 10;
pub const BYTES: usize = 3 << 20;

/// A buffer's guard is up to this long.
const GUARD_BYTES: usize = 70;

pub struct Memory {
    node: usize,
    real: DmaBuffer,
    model: Vec<u8>,
    /// Pieces that the card has let go of before the model knew their contents, with those.
    frozen: Vec<(Piece, Vec<u8>)>,
    random: Rng,
}

impl Memory {
    pub fn new(node: usize, random: Rng) -> Self {
        let mut memory = Self {
            node,
            real: DmaBuffer::new(BYTES).unwrap(),
            model: vec![0; BYTES],
            frozen: Vec::new(),
            random,
        };
        memory.scramble(&(0..BYTES));
        memory
    }

    pub fn address(&self, offset: usize) -> u64 {
        self.real.address() + offset as u64
    }

    pub fn addresses(&self, piece: &Piece) -> Range<u64> {
        self.address(piece.start)..self.address(piece.end)
    }

    /// What a piece really holds.
    pub fn real(&self, piece: &Piece) -> &[u8] {
        // SAFETY: the buffer is this long, and no caller lets the cards run while it has the slice.
        let all = unsafe { std::slice::from_raw_parts(self.address(0) as *const u8, BYTES) };
        &all[piece.clone()]
    }

    /// What some pieces must hold, joined.
    pub fn gather(&self, pieces: &[Piece]) -> Vec<u8> {
        let parts = pieces.iter().map(|piece| &self.model[piece.clone()]);
        Vec::from_iter(parts).concat()
    }

    /// A store by the program.
    pub fn write(&mut self, start: usize, bytes: &[u8]) {
        let piece = start..start + bytes.len();
        self.verify(&piece);
        self.model[piece.clone()].copy_from_slice(bytes);
        self.publish(&piece);
    }

    /// Checks pieces that are the program's again, and overwrites them.
    pub fn reclaim(&mut self, pieces: &[Piece]) {
        for piece in pieces {
            self.verify(piece);
            self.scramble(piece);
        }
    }

    /// Whether `message` lies in the first bytes of `pieces`.
    pub fn holds(&self, pieces: &[Piece], message: &[u8]) -> bool {
        scatter(pieces, message).all(|(piece, part)| self.real(&piece) == part)
    }

    /// Demands that it does, and then reclaims those bytes.
    pub fn expect(&mut self, pieces: &[Piece], message: &[u8], what: impl Fn() -> String) {
        for (piece, part) in scatter(pieces, message) {
            if let Some(at) = difference(self.real(&piece), part) {
                let (place, real) = (self.place(piece.start + at), self.real(&piece)[at]);
                let right = part[at];
                panic!(
                    "a wrong byte: {real:#04x} for {right:#04x} at {place}, from {}",
                    what()
                );
            }
            self.scramble(&piece);
        }
    }

    /// Allows for a message that was cut short: each byte of it may have landed, or not.
    pub fn tolerate(&mut self, pieces: &[Piece], message: &[u8]) {
        for (piece, part) in scatter(pieces, message) {
            if self.real(&piece) != &self.model[piece.clone()] {
                let real = self.real(&piece).to_vec();
                for ((model, real), sent) in self.model[piece].iter_mut().zip(real).zip(part) {
                    if real == *sent {
                        *model = real;
                    }
                }
            }
        }
    }

    /// Takes whatever a piece holds to be right.
    pub fn adopt(&mut self, piece: &Piece) {
        let real = self.real(piece).to_vec();
        self.model[piece.clone()].copy_from_slice(&real);
    }

    /// Until the next audit, only the program may change this piece.
    pub fn freeze(&mut self, piece: &Piece) {
        self.frozen.push((piece.clone(), self.real(piece).to_vec()));
    }

    /// Checks every byte.
    pub fn audit(&mut self) {
        self.verify_frozen(&(0..BYTES));
        self.frozen.clear();
        self.verify(&(0..BYTES));
    }

    fn verify(&self, piece: &Piece) {
        if let Some(at) = difference(self.real(piece), &self.model[piece.clone()]) {
            let (real, right) = (self.real(piece)[at], self.model[piece.start + at]);
            let place = self.place(piece.start + at);
            panic!("a stray write: {real:#04x} for {right:#04x} at {place}");
        }
    }

    fn verify_frozen(&self, piece: &Piece) {
        for (frozen, bytes) in &self.frozen {
            let Some(both) = overlap(frozen, piece) else {
                continue;
            };
            if let Some(at) = difference(self.real(&both), &bytes[both.start - frozen.start..]) {
                let place = self.place(both.start + at);
                panic!("a stray write: {place} has changed since the card let go of it");
            }
        }
    }

    fn scramble(&mut self, piece: &Piece) {
        self.random.fill(&mut self.model[piece.clone()]);
        self.publish(piece);
    }

    /// Makes a piece hold what the model says.
    fn publish(&mut self, piece: &Piece) {
        self.verify_frozen(piece);
        let (bytes, start) = (&self.model[piece.clone()], self.address(piece.start));
        // SAFETY: the buffer is as long as the model, and the cards stand still while a task runs.
        unsafe { (start as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
        for (frozen, bytes) in &mut self.frozen {
            if let Some(both) = overlap(frozen, piece) {
                bytes[both.start - frozen.start..][..both.len()].copy_from_slice(&self.model[both]);
            }
        }
    }

    fn place(&self, offset: usize) -> String {
        let (address, node) = (self.address(offset), self.node);
        format!("{address:#x} (offset {offset:#x}) on node{node}")
    }
}

/// Hands out the bytes of a region, each once, with a guard before each piece.
#[derive(Clone)]
pub struct Heap(pub Piece);

impl Heap {
    /// Is kept back for the guards and the padding of one operation.
    const RESERVE: usize = 16 << 10;

    /// The longest buffer that it can give.
    pub fn room(&self) -> Option<usize> {
        self.0.len().checked_sub(Self::RESERVE)
    }

    /// One that starts at a multiple of `alignment`.
    pub fn piece(&mut self, length: usize, alignment: usize, random: &mut Rng) -> Piece {
        let start = (self.0.start + random.usize(1..=GUARD_BYTES)).next_multiple_of(alignment);
        self.0.start = start + length;
        assert!(!self.0.is_empty(), "the heap is used up");
        start..start + length
    }

    /// A buffer of `count` pieces, in any order. Some may be empty, and one may end with its page.
    pub fn buffer(&mut self, length: usize, count: usize, random: &mut Rng) -> Vec<Piece> {
        let mut cuts = Vec::from_iter((1..count).map(|_| random.usize(..=length)));
        cuts.extend([0, length].iter().take(count + 1));
        cuts.sort_unstable();
        let lengths = cuts.windows(2).map(|cut| cut[1] - cut[0]);
        let mut pieces = Vec::from_iter(lengths.map(|length| self.piece(length, 1, random)));
        if let Some(last) = pieces.last_mut().filter(|_| random.u8(..50) == 0) {
            self.0.start = last.end.next_multiple_of(PAGE_BYTES as usize);
            *last = self.0.start - last.len()..self.0.start;
        }
        random.shuffle(&mut pieces);
        pieces
    }
}

/// Pairs the parts of a message with the places that they go to, as far as it fits.
fn scatter<'a>(pieces: &[Piece], mut message: &'a [u8]) -> impl Iterator<Item = (Piece, &'a [u8])> {
    pieces.iter().map(move |piece| {
        let part;
        (part, message) = message.split_at(piece.len().min(message.len()));
        (piece.start..piece.start + part.len(), part)
    })
}

/// The first place at which `real` is not as the start of `right`.
fn difference(real: &[u8], right: &[u8]) -> Option<usize> {
    let differs = !right.starts_with(real);
    differs.then(|| real.iter().zip(right).take_while(|(a, b)| a == b).count())
}

pub fn overlap<T: Copy + Ord>(a: &Range<T>, b: &Range<T>) -> Option<Range<T>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
}
