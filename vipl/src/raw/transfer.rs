//! The data path: posting descriptors and taking them back. The agent has no part in it.

use std::sync::atomic::Ordering;
use std::time::Duration;

use viaduct_abi::doorbells::{Ring, doorbell};

use super::entry::Posted;
use super::queue::DEPTH;
use super::vi::Work;
use super::{Descriptor, ErrorCode, ErrorReport, MemoryHandle, Queue, Vi, ViState, status};
use crate::error::{Error, Result};

impl Vi {
    /// Queues a Send, an RDMA Write or an RDMA Read. `handle` is the region that holds the
    /// descriptor. A fault in the descriptor's contents shows in its status, not here. A descriptor
    /// in the wrong place and a full queue give an error here, and are reported to the error
    /// handler too; the VI goes on.
    ///
    /// # Safety
    /// The descriptor and the buffers that it names belong to the card until the descriptor is
    /// taken back, the VI is disconnected or the [`Nic`](super::Nic) is dropped. Until then they
    /// must stay allocated, nothing else may write them, and nothing may read what the card writes.
    ///
    /// If the agent has gone, nothing stops the card, so neither a disconnect nor a drop gives them
    /// back. Nor are the buffers given back with a descriptor whose region was deregistered.
    #[inline]
    pub unsafe fn post_send(
        &self,
        descriptor: *mut Descriptor,
        handle: MemoryHandle,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.post(Queue::Send, descriptor, handle) }
    }

    /// Queues a receive, which may be done before the VI is connected.
    ///
    /// # Safety
    /// As for [`post_send`](Self::post_send).
    #[inline]
    pub unsafe fn post_receive(
        &self,
        descriptor: *mut Descriptor,
        handle: MemoryHandle,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.post(Queue::Receive, descriptor, handle) }
    }

    /// Takes back the oldest descriptor of the send queue, if it is finished.
    ///
    /// One that failed is taken back too, and gives [`Error::Descriptor`].
    #[inline]
    pub fn send_done(&self) -> Result<Option<*mut Descriptor>> {
        self.done(Queue::Send)
    }

    /// As [`send_done`](Self::send_done), for the receive queue.
    #[inline]
    pub fn receive_done(&self) -> Result<Option<*mut Descriptor>> {
        self.done(Queue::Receive)
    }

    /// As [`send_done`](Self::send_done), but waits. Not for a queue that feeds a completion queue.
    pub fn send_wait(&self, timeout: Option<Duration>) -> Result<*mut Descriptor> {
        self.wait(Queue::Send, timeout)
    }

    /// As [`send_wait`](Self::send_wait), for the receive queue.
    pub fn receive_wait(&self, timeout: Option<Duration>) -> Result<*mut Descriptor> {
        self.wait(Queue::Receive, timeout)
    }

    #[inline]
    unsafe fn post(
        &self,
        which: Queue,
        descriptor: *mut Descriptor,
        handle: MemoryHandle,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        let outcome = unsafe { self.append(&mut *self.work()?, which, descriptor, handle) };
        outcome.inspect_err(|error| self.report_refusal(error, which, descriptor))
    }

    #[cold]
    fn report_refusal(&self, error: &Error, queue: Queue, descriptor: *mut Descriptor) {
        let code = match error {
            Error::QueueFull => ErrorCode::ViOverrun,
            _ => ErrorCode::PostDescriptor,
        };
        self.0.session.report(ErrorReport {
            descriptor: Some(descriptor as usize),
            operation: [status::OP_SEND, status::OP_RECEIVE][queue as usize],
            ..ErrorReport::of_vi(self.id(), code)
        });
    }

    #[inline]
    unsafe fn append(
        &self,
        work: &mut Work,
        which: Queue,
        descriptor: *mut Descriptor,
        handle: MemoryHandle,
    ) -> Result<()> {
        let regions = self.0.session.regions();
        let (state, tag) = (work.state, work.tag);
        let held = match which {
            Queue::Send => state == ViState::ConnectPending && work.holds_sends(&regions),
            Queue::Receive => state != ViState::Error,
        };
        let queue = &mut work.queues[which as usize];
        if queue.posted.len() == DEPTH {
            return Err(Error::QueueFull);
        }
        // SAFETY: the caller vouches for the descriptor and its buffers.
        let (mut posted, entry) = unsafe { Posted::new(&regions, tag, which, descriptor, handle) }?;
        if held {
            queue.ring.append(&self.0.rings.memory, entry);
        } else if state == ViState::Connected {
            let words = queue.ring.append(&self.0.rings.memory, entry);
            let push = queue.is_nearly_idle(&regions).then_some(&words);
            self.ring(queue.ring.producer(), push);
        } else {
            self.report_flushed(which, posted.flush(&regions, None).into());
        }
        queue.posted.push_back(posted);
        Ok(())
    }

    /// Rings the send doorbell. It pushes the entry too, unless another thread is pushing.
    #[inline]
    pub(super) fn ring(&self, producer: u16, entry: Option<&[u64; 8]>) {
        let session = &self.0.session;
        let mut ring = Ring {
            vi: self.0.number.0,
            producer,
            ..Ring::default()
        };
        let entry = entry.filter(|_| session.may_push.load(Ordering::Relaxed));
        let push = entry.and_then(|words| Some((words, session.push.try_lock().ok()?)));
        if let Some((words, _)) = &push {
            let zeros = words.iter().rev().take_while(|word| **word == 0).count();
            let leading = &words[..words.len() - zeros];
            session.runtime.write_doorbell(doorbell::PUSH, leading);
            ring.pushed_words = leading.len() as u8;
        }
        let ring = u64::from_le_bytes(ring.to_bytes());
        session.runtime.write_doorbell(doorbell::SEND, &[ring]);
    }

    #[inline]
    fn done(&self, queue: Queue) -> Result<Option<*mut Descriptor>> {
        self.0.session.poll(|| self.take(queue))
    }

    fn wait(&self, queue: Queue, timeout: Option<Duration>) -> Result<*mut Descriptor> {
        if self.0.cqs[queue as usize].is_some() {
            return Err(Error::QueueFeedsCq);
        }
        self.0.session.block(timeout, || self.take(queue))
    }

    #[inline]
    pub(super) fn take(&self, queue: Queue) -> Result<Option<*mut Descriptor>> {
        self.work()?.queues[queue as usize].take(&self.0.session.regions())
    }
}
