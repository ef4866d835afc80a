//! Valid work of every kind, and what any descriptor entitles a card to.

use std::ops::Range;

use viaduct_abi::via::control;
use viaduct_fuzz::Rng;
use viaduct_fuzz::spoil::{one_in, pick};
use vipl::raw::{Atomic, Descriptor, Segment};

use crate::memory::{Area, Memory};
use crate::round::Link;

pub const SEGMENTS: usize = 6;
/// The sends of one VI in a round.
const MOST_SENDS: usize = 4;
/// A descriptor, and a gap after it.
const SLOT_BYTES: u64 = 192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Send,
    Receive,
    Pool,
}

#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub node: usize,
    pub link: usize,
    pub queue: Queue,
    pub descriptor: Descriptor<SEGMENTS>,
    pub atomic: Option<Atomic>,
    /// Where the descriptor lies.
    pub place: u64,
}

impl Work {
    /// The address segment, if it has one, and those of its data segments that it has room for.
    pub fn segments(&self) -> (Option<Segment>, &[Segment]) {
        let count = SEGMENTS.min(self.descriptor.segment_count.into());
        let is_rdma = matches!(
            self.operation(),
            control::OP_RDMA_WRITE | control::OP_RDMA_READ
        );
        match &self.descriptor.segments[..count] {
            [remote, local @ ..] if self.queue == Queue::Send && is_rdma => (Some(*remote), local),
            [remote, local @ ..] if self.atomic.is_some() => (Some(*remote), local),
            local => (None, local),
        }
    }

    pub fn operation(&self) -> u16 {
        self.descriptor.control & control::OP_MASK
    }

    /// The bytes of its own node that the card may write for it.
    pub fn entitlement(&self, memory: &Memory) -> Vec<Range<u64>> {
        let is_send = self.queue == Queue::Send;
        let takes_data =
            !is_send || self.atomic.is_some() || self.operation() == control::OP_RDMA_READ;
        let buffers = self.segments().1.iter().filter(|_| takes_data);
        let buffers = buffers.filter_map(|segment| {
            let region = memory.range(memory.own_area(segment.handle)?);
            let end = segment.address.saturating_add(segment.length.into());
            Some(segment.address.max(region.start)..end.min(region.end))
        });
        // `Status`, and for a receive `ImmediateData` and `Length` before it.
        let outcome = self.place + if is_send { 28 } else { 20 }..self.place + 32;
        buffers.chain([outcome]).collect()
    }
}

/// Draws the work of one round.
pub struct Planner<'a> {
    random: &'a mut Rng,
    memories: [Memory; 2],
    mtu: u32,
    /// By node, the bytes of the landing area that have been given out.
    landed: [u64; 2],
    work: Vec<Work>,
}

impl<'a> Planner<'a> {
    /// Sends of every kind for each VI, after the receives that they need.
    pub fn plan(random: &'a mut Rng, memories: [Memory; 2], mtu: u32, links: &[Link]) -> Vec<Work> {
        let mut planner = Self {
            random,
            memories,
            mtu,
            landed: [0; 2],
            work: Vec::new(),
        };
        for (number, link) in links.iter().enumerate() {
            for node in 0..2 {
                for _ in 0..planner.random.usize(1..=MOST_SENDS) {
                    planner.message(node, number, link);
                }
            }
        }
        planner.work.sort_by_key(|work| work.queue == Queue::Send);
        planner.work
    }

    fn message(&mut self, node: usize, number: usize, link: &Link) {
        let (mtu, peer) = (self.mtu, self.memories[1 - node]);
        let longest = 2 * mtu + 100;
        let (short, any) = (self.random.u32(..20), self.random.u32(..=longest));
        let length = pick(self.random, &[short, short, any, any, mtu, longest]);
        let (mut atomic, mut room) = (None, None);
        let mut descriptor = match self.random.u8(..if link.is_reliable { 7 } else { 4 }) {
            0 | 1 => {
                room = Some(length);
                Descriptor::send(&self.pieces(node, Area::Source, length))
            }
            2 | 3 => {
                let to = peer.somewhere(self.random, Area::Target, length);
                let from = self.pieces(node, Area::Source, length);
                Descriptor::rdma_write(to.address, to.handle, &from)
            }
            4 | 5 => {
                let from = peer.somewhere(self.random, Area::Source, length);
                let to = self.pieces(node, Area::Landing, length);
                Descriptor::rdma_read(from.address, from.handle, &to)
            }
            _ => {
                let word = peer.somewhere(self.random, Area::Words, 16);
                let mut result = self.landing(node, 16);
                (result.address, result.length) = (result.address.next_multiple_of(8), 8);
                let (compare, swap) = (self.random.u64(..2), self.random.u64(..9));
                let kinds = [Atomic::FetchAdd(1), Atomic::CompareSwap { compare, swap }];
                atomic = Some(pick(self.random, &kinds));
                Descriptor::atomic(word.address.next_multiple_of(8), word.handle, result)
            }
        };
        if atomic.is_none() && descriptor.control != control::OP_RDMA_READ && self.random.bool() {
            descriptor = descriptor.with_immediate(7);
            room = room.or(Some(0));
        }
        if one_in(self.random, 8) {
            descriptor.control |= control::FENCE;
        }
        self.add(node, number, Queue::Send, descriptor, atomic);
        if let Some(room) = room {
            // Any message may take any of a pool's buffers.
            let (queue, room) = match link.is_pooled {
                true => (pick(self.random, &[Queue::Pool, Queue::Receive]), longest),
                false => (Queue::Receive, room),
            };
            let receive = Descriptor::receive(&self.pieces(1 - node, Area::Landing, room));
            self.add(1 - node, number, queue, receive, None);
        }
    }

    /// Up to four segments that add up to `length`.
    fn pieces(&mut self, node: usize, area: Area, mut length: u32) -> Vec<Segment> {
        let count = pick(self.random, &[1, 1, 1, 2, 4]);
        let pieces = (0..count).rev().map(|later| {
            let least = if later == 0 { length } else { 0 };
            let piece = self.random.u32(least..=length);
            length -= piece;
            match area {
                Area::Landing => self.landing(node, piece),
                _ => self.memories[node].somewhere(self.random, area, piece),
            }
        });
        pieces.collect()
    }

    /// Bytes that no other segment has, with a gap before them.
    fn landing(&mut self, node: usize, length: u32) -> Segment {
        let offset = self.landed[node] + self.random.u64(1..70);
        self.landed[node] = offset + u64::from(length);
        self.memories[node].segment(Area::Landing, offset, length)
    }

    fn add(
        &mut self,
        node: usize,
        link: usize,
        queue: Queue,
        descriptor: Descriptor<SEGMENTS>,
        atomic: Option<Atomic>,
    ) {
        let slot = self.work.iter().filter(|work| work.node == node).count() as u64;
        self.work.push(Work {
            node,
            link,
            queue,
            descriptor,
            atomic,
            place: self.memories[node].range(Area::Descriptors).start + slot * SLOT_BYTES,
        });
    }
}
