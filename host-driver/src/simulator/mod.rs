//! The back end of a process that attaches to a free-running simulator.

use std::ffi::OsStr;
use std::io;

use crate::runtime::{OpenError, Runtime};

/// Connects to the simulated card that `name`, the value of `VIADUCT_NIC`, stands for.
pub(crate) fn connect(name: &OsStr) -> Result<Box<dyn Runtime>, OpenError> {
    Err(OpenError::Unreachable {
        name: name.to_string_lossy().into_owned(),
        cause: io::ErrorKind::Unsupported.into(),
    })
}
