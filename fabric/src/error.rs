//! libfabric's error numbers, and what leads to each.

use vipl::Error;
use vipl::raw::status;

use crate::abi::log;
use crate::sys::*;

pub type Result<T> = std::result::Result<T, Errno>;

/// One of the `FI_E` constants. A call returns its negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub i32);

/// Fails with `errno` unless `condition` holds.
pub fn ensure(condition: bool, errno: i32) -> Result<()> {
    condition.then_some(()).ok_or(Errno(errno))
}

/// The library's text says more than the number does, so it goes to libfabric's log.
impl From<Error> for Errno {
    fn from(error: Error) -> Self {
        log(FI_LOG_WARN, &error);
        Self(match error {
            Error::Open(_) => FI_ENODEV,
            Error::InvalidParameter(_) | Error::InvalidReliability => FI_EINVAL,
            Error::InvalidState => FI_EOPBADSTATE,
            Error::Exhausted => FI_ENOSPC,
            Error::InUse => FI_EBUSY,
            Error::Pin(_) => FI_ENOMEM,
            Error::Timeout => FI_ETIMEDOUT,
            Error::Rejected | Error::NoMatch | Error::BacklogFull => FI_ECONNREFUSED,
            Error::Cancelled => FI_ECONNABORTED,
            Error::PortInUse(_) => FI_EADDRINUSE,
            Error::Unreachable => FI_EHOSTUNREACH,
            Error::NoRoute => FI_ENETUNREACH,
            _ => FI_EIO,
        })
    }
}

impl From<rustix::io::Errno> for Errno {
    fn from(error: rustix::io::Errno) -> Self {
        Self(error.raw_os_error())
    }
}

impl Errno {
    /// That of a descriptor which failed with this status.
    pub fn of_status(status: u32) -> Self {
        const CAUSES: [(u32, i32); 5] = [
            (status::PROTECTION_ERROR, FI_EACCES),
            (status::RDMA_PROTECTION_ERROR, FI_EACCES),
            (status::LENGTH_ERROR, FI_ETRUNC),
            (status::REMOTE_DESCRIPTOR_ERROR, FI_EREMOTEIO),
            (status::FLUSHED_ERROR, FI_ECANCELED),
        ];
        let cause = CAUSES.iter().find(|(bit, _)| status & bit != 0);
        Self(cause.map_or(FI_EIO, |(_, errno)| *errno))
    }
}
