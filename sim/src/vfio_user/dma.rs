//! The guest's IOMMU mappings, copied into the model's IOMMU.

use crate::{Cluster, Mapping, Memory};
use memmap2::MmapRaw;
use std::collections::{BTreeMap, HashMap, hash_map::Entry};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};
use viaduct_abi::Iova;

/// The largest page of an IOMMU.
const HUGE_PAGE_BYTES: u64 = 1 << 30;

/// Part of a file of guest RAM, and where the card finds it. Mostly it is one page.
pub(super) struct Window {
    pub iova: u64,
    pub bytes: u64,
    pub file: File,
    pub offset: u64,
    pub writable: bool,
}

#[derive(Default)]
pub(super) struct Windows {
    /// By device and inode. Each is mapped once, as a process may have only so many mappings.
    files: HashMap<(u64, u64), Arc<Ram>>,
    /// The end of each window, by its start.
    ends: BTreeMap<u64, u64>,
}

impl Windows {
    /// Adds a window, in place of any that it overlaps.
    pub fn open(&mut self, cluster: &mut Cluster, node: usize, window: Window) -> io::Result<()> {
        let metadata = window.file.metadata()?;
        let memory = match self.files.entry((metadata.dev(), metadata.ino())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Arc::new(Ram(MmapRaw::map_raw(&window.file)?))),
        };
        let mapping = Mapping {
            iova: Iova(window.iova),
            bytes: window.bytes,
            memory: memory.clone(),
            address: window.offset,
            writable: window.writable,
        };
        let iovas = window.iova..window.iova.saturating_add(window.bytes);
        self.close(cluster, node, &iovas);
        // A window that is empty or wraps round opens nothing.
        if cluster.map(node, mapping).is_ok() {
            self.ends.insert(iovas.start, iovas.end);
        }
        Ok(())
    }

    /// Whether unmapping `iovas` is part of clearing the whole address space. QEMU does that in
    /// huge blocks, and otherwise unmaps one page at a time.
    pub fn is_sweep(&self, iovas: &Range<u64>) -> bool {
        iovas.end - iovas.start >= HUGE_PAGE_BYTES
            && self.ends.get(&iovas.start) != Some(&iovas.end)
    }

    /// Removes every window that overlaps `iovas`.
    pub fn close(&mut self, cluster: &mut Cluster, node: usize, iovas: &Range<u64>) {
        while let Some((&start, &end)) = self.ends.range(..iovas.end).next_back()
            && end > iovas.start
        {
            self.ends.remove(&start);
            cluster.unmap(node, Iova(start));
        }
    }
}

/// A file of guest RAM, which the guest reads and writes meanwhile.
struct Ram(MmapRaw);

impl Ram {
    fn bytes(&self, address: u64, length: usize) -> io::Result<&[AtomicU8]> {
        // SAFETY: the mapping lives as long as `self`, and this process reaches it only by atomics.
        let all = unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len()) };
        let part = all.get(address as usize..).and_then(|it| it.get(..length));
        part.ok_or(io::ErrorKind::InvalidInput.into())
    }
}

/// Aligned dwords move whole and in order, as on PCIe.
impl Memory for Ram {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        let (head, dwords, tail) = split(self.bytes(address, bytes.len())?);
        let byte = |byte: &AtomicU8| byte.load(Ordering::Acquire);
        let dword = |dword: &AtomicU32| dword.load(Ordering::Acquire).to_ne_bytes();
        let values = head.iter().map(byte).chain(dwords.iter().flat_map(dword));
        for (place, value) in bytes.iter_mut().zip(values.chain(tail.iter().map(byte))) {
            *place = value;
        }
        Ok(())
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let (head, dwords, tail) = split(self.bytes(address, bytes.len())?);
        let store = |places: &[AtomicU8], values: &[u8]| {
            for (place, value) in places.iter().zip(values) {
                place.store(*value, Ordering::Release);
            }
        };
        let (values, rest) = bytes[head.len()..].as_chunks();
        store(head, bytes);
        for (place, value) in dwords.iter().zip(values) {
            place.store(u32::from_ne_bytes(*value), Ordering::Release);
        }
        store(tail, rest);
        Ok(())
    }
}

fn split(bytes: &[AtomicU8]) -> (&[AtomicU8], &[AtomicU32], &[AtomicU8]) {
    // SAFETY: any four bytes are a dword, and one thread makes all of this process's accesses.
    unsafe { bytes.align_to() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use memmap2::MmapMut;

    #[test]
    fn an_access_of_any_alignment_moves_its_own_bytes_and_none_past_the_end() {
        let ram = Ram(MmapMut::map_anon(32).unwrap().into());
        let values: Vec<u8> = (1..=12).collect();
        for (offset, length) in (0..8).flat_map(|offset| (0..12).map(move |n| (offset, n))) {
            let (mut expected, mut all, mut part) = ([0; 32], [9; 32], vec![0; length]);
            expected[offset..][..length].copy_from_slice(&values[..length]);
            ram.write(0, &[0; 32]).unwrap();
            ram.write(offset as u64, &values[..length]).unwrap();
            ram.read(0, &mut all).unwrap();
            ram.read(offset as u64, &mut part).unwrap();
            assert_eq!((all, &part[..]), (expected, &values[..length]));
        }
        assert!(ram.write(29, &[0; 4]).is_err() && ram.read(33, &mut []).is_err());
    }
}
