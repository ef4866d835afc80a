//! A VI's descriptors, and the buffers that the card holds through them.
//!
//! Buffers leave here in two ways only: with a descriptor that the card has finished, or by being
//! dropped. The second is harmless at any time, as their bytes are never handed out again, and
//! their [`Block`] is deregistered before it is freed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use viaduct_abi::queues::limit;

use super::block::Block;
use super::places::Places;
use super::{Buffer, Buffers, Completion, Failed, Fault, Operation, Work};
use crate::error::{Error, Result};
use crate::raw::{self, Descriptor, Queue, Segment, status};

const PLACE_BYTES: usize = align_of::<Descriptor>();
/// A descriptor without its segments.
const CONTROL_BYTES: usize = std::mem::offset_of!(Descriptor, segments);
const MOST_PLACES: usize = places(1 + limit::SEGMENTS as usize);

const fn places(segments: usize) -> usize {
    (CONTROL_BYTES + segments * size_of::<Segment>()).div_ceil(PLACE_BYTES)
}

pub(super) struct Queues {
    /// Indexed by [`Queue`]. Neither lock is held during a wait.
    held: [Mutex<Places<Buffers>>; 2],
    /// The places of the send queue, and then those of the receive queue.
    descriptors: Block,
    queue_bytes: usize,
    max_transfer: u32,
}

impl Queues {
    pub fn new(nic: &Arc<raw::Nic>, max_transfer: u32) -> Result<Self> {
        let depth = nic.attributes().max_descriptors;
        let queue_bytes = (depth + MOST_PLACES) * PLACE_BYTES;
        Ok(Self {
            held: [(); 2].map(|()| Mutex::new(Places::new(depth))),
            descriptors: Block::new(nic, 2 * queue_bytes)?,
            queue_bytes,
            max_transfer,
        })
    }

    /// Hands work to the card through `vi`, which must be the VI that these queues belong to.
    #[inline]
    pub fn post(&self, vi: &raw::Vi, queue: Queue, work: Work) -> std::result::Result<(), Failed> {
        let places = places(usize::from(work.remote.is_some()) + work.buffers.len());
        let mut held = self.held(queue);
        let posted = self.check(queue, &work).and_then(|()| {
            let descriptor = self.descriptor(queue, held.vacancy(places).ok_or(Error::QueueFull)?);
            let handle = self.descriptors.handle();
            // SAFETY: the places are vacant, and enough. They and the buffers are kept in `held`,
            // where nothing touches them until the descriptor has been taken back.
            unsafe {
                describe(descriptor, queue, &work);
                match queue {
                    Queue::Send => vi.post_send(descriptor, handle),
                    Queue::Receive => vi.post_receive(descriptor, handle),
                }
            }
        });
        match posted {
            Ok(()) => {
                held.insert(places, work.buffers);
                Ok(())
            }
            Err(error) => Err(Failed::new(error, work.buffers)),
        }
    }

    /// Gives back the buffers of the descriptor that the VI has just dequeued, if it has.
    #[inline]
    pub fn finish(
        &self,
        queue: Queue,
        taken: Result<*mut Descriptor>,
    ) -> std::result::Result<Completion, Failed> {
        let (address, fault) = match taken {
            Ok(descriptor) => (descriptor as usize, None),
            Err(Error::Descriptor { address, status }) => (address, Fault::of(status)),
            Err(error) => return Err(error.into()),
        };
        let place = (address - self.descriptor(queue, 0) as usize) / PLACE_BYTES;
        // SAFETY: the card has finished with the place, and it is not vacant yet.
        let done = unsafe { self.descriptor(queue, place).read() };
        let buffers = self.held(queue).remove(place);
        let mut buffers = buffers.expect("the VI gives back only what was posted to it");

        let (operation, length) = (Operation::of(done.status), done.length as usize);
        if queue == Queue::Receive {
            let filled = fault.is_none() && operation == Operation::Receive;
            scatter(&mut buffers, if filled { length } else { 0 });
        }
        match fault {
            Some(fault) => Err(Failed::new(Error::Work(fault), buffers)),
            None => Ok(Completion {
                buffers,
                operation,
                length,
                immediate: (done.status & status::IMMEDIATE != 0).then_some(done.immediate),
            }),
        }
    }

    /// Refuses what the card would, since there it would cost the connection.
    #[inline]
    fn check(&self, queue: Queue, work: &Work) -> Result<()> {
        let ours = |buffer: &Buffer| Arc::ptr_eq(buffer.block().nic(), self.descriptors.nic());
        let length: u64 = work.buffers.iter().map(|buffer| buffer.len() as u64).sum();
        let mistake = if work.buffers.len() > limit::SEGMENTS as usize {
            "the work has more buffers than the card's `max_segments`"
        } else if !work.buffers.iter().all(ours) {
            "a buffer is another NIC handle's; make it with the one that made the VI"
        } else if queue == Queue::Send && length > self.max_transfer.into() {
            "the message is longer than the VI's `max_transfer`"
        } else if work.remote.is_some_and(|remote| length > remote.length) {
            "the buffers are longer than the remote range"
        } else {
            return Ok(());
        };
        Err(Error::InvalidParameter(mistake))
    }

    #[inline]
    fn descriptor(&self, queue: Queue, place: usize) -> *mut Descriptor {
        let offset = queue as usize * self.queue_bytes + place * PLACE_BYTES;
        self.descriptors.at(offset).cast()
    }

    #[inline]
    fn held(&self, queue: Queue) -> MutexGuard<'_, Places<Buffers>> {
        let held = self.held[queue as usize].lock();
        held.unwrap_or_else(PoisonError::into_inner)
    }
}

/// Writes the descriptor of work that has been checked.
///
/// # Safety
/// `target` must be aligned and writable, with [`places`] for all the segments.
#[inline]
unsafe fn describe(target: *mut Descriptor, queue: Queue, work: &Work) {
    let local = work.buffers.iter().map(|buffer| {
        let (start, length) = buffer.extent();
        let length = match queue {
            Queue::Send => length,
            // No message is longer, and so the total fits in 32 bits.
            Queue::Receive => buffer.capacity().min(limit::MESSAGE_BYTES as usize),
        };
        Segment::new(start, buffer.block().handle(), length as u32)
    });
    let remote = work.remote.map(|remote| remote.segment());
    // SAFETY: the caller vouches for the room, and one place holds a `Descriptor`.
    unsafe {
        target.write(Descriptor {
            control: work.control,
            immediate: work.immediate,
            ..Descriptor::default()
        });
        let segments = target.byte_add(CONTROL_BYTES).cast::<Segment>();
        for (index, segment) in remote.into_iter().chain(local).enumerate() {
            segments.add(index).write(segment);
            (*target).segment_count += 1;
            (*target).length += segment.length;
        }
    }
}

/// Gives each buffer the length of its share of a message.
#[inline]
fn scatter(buffers: &mut [Buffer], mut length: usize) {
    for buffer in buffers {
        let share = length.min(buffer.capacity());
        buffer.set_len(share);
        length -= share;
    }
}
