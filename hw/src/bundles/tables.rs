//! What the command sequencer says to the TPT and to the completion writer.

use super::formats::{CqSetup, Region};
use crate::prelude::*;

/// Fills or empties a slot of the TPT: a used one, or the first unused one of its window.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct RegionUpdate {
    /// As the card knows it.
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
}

/// The TPT's end of a [`RegionClient`].
#[derive(LogicInterface, Default)]
#[join = "RegionClient"]
pub struct RegionServer {
    pub update: Signal<In, RegionUpdate>,
    pub update_valid: Signal<In, Bit>,
}

/// The outcome of a command, for the agent's completion queue.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Answer {
    /// The index that the command named.
    pub index: Bits<16>,
    pub function: Bits<4>,
    /// The VI that the command's tokens passed, as the card knows it, or else 0.
    pub vi: Bits<16>,
    pub refused: Bit,
    /// It ends a function's reset. It writes nothing, and is answered once all before it has left.
    pub farewell: Bit,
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
}

/// The completion writer's end of an [`AnswerClient`].
#[derive(LogicInterface, Default)]
#[join = "AnswerClient"]
pub struct AnswerServer {
    pub answer: Signal<In, Answer>,
    pub answer_valid: Signal<In, Bit>,
    pub answered: Signal<Out, Bit>,
}

/// Says, for one cycle, that the write engine has taken a completion for a doorbell page.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct News {
    pub valid: Bit,
    pub function: Bits<4>,
    pub page: Bits<6>,
}
