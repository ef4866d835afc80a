//! Whether and when a bench records waves.

use std::env;
use std::ffi::{CString, OsString};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicBool, Ordering};

static CLAIMED: AtomicBool = AtomicBool::new(false);

/// The right to write the wave file, which one bench holds at a time.
pub(super) struct Trace {
    pub file: CString,
    /// What remains to be recorded, in nanoseconds.
    window: Range<u64>,
}

impl Trace {
    pub fn requested() -> Option<OsString> {
        env::var_os("VIADUCT_TRACE").filter(|file| !file.is_empty())
    }

    pub fn claim() -> Option<Self> {
        let file = Self::requested()?;
        let text = env::var("VIADUCT_TRACE_WINDOW").unwrap_or_default();
        let window = window(&text).unwrap_or_else(|| {
            panic!("set VIADUCT_TRACE_WINDOW to FROM..TO, in rising nanoseconds, not {text:?}")
        });
        if CLAIMED.swap(true, Ordering::Acquire) {
            return None;
        }
        if let Err(error) = File::create(&file) {
            panic!("cannot write {file:?} ({error}): set VIADUCT_TRACE to another file");
        }
        let file = CString::new(file.into_vec()).expect("a variable holds no NUL");
        Some(Self { file, window })
    }

    /// Whether to record this moment. Of several in one nanosecond, only the first can be.
    pub fn wants(&mut self, nanoseconds: u64) -> bool {
        let wanted = self.window.contains(&nanoseconds);
        if wanted {
            self.window.start = nanoseconds + 1;
        }
        wanted
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        CLAIMED.store(false, Ordering::Release);
    }
}

fn window(text: &str) -> Option<Range<u64>> {
    let (from, to) = match text {
        "" => ("", ""),
        _ => text.split_once("..")?,
    };
    let bound = |text: &str, open| match text {
        "" => Some(open),
        _ => text.parse().ok(),
    };
    Some(bound(from, 0)?..bound(to, u64::MAX)?).filter(|window| !window.is_empty())
}
