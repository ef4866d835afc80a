//! Ringing the doorbells of a NIC handle's page.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use viaduct_abi::ViNumber;
use viaduct_abi::doorbells::{Ring, doorbell};
use viaduct_driver::Runtime;
use viaduct_driver::memory::WorkRing;
use viaduct_driver::vfio::DoorbellPage;
use viaduct_driver::words::{Words, send_pushed};

use super::queue::LOG_DEPTH;
use super::vi::Shared;

/// A page carries one push at a time.
const FREE: u32 = 0;
const PUSHING: u32 = 1;
const FORBIDDEN: u32 = PUSHING | 2;

pub(super) struct Doorbells {
    /// A real card's. A simulated one is reached through the runtime.
    page: Option<Arc<DoorbellPage>>,
    push: AtomicU32,
}

impl Doorbells {
    pub fn of(runtime: &dyn Runtime) -> Self {
        Self {
            page: runtime.doorbell_page(),
            push: AtomicU32::new(FREE),
        }
    }

    pub fn allow_push(&self, allowed: bool) {
        let wanted = if allowed { FREE } else { FORBIDDEN };
        let change = |state| (state != PUSHING).then_some(wanted);
        while ((self.push).fetch_update(Ordering::AcqRel, Ordering::Acquire, change)).is_err() {
            std::thread::yield_now();
        }
    }

    #[inline]
    fn begin_push(&self) -> bool {
        self.push.fetch_or(PUSHING, Ordering::Acquire) & PUSHING == 0
    }

    #[inline]
    fn end_push(&self) {
        self.push.store(FREE, Ordering::Release);
    }

    /// Rings a send doorbell. If the ring's newest entry is given it is pushed too, unless another
    /// thread is pushing.
    #[inline(always)]
    pub fn ring_send(&self, vi: &Shared, ring: &WorkRing<LOG_DEPTH>, newest: Option<[u64; 8]>) {
        let Some(page) = self.page.as_deref() else {
            return vi.ring_through_runtime(ring, newest.is_some());
        };
        let ring = ring_of(vi.number, ring.producer()).words()[0];
        if newest.is_some() && self.begin_push() {
            page.ring(ring, newest);
            self.end_push();
        } else {
            page.ring(ring, None);
        }
    }
}

impl Shared {
    /// Has the card look at a receive queue, before a message makes it.
    #[inline]
    pub fn ring_receive(&self) {
        let ring = ring_of(self.number, 0).words();
        match &self.session.doorbells.page {
            Some(page) => page.write(doorbell::RECEIVE, &ring),
            None => (self.session.runtime).write_doorbell(doorbell::RECEIVE, &ring),
        }
    }

    #[cold]
    #[inline(never)]
    fn ring_through_runtime(&self, ring: &WorkRing<LOG_DEPTH>, push: bool) {
        let (runtime, doorbells) = (&self.session.runtime, &self.session.doorbells);
        let (mut word, entry) = (
            ring_of(self.number, ring.producer()),
            ring.newest(&self.rings.memory),
        );
        let push = push && doorbells.begin_push();
        if push {
            word.pushed_words = send_pushed(entry, |_, _| ());
            runtime.write_doorbell(doorbell::PUSH, &entry[..word.pushed_words.into()]);
        }
        runtime.write_doorbell(doorbell::SEND, &word.words());
        if push {
            doorbells.end_push();
        }
    }
}

#[inline]
fn ring_of(vi: ViNumber, producer: u16) -> Ring {
    Ring {
        vi: vi.0,
        producer,
        ..Ring::default()
    }
}
