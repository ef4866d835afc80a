//! What each block's work waits for in this cycle. Only the stall counters look at these.

use crate::prelude::*;

/// The waits of the send path.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct SendHoldups {
    /// The peer's answers set the requester's pace.
    pub window: Bit,
    /// Some VI has given way until its next ACK. This alone can be set while the card is idle.
    pub parked: Bit,
    /// The requester has an entry to work on.
    pub requester: Bit,
    /// It could take one, but that is still being read from the ring.
    pub entries: Bit,
}

/// The waits of the receive path.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct ReceiveHoldups {
    /// A message's receive entry is still being read from the ring.
    pub entries: Bit,
    /// Packets queue for the receiver.
    pub receiver: Bit,
    /// Replies queue for the responder.
    pub responder: Bit,
}

/// The waits of the Ethernet side.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct NetHoldups {
    /// The MAC refuses a beat, or a finished packet waits for the frame ahead of it.
    pub ethernet: Bit,
    /// The transmit buffer is full, and its oldest packet lacks its payload.
    pub payload: Bit,
    /// An ACK or a Read response is on offer, and is not taken.
    pub answers: Bit,
}

/// The waits of the DMA engines.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct DmaHoldups {
    /// A read of payload has no tag, or no room for its completions.
    pub reads: Bit,
    /// RQ refuses a beat, or writes pile up in front of it.
    pub writes: Bit,
}
