//! One process: its NIC handle, regions, descriptors, completion queue and pool.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use viaduct_abi::via::descriptor::{IMMEDIATE_DATA, SEGMENTS, STATUS};
use viaduct_sim::Context;
use vipl::Error;
use vipl::raw::{
    Cq, Descriptor, ErrorReport, MemoryAttributes, MemoryHandle, Nic, Pool, Queue, Segment, Vi,
    ViId, status,
};

use crate::lifeline::Lifeline;
use crate::memory::{BOARDS, BYTES, DESCRIPTORS, FRAGILE, Heap, Memory, Piece, STEADY};
use crate::operation::{MOST_SEGMENTS, draw_stock};
use crate::spoiler::Spoiler;

pub type Long = Descriptor<{ MOST_SEGMENTS + 1 }>;
const SLOT_BYTES: usize = size_of::<Long>();
/// With a guard, so that some descriptors lie across two pages.
const SLOT_STRIDE: usize = SLOT_BYTES + 64;
const REGIONS: [Piece; 3] = [DESCRIPTORS, STEADY, FRAGILE];

/// A descriptor that has been taken back.
pub struct Finished {
    pub slot: Piece,
    pub status: u32,
    pub length: usize,
    pub immediate: u32,
    /// A read of it was spoilt while it was posted.
    pub is_struck: bool,
}

pub struct Process {
    pub node: usize,
    /// `None` once the process has ended. The model then knows only what it had seen before.
    pub nic: Option<Nic>,
    pub lifeline: Arc<Lifeline>,
    pub cq: Cq,
    /// The entries that it has given, and whose descriptors have not been taken yet.
    announced: BTreeMap<(ViId, Queue), usize>,
    pub pool: Pool,
    pool_ring: Range<u64>,
    /// In this round the pool has given out a descriptor that [was struck](Finished::is_struck).
    has_pooled_struck: bool,
    /// The room in each buffer of the pool; those that are posted, by slot; and the others.
    pub pool_bytes: usize,
    pub pooled: BTreeMap<usize, Vec<Piece>>,
    spare: Vec<Vec<Piece>>,
    pub reports: Arc<Mutex<Vec<ErrorReport>>>,
    /// By [`REGIONS`].
    handles: [MemoryHandle; 3],
    /// The fragile region's next handle, while the program goes on with one that it has revoked.
    successor: Option<MemoryHandle>,
    /// The latest to be freed is used first, so the card often meets an address again.
    free_slots: Vec<usize>,
    /// By slot: the spoiler's count when it was last posted.
    posted_at: BTreeMap<usize, usize>,
    pub boards: Heap,
    /// The steady and the fragile one.
    pub heaps: [Heap; 2],
    /// Those, without the buffers that last for only one round.
    lasting: Option<[Heap; 2]>,
    spoiler: Spoiler,
    /// The spoiler's count when the round began.
    since: usize,
    pub memory: Memory,
}

impl Process {
    pub fn start(context: &Context, node: usize, spoiler: &Spoiler, random: &mut Rng) -> Self {
        let memory = Memory::new(node, random.fork());
        spoiler.add_memory(memory.address(0));
        let (nic, lifeline) = Lifeline::open(context, node);
        let reports = Arc::<Mutex<Vec<_>>>::default();
        let inbox = reports.clone();
        (nic.on_error(move |report| inbox.lock().unwrap().push(*report))).unwrap();
        let mut steady = Heap(BOARDS.end..STEADY.end);
        let depth = random.usize(12..=64);
        let (pool_bytes, spare) = draw_stock(depth, &mut steady, random);
        Self {
            node,
            cq: nic.create_cq(1).unwrap(),
            announced: BTreeMap::new(),
            pool: nic.create_pool(depth, None).unwrap(),
            pool_ring: lifeline.take_rings().remove(0),
            has_pooled_struck: false,
            pool_bytes,
            pooled: BTreeMap::new(),
            spare,
            reports,
            handles: REGIONS.map(|region| register(&nic, &memory, &region)),
            successor: None,
            free_slots: Vec::from_iter(slots()),
            posted_at: BTreeMap::new(),
            boards: Heap(BOARDS),
            heaps: [steady, Heap(FRAGILE)],
            lasting: None,
            spoiler: spoiler.clone(),
            since: 0,
            nic: Some(nic),
            lifeline,
            memory,
        }
    }

    pub fn nic(&self) -> &Nic {
        self.nic.as_ref().expect("the process lives")
    }

    pub fn has_ended(&self) -> bool {
        self.nic.is_none()
    }

    pub fn begin_round(&mut self) {
        self.heaps = self.lasting.get_or_insert(self.heaps.clone()).clone();
        self.handles[2] = self.successor.take().unwrap_or(self.handles[2]);
        self.since = self.spoiler.count();
        self.has_pooled_struck = false;
    }

    pub fn segment(&self, piece: &Piece) -> Segment {
        let handle = self.handles[1 + usize::from(piece.start >= FRAGILE.start)];
        let address = self.memory.address(piece.start) as *const u8;
        Segment::new(address, handle, piece.len() as u32)
    }

    pub fn segments(&self, pieces: &[Piece]) -> Vec<Segment> {
        pieces.iter().map(|piece| self.segment(piece)).collect()
    }

    /// Writes a descriptor to a free slot, and has `post` post it.
    pub fn post(
        &mut self,
        descriptor: Long,
        post: impl FnOnce(*mut Descriptor, MemoryHandle) -> Result<(), Error>,
    ) -> Piece {
        let start = self.free_slots.pop().expect("there are slots enough");
        // SAFETY: a descriptor is plain numbers, and one of this length has no padding.
        let bytes = unsafe { std::mem::transmute::<Long, [u8; SLOT_BYTES]>(descriptor) };
        self.memory.write(start, &bytes);
        self.posted_at.insert(start, self.spoiler.count());
        post(self.memory.address(start) as *mut _, self.handles[0]).unwrap();
        start..start + SLOT_BYTES
    }

    pub fn stock_pool(&mut self) {
        while let Some(buffer) = self.spare.pop() {
            let (descriptor, pool) = (Long::receive(&self.segments(&buffer)), self.pool.clone());
            // SAFETY: the memory outlives the card's use of it, and only `Memory` touches it.
            let slot = self.post(descriptor, |it, handle| unsafe { pool.post(it, handle) });
            self.pooled.insert(slot.start, buffer);
        }
    }

    /// The buffer of a descriptor that has come from the pool. It will be posted again.
    pub fn take_pooled(&mut self, receive: &Finished) -> Option<Vec<Piece>> {
        self.has_pooled_struck |= receive.is_struck;
        (self.pooled.remove(&receive.slot.start)).inspect(|buffer| self.spare.push(buffer.clone()))
    }

    /// Allows for a message that was cut short in any of the pool's buffers.
    pub fn tolerate_in_pool(&mut self, message: &[u8]) {
        for buffer in self.pooled.values().chain(&self.spare) {
            self.memory.tolerate(buffer, message);
        }
    }

    pub fn read_cq(&mut self) {
        while let Some(entry) = self.cq.done().unwrap() {
            *self.announced.entry((entry.vi, entry.queue)).or_default() += 1;
        }
    }

    /// Takes back a queue's oldest descriptor: if the queue feeds the completion queue, for an entry
    /// of that. The card may have written only its `Status`, and a receive's two words before that.
    pub fn take(&mut self, vi: &Vi, queue: Queue, feeds_cq: bool) -> Option<Finished> {
        if feeds_cq {
            let entries = self.announced.get_mut(&(vi.id(), queue))?;
            *entries = entries.checked_sub(1)?;
        }
        let (outcome, written) = match queue {
            Queue::Send => (vi.send_done(), STATUS),
            Queue::Receive => (vi.receive_done(), IMMEDIATE_DATA),
        };
        let (address, errors) = match outcome {
            Ok(Some(descriptor)) => (descriptor as usize, 0),
            Err(Error::Descriptor { address, status }) => (address, status & status::ERROR_MASK),
            Ok(None) | Err(Error::QueueEmpty) if !feeds_cq => return None,
            other => panic!("a completion that is too early or repeated: {vi:?} gives {other:?}"),
        };
        let start = address - self.memory.address(0) as usize;
        let slot = start..start + SLOT_BYTES;
        let (words, _) = self.memory.real(&slot)[IMMEDIATE_DATA as usize..].as_chunks();
        let [immediate, length, status] = [0, 1, 2].map(|at| u32::from_le_bytes(words[at]));
        assert_eq!(
            status & (status::DONE | status::ERROR_MASK),
            status::DONE | errors
        );
        (self.memory).adopt(&(start + written as usize..start + SEGMENTS as usize));
        self.memory.reclaim(std::slice::from_ref(&slot));
        self.free_slots.push(start);
        Some(Finished {
            slot,
            status,
            length: length as usize,
            immediate,
            is_struck: self.is_slot_struck(start),
        })
    }

    /// Deregisters the fragile region. It is registered anew at once, most likely in the same slot
    /// and at the same IOVA, so that nothing but the key stops the old handle.
    pub fn revoke(&mut self) {
        self.deregister(2);
        self.successor = Some(register(self.nic(), &self.memory, &FRAGILE));
    }

    /// Deregisters one of [`REGIONS`].
    pub fn deregister(&mut self, region: usize) {
        let address = self.memory.address(REGIONS[region].start) as *const u8;
        (self.nic().deregister(address, self.handles[region])).unwrap();
        self.memory.freeze(&REGIONS[region]);
    }

    /// Whether some of these pieces have a handle that has been revoked.
    pub fn is_revoked<'a>(&self, pieces: impl IntoIterator<Item = &'a Piece>) -> bool {
        self.successor.is_some() && pieces.into_iter().any(|it| it.start >= FRAGILE.start)
    }

    /// Whether a read of some of these pieces has been spoilt in this round.
    pub fn is_struck<'a>(&self, pieces: impl IntoIterator<Item = &'a Piece>) -> bool {
        let mut addresses = pieces.into_iter().map(|it| self.memory.addresses(it));
        addresses.any(|it| self.spoiler.has_struck(self.since, &it))
    }

    /// Likewise of the descriptor that is now in this slot.
    pub fn is_slot_struck(&self, start: usize) -> bool {
        let addresses = self.memory.addresses(&(start..start + SLOT_BYTES));
        (self.spoiler).has_struck(self.since.max(self.posted_at[&start]), &addresses)
    }

    /// Likewise of a descriptor while it was the pool's.
    pub fn is_pooled_struck(&self) -> bool {
        self.has_pooled_struck || self.pooled.keys().any(|start| self.is_slot_struck(*start))
    }

    /// Likewise of one of these rings, or of the pool's if that counts.
    pub fn is_ring_struck(&self, rings: &[Range<u64>], has_pool: bool) -> bool {
        let mut rings = rings.iter().chain(has_pool.then_some(&self.pool_ring));
        rings.any(|it| self.spoiler.has_struck(self.since, it))
    }

    /// Keeps the reports that it has had, and none that its own end will cause.
    pub fn stop_listening(&mut self) {
        let heard = std::mem::take(&mut *self.reports.lock().unwrap());
        self.reports = Arc::new(Mutex::new(heard));
    }

    /// Whether its card can reach any of its memory.
    pub fn is_mapped(&self, context: &Context) -> bool {
        let own = self.memory.addresses(&(0..BYTES));
        context.with_cluster(|it| it.mappings(self.node).any(|it| own.contains(&it.address)))
    }

    /// Closes the NIC handle, unless the process has been killed. The card has then let go, and may
    /// have finished any of the descriptors that were posted.
    pub fn end(&mut self) {
        self.nic = None;
        self.lifeline.cut();
        self.memory.freeze(&(0..BYTES));
        for start in slots().filter(|start| !self.free_slots.contains(start)) {
            (self.memory).adopt(&(start + IMMEDIATE_DATA as usize..start + SEGMENTS as usize));
        }
    }

    /// Frees all that it holds, one thing at a time. Its VIs have gone.
    pub fn tidy(&mut self) {
        let start = self.memory.address(0) as usize;
        let held = self.pool.destroy().unwrap().into_iter();
        let mut held = Vec::from_iter(held.map(|descriptor| descriptor as usize - start));
        held.sort_unstable();
        let posted = Vec::from_iter(self.pooled.keys().copied());
        assert_eq!(held, posted, "a leak: the pool has other buffers");
        self.cq.destroy().unwrap();
        self.begin_round();
        (0..REGIONS.len()).for_each(|region| self.deregister(region));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.spoiler.remove_memory(self.memory.address(0));
    }
}

fn slots() -> impl Iterator<Item = usize> {
    (DESCRIPTORS.start..DESCRIPTORS.end - SLOT_BYTES).step_by(SLOT_STRIDE)
}

fn register(nic: &Nic, memory: &Memory, region: &Piece) -> MemoryHandle {
    let is_open = *region != DESCRIPTORS;
    let attributes = MemoryAttributes {
        tag: None,
        remote_write: is_open,
        remote_read: is_open,
    };
    let address = memory.address(region.start) as *const u8;
    // SAFETY: a process keeps its memory until its card has let go, and only `Memory` touches it.
    unsafe {
        let handle = nic.register(address, region.len(), &attributes).unwrap();
        if *region == STEADY {
            nic.set_remote_atomic(address, handle, true).unwrap();
        }
        handle
    }
}
