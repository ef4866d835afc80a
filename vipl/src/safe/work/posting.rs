//! From work to a descriptor, and from that to a completion.

use std::sync::Arc;

use viaduct_abi::queues::limit;

use super::descriptors::{CONTROL_BYTES, Descriptors, Place};
use crate::error::{Error, Result};
use crate::raw::{self, Descriptor, MemoryHandle, Queue, Segment, control, status};
use crate::safe::{Buffer, Buffers, Completion, Failed, Fault, Operation, Work};

/// Where work is posted.
#[derive(Clone, Copy)]
pub(in crate::safe) enum Target<'a> {
    /// With the VI's longest message.
    Send(&'a raw::Vi, u32),
    Receive(&'a raw::Vi),
    Pool(&'a raw::Pool),
}

impl Descriptors {
    /// Hands work to the card. All that `target` gives back must go to [`finish`](Self::finish) or
    /// [`reclaim`](Self::reclaim).
    #[inline]
    pub fn post(&self, target: Target, mut work: Work) -> std::result::Result<(), Failed> {
        let mut buffers = std::mem::take(&mut work.buffers);
        let segments = usize::from(work.remote.is_some()) + buffers.len();
        // SAFETY: a place is aligned and vacant, and holds its segments and no fewer than two.
        let describe = |place, all: &Buffers| unsafe { describe(place, target, &work, all) };
        let checked = self.check(target, &work, &buffers);
        let place = match checked.and_then(|()| self.lend(segments, &mut buffers, describe)) {
            Ok(place) => place,
            Err(error) => return Err(Failed::new(error, buffers)),
        };
        let (descriptor, handle) = (place.descriptor(), place.handle);
        // SAFETY: nothing touches a place or its buffers until it is reclaimed. A refused
        // descriptor was never the card's.
        unsafe {
            match (target, work.atomic) {
                (Target::Send(vi, _), None) => vi.post_quietly(Queue::Send, descriptor, handle),
                (Target::Send(vi, _), Some(atomic)) => {
                    vi.post_atomic_quietly(descriptor, handle, atomic)
                }
                (Target::Receive(vi), _) => vi.post_quietly(Queue::Receive, descriptor, handle),
                (Target::Pool(pool), _) => pool.post(descriptor, handle),
            }
            .map_err(|error| Failed::new(error, self.reclaim(descriptor).1))
        }
    }

    /// Gives back the buffers of the descriptor that a VI has just dequeued, if it has.
    ///
    /// # Safety
    /// `taken` must come from a VI that gets all its descriptors from here, as its pool does.
    #[inline]
    pub unsafe fn finish(
        &self,
        queue: Queue,
        taken: Result<*mut Descriptor>,
    ) -> std::result::Result<Completion, Failed> {
        let (descriptor, fault) = match taken {
            Ok(descriptor) => (descriptor, None),
            Err(Error::Descriptor { address, status }) => (address as *mut _, Fault::of(status)),
            Err(error) => return Err(error.into()),
        };
        // SAFETY: the caller vouches for it, and the card has finished with it.
        let (done, mut buffers) = unsafe { self.reclaim(descriptor) };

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
                previous: (operation == Operation::Atomic).then_some(done.next),
            }),
        }
    }

    /// Refuses what the card would, since there it would cost the connection.
    #[inline]
    fn check(&self, target: Target, work: &Work, buffers: &[Buffer]) -> Result<()> {
        let ours = |buffer: &Buffer| Arc::ptr_eq(buffer.block().nic(), &self.nic);
        let length: u64 = buffers.iter().map(|buffer| buffer.len() as u64).sum();
        let is_short = |bytes: u64| work.remote.is_some_and(|remote| bytes > remote.length);
        let mistake = if buffers.len() > limit::SEGMENTS as usize {
            "the work has more buffers than the card's `max_segments`"
        } else if !buffers.iter().all(ours) {
            "a buffer is another NIC handle's; make it with the one that made the VI or the pool"
        } else if matches!(target, Target::Send(_, longest) if length > longest.into()) {
            "the message is longer than the VI's `max_transfer`"
        } else if is_short(length) {
            "the buffers are longer than the remote range"
        } else if work.atomic.is_some() && is_short(limit::ATOMIC_BYTES.into()) {
            "an atomic needs a remote range of at least 8 bytes"
        } else {
            return Ok(());
        };
        Err(Error::InvalidParameter(mistake))
    }
}

/// Writes the descriptor of work that has been checked. An atomic's result goes into its `next`.
///
/// # Safety
/// The place must be vacant, with room for all the segments.
#[inline]
unsafe fn describe(place: Place, target: Target, work: &Work, buffers: &[Buffer]) {
    let local = buffers.iter().map(|buffer| {
        let (start, length) = buffer.extent();
        let length = match target {
            Target::Send(..) => length,
            // No message is longer, and so the total fits in 32 bits.
            _ => buffer.capacity().min(limit::MESSAGE_BYTES as usize),
        };
        Segment::new(start, buffer.block().handle(), length as u32)
    });
    let (descriptor, remote) = (place.descriptor(), work.remote.map(|it| it.segment()));
    // SAFETY: the caller vouches for the room, and any place holds a `Descriptor`.
    unsafe {
        descriptor.write(Descriptor {
            next_handle: MemoryHandle(place.number),
            control: work.control,
            immediate: work.immediate,
            ..Descriptor::default()
        });
        let segments = descriptor.byte_add(CONTROL_BYTES).cast::<Segment>();
        let append = |segment: Segment| {
            let index = usize::from((*descriptor).segment_count);
            segments.add(index).write(segment);
            (*descriptor).segment_count += 1;
            (*descriptor).length += segment.length;
        };
        remote.into_iter().chain(local).for_each(append);
        if work.atomic.is_some() {
            let result = (&raw const (*descriptor).next).cast();
            append(Segment::new(result, place.handle, limit::ATOMIC_BYTES));
            (*descriptor).control &= control::FENCE;
        }
    }
}

/// Gives each buffer the length of its share of a message.
#[inline]
pub(in crate::safe) fn scatter(buffers: &mut [Buffer], mut length: usize) {
    for buffer in buffers {
        let share = length.min(buffer.capacity());
        buffer.set_len(share);
        length -= share;
    }
}
