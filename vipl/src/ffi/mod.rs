//! The C ABI, which `vipl.h` and `vipl_ext.h` declare and document. Rust sees it only for tests.
//!
//! # Safety
//! Every pointer that a call takes is null, or valid for what its header says that the call does
//! with it. Handles are never dereferenced, so any value is safe.

#![allow(non_snake_case, clippy::missing_safety_doc)]

mod address;
mod connections;
mod cq;
mod ext;
mod handlers;
mod handles;
mod management;
mod memory;
mod names;
mod nic;
mod transfer;
mod types;
mod vi;

use std::any::Any;
use std::ffi::c_ulong;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::time::Duration;

pub use connections::*;
pub use cq::*;
pub use ext::*;
pub use handlers::*;
pub use management::*;
pub use memory::*;
pub use names::*;
pub use nic::*;
pub use transfer::*;
pub use types::*;
pub use vi::*;

use crate::Error;

type Result<T> = std::result::Result<T, Return>;

/// Runs the body of a call. A panic, which prints its own message, stops here.
#[inline]
fn call(body: impl FnOnce() -> Result<()>) -> Return {
    guarded(|| body().err().unwrap_or(Return::Success))
}

#[inline(always)]
fn guarded(body: impl FnOnce() -> Return) -> Return {
    /// Apart, and of an ABI that cannot unwind, so that a call saves no registers for it.
    #[cold]
    #[inline(never)]
    #[allow(improper_ctypes_definitions)]
    extern "C" fn panicked(_cause: Box<dyn Any + Send>) -> Return {
        Return::ErrorResource
    }
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(code) => code,
        Err(cause) => panicked(cause),
    }
}

impl From<Error> for Return {
    fn from(error: Error) -> Self {
        match error {
            // The mend for these lies outside the program, and a code alone cannot name it.
            Error::Open(_) | Error::Pin(_) | Error::System(_) => {
                let _ = writeln!(std::io::stderr(), "vipl: {error}");
                Self::ErrorResource
            }
            Error::AgentGone
            | Error::Exhausted
            | Error::InUse
            | Error::PortInUse(_)
            | Error::BacklogFull
            | Error::QueueFull
            | Error::PoolFull
            | Error::QueueFeedsCq
            | Error::CqOverflow => Self::ErrorResource,
            Error::InvalidParameter(_) => Self::InvalidParameter,
            Error::InvalidState | Error::Cancelled => Self::InvalidState,
            Error::InvalidReliability | Error::NeedsReliability => Self::InvalidReliabilityLevel,
            Error::InvalidTransferSize => Self::InvalidMtu,
            Error::InvalidRdmaRead => Self::InvalidRdmaRead,
            Error::InvalidTag | Error::PoolTag => Self::InvalidPtag,
            Error::QueueEmpty | Error::Descriptor { .. } | Error::Work(_) => Self::DescriptorError,
            Error::Timeout => Self::Timeout,
            Error::Rejected => Self::Reject,
            Error::NoMatch => Self::NoMatch,
            Error::Unreachable | Error::NoRoute => Self::NotReachable,
            Error::UnknownHost => Self::ErrorNameService,
            Error::HostsFile(_) => {
                let _ = writeln!(std::io::stderr(), "vipl: {error}");
                Self::ErrorNameService
            }
        }
    }
}

/// Where a call puts a result. It is checked before the call does anything, and never read.
struct Output<T>(NonNull<T>);

impl<T> Output<T> {
    /// # Safety
    /// The pointer is null, or can be written until the call returns.
    #[inline]
    unsafe fn new(pointer: *mut T) -> Result<Self> {
        NonNull::new(pointer)
            .map(Self)
            .ok_or(Return::InvalidParameter)
    }

    #[inline]
    fn set(&self, value: T) {
        // SAFETY: `new` was promised this.
        unsafe { self.0.write_unaligned(value) }
    }
}

/// Copies an argument in.
///
/// # Safety
/// The pointer is null, or can be read.
unsafe fn input<T>(pointer: *const T) -> Result<T> {
    let pointer = NonNull::new(pointer.cast_mut()).ok_or(Return::InvalidParameter)?;
    // SAFETY: the caller vouches for it.
    Ok(unsafe { pointer.read_unaligned() })
}

fn timeout_of(milliseconds: c_ulong) -> Option<Duration> {
    let infinite = milliseconds == INFINITE || milliseconds == c_ulong::MAX;
    (!infinite).then(|| Duration::from_millis(milliseconds))
}
