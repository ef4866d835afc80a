//! Gives a simulated card a doorbell page that the library writes as it does a real card's.
//!
//! The page is plain memory. What was stored there goes on to the card when the program next waits,
//! so a program must wait after each post.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use viaduct_abi::doorbells::{Ring, doorbell};
use viaduct_abi::registers::bar;
use viaduct_driver::protocol::{Message, Request};
use viaduct_driver::runtime::{self, Gone, Join};
use viaduct_driver::vfio::DoorbellPage;
use viaduct_driver::{Mapping, Runtime};

struct Relay {
    card: Box<dyn Runtime>,
    page: Arc<DoorbellPage>,
}

/// From now on, each NIC handle that this thread opens has such a page.
pub fn install() {
    runtime::wrap_thread(|card| {
        let page = plain_page().map_err(|cause| runtime::OpenError::Unreachable {
            name: "a doorbell page in memory".into(),
            cause,
        })?;
        Ok(Box::new(Relay { card, page }))
    });
}

fn plain_page() -> io::Result<Arc<DoorbellPage>> {
    let file = memfd_create("doorbell", MemfdFlags::CLOEXEC)?;
    ftruncate(&file, bar::PAGE_BYTES.into())?;
    DoorbellPage::new(file.as_fd(), 0).map(Arc::new)
}

impl Relay {
    /// No ring is zero, as a program never has VI 0.
    fn take(&self, offset: u32) -> Option<u64> {
        let word = self.page.read(offset);
        self.page.write(offset, &[0]);
        (word != 0).then_some(word)
    }

    fn pass_on(&self) {
        if let Some(word) = self.take(doorbell::RECEIVE) {
            self.card.write_doorbell(doorbell::RECEIVE, &[word]);
        }
        let Some(word) = self.take(doorbell::SEND) else {
            return;
        };
        let count = Ring::from_bytes(&word.to_le_bytes()).pushed_words;
        let offsets = (doorbell::PUSH..).step_by(8).take(count.into());
        let pushed = Vec::from_iter(offsets.map(|offset| self.page.read(offset)));
        self.card.write_doorbell(doorbell::PUSH, &pushed);
        self.card.write_doorbell(doorbell::SEND, &[word]);
    }
}

impl Runtime for Relay {
    fn doorbell_page(&self) -> Option<Arc<DoorbellPage>> {
        Some(self.page.clone())
    }

    fn pause(&self) {
        self.pass_on();
        self.card.pause();
    }

    fn wait(&self, seen: u64, deadline: Option<Duration>) {
        self.pass_on();
        self.card.wait(seen, deadline);
    }

    fn now(&self) -> Duration {
        self.card.now()
    }

    fn events(&self) -> u64 {
        self.card.events()
    }

    fn wake(&self) {
        self.card.wake();
    }

    fn doze(&self, seen: u64, deadline: Option<Duration>) {
        self.card.doze(seen, deadline);
    }

    fn spawn(&self, body: Box<dyn Fn() + Send>) -> io::Result<Join> {
        self.card.spawn(body)
    }

    fn write_doorbell(&self, offset: u32, words: &[u64]) {
        self.card.write_doorbell(offset, words);
    }

    unsafe fn map(&self, mapping: Mapping) -> io::Result<()> {
        // SAFETY: the caller promises the same.
        unsafe { self.card.map(mapping) }
    }

    fn send(&self, request: Request) -> Result<(), Gone> {
        self.card.send(request)
    }

    fn receive(&self) -> Result<Option<Message>, Gone> {
        self.card.receive()
    }
}
