//! Host memory, its regions, and the rules for touching them.

use std::cell::Cell;

use fastrand::Rng;
use viaduct_abi::MemoryHandle;
use viaduct_abi::adapters::functions;
use viaduct_abi::queues::WorkEntry;
use viaduct_abi::via::{DataSegment, descriptor};
use viaduct_hw::bundles::Access;
use viaduct_hw_tests::{Value, rng};

use super::noise;

/// Just below a multiple of 2^32, so that sums carry into the upper half.
const FIRST_IOVA: u64 = 0x12_FFFF_F000;
const KEY: u16 = 0xA5C3;

thread_local! {
    static FUNCTION_OF: Cell<fn(u16) -> u8> = const { Cell::new(Domain::in_turn) };
}

/// Whose memory is. Unless a test assigns the functions, neighbouring VIs differ in both fields, so
/// a mix-up shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Domain {
    pub function: u8,
    pub tag: u16,
}

impl Domain {
    /// Every VI may use it, so that those of one pool can still differ in all else.
    pub const SHARED: Self = Self {
        function: 0,
        tag: 0,
    };

    pub fn of(vi: u16) -> Self {
        Self {
            function: FUNCTION_OF.get()(vi),
            tag: 0x8100 + vi,
        }
    }

    /// Says which function each VI belongs to, until the test makes another [`Host`].
    pub fn assign(function_of: fn(u16) -> u8) {
        FUNCTION_OF.set(function_of);
    }

    /// Deals the VIs out to all functions.
    pub fn in_turn(vi: u16) -> u8 {
        (vi % u16::from(functions::COUNT)) as u8
    }
}

/// One allocation, which is also a region.
pub struct Area {
    domain: Domain,
    base: u64,
    iova: u64,
    bytes: Vec<u8>,
    /// The accesses that the TPT grants.
    pub rights: Vec<Access>,
    /// The host answers reads with an error.
    pub unreadable: bool,
    /// A command has taken it away, so any DMA to it fails the test.
    pub withdrawn: bool,
}

pub struct Host {
    areas: Vec<Area>,
    rng: Rng,
}

impl Host {
    pub fn new() -> Self {
        Domain::assign(Domain::in_turn);
        Self {
            areas: Vec::new(),
            rng: rng(),
        }
    }

    /// A region of random bytes, with every right. It starts `skew` bytes into a 64-byte line.
    pub fn allocate(&mut self, domain: Domain, length: u32, skew: u64) -> DataSegment {
        let index = self.areas.len() as u16;
        let end = |area: &Area| (area.iova + area.bytes.len() as u64 + 1).next_multiple_of(64);
        let base = ((0x7000 + u64::from(index)) << 32) - 256 + skew;
        self.areas.push(Area {
            domain,
            base,
            iova: self.areas.last().map_or(FIRST_IOVA, end) + skew,
            bytes: noise(&mut self.rng, length),
            rights: vec![
                Access::LocalRead,
                Access::LocalWrite,
                Access::RemoteRead,
                Access::RemoteWrite,
                Access::RemoteAtomic,
            ],
            unreadable: false,
            withdrawn: false,
        });
        DataSegment {
            address: base,
            handle: MemoryHandle::new(index, KEY).0,
            length,
        }
    }

    /// A region for each length, at any alignment.
    pub fn buffers(&mut self, domain: Domain, lengths: &[u32]) -> Vec<DataSegment> {
        let allocate = |length: &u32| {
            let skew = self.rng.u64(..64);
            self.allocate(domain, *length, skew)
        };
        lengths.iter().map(allocate).collect()
    }

    /// Makes a descriptor, which an RDMA operation starts with an address segment, and its entry.
    pub fn describe(&mut self, domain: Domain, segments: &[DataSegment], rdma: bool) -> WorkEntry {
        let start = descriptor::SEGMENTS as usize + DataSegment::BYTES * usize::from(rdma);
        let list: Vec<_> = segments.iter().flat_map(DataSegment::to_bytes).collect();
        let place = self.allocate(domain, (start + list.len()) as u32, 0);
        self.bytes(place.handle)[start..].copy_from_slice(&list);
        WorkEntry {
            segments: segments.len() as u16,
            descriptor: place.address,
            descriptor_handle: place.handle,
            length: (segments.iter()).fold(0, |sum, segment| sum.wrapping_add(segment.length)),
            data: match segments {
                [only] => u128::from_le_bytes(only.to_bytes()),
                _ => 0,
            },
            ..WorkEntry::default()
        }
    }

    pub fn area(&mut self, handle: u32) -> &mut Area {
        &mut self.areas[usize::from(MemoryHandle(handle).index())]
    }

    pub fn bytes(&mut self, handle: u32) -> &mut [u8] {
        &mut self.area(handle).bytes
    }

    pub fn iova(&mut self, handle: u32) -> u64 {
        self.area(handle).iova
    }

    /// The contents of whole regions, one after another.
    pub fn gather(&mut self, segments: &[DataSegment]) -> Vec<u8> {
        let contents = |segment: &DataSegment| self.bytes(segment.handle).to_vec();
        segments.iter().flat_map(contents).collect()
    }

    /// From now on, any DMA to what the domain has fails the test.
    pub fn withdraw(&mut self, domain: Domain) {
        let owned = self.areas.iter_mut().filter(|area| area.domain == domain);
        owned.for_each(|area| area.withdrawn = true);
    }

    /// The TPT's answer to a `Lookup`.
    pub fn translate(&self, lookup: &Value) -> Option<u64> {
        let handle = MemoryHandle(lookup.get("handle") as u32);
        let area = self.areas.get(usize::from(handle.index()))?;
        let offset = lookup.get("address").checked_sub(area.base)?;
        let granted = handle.key() == KEY
            && (area.domain == Domain::SHARED
                || (lookup.is("function", area.domain.function)
                    && lookup.is("tag", area.domain.tag)))
            && area.rights.iter().any(|right| lookup.is("access", *right))
            && offset.checked_add(lookup.get("length"))? <= area.bytes.len() as u64;
        granted.then(|| area.iova + offset)
    }

    /// The bytes that a DMA request names, or `None` if the host fails it. They must lie in one
    /// area of its function.
    pub fn dma(&mut self, request: &Value) -> Option<&mut [u8]> {
        let iova = request.get("iova");
        let after = self.areas.partition_point(|area| area.iova <= iova);
        let area = self.areas[..after].last_mut().expect("a mapped address");
        let start = (iova - area.iova) as usize;
        let end = start + request.get("length") as usize;
        assert!(end <= area.bytes.len(), "out of bounds: {request:?}");
        let entitled =
            area.domain == Domain::SHARED || request.is("function", area.domain.function);
        assert!(entitled, "{request:?}");
        assert!(!area.withdrawn, "after its token: {request:?}");
        (!area.unreadable).then(|| &mut area.bytes[start..end])
    }
}
