//! The raw frame queues, through which the agent reaches the wire.

use std::collections::VecDeque;
use std::sync::Arc;

use viaduct_abi::commands::{Region, ViSetup, level, reserved};
use viaduct_abi::doorbells::{Ring, doorbell, page_offset};
use viaduct_abi::queues::{WorkEntry, limit};
use viaduct_abi::via::{DataSegment, descriptor, status};
use viaduct_abi::{Iova, MemoryHandle};

use crate::Device;
use crate::memory::{DmaBuffer, WorkRing, work_ring_bytes};

const LOG_DEPTH: u8 = 8;
pub(super) const DEPTH: usize = 1 << LOG_DEPTH;
/// A slot holds a descriptor, then a frame of ordinary Ethernet. A longer frame fails.
const SLOT_BYTES: usize = 2048;
const FRAME_OFFSET: usize = descriptor::ALIGNMENT as usize;
/// The longest frame that fits a slot.
pub(super) const FRAME_BYTES: usize = SLOT_BYTES - FRAME_OFFSET;
/// The word of a descriptor that holds `Length` and, above it, `Status`.
const OUTCOME_OFFSET: usize = descriptor::STATUS as usize - 4;
/// A queue's ring, then its slots.
const QUEUE_BYTES: usize = work_ring_bytes(LOG_DEPTH) + DEPTH * SLOT_BYTES;
/// Frames beyond this many are dropped, as the wire might drop them, and repeated later.
const MAX_BACKLOG: usize = 1 << 14;

/// The agent's region. No client gets its slot or its tag.
pub(super) const HANDLE: MemoryHandle = MemoryHandle::new(0, 1);
pub(super) const TAG: u16 = 0;

/// Both queues. They feed no completion queue: the agent reads their descriptors.
#[derive(Debug)]
pub(super) struct Port {
    memory: Arc<DmaBuffer>,
    sends: Queue,
    receives: Queue,
    backlog: VecDeque<Vec<u8>>,
    running: bool,
    /// A fault has been reported since the VI was last stopped.
    failed: bool,
    /// What the VI was first started with.
    vi: ViSetup,
}

impl Port {
    /// The memory that a port needs.
    pub const BYTES: usize = 2 * QUEUE_BYTES;

    /// A port with every receive posted.
    pub fn new(memory: DmaBuffer) -> Self {
        let memory = Arc::new(memory);
        let mut receives = Queue::new(&memory, QUEUE_BYTES);
        while !receives.is_full() {
            receives.post(&memory, FRAME_BYTES);
        }
        Self {
            sends: Queue::new(&memory, 0),
            memory,
            receives,
            backlog: VecDeque::new(),
            running: false,
            failed: false,
            vi: ViSetup::default(),
        }
    }

    /// The region and the VI that the card needs, given where the port's memory is mapped.
    pub fn setup(&mut self, Iova(iova): Iova) -> (Region, ViSetup) {
        let region = Region {
            base: self.memory.address(),
            length: self.memory.bytes(),
            iova,
            tag: TAG,
            key: HANDLE.key(),
            writable: true,
            ..Region::default()
        };
        self.vi = ViSetup {
            send_ring: iova + self.sends.offset as u64,
            receive_ring: iova + self.receives.offset as u64,
            log_send_depth: LOG_DEPTH,
            log_receive_depth: LOG_DEPTH,
            send_cq: reserved::NO_CQ,
            receive_cq: reserved::NO_CQ,
            tag: TAG,
            page: reserved::AGENT_PAGE,
            log_mtu: limit::RAW_SEND_BYTES.ilog2() as u8,
            max_transfer: limit::FRAME_BYTES,
            level: level::UNRELIABLE,
            ..ViSetup::default()
        };
        (region, self.vi)
    }

    /// Notes that the card has started the VI.
    pub fn started(&mut self) {
        self.running = true;
    }

    /// Notes a fault, and holds frames back. Says whether the VI ran, and so is to be stopped.
    pub fn fail(&mut self) -> bool {
        self.failed = true;
        std::mem::take(&mut self.running)
    }

    pub fn has_failed(&self) -> bool {
        self.failed
    }

    /// What starts the stopped VI again. The frames that it had not sent are lost, as they might be
    /// on the wire, so a ring that stays unreadable costs one restart for each and no more.
    pub fn resume(&mut self) -> ViSetup {
        self.failed = false;
        self.sends.consumer = self.sends.ring.producer();
        let is_done = |index: &u16| self.receives.status(&self.memory, *index) & status::DONE != 0;
        let first = self.receives.consumer;
        let indices = (0..DEPTH as u16).map(|step| first.wrapping_add(step));
        ViSetup {
            send_index: self.sends.consumer,
            receive_index: first.wrapping_add(indices.take_while(is_done).count() as u16),
            ..self.vi
        }
    }

    /// Queues a frame for the next [`flush`](Self::flush).
    pub fn send(&mut self, frame: Vec<u8>) {
        if self.backlog.len() < MAX_BACKLOG {
            self.backlog.push_back(frame);
        }
    }

    /// How many more frames of ordinary IP may be sent. They get a quarter of the queue, so that
    /// connection management never waits long behind them.
    pub fn spare_room(&self) -> usize {
        (DEPTH / 4).saturating_sub(self.sends.used() + self.backlog.len())
    }

    /// Gives the card as many queued frames as it has room for.
    pub fn flush(&mut self, device: &mut impl Device) {
        while self.sends.reap(&self.memory).is_some() {}
        let before = self.sends.ring.producer();
        while self.running
            && !self.sends.is_full()
            && let Some(frame) = self.backlog.pop_front()
        {
            let slot = self.sends.slot(self.sends.ring.producer());
            self.memory.write(slot + FRAME_OFFSET, &frame);
            self.sends.post(&self.memory, frame.len());
        }
        let ring = Ring {
            vi: reserved::RAW_VI,
            producer: self.sends.ring.producer(),
            ..Ring::default()
        };
        if ring.producer != before {
            let offset = page_offset(reserved::AGENT_PAGE) + doorbell::SEND;
            device.write(offset, u64::from_le_bytes(ring.to_bytes()));
        }
    }

    /// Whether the frames that have arrived fill over a quarter of their queue.
    pub fn is_filling(&self) -> bool {
        let index = self.receives.consumer.wrapping_add(DEPTH as u16 / 4);
        self.receives.status(&self.memory, index) & status::DONE != 0
    }

    /// The next frame that has arrived whole.
    pub fn receive(&mut self) -> Option<Vec<u8>> {
        loop {
            let (slot, length) = self.receives.reap(&self.memory)?;
            let frame = length.map(|length| {
                self.memory
                    .read(slot + FRAME_OFFSET, length.min(FRAME_BYTES))
            });
            self.receives.post(&self.memory, FRAME_BYTES);
            if frame.is_some() {
                return frame;
            }
        }
    }
}

#[derive(Debug)]
struct Queue {
    offset: usize,
    ring: WorkRing,
    /// The number of entries reaped, modulo 2^16.
    consumer: u16,
}

impl Queue {
    fn new(memory: &Arc<DmaBuffer>, offset: usize) -> Self {
        Self {
            offset,
            ring: WorkRing::new(memory, offset, LOG_DEPTH),
            consumer: 0,
        }
    }

    fn used(&self) -> usize {
        self.ring.producer().wrapping_sub(self.consumer).into()
    }

    fn is_full(&self) -> bool {
        self.used() == DEPTH
    }

    /// The offset of the slot of entry `index`.
    fn slot(&self, index: u16) -> usize {
        self.offset + work_ring_bytes(LOG_DEPTH) + usize::from(index) % DEPTH * SLOT_BYTES
    }

    /// Posts the next slot. With one segment the entry says it all, so only `Status` needs clearing.
    fn post(&mut self, memory: &DmaBuffer, length: usize) {
        let slot = self.slot(self.ring.producer());
        memory.write(slot + OUTCOME_OFFSET, &[0; 8]);
        let descriptor = memory.address() + slot as u64;
        let segment = DataSegment {
            address: descriptor + FRAME_OFFSET as u64,
            handle: HANDLE.0,
            length: length as u32,
        };
        let entry = WorkEntry {
            segments: 1,
            descriptor,
            descriptor_handle: HANDLE.0,
            length: segment.length,
            data: u128::from_le_bytes(segment.to_bytes()),
            ..WorkEntry::default()
        };
        self.ring.append(entry);
    }

    /// The `Status` of entry `index`.
    fn status(&self, memory: &DmaBuffer, index: u16) -> u32 {
        (memory.load(self.slot(index) + OUTCOME_OFFSET) >> 32) as u32
    }

    /// Takes the oldest entry if it is done. Gives its slot and, unless it failed, its `Length`.
    fn reap(&mut self, memory: &DmaBuffer) -> Option<(usize, Option<usize>)> {
        let slot = self.slot(self.consumer);
        let outcome = self.status(memory, self.consumer);
        if self.consumer == self.ring.producer() || outcome & status::DONE == 0 {
            return None;
        }
        self.consumer = self.consumer.wrapping_add(1);
        // Read again: `Length` is sure to be there only once `Status` has been seen.
        let length = memory.load(slot + OUTCOME_OFFSET) as u32 as usize;
        Some((slot, (outcome & status::ERROR_MASK == 0).then_some(length)))
    }
}
