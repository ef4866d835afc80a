//! The data that one end of a connection sends, and the data that it must receive.

use std::ops::Range;

use anyhow::{Result, bail};
use vipl::raw::{MemoryAttributes, Nic, Segment};

use super::memory::Region;
use crate::bench::load::Load;

/// Messages that lie end to end, so that none overwrites another.
pub struct Places {
    region: Region,
    offset: usize,
    pub size: usize,
}

pub struct Buffers {
    pub outgoing: Places,
    pub incoming: Places,
    /// What `incoming` must hold in the end.
    expected: Vec<u8>,
}

impl Places {
    /// # Safety
    /// As for [`Region::new`].
    unsafe fn new(
        nic: &Nic,
        contents: &[u8],
        (offset, size): (usize, usize),
        attributes: MemoryAttributes,
    ) -> Result<Self> {
        let contents = [&vec![0; offset], contents].concat();
        Ok(Self {
            // SAFETY: the caller promises the same.
            region: unsafe { Region::new(nic, &contents, attributes) }?,
            offset,
            size,
        })
    }

    pub fn segment(&self, message: usize) -> Segment {
        self.region.segment(self.bytes(message..message + 1))
    }

    fn bytes(&self, messages: Range<usize>) -> Range<usize> {
        self.offset + messages.start * self.size..self.offset + messages.end * self.size
    }
}

impl Buffers {
    /// Both ends give the same number for their `link`, which picks the data. `prepare` may change
    /// the bytes that are to be sent.
    ///
    /// # Safety
    /// As for [`Region::new`].
    pub unsafe fn new(
        nic: &Nic,
        (link, is_server): (usize, bool),
        load: Load,
        prepare: impl FnOnce(&mut [u8]),
    ) -> Result<Self> {
        let [mut outgoing, expected] =
            [is_server, !is_server].map(|side| pattern(link, side, load));
        prepare(&mut outgoing);
        let offsets = load.traffic.offsets;
        let source = (offsets.source, load.size_from(is_server));
        let destination = (offsets.destination, load.size_from(!is_server));
        let [readable, writable] = [true, false].map(|is_source| MemoryAttributes {
            remote_read: is_source,
            remote_write: !is_source,
            ..MemoryAttributes::default()
        });
        // SAFETY: the caller promises the same.
        unsafe {
            Ok(Self {
                incoming: Places::new(nic, &complement(&expected), destination, writable)?,
                outgoing: Places::new(nic, &outgoing, source, readable)?,
                expected,
            })
        }
    }

    /// Makes every incoming byte wrong again.
    ///
    /// # Safety
    /// No message may be on its way.
    pub unsafe fn spoil(&mut self) {
        let Places { region, offset, .. } = &mut self.incoming;
        // SAFETY: the caller rules out writes by the card.
        unsafe { region.write(*offset, &complement(&self.expected)) };
    }

    /// Fails unless these messages are what the peer had to send.
    ///
    /// # Safety
    /// They must have arrived, and nothing more may be on its way to their places.
    pub unsafe fn check(&self, messages: Range<usize>) -> Result<()> {
        let size = self.incoming.size;
        let expected = &self.expected[messages.start * size..messages.end * size];
        let place = self.incoming.bytes(messages.clone());
        // SAFETY: the caller rules out writes by the card.
        let actual = unsafe { self.incoming.region.read(place) };
        if actual == expected {
            return Ok(());
        }
        let pairs = actual.iter().zip(expected);
        let at = pairs.take_while(|(left, right)| left == right).count();
        let (message, byte) = (messages.start + at / size, at % size);
        let (actual, expected) = (actual[at], expected[at]);
        bail!("byte {byte} of message {message} arrived as {actual:#04x}, not {expected:#04x}");
    }
}

/// The bytes that one side sends. They are random, so a message in the wrong place shows.
fn pattern(link: usize, of_server: bool, load: Load) -> Vec<u8> {
    let mut bytes = vec![0; load.size_from(of_server) * load.messages];
    fastrand::Rng::with_seed(2 * link as u64 + u64::from(of_server)).fill(&mut bytes);
    bytes
}

/// A destination starts as this, so that each byte that is never written is wrong.
fn complement(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().map(|byte| !byte).collect()
}
