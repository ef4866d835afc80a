//! Ringing the doorbells of a NIC handle's page.

use std::sync::Arc;

use viaduct_abi::doorbells::{Ring, doorbell};
use viaduct_driver::Runtime;
use viaduct_driver::memory::WorkRing;
use viaduct_driver::protocol::PoolNumber;
use viaduct_driver::vfio::DoorbellPage;
use viaduct_driver::words::{Words, send_pushed};

use super::pushes::Pushes;
use crate::raw::session::Session;
use crate::raw::vi::Shared;

pub(in crate::raw) struct Doorbells {
    /// A real card's. A simulated one is reached through the runtime.
    page: Option<Arc<DoorbellPage>>,
    pub pushes: Pushes,
}

impl Doorbells {
    pub fn of(runtime: &dyn Runtime) -> Self {
        Self {
            page: runtime.doorbell_page(),
            pushes: Pushes::new(),
        }
    }

    /// Rings a send doorbell. If the ring's newest entry is given it is pushed too, as far as
    /// [`Pushes`] allows.
    #[inline(always)]
    pub fn ring_send(&self, vi: &Shared, ring: &WorkRing, newest: Option<[u64; 8]>) {
        let Some(page) = self.page.as_deref() else {
            return vi.ring_slowly(ring, newest.is_some());
        };
        let word = ring_of(vi.number.0, ring.producer()).words()[0];
        if newest.is_none() {
            page.ring(word, None);
        } else if self.pushes.begin() {
            page.ring(word, newest);
            self.pushes.end();
        } else {
            vi.ring_slowly(ring, true);
        }
    }
}

impl Session {
    /// Tells the card how many buffers have ever been posted to a pool.
    pub fn ring_pool(&self, pool: PoolNumber, producer: u16) {
        self.write_page(doorbell::POOL, &ring_of(pool.0, producer).words());
    }

    #[inline]
    fn write_page(&self, offset: u32, words: &[u64]) {
        match &self.doorbells.page {
            Some(page) => page.write(offset, words),
            None => self.runtime.write_doorbell(offset, words),
        }
    }
}

impl Shared {
    /// Has the card look at a receive queue, before a message makes it.
    #[inline]
    pub fn ring_receive(&self) {
        (self.session).write_page(doorbell::RECEIVE, &ring_of(self.number.0, 0).words());
    }

    #[cold]
    #[inline(never)]
    fn ring_slowly(&self, ring: &WorkRing, push: bool) {
        let (session, pushes) = (&self.session, &self.session.doorbells.pushes);
        let mut word = ring_of(self.number.0, ring.producer());
        let push = push && pushes.begin_or_review(self, ring.producer());
        if push {
            let entry = ring.newest();
            word.pushed_words = send_pushed(entry, |_, _| ());
            session.write_page(doorbell::PUSH, &entry[..word.pushed_words.into()]);
        }
        session.write_page(doorbell::SEND, &word.words());
        if push {
            pushes.end();
        }
    }
}

#[inline]
fn ring_of(vi: u16, producer: u16) -> Ring {
    Ring {
        vi,
        producer,
        ..Ring::default()
    }
}
