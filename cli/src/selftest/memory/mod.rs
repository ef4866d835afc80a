//! Memory that a card may touch, and every `unsafe` call of the suite.

mod buffer;

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use memmap2::{MmapMut, MmapRaw};
use vipl::Error;
use vipl::raw::{Atomic, Descriptor, MemoryAttributes, MemoryHandle, Nic, Pool, Queue, Vi};

use super::check::Status;
pub use buffer::Buffer;

/// A descriptor with room for one segment more than any that is legal.
pub type Work = Descriptor<254>;

/// What each byte holds until something writes it. No [`pattern`] has it.
const BLANK: u8 = 0xEE;
/// The unregistered bytes on each side of a buffer. The first are odd in number and end just short
/// of a page, so buffers are unaligned and cross pages.
const GUARDS: [usize; 2] = [4096 - 61, 64];
/// The bytes between two pieces of a buffer.
const GAP: usize = 3;
/// The bytes that an atomic acts on.
pub const WORD: usize = 8;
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
        self.pieces_from(GUARDS[0], lengths, rights)
    }

    /// Registers a blank buffer of aligned words, of which the first is the last in its page.
    pub fn words(&self, count: usize, rights: MemoryAttributes) -> Result<Buffer, Error> {
        self.pieces_from(4096 - WORD, &[count * WORD], rights)
    }

    fn pieces_from(
        &self,
        start: usize,
        lengths: &[usize],
        rights: MemoryAttributes,
    ) -> Result<Buffer, Error> {
        let mut end = start;
        let mut pieces = Vec::from_iter(lengths.iter().rev().map(|length| {
            end += length + GAP;
            end - GAP - length..end - GAP
        }));
        pieces.reverse();
        // No region is empty.
        let region = start..(end - GAP).max(start + 1);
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

    /// Gives or takes a region's right to atomics.
    pub fn set_remote_atomic(&self, buffer: &Buffer, allowed: bool) -> Result<(), Error> {
        // SAFETY: as for registering.
        unsafe { (self.nic).set_remote_atomic(buffer.start(), buffer.handle, allowed) }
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
        let slot = self.fill(work);
        // SAFETY: the slot, and all that is registered through its card, outlives the NIC handle,
        // and is only ever read by volatile copies.
        unsafe {
            match queue {
                Queue::Send => vi.post_send(slot, self.handle),
                Queue::Receive => vi.post_receive(slot, self.handle),
            }
        }
    }

    /// As [`post`](Self::post), for an atomic.
    pub fn post_atomic(&self, vi: &Vi, work: &Work, atomic: Atomic) -> Result<(), Error> {
        // SAFETY: as for `post`.
        unsafe { vi.post_atomic(self.fill(work), self.handle, atomic) }
    }

    /// As [`post`](Self::post), to a pool.
    pub fn post_to_pool(&self, pool: &Pool, work: &Work) -> Result<(), Error> {
        // SAFETY: as for `post`.
        unsafe { pool.post(self.fill(work), self.handle) }
    }

    fn fill(&self, work: &Work) -> *mut Descriptor {
        assert!(usize::from(work.segment_count) <= self.segments);
        let bytes = 32 + 16 * usize::from(work.segment_count);
        let slot = self.address as *mut u8;
        // SAFETY: the slot has room for those bytes, and no reference points into it.
        unsafe { slot.copy_from_nonoverlapping(std::ptr::from_ref(work).cast(), bytes) };
        slot.cast()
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
