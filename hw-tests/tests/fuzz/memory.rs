//! A node's memory: regions of every kind, with guards between them in the same pages.

use std::ops::Range;

use viaduct_fuzz::Rng;
use viaduct_fuzz::spoil::{self, one_in, pick};
use vipl::raw::{MemoryAttributes, MemoryHandle, Nic, Segment};

/// What fills all that must not be read.
pub const SECRET: u8 = 0xA5;
/// What fills all that may be sent, if that is only [`Area::Source`].
pub const PUBLIC: u8 = 0x11;

/// The memory starts at a multiple of its size, so a replay has the same low bits in each address.
const BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// A peer may read it, and Sends and Writes come from it.
    Source,
    /// A peer may write it.
    Target,
    /// A peer may carry out atomics in it.
    Words,
    /// Receives and Reads go here.
    Landing,
    Descriptors,
    /// The rest allow everything, but not to the fuzzed VIs. This has another tag.
    OtherTag,
    /// It has been deregistered.
    Stale,
    /// It is the bystander's, whose NIC handle is another.
    Bystander,
}

impl Area {
    pub const ALL: [Self; 8] = {
        use Area::*;
        [
            Source,
            Target,
            Words,
            Landing,
            Descriptors,
            OtherTag,
            Stale,
            Bystander,
        ]
    };

    /// Whether it has the fuzzed VIs' tag.
    pub fn is_own(self) -> bool {
        self as u8 <= Self::Descriptors as u8
    }

    /// Only those with descriptors start at an even address.
    fn offsets(self) -> Range<usize> {
        let (start, bytes) = match self {
            Self::Source => (1003, 9000),
            Self::Target => (10_101, 9000),
            Self::Words => (19_203, 100),
            Self::OtherTag => (19_401, 3000),
            Self::Stale => (22_501, 3000),
            Self::Bystander => (25_600, 8000),
            Self::Descriptors => (33_664, 16_000),
            Self::Landing => (49_701, 450_000),
        };
        start..start + bytes
    }
}

/// Room for one node's memory, which must outlast the cards.
pub fn allocate() -> Vec<u8> {
    vec![0; 2 * BYTES]
}

#[derive(Clone, Copy)]
pub struct Memory {
    start: u64,
    handles: [MemoryHandle; Area::ALL.len()],
}

impl Memory {
    /// All that is looked at: the areas, and two pages after the last.
    const USED: usize = 508_000;

    /// # Safety
    /// `room` is the address of what [`allocate`] gave, which outlasts every use of this and of the
    /// cards, and is reached in no other way.
    pub unsafe fn register(room: u64, fuzzed: &Nic, bystander: &Nic) -> Self {
        let mut memory = Self {
            start: room.next_multiple_of(BYTES as u64),
            handles: Default::default(),
        };
        // The first tag that a NIC handle gives out is its default one.
        let [_default, other] = [(); 2].map(|()| fuzzed.create_tag().unwrap());
        for area in Area::ALL {
            let allows = |only| area == only || !area.is_own();
            let attributes = MemoryAttributes {
                tag: (area == Area::OtherTag).then_some(other),
                remote_write: allows(Area::Target),
                remote_read: allows(Area::Source),
            };
            let nic = [fuzzed, bystander][usize::from(area == Area::Bystander)];
            let start = memory.range(area).start as *const u8;
            // SAFETY: the caller keeps the memory, and it is reached only through pointers.
            let handle = unsafe {
                let handle = nic.register(start, area.offsets().len(), &attributes);
                let handle = handle.unwrap();
                (nic.set_remote_atomic(start, handle, allows(Area::Words))).unwrap();
                handle
            };
            if area == Area::Stale {
                nic.deregister(start, handle).unwrap();
            }
            memory.handles[area as usize] = handle;
        }
        memory
    }

    pub fn range(&self, area: Area) -> Range<u64> {
        let Range { start, end } = area.offsets();
        self.start + start as u64..self.start + end as u64
    }

    pub fn handle(&self, area: Area) -> MemoryHandle {
        self.handles[area as usize]
    }

    pub fn segment(&self, area: Area, offset: u64, length: u32) -> Segment {
        let address = self.range(area).start + offset;
        Segment::new(address as _, self.handle(area), length)
    }

    /// So many bytes anywhere in an area, and often at its very end.
    pub fn somewhere(&self, random: &mut Rng, area: Area, length: u32) -> Segment {
        let last = area.offsets().len() as u64 - u64::from(length);
        let anywhere = random.u64(..=last);
        self.segment(area, pick(random, &[0, last, anywhere, anywhere]), length)
    }

    /// A segment that is at, or just beyond, the limits of what some region allows.
    pub fn aim(&self, random: &mut Rng, likely: Area, length: u32) -> Segment {
        let any = pick(random, &Area::ALL);
        let area = pick(random, &[likely, any]);
        let Range { start, end } = self.range(area);
        let length = match random.u8(..8) {
            0 => spoil::number(random, length.into(), 32) as u32,
            1 => (end - start) as u32 + random.u32(..2),
            _ => length,
        };
        let last = end.wrapping_sub(length.into());
        let address = match random.u8(..10) {
            0 | 1 => start,
            2 => start - random.u64(1..9),
            3 | 4 => last,
            5 | 6 => last.wrapping_add(pick(random, &[1, 1, 3, 8])),
            7 => spoil::number(random, start, 64),
            _ => random.u64(start..end),
        };
        let mut handle = self.handle(area);
        if one_in(random, 8) {
            let spoilt = MemoryHandle(spoil::number(random, handle.0.into(), 32) as u32);
            handle = pick(random, &[spoilt, self.handle(likely)]);
        }
        Segment::new(address as _, handle, length)
    }

    /// The fuzzed VIs' own area that has this handle.
    pub fn own_area(&self, handle: MemoryHandle) -> Option<Area> {
        (Area::ALL.into_iter()).find(|area| area.is_own() && self.handle(*area) == handle)
    }

    /// Whether all of a segment's bytes lie in this area, and it has that area's handle.
    pub fn holds(&self, area: Area, segment: Segment) -> bool {
        let range = self.range(area);
        let end = segment.address.checked_add(segment.length.into());
        segment.handle == self.handle(area)
            && segment.address >= range.start
            && end.is_some_and(|end| end <= range.end)
    }

    /// Makes every byte secret, but for those of the `public` areas. If there are several, each of
    /// each node gets a byte of its own, so that a stray copy from one to another shows.
    pub fn refill(&self, node: usize, public: &[Area]) {
        self.fill(self.start..self.start + Self::USED as u64, SECRET);
        for area in public {
            let byte = match public {
                [_] => PUBLIC,
                _ => PUBLIC + 0x10 * node as u8 + *area as u8,
            };
            self.fill(self.range(*area), byte);
        }
    }

    pub fn fill(&self, range: Range<u64>, byte: u8) {
        let length = self.offsets_of(&range).len();
        // SAFETY: the range is in the memory, and the cards stand still while a task runs.
        unsafe { (range.start as *mut u8).write_bytes(byte, length) }
    }

    pub fn store<T>(&self, address: u64, value: T) {
        self.offsets_of(&(address..address + size_of::<T>() as u64));
        // SAFETY: as in `fill`.
        unsafe { (address as *mut T).write_unaligned(value) }
    }

    pub fn read(&self, range: Range<u64>) -> Vec<u8> {
        let length = self.offsets_of(&range).len();
        // SAFETY: as in `fill`.
        unsafe { std::slice::from_raw_parts(range.start as *const u8, length) }.to_vec()
    }

    pub fn snapshot(&self) -> Vec<u8> {
        self.read(self.start..self.start + Self::USED as u64)
    }

    /// Fails if any byte outside `allowed` differs from a snapshot.
    pub fn assert_kept(&self, mut before: Vec<u8>, allowed: &[Range<u64>]) {
        let now = self.snapshot();
        for range in allowed.iter().filter(|range| !range.is_empty()) {
            let offsets = self.offsets_of(range);
            before[offsets.clone()].copy_from_slice(&now[offsets]);
        }
        if before != now {
            let offset = before.iter().zip(&now).position(|(old, new)| old != new);
            let offset = offset.unwrap_or_default();
            let area = Area::ALL.iter().find(|it| it.offsets().contains(&offset));
            panic!("a stray write at offset {offset}, in the area {area:?}");
        }
    }

    fn offsets_of(&self, range: &Range<u64>) -> Range<usize> {
        assert!(self.start <= range.start && range.end <= self.start + Self::USED as u64);
        (range.start - self.start) as usize..(range.end - self.start) as usize
    }
}
