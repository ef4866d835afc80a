//! Registered bytes, and the checks on them.

use std::ops::Range;
use std::rc::Rc;

use memmap2::MmapRaw;
use vipl::raw::{MemoryHandle, Segment};

use super::{BLANK, WORD};
use crate::selftest::check::{Check, Stop, equal};

/// A region, with guard bytes on both sides that share its pages.
#[derive(Clone)]
pub struct Buffer {
    pub(super) pages: Rc<MmapRaw>,
    pub handle: MemoryHandle,
    /// Offsets in `pages`.
    pub(super) region: Range<usize>,
    pub(super) pieces: Vec<Range<usize>>,
}

impl Buffer {
    pub fn start(&self) -> *const u8 {
        self.pages.as_ptr().wrapping_add(self.region.start)
    }

    /// The region as one segment.
    pub fn whole(&self) -> Segment {
        Segment::new(self.start(), self.handle, self.region.len() as u32)
    }

    /// A segment for each piece.
    pub fn segments(&self) -> Vec<Segment> {
        let segment = |piece: &Range<usize>| {
            let start = self.pages.as_ptr().wrapping_add(piece.start);
            Segment::new(start, self.handle, piece.len() as u32)
        };
        self.pieces.iter().map(segment).collect()
    }

    /// One word of the region as a segment.
    pub fn word(&self, index: usize) -> Segment {
        let start = self.start().wrapping_add(index * WORD);
        Segment::new(start, self.handle, WORD as u32)
    }

    /// The same region, with only one of its pieces.
    pub fn piece(&self, index: usize) -> Self {
        Self {
            pages: self.pages.clone(),
            handle: self.handle,
            region: self.region.clone(),
            pieces: vec![self.pieces[index].clone()],
        }
    }

    fn offsets(&self) -> impl Iterator<Item = usize> {
        self.pieces.iter().cloned().flatten()
    }

    fn byte(&self, offset: usize) -> u8 {
        assert!(offset < self.pages.len());
        // SAFETY: the byte is allocated and initialised.
        unsafe { self.pages.as_ptr().add(offset).read_volatile() }
    }

    /// Spreads `bytes` over the pieces.
    pub fn store(&self, bytes: &[u8]) {
        for (offset, byte) in self.offsets().zip(bytes) {
            // SAFETY: the pieces lie within the pages, into which no reference points.
            unsafe { self.pages.as_mut_ptr().add(offset).write_volatile(*byte) };
        }
    }

    /// Makes the pieces blank again.
    pub fn wipe(&self) {
        self.store(&vec![BLANK; self.offsets().count()]);
    }

    /// The first `length` bytes of the pieces.
    pub fn load(&self, length: usize) -> Vec<u8> {
        let offsets = self.offsets().take(length);
        offsets.map(|offset| self.byte(offset)).collect()
    }

    /// All that the pieces hold, as words.
    pub fn load_words(&self) -> Vec<u64> {
        let bytes = self.load(usize::MAX);
        let words = bytes.as_chunks().0.iter();
        words.copied().map(u64::from_ne_bytes).collect()
    }

    /// Whether all that differs from `bytes` has never been written.
    pub fn lacks_part_of(&self, bytes: &[u8]) -> bool {
        let found = self.load(bytes.len());
        let mut pairs = found.iter().zip(bytes);
        found != bytes && pairs.all(|(found, byte)| found == byte || *found == BLANK)
    }

    /// Expects the pieces to start with `bytes`, and all else to be untouched.
    #[track_caller]
    pub fn expect(&self, what: &str, bytes: &[u8]) -> Check {
        let mut image = vec![BLANK; self.pages.len()];
        let places = self.offsets().zip(bytes);
        places.for_each(|(offset, byte)| image[offset] = *byte);
        let Some(offset) = (0..image.len()).find(|at| self.byte(*at) != image[*at]) else {
            return Ok(());
        };
        let [expected, found] = [image[offset], self.byte(offset)].map(|byte| match byte {
            BLANK => "it untouched".to_owned(),
            byte => format!("{byte:#04x}"),
        });
        let at = offset as isize - self.region.start as isize;
        let what = format!("byte {at} of {what}, a region of {}", self.region.len());
        Err(Stop::failed(&what, expected, found))
    }

    /// As [`expect`](Self::expect), but looks at nothing outside the pieces.
    #[track_caller]
    pub fn expect_within(&self, what: &str, bytes: &[u8]) -> Check {
        let expected = bytes.iter().copied().chain(std::iter::repeat(BLANK));
        let mut pairs = (self.load(usize::MAX).into_iter().zip(expected)).enumerate();
        match pairs.find(|(_, (found, expected))| found != expected) {
            Some((at, (found, byte))) => equal(&format!("byte {at} of {what}"), found, byte),
            None => Ok(()),
        }
    }

    /// Expects the pieces to hold just these words, and all else to be untouched.
    #[track_caller]
    pub fn expect_words(&self, what: &str, words: &[u64]) -> Check {
        let [found, expected] = [&self.load_words(), words].map(|it| format!("{it:x?}"));
        equal(&format!("{what}, in hexadecimal"), found, expected)?;
        self.expect_guards(what)
    }

    /// Expects nothing outside the pieces to have been touched.
    #[track_caller]
    pub fn expect_guards(&self, what: &str) -> Check {
        self.expect(what, &self.load(usize::MAX))
    }
}
