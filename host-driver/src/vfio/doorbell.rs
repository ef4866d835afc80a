//! A client's doorbell page.

use std::io;
use std::os::fd::BorrowedFd;

use viaduct_abi::doorbells::{Ring, doorbell};
use viaduct_abi::registers::bar;

use super::window::{Window, order_stores};
use crate::words::{Words, send_pushed};

/// A doorbell page that is mapped into this process, so that a post is a few stores and no call.
#[derive(Debug)]
pub struct DoorbellPage(Window);

impl DoorbellPage {
    /// Maps the page at `offset` of the device's file.
    pub fn new(device: BorrowedFd, offset: u64) -> io::Result<Self> {
        Window::new(device, offset, bar::PAGE_BYTES).map(Self)
    }

    /// Pushes the entry, if there is one, and rings with the word of a [`Ring`] that announces no
    /// push. The card sees both after all earlier stores.
    #[inline(always)]
    pub fn ring(&self, mut ring: u64, entry: Option<[u64; 8]>) {
        let Some(page) = self.0.start() else { return };
        let store = |offset: u32, word: u64| {
            // SAFETY: the window is a whole page, and these are aligned registers within it.
            unsafe { page.byte_add(offset as usize).write_volatile(word.to_le()) }
        };
        if let Some(entry) = entry {
            order_stores();
            let pushed = Ring {
                pushed_words: send_pushed(entry, store),
                ..Ring::default()
            };
            ring |= pushed.words()[0];
        }
        order_stores();
        store(doorbell::SEND, ring);
    }

    /// As [`Runtime::write_doorbell`](crate::Runtime::write_doorbell).
    #[inline]
    pub fn write(&self, offset: u32, words: &[u64]) {
        self.0.write(offset, words);
    }

    /// Reads a register. A card's read as zero.
    pub fn read(&self, offset: u32) -> u64 {
        self.0.read(offset)
    }

    pub(super) fn revoke(&self) -> io::Result<()> {
        self.0.revoke()
    }
}
