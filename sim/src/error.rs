//! How a simulation fails.

use std::fmt;
use std::path::PathBuf;

/// Why a simulation could not start, or could not go on.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A setting is out of range.
    #[error("{name} cannot be {value:?}; give {expected}")]
    Setting {
        name: &'static str,
        value: String,
        expected: &'static str,
    },
    /// The build left out the model of a board.
    #[error(
        "this build cannot simulate the board {name}, as VIADUCT_BOARDS left it out; \
         build again without that variable"
    )]
    BoardLeftOut { name: &'static str },
    /// A node cannot have its name or address.
    #[error(transparent)]
    Address(crate::AddressError),
    /// A shared card cannot have its adapters.
    #[error("on the card {name}, {reason}")]
    Card { name: String, reason: String },
    /// A capture, a log or waves could not be written.
    #[error("cannot write {path:?}: {reason}; name a file that you can write")]
    Output { path: PathBuf, reason: String },
    /// A free-running cluster could not listen for processes, or take one more.
    #[error(
        "cannot serve {path:?}: {reason}; \
         raise `ulimit -n`, or set TMPDIR to a directory that can hold sockets"
    )]
    Socket { path: PathBuf, reason: String },
    /// A port of the switch cannot lead where it should.
    #[error("cannot open the outside port {port:?}: {reason}")]
    Outside { port: String, reason: String },
    /// A node's card cannot be shown to Linux.
    #[error("node{node} cannot have its TAP interface: {reason}")]
    Interface { node: usize, reason: String },
    /// See [`Stepped::interrupt`](crate::Stepped::interrupt).
    #[error("the run was interrupted")]
    Interrupted,
    /// The run went wrong, and will do so again with the same seed.
    #[error("at {time_ns} ns, {failure}; replay with VIADUCT_SEED={seed}")]
    Failed {
        failure: Failure,
        time_ns: u64,
        seed: u64,
    },
}

/// The same as the message, so that a test which unwraps a run prints how to replay it.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// What went wrong in a run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("the card of node{node} broke a rule: {violation}")]
    Rule { node: usize, violation: Violation },
    #[error("the agent of node{node} failed: {reason}")]
    Agent { node: usize, reason: String },
    #[error("task {task} on node{node} panicked: {message}")]
    Panic {
        task: usize,
        node: usize,
        message: String,
    },
    #[error("nothing more can happen, but {waiting}")]
    Deadlock { waiting: String },
    #[error("the run has reached its limit of time or of cycles, and {waiting}")]
    Limit { waiting: String },
}

/// A rule of PCIe or of the MAC, broken by a card.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("{stream} changed or withdrew a beat that was not yet taken")]
    ChangedWhileStalled { stream: &'static str },
    #[error("{stream} has a gap inside a packet")]
    Gap { stream: &'static str },
    #[error("{stream} has tkeep {keep:#x}, which is not full, nor on a last beat a run from bit 0")]
    Keep { stream: &'static str, keep: u64 },
    #[error("the start and end flags of {stream} disagree with tlast and tkeep")]
    Delimiters { stream: &'static str },
    #[error("{stream} marked a packet as bad")]
    Discontinued { stream: &'static str },
    #[error("{stream} has a packet of {actual} bytes, where its descriptor makes {expected}")]
    PacketLength {
        stream: &'static str,
        expected: usize,
        actual: usize,
    },
    #[error("{stream} has a descriptor whose {field} is {value:#x}")]
    Descriptor {
        stream: &'static str,
        field: &'static str,
        value: u64,
    },
    #[error("a write carries {bytes} bytes, and the maximum payload size is {limit}")]
    PayloadSize { bytes: usize, limit: usize },
    #[error("a read asks for {bytes} bytes, and the maximum read request size is {limit}")]
    ReadSize { bytes: usize, limit: usize },
    #[error("a request of {bytes} bytes at {address:#x} crosses a 4 KB boundary")]
    CrossesPage { address: u64, bytes: usize },
    #[error("a request of {dwords} dwords has byte enables {first:#06b} and {last:#06b}")]
    ByteEnables { dwords: usize, first: u8, last: u8 },
    #[error("a read uses tag {tag} before the last completion of that tag's earlier read")]
    TagReused { tag: u8 },
    #[error("a read uses tag {tag}, and without extended tags the highest is 31")]
    TagTooHigh { tag: u8 },
    #[error("the completion buffer overflows, with {headers} completions in {bytes} bytes")]
    CompletionOverrun { headers: usize, bytes: usize },
    #[error("DMA of {bytes} bytes at {address:#x}, which is not mapped")]
    Unmapped { address: u64, bytes: usize },
    #[error("a DMA write at {address:#x}, which is mapped read-only")]
    ReadOnly { address: u64 },
    #[error("a request while bus mastering is off")]
    BusMasterOff,
    #[error("an interrupt message that is not in the MSI-X table, to {address:#x}")]
    Interrupt { address: u64 },
    #[error("the read of register {offset:#x} got no answer")]
    Unanswered { offset: u32 },
    #[error("a read of dword {dword:#x} of function {function}, which is not its Device Control")]
    ConfigurationRead { function: u8, dword: u16 },
    #[error("a function reset is not done after {limit_ms} ms")]
    ResetUnfinished { limit_ms: u64 },
    #[error("a frame of {bytes} bytes, where the MAC takes 60 to 9600")]
    FrameLength { bytes: usize },
    #[error("XGMII has {what}")]
    Xgmii { what: &'static str },
    #[error("a frame begins while the link is down or the transmitter is not enabled")]
    SentWithoutLink,
    #[error("the receiver has no lock, but the transmitter does not send remote fault alone")]
    NoRemoteFault,
}
