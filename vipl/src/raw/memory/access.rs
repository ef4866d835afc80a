//! What this process may do with a range of its own addresses.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::Range;

use rustix::io::Errno;
use rustix::mm::{MsyncFlags, msync};
use viaduct_driver::memory::PAGE_BYTES;

/// `/proc/self/maps` is the main thread's, and is empty once that has ended.
pub(super) const MAPS: &str = "/proc/thread-self/maps";

/// Tells whether pages still exist, at the cost of a system call for each run of addresses in one.
#[derive(Default)]
pub(in crate::raw) struct Probe(Option<(usize, bool)>);

impl Probe {
    pub fn is_mapped(&mut self, address: usize) -> bool {
        let page = address - address % PAGE_BYTES as usize;
        let known = self.0.filter(|(last, _)| *last == page);
        let ask = || {
            // SAFETY: on Linux this only checks the range.
            let outcome = unsafe { msync(page as *mut _, 1, MsyncFlags::ASYNC) };
            (page, outcome != Err(Errno::NOMEM))
        };
        self.0.insert(known.unwrap_or_else(ask)).1
    }
}

/// The least that all the pages of a range allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    None,
    Read,
    ReadWrite,
}

/// Asks the kernel, and touches nothing. A simulator writes through any protection, so this is
/// the only check that keeps read-only memory so.
pub(super) fn of(range: Range<u64>) -> io::Result<Access> {
    within(BufReader::new(File::open(MAPS)?), range)
}

fn within(maps: impl BufRead, mut range: Range<u64>) -> io::Result<Access> {
    let mut least = Access::ReadWrite;
    // As bytes, since a file name need not be UTF-8.
    for line in maps.split(b'\n') {
        let Some((area, access)) = parse(&String::from_utf8_lossy(&line?)) else {
            continue;
        };
        if area.start > range.start {
            break;
        }
        if area.end > range.start {
            least = least.min(access);
            range.start = area.end;
        }
        if range.is_empty() {
            return Ok(least);
        }
    }
    Ok(Access::None)
}

fn parse(line: &str) -> Option<(Range<u64>, Access)> {
    let (start, rest) = line.split_once('-')?;
    let (end, rights) = rest.split_once(' ')?;
    let [start, end] = [start, end].map(|digits| u64::from_str_radix(digits, 16).ok());
    let access = match rights.as_bytes() {
        [b'r', b'w', ..] => Access::ReadWrite,
        [b'r', ..] => Access::Read,
        _ => Access::None,
    };
    Some((start?..end?, access))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_gets_the_least_access_of_its_areas_and_none_across_a_hole() {
        let maps = b"1000-3000 r-xp 00000000 08:01 12 /bin/caf\xE9\n\
            3000-5000 rw-p 00000000 00:00 0 [heap]\n\
            5000-6000 rw-s 00000000 00:01 7 /SYSV00000000 (deleted)\n\
            7000-8000 rw-p 00000000 00:00 0\n\
            8000-9000 ---p 00000000 00:00 0\n";
        for (range, expected) in [
            (0x3000..0x6000, Access::ReadWrite),
            (0x7000..0x8000, Access::ReadWrite),
            (0x2000..0x4000, Access::Read),
            (0x5000..0x8000, Access::None),
            (0x7000..0x9000, Access::None),
            (0x0000..0x2000, Access::None),
            (0x9000..0xA000, Access::None),
        ] {
            assert_eq!(
                within(&maps[..], range.clone()).unwrap(),
                expected,
                "{range:x?}"
            );
        }
    }
}
