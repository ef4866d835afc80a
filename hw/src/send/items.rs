//! What passes between the stages of the send path.

use crate::bundles::formats::WorkEntry;
use crate::bundles::*;
use crate::prelude::*;

/// Where the entries of a [`Batch`] are.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Supply {
    /// On their way from the ring.
    Ring,
    /// There is one, and it came with the doorbell.
    Push,
    /// There is none: this is a command's token.
    Token,
}

/// Consecutive entries of one send queue, which the scheduler has granted a turn.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Batch {
    pub supply: Supply,
    /// Whose lane it goes to.
    pub function: Bits<4>,
    /// It is a token, or belongs to another VI than that lane's batch before it.
    pub changes: Bit,
    pub vi: Bits<16>,
    pub index: Bits<16>,
    pub count: Bits<4>,
    /// The phase that they must have.
    pub phase: Bit,
}

/// One send entry, or a command's token, for the requester.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    pub token: Bit,
    pub vi: Bits<16>,
    pub index: Bits<16>,
    /// The ring could not be read, or did not hold this entry.
    pub missing: Bit,
    pub entry: WorkEntry,
}

/// What the requester must know of the lane whose entry is on offer. It all comes from registers.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Visit {
    pub lane: Bits<4>,
    /// It may start no packet: it is held, or has no record left.
    pub barred: Bit,
    /// A token waits in it, for which no entry may wait.
    pub flushing: Bit,
    /// Some other lane has entries.
    pub crowded: Bit,
    /// The entry must go back into the lane after this packet.
    pub over: Bit,
}

/// What the requester tells the dispatcher in one cycle, apart from taking the entry.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Conduct {
    /// Unless it is taken, the entry goes back to the head of its lane.
    pub yields: Bit,
    /// It starts a packet.
    pub starts: Bit,
    /// It is blocked, or has failed.
    pub stalls: Bit,
    /// The requester's time goes into reading or checking its list of segments.
    pub walks: Bit,
}

/// Tells the scheduler which entry of a VI the requester wants next.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Reposition {
    pub vi: Bits<16>,
    pub index: Bits<16>,
    /// Give the VI no turn until it is repositioned again.
    pub paused: Bit,
    /// Fetch only this entry, and then pause.
    pub single: Bit,
}

/// A place in a send queue's stream of packets.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Cursor {
    pub index: Bits<16>,
    /// Bytes of that entry's message that come before.
    pub offset: Bits<25>,
    /// That entry's [probe](Record::probe) comes before.
    pub probed: Bit,
    pub psn: Bits<24>,
    /// Flips at each resend, so that work from before it can be told apart.
    pub epoch: Bit,
}

/// What the completer must know of a request packet, or of an entry that has failed.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Record {
    /// One of the operations of `viaduct_abi::via::control`. An atomic counts as a Read.
    pub operation: Bits<2>,
    pub atomic: Bit,
    /// The error bits of `Status`. If any is set, no packet was sent.
    pub errors: Bits<9>,
    /// The entry itself was missing, so there is no descriptor.
    pub missing: Bit,
    /// The entry has no more packets.
    pub last: Bit,
    /// A Read that takes several requests begins with one for its last byte, which is thrown away.
    /// So if its range ends outside the peer's region, it fails before any data has landed.
    pub probe: Bit,
    /// Bytes sent, or asked for.
    pub length: Bits<15>,
    /// What it takes of the VI's window.
    pub weight: Bits<15>,
    pub descriptor: Descriptor,
    /// Where the data of a Read, or the result of an atomic, goes.
    pub address: Bits<64>,
    pub handle: Bits<32>,
}

/// A [`Record`], or a command's token, on its way to the completer.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Issued {
    pub token: Bit,
    pub vi: Bits<16>,
    pub epoch: Bit,
    pub record: Record,
}

/// From the completer to the requester: some of the window is free, or the VI must resend or slow down.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Feedback {
    pub vi: Bits<16>,
    pub weight: Bits<15>,
    /// The packet that frees it was an atomic.
    pub atomic: Bit,
    /// It was an atomic or a Read request.
    pub read: Bit,
    /// The VI's packets meet congestion. No other field but `vi` means anything then.
    pub slow: Bit,
    /// Go back to `cursor`, with nothing in flight.
    pub resend: Bit,
    /// With `resend`: the peer is not ready, so send nothing until the next feedback.
    pub rest: Bit,
    pub cursor: Cursor,
}

/// What the requester does in one cycle, as far as it concerns the window.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Step {
    /// It keeps the entry on offer, which a closed window or a fence holds back.
    pub blocked: Bit,
    /// It starts a packet.
    pub starts: Bit,
    /// A VI gives way until its next feedback.
    pub parks: Bit,
    /// Such a VI is woken or stopped.
    pub unparks: Bit,
}

/// Why the completer looks at a VI.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Token,
    Issued,
    Ack,
    /// The peer has missed a packet.
    SequenceNak,
    /// The peer had no receive posted: an RNR NAK.
    NotReady,
    /// Its receive was a bad one.
    ReceiveNak,
    /// The peer found the request invalid, which for a Send means too long.
    InvalidNak,
    AccessNak,
    /// To a Read or to an atomic.
    Response,
    Tick,
    Alarm,
    /// A CNP.
    Congestion,
}

/// Starts a VI's alarm.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Alarm {
    pub set: Bit,
    /// It lasts 4 to this power, times the shortest.
    pub length: Bits<2>,
}

/// A time, as an [`Alarm`]'s length and the times to set it again.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Wait {
    pub length: Bits<2>,
    pub repeats: Bits<10>,
}

/// A job for the completer.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Notice {
    pub cause: Cause,
    pub vi: Bits<16>,
    pub epoch: Bit,
    /// In a response, `atomic` says that it answers an atomic, and `address` holds the result.
    pub record: Record,
    /// It came in a packet, from `source_ip`, with `length` bytes at `offset` in the buffer.
    pub remote: Bit,
    pub source_ip: Bits<32>,
    pub offset: Bits<17>,
    pub length: Bits<13>,
    /// It is a CNP, or a Read response that has met congestion.
    pub slows: Bit,
    /// All packets before this PSN have reached the peer.
    pub frontier: Bits<24>,
    /// What an RNR NAK asks for.
    pub wait: Wait,
}
