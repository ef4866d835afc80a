//! The card as its agent sees it.

use std::io;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use viaduct_abi::Iova;

/// The number of a doorbell page and of its interrupt. It also names the client that has the page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Page(pub u8);

/// Memory that the card may reach. All three numbers are multiples of
/// [`PAGE_BYTES`](crate::memory::PAGE_BYTES).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mapping {
    /// The virtual address in the process that makes the mapping.
    pub address: u64,
    /// The size.
    pub bytes: u64,
    /// Where the card finds it. No two mappings overlap here, though they may at `address`.
    #[serde(with = "crate::protocol::IovaForm")]
    pub iova: Iova,
    /// Whether the card may write as well as read.
    pub writable: bool,
}

/// One PCIe function, fresh from reset, with bus mastering on and every MSI-X vector enabled.
///
/// The back end delivers interrupts: that of page 0 by calling [`Agent::poll`](crate::Agent::poll),
/// and that of any other page as an event of the [`Runtime`](crate::Runtime) that has the page.
pub trait Device {
    /// Reads the register at a byte offset in the BAR, after all earlier writes.
    ///
    /// The agent reads only within [`Agent::new`](crate::Agent::new),
    /// [`Agent::manage`](crate::Agent::manage) and [`Agent::poll`](crate::Agent::poll).
    fn read(&mut self, offset: u32) -> u64;

    /// Posts a write, without waiting. The card sees it after earlier writes and earlier stores.
    fn write(&mut self, offset: u32, value: u64);

    /// The device's time, which the agent's timers count. It has any origin and never goes back.
    fn now(&mut self) -> Duration;

    /// The IOVAs that can be mapped: page-aligned ranges that do not overlap.
    fn iova_ranges(&self) -> Vec<Range<u64>>;

    /// Lets the card reach memory of the agent's own process.
    ///
    /// # Safety
    /// The memory must stay allocated, and be treated as shared with the card, until it is unmapped.
    unsafe fn map(&mut self, mapping: Mapping) -> io::Result<()>;

    /// Removes the mapping that starts at `iova`, whether the agent or a client made it.
    ///
    /// There may be none, as a client can fail or die before it maps what it has reserved.
    fn unmap(&mut self, iova: Iova, bytes: u64);
}
