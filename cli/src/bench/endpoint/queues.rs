//! The descriptors of a VI's two work queues.

use anyhow::{Context, Result, ensure};
use vipl::Error;
use vipl::raw::{Descriptor, MemoryAttributes, Nic, Queue, Vi};

use super::memory::Region;
use crate::bench::PATIENCE;

/// The descriptors of one work queue, which are used in turn.
struct Descriptors {
    region: Region,
    posted: usize,
    taken: usize,
}

pub struct Queues {
    pub vi: Vi,
    /// The descriptors that a work queue can hold.
    depth: usize,
    /// Indexed by [`Queue`].
    descriptors: [Descriptors; 2],
}

impl Queues {
    /// # Safety
    /// These queues, and each buffer that is posted to them, must outlive `nic`. A buffer may be
    /// touched only while the card has no use for it.
    pub unsafe fn new(nic: &Nic, vi: Vi) -> Result<Self> {
        let depth = nic.attributes().max_descriptors;
        let blank = vec![0; depth * size_of::<Descriptor>()];
        let descriptors = || {
            // SAFETY: the caller promises the same.
            let region = unsafe { Region::new(nic, &blank, MemoryAttributes::default()) };
            region.map(|region| Descriptors {
                region,
                posted: 0,
                taken: 0,
            })
        };
        Ok(Self {
            vi,
            depth,
            descriptors: [descriptors()?, descriptors()?],
        })
    }

    pub fn outstanding(&self, queue: Queue) -> usize {
        let descriptors = &self.descriptors[queue as usize];
        descriptors.posted - descriptors.taken
    }

    pub fn is_full(&self, queue: Queue) -> bool {
        self.outstanding(queue) == self.depth
    }

    pub fn post(&mut self, queue: Queue, descriptor: Descriptor) -> Result<()> {
        ensure!(!self.is_full(queue), Error::QueueFull);
        let Descriptors { region, posted, .. } = &mut self.descriptors[queue as usize];
        let start = *posted % self.depth * size_of::<Descriptor>();
        let slot = region.pointer(&(start..start + size_of::<Descriptor>()));
        let slot = slot.cast::<Descriptor>();
        // SAFETY: the slot is aligned, and its last descriptor has been taken back. The maker of
        // these queues vouches for the rest.
        unsafe {
            slot.write(descriptor);
            match queue {
                Queue::Send => self.vi.post_send(slot, region.handle)?,
                Queue::Receive => self.vi.post_receive(slot, region.handle)?,
            }
        }
        *posted += 1;
        Ok(())
    }

    /// Takes back the oldest descriptor of a queue, if it is Done.
    pub fn poll(&mut self, queue: Queue) -> Result<Option<Descriptor>> {
        let done = match queue {
            Queue::Send => self.vi.send_done().context("a send did not succeed")?,
            Queue::Receive => (self.vi.receive_done()).context("a receive did not succeed")?,
        };
        self.descriptors[queue as usize].taken += usize::from(done.is_some());
        // SAFETY: it is one of the slots, and the card has finished with it.
        Ok(done.map(|descriptor| unsafe { descriptor.read() }))
    }

    /// Polls for the oldest descriptor of a queue.
    pub fn take(&mut self, nic: &Nic, queue: Queue) -> Result<Descriptor> {
        let mut deadline = None;
        loop {
            if let Some(descriptor) = self.poll(queue)? {
                return Ok(descriptor);
            }
            let now = nic.now();
            ensure!(
                now < *deadline.get_or_insert(now + PATIENCE),
                "the {queue:?} queue finished nothing for {PATIENCE:?}"
            );
        }
    }

    /// Waits for the oldest receive by interrupt.
    pub fn sleep_until_receive(&mut self) -> Result<()> {
        let outcome = self.vi.receive_wait(Some(PATIENCE));
        outcome.context("a receive did not succeed")?;
        self.descriptors[Queue::Receive as usize].taken += 1;
        Ok(())
    }
}
