//! Memory that a card may touch, and every `unsafe` call of the suite.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use memmap2::{MmapMut, MmapRaw};
use vipl::Error;
use vipl::raw::{Descriptor, MemoryAttributes, MemoryHandle, Nic, Queue, Segment, Vi};

use super::check::{Check, Status, Stop};

/// A descriptor with room for one segment more than any that is legal.
pub type Work = Descriptor<254>;

/// What each byte holds until something writes it. No [`pattern`] has it.
const BLANK: u8 = 0xEE;
/// The unregistered bytes on each side of a buffer. The first are odd in number and end just short
/// of a page, so buffers are unaligned and cross pages.
const GUARDS: [usize; 2] = [4096 - 61, 64];
/// The bytes between two pieces of a buffer.
const GAP: usize = 3;
/// Descriptors are registered this many bytes at a time.
const SHELF: usize = 16 << 10;

/// Bytes that both sides can make. They are random, so that any in the wrong place show.
pub fn pattern(seed: u32, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed.into()).fill(&mut bytes);
    let blanks = bytes.iter_mut().filter(|byte| **byte == BLANK);
    blanks.for_each(|byte| *byte = !BLANK);
    bytes
}

/// A NIC handle with all the memory that was ever registered through it.
pub struct Card {
    /// It comes first, so that it is closed before any memory is freed.
    pub nic: Nic,
    pages: RefCell<Vec<Rc<MmapRaw>>>,
    /// The room that is left for descriptors.
    shelf: RefCell<(Range<usize>, MemoryHandle)>,
}

impl Card {
    pub fn open() -> Result<Self, Error> {
        Ok(Self {
            nic: Nic::open("/dev/via_eth0")?,
            pages: RefCell::default(),
            shelf: RefCell::default(),
        })
    }

    /// No fewer bytes than the handle has ever registered.
    #[cfg(test)]
    pub fn bytes(&self) -> usize {
        self.pages.borrow().iter().map(|pages| pages.len()).sum()
    }

    fn allocate(&self, length: usize) -> Result<Rc<MmapRaw>, Error> {
        let mut pages = MmapMut::map_anon(length).map_err(|error| Error::Pin(error.to_string()))?;
        pages.fill(BLANK);
        let pages = Rc::new(MmapRaw::from(pages));
        self.pages.borrow_mut().push(pages.clone());
        Ok(pages)
    }

    /// Registers a blank buffer in pieces of these lengths, which lie last to first and apart.
    pub fn pieces(&self, lengths: &[usize], rights: MemoryAttributes) -> Result<Buffer, Error> {
        let mut end = GUARDS[0];
        let mut pieces = Vec::from_iter(lengths.iter().rev().map(|length| {
            end += length + GAP;
            end - GAP - length..end - GAP
        }));
        pieces.reverse();
        // No region is empty.
        let region = GUARDS[0]..(end - GAP).max(GUARDS[0] + 1);
        let buffer = Buffer {
            pages: self.allocate(region.end + GUARDS[1])?,
            handle: MemoryHandle::default(),
            region,
            pieces,
        };
        self.register(&buffer, buffer.region.len(), rights)
    }

    /// Registers the first `length` bytes of one of this card's buffers, once more.
    pub fn register(
        &self,
        buffer: &Buffer,
        length: usize,
        rights: MemoryAttributes,
    ) -> Result<Buffer, Error> {
        assert!(length <= buffer.region.len());
        self.pages.borrow_mut().push(buffer.pages.clone());
        // SAFETY: the pages outlive the NIC handle, and no reference ever points into them.
        let handle = unsafe { self.nic.register(buffer.start(), length, &rights) }?;
        Ok(Buffer {
            handle,
            ..buffer.clone()
        })
    }

    /// Gives a region new attributes.
    pub fn set_memory_attributes(
        &self,
        buffer: &Buffer,
        rights: MemoryAttributes,
    ) -> Result<(), Error> {
        // SAFETY: as for registering.
        unsafe {
            self.nic
                .set_memory_attributes(buffer.start(), buffer.handle, &rights)
        }
    }

    /// Finds room for a descriptor that is never used for another.
    pub fn slot(&self, segments: usize) -> Result<Slot, Error> {
        let bytes = (32 + 16 * segments).next_multiple_of(align_of::<Work>());
        let (room, handle) = &mut *self.shelf.borrow_mut();
        if room.len() < bytes {
            let start = self.allocate(SHELF)?.as_ptr();
            // SAFETY: the pages outlive the NIC handle.
            *handle = unsafe { self.nic.register(start, SHELF, &Default::default()) }?;
            *room = start as usize..start as usize + SHELF;
        }
        room.start += bytes;
        let pages = self.pages.borrow();
        let address = room.start - bytes;
        let holds =
            |pages: &&Rc<MmapRaw>| address.wrapping_sub(pages.as_ptr() as usize) < pages.len();
        Ok(Slot {
            _pages: pages.iter().find(holds).expect("the shelf is kept").clone(),
            address,
            segments,
            handle: *handle,
        })
    }
}

/// The place of one descriptor.
#[derive(Clone)]
pub struct Slot {
    _pages: Rc<MmapRaw>,
    pub address: usize,
    segments: usize,
    pub handle: MemoryHandle,
}

/// What a card writes into a descriptor.
#[derive(Clone, Copy, Debug)]
pub struct Done {
    pub status: Status,
    pub length: usize,
    pub immediate: u32,
}

impl Slot {
    /// Posts `work` from here to a VI of the same card. The slot must not be in a queue.
    pub fn post(&self, vi: &Vi, queue: Queue, work: &Work) -> Result<(), Error> {
        assert!(usize::from(work.segment_count) <= self.segments);
        let bytes = 32 + 16 * usize::from(work.segment_count);
        let slot = self.address as *mut Descriptor;
        // SAFETY: the slot has room for those bytes. It, and all that is registered through its
        // card, outlives the NIC handle, and is only ever read by volatile copies.
        unsafe {
            (slot.cast::<u8>()).copy_from_nonoverlapping(std::ptr::from_ref(work).cast(), bytes);
            match queue {
                Queue::Send => vi.post_send(slot, self.handle),
                Queue::Receive => vi.post_receive(slot, self.handle),
            }
        }
    }

    pub fn read(&self) -> Done {
        // SAFETY: a slot is aligned, allocated, and at least as large as this.
        let descriptor = unsafe { (self.address as *const Descriptor).read_volatile() };
        Done {
            status: Status(descriptor.status),
            length: descriptor.length as usize,
            immediate: descriptor.immediate,
        }
    }
}

/// A region, with guard bytes on both sides that share its pages.
#[derive(Clone)]
pub struct Buffer {
    pages: Rc<MmapRaw>,
    pub handle: MemoryHandle,
    /// Offsets in `pages`.
    region: Range<usize>,
    pieces: Vec<Range<usize>>,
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

    /// The first `length` bytes of the pieces.
    pub fn load(&self, length: usize) -> Vec<u8> {
        let offsets = self.offsets().take(length);
        offsets.map(|offset| self.byte(offset)).collect()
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

    /// Expects nothing outside the pieces to have been touched.
    #[track_caller]
    pub fn expect_guards(&self, what: &str) -> Check {
        self.expect(what, &self.load(usize::MAX))
    }
}
