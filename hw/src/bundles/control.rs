//! Registers, doorbells, commands and completions.

use super::formats::{Command, PoolSetup, ViSetup};
use crate::prelude::*;

/// An access to one 8-byte register of the BAR. Each read gets one reply, in order.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct RegisterAccess {
    pub function: Bits<4>,
    pub write: Bit,
    /// A byte offset, and a multiple of 8.
    pub address: Bits<19>,
    /// Which 4-byte halves a write sets: bit 0 for the low one.
    pub halves: Bits<2>,
    pub data: Bits<64>,
}

/// A ring of a send doorbell, for a VI that has a context.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Doorbell {
    pub function: Bits<4>,
    pub page: Bits<6>,
    pub vi: Bits<16>,
    pub producer: Bits<16>,
    /// Entry `producer - 1` is already on offer in the stream of pushed entries, and must be taken.
    pub pushed: Bit,
}

/// A ring of a receive doorbell, for a VI that has a context.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct ReceiveDoorbell {
    pub function: Bits<4>,
    pub page: Bits<6>,
    pub vi: Bits<16>,
}

/// A ring of a running pool's doorbell, from the pool's own page. None is dropped.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct PoolDoorbell {
    pub pool: Bits<6>,
    pub producer: Bits<16>,
}

/// The command that is running. It holds still until the command has been answered.
///
/// A command that names a VI or a pool, or clears a region, sends a token down the send path and
/// another down the receive path. Each stage acts on it in its turn, so when both come out, all earlier
/// work has been handed to the DMA engines.
///
/// Each stage also notes what the token found, in its own fields of a `ViSnapshot`. It leaves the
/// others zero, so that the parts can be joined with `|`.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Order {
    /// Its index, `vi` and the pool of `setup` are numbers on the card. The completion queues of
    /// `setup` stay the function's own numbers, which only the completion writer resolves.
    pub command: Command,
    pub function: Bits<4>,
    /// The slot has not been used since the card's reset, so its contents are unknown.
    pub fresh: Bit,
    /// The tokens' VI: the one named, or 0 for a command that concerns no VI.
    pub vi: Bits<16>,
    /// It is the VI of the function's raw frame queues.
    pub raw: Bit,
    /// The VI forgets its connection. Also set with `start`.
    pub stop: Bit,
    /// The VI then takes up `setup`.
    pub start: Bit,
    /// The VI takes up the tag and the rights of `setup`. Also set with `start`.
    pub update: Bit,
    /// The peer has carried out the Sends and Writes before `setup.send_psn`.
    pub acknowledge: Bit,
    pub setup: ViSetup,
    /// The pool that `command` names takes up `pool_setup`, but for its mark. `vi` is 0 with this
    /// and the next two.
    pub start_pool: Bit,
    /// That pool, which may be stopped already, gives no more buffers.
    pub stop_pool: Bit,
    /// That pool, which is running, takes up the mark of `pool_setup`.
    pub arm_pool: Bit,
    pub pool_setup: PoolSetup,
}

/// Whose a work queue is, and where its completions go.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Owner {
    pub function: Bits<4>,
    pub page: Bits<6>,
    pub tag: Bits<16>,
    pub cq: Bits<16>,
}

/// Where an application's descriptor lies.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Descriptor {
    pub address: Bits<64>,
    pub handle: Bits<32>,
}

/// What a [`Completion`] has to say about a pool.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum PoolEvent {
    Nothing,
    /// The descriptor, a receive, is that of `buffer`.
    Filled,
    /// There is no descriptor, and `buffer` goes back through the owner's completion queue.
    Returned,
    /// There is no descriptor and no fault. The agent hears that pool number `vi` is low.
    Low,
}

/// Finishes a descriptor or returns a buffer, reports to the agent, or both, in that order.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Completion {
    pub vi: Bits<16>,
    pub owner: Owner,
    pub has_descriptor: Bit,
    pub descriptor: Descriptor,
    /// A receive gets `immediate` and `length` as well as `status`.
    pub receive: Bit,
    pub status: Bits<20>,
    pub length: Bits<32>,
    pub immediate: Bits<32>,
    /// One of `viaduct_abi::queues::fault`.
    pub fault: Bits<8>,
    pub pool_event: PoolEvent,
    pub buffer: Bits<16>,
}
