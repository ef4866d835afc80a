//! How a case says that it has not passed.

use std::fmt::{self, Debug, Display};
use std::panic::Location;

use vipl::raw::status;

pub type Check<T = ()> = Result<T, Stop>;

/// Why one side of a case ended early.
#[derive(Debug)]
pub enum Stop {
    /// The card or the library broke a rule.
    Failed(String),
    /// The link may have lost what the case needs to see, so it deserves another attempt.
    Lost(String),
    /// The other side has stopped, and says why.
    ByPeer,
    /// The two sides can no longer talk.
    Cut(String),
}

impl Stop {
    #[track_caller]
    pub fn failed(what: &str, expected: impl Display, found: impl Display) -> Self {
        let (file, line) = (Location::caller().file(), Location::caller().line());
        Self::Failed(format!(
            "{what}: expected {expected}, found {found} ({file}:{line})"
        ))
    }

    /// Turns a failure into a reason for another attempt, if the link can be to blame.
    pub fn lost_if(self, excused: bool) -> Self {
        match self {
            Self::Failed(text) if excused => Self::Lost(text),
            other => other,
        }
    }
}

impl From<vipl::Error> for Stop {
    #[track_caller]
    fn from(error: vipl::Error) -> Self {
        Self::failed("a call", "success", format_args!("{error:?}"))
    }
}

#[track_caller]
pub fn equal<T: PartialEq + Debug>(what: &str, found: T, expected: T) -> Check {
    holds(what, found == expected, &format!("{expected:?}"), found)
}

/// For an expectation that is not one value.
#[track_caller]
pub fn holds(what: &str, is_met: bool, expected: &str, found: impl Debug) -> Check {
    match is_met {
        true => Ok(()),
        false => Err(Stop::failed(what, expected, format_args!("{found:?}"))),
    }
}

/// Expects a call to fail with this kind of error. The text within an error is not compared.
#[track_caller]
pub fn refused<T>(what: &str, outcome: Result<T, vipl::Error>, expected: vipl::Error) -> Check {
    let found = match outcome {
        Err(error) if std::mem::discriminant(&error) == std::mem::discriminant(&expected) => {
            return Ok(());
        }
        Err(error) => format!("{error:?}"),
        Ok(_) => "success".to_owned(),
    };
    let expected = format!("{expected:?}");
    Err(Stop::failed(
        what,
        expected.trim_end_matches("(\"\")"),
        found,
    ))
}

/// Stands for `VIP_INVALID_PARAMETER` in [`refused`].
pub const INVALID_PARAMETER: vipl::Error = vipl::Error::InvalidParameter("");

/// A descriptor's `Status`, which prints as the names in `vipl.h`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Status(pub u32);

impl Debug for Status {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const FLAGS: [(u32, &str); 10] = [
            (status::DONE, "DONE"),
            (status::IMMEDIATE, "IMMEDIATE"),
            (status::FORMAT_ERROR, "FORMAT_ERROR"),
            (status::PROTECTION_ERROR, "PROTECTION_ERROR"),
            (status::LENGTH_ERROR, "LENGTH_ERROR"),
            (status::PARTIAL_ERROR, "PARTIAL_ERROR"),
            (status::FLUSHED_ERROR, "DESC_FLUSHED_ERROR"),
            (status::TRANSPORT_ERROR, "TRANSPORT_ERROR"),
            (status::RDMA_PROTECTION_ERROR, "RDMA_PROT_ERROR"),
            (status::REMOTE_DESCRIPTOR_ERROR, "REMOTE_DESC_ERROR"),
        ];
        let operation = match self.0 & status::OP_MASK {
            status::OP_SEND => "OP_SEND",
            status::OP_RECEIVE => "OP_RECEIVE",
            status::OP_RDMA_WRITE => "OP_RDMA_WRITE",
            status::OP_REMOTE_RDMA_WRITE => "OP_REMOTE_RDMA_WRITE",
            status::OP_RDMA_READ => "OP_RDMA_READ",
            status::OP_ATOMIC => "OP_ATOMIC",
            _ => "no operation",
        };
        write!(out, "{:#x} = {operation}", self.0)?;
        let mut set = FLAGS.iter().filter(|(bit, _)| self.0 & bit != 0);
        set.try_for_each(|(_, name)| write!(out, " | {name}"))
    }
}
