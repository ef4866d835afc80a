//! The memory that a card's DMA reaches.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;

/// An address space.
///
/// A read that fails reaches the card as a completion with an error. A write that fails is lost,
/// as is one to a pinned page that its process has let go of.
pub trait Memory: Send + Sync {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()>;

    /// Whoever sees the last dword of `bytes` must see the rest.
    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()>;
}

/// The memory of a process that runs beside the simulator.
pub struct ProcessMemory(File);

impl ProcessMemory {
    /// `file` is `/proc/self/mem`, as that process opened it for reading and writing.
    pub fn new(file: OwnedFd) -> Self {
        Self(file.into())
    }
}

impl Memory for ProcessMemory {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(bytes, address)
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        // The kernel copies in no set order, and the last dword is the one that a poller watches.
        let last_byte = address.saturating_add(bytes.len() as u64).saturating_sub(1);
        let last_dword = (last_byte & !3).max(address);
        let (body, tail) = bytes.split_at((last_dword - address) as usize);
        self.0.write_all_at(body, address)?;
        self.0.write_all_at(tail, last_dword)
    }
}
