//! The memory that a card's DMA reaches.

use rustix::io::Errno;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::sync::Once;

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
pub struct ProcessMemory {
    file: File,
    warning: Once,
}

impl ProcessMemory {
    /// `file` is `/proc/self/mem`, as that process opened it for reading and writing.
    pub fn new(file: OwnedFd) -> Self {
        Self {
            file: file.into(),
            warning: Once::new(),
        }
    }
}

impl Memory for ProcessMemory {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(bytes, address)
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        // The kernel copies in no set order, and the last dword is the one that a poller watches.
        let last_byte = address.saturating_add(bytes.len() as u64).saturating_sub(1);
        let last_dword = (last_byte & !3).max(address);
        let (body, tail) = bytes.split_at((last_dword - address) as usize);
        let written = self.file.write_all_at(body, address);
        let written = written.and_then(|()| self.file.write_all_at(tail, last_dword));
        // A process that has died gives a write of no bytes instead.
        if written.as_ref().err().and_then(Errno::from_io_error) == Some(Errno::IO) {
            self.warning.call_once(|| {
                let _ = writeln!(
                    io::stderr(),
                    "viaduct: a card's write to {address:#x} is lost, as its process has unmapped \
                     that registered memory; call VipDeregisterMem before freeing it"
                );
            });
        }
        written
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::{Command, Stdio};
    use viaduct_driver::memory::DmaBuffer;

    fn memory_of(process: u32) -> ProcessMemory {
        let path = format!("/proc/{process}/mem");
        let file = File::options().read(true).write(true).open(path);
        ProcessMemory::new(file.unwrap().into())
    }

    #[test]
    fn a_write_of_any_alignment_lands_whole_and_alone() {
        let (memory, buffer) = (memory_of(std::process::id()), DmaBuffer::new(32).unwrap());
        for (offset, length) in (0..8).flat_map(|offset| (0..12).map(move |n| (offset, n))) {
            buffer.write(0, &[0; 32]);
            let mut expected = [0; 32];
            expected[offset..][..length].fill(7);
            let address = buffer.address() + offset as u64;
            memory.write(address, &[7; 12][..length]).unwrap();
            assert_eq!(buffer.read(0, 32), expected);
            let mut read = [9; 32];
            memory.read(buffer.address(), &mut read).unwrap();
            assert_eq!(read, expected);
        }
    }

    #[test]
    fn an_unmapped_page_and_a_dead_process_give_errors_and_only_the_first_a_warning() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let dead = memory_of(child.id());
        child.wait().unwrap();
        for (memory, lives) in [(memory_of(std::process::id()), true), (dead, false)] {
            assert!(memory.read(0, &mut [0; 8]).is_err());
            assert!(memory.write(0, &[0; 8]).is_err());
            assert_eq!(memory.warning.is_completed(), lives);
        }
    }
}
