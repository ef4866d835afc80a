//! What the command sequencer says to the TPT and to the completion writer.

use super::formats::{CqSetup, Region};
use crate::prelude::*;

/// Fills or empties a slot of the TPT: a used one, or the first unused one.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct RegionUpdate {
    pub index: Bits<16>,
    pub function: Bits<4>,
    /// The slot takes `region`, whose end must fit in 64 bits. Otherwise it is left empty.
    pub fill: Bit,
    pub region: Region,
}

/// The sequencer's end of the TPT. An update cannot be stalled.
#[derive(LogicInterface, Default)]
#[join = "RegionServer"]
pub struct RegionClient {
    pub update: Signal<Out, RegionUpdate>,
    pub update_valid: Signal<Out, Bit>,
    /// The slots that have been used since reset.
    pub used: Signal<In, Bits<17>>,
}

/// The TPT's end of a [`RegionClient`].
#[derive(LogicInterface, Default)]
#[join = "RegionClient"]
pub struct RegionServer {
    pub update: Signal<In, RegionUpdate>,
    pub update_valid: Signal<In, Bit>,
    pub used: Signal<Out, Bits<17>>,
}

/// The outcome of a command, for the agent's completion queue.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Answer {
    /// The index that the command named.
    pub index: Bits<16>,
    pub function: Bits<4>,
    pub refused: Bit,
    /// Completion queue `index`, a used one or the first unused one, first takes up `setup`.
    pub set_cq: Bit,
    pub setup: CqSetup,
}

/// The sequencer's end of the completion writer. An answer holds still until `answered`.
#[derive(LogicInterface, Default)]
#[join = "AnswerServer"]
pub struct AnswerClient {
    pub answer: Signal<Out, Answer>,
    pub answer_valid: Signal<Out, Bit>,
    /// High for one cycle, no later than the answer's write is offered.
    pub answered: Signal<In, Bit>,
    /// The completion queues that have been set up since reset.
    pub used: Signal<In, Bits<17>>,
}

/// The completion writer's end of an [`AnswerClient`].
#[derive(LogicInterface, Default)]
#[join = "AnswerClient"]
pub struct AnswerServer {
    pub answer: Signal<In, Answer>,
    pub answer_valid: Signal<In, Bit>,
    pub answered: Signal<Out, Bit>,
    pub used: Signal<Out, Bits<17>>,
}

/// Says, for one cycle, that the write engine has taken a completion for a doorbell page.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct News {
    pub valid: Bit,
    pub page: Bits<6>,
}
