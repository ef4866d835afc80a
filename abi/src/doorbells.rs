//! Doorbell pages: the only part of the BAR that a process maps.
//!
//! Each open NIC handle has a page. It takes 8-byte writes and reads as zero.
//!
//! # Receives
//!
//! A receive needs no doorbell, as the card reads the ring when a message finds no entry on the
//! card. To save that time, it reads up to [`RECEIVES_AHEAD`](crate::queues::limit::RECEIVES_AHEAD)
//! entries when a VI starts and after each message. A process that posts behind fewer unfinished
//! receives than that should ring [`doorbell::RECEIVE`], so that the card looks again.
//!
//! # Pools
//!
//! A process rings [`doorbell::POOL`] after it has posted to a pool. The card counts the pool's
//! free buffers from that, and reads ahead. The ring stays the truth: a message finds a pool empty
//! only if a read that was issued after it came says so.
//!
//! # Push
//!
//! A process may save the card a ring read. It writes the entry to the ring as always, then the
//! entry's leading words to [`doorbell::PUSH`] in ascending order, then a [`Ring`] that gives
//! their number. The card takes the words left out as zero. A page carries one push at a time.
//! The ring stays the truth: the card reads it if pushes of two pages mix, or if earlier entries
//! still wait.
//!
//! # Interrupts
//!
//! The card remembers, for each page, whether it has completed anything since that page's last
//! interrupt. When that holds and the page is armed, it sends the page's vector and clears both.
//! So a waiter polls, arms and sleeps; it may wake early, but cannot miss a completion.

use crate::registers::bar;

constants! {
    /// Byte offsets within a doorbell page.
    pub mod doorbell {
        /// Takes a [`Ring`](super::Ring).
        SEND: u32 = 0x00;
        /// Any write arms the page's interrupt.
        ARM: u32 = 0x08;
        /// Takes a [`Ring`](super::Ring), of which only `vi` counts. A hint, which may be dropped.
        RECEIVE: u32 = 0x10;
        /// Takes a [`Ring`](super::Ring) whose `vi` is the number of a pool.
        POOL: u32 = 0x18;
        /// The eight words of a pushed [`WorkEntry`](crate::queues::WorkEntry).
        PUSH: u32 = 0x40;
    }
}

record! {
    /// Says that a work queue has new entries.
    pub struct Ring: little_endian, ring_layout {
        /// Ignored unless this VI, or pool, is running and belongs to the page.
        vi: u16 = 16,
        /// The number of entries ever posted to the queue, modulo 2^16.
        producer: u16 = 16,
        /// How many words of entry `producer - 1` were just pushed; 0 for none.
        pushed_words: u8 = 4,
        reserved: u32 = 28,
    }
}

/// The offset in the BAR of a doorbell page.
pub const fn page_offset(page: u8) -> u32 {
    bar::DOORBELLS + page as u32 * bar::PAGE_BYTES
}
