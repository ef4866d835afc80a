//! The bytes of a message. They are random, so one on the wrong VI or out of turn shows.

use anyhow::{Result, bail, ensure};

/// Names one message of a run.
#[derive(Clone, Copy)]
pub struct Pattern {
    pub from_server: bool,
    pub vi: usize,
    /// How many went before it on its VI, in its direction.
    pub number: usize,
}

impl Pattern {
    pub fn fill(self, bytes: &mut [u8]) {
        let seed = (self.number as u64) << 32 | (self.vi as u64) << 1 | u64::from(self.from_server);
        fastrand::Rng::with_seed(seed).fill(bytes);
    }

    /// Fails unless `actual` is this message, which has `size` bytes.
    pub fn check(self, actual: &[u8], size: usize) -> Result<()> {
        let (Self { vi, number, .. }, length) = (self, actual.len());
        ensure!(
            length == size,
            "a message of {size} bytes arrived with {length}"
        );
        let mut expected = vec![0; size];
        self.fill(&mut expected);
        let mut pairs = actual.iter().zip(expected).enumerate();
        let Some((byte, (actual, expected))) = pairs.find(|(_, (left, right))| *left != right)
        else {
            return Ok(());
        };
        bail!(
            "byte {byte} of message {number} on VI {vi} arrived as {actual:#04x}, \
             not {expected:#04x}"
        );
    }
}
