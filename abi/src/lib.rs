//! Every format that the card shares with its driver or its peers, defined once.
//!
//! The RTL, the agent, the library and the simulator's log all take their offsets from here. The
//! crate does no I/O. It is internal to Viaduct: its interface may change in any release.

#[macro_use]
mod define;

pub mod adapters;
pub mod commands;
pub mod counters;
pub mod doorbells;
mod ids;
pub mod queues;
pub mod registers;
pub mod via;
pub mod wire;

pub use define::ConstantGroup;
pub use ids::{Iova, MemoryHandle, Psn, ViNumber};

/// Every group of constants, so that the RTL can name them.
pub const CONSTANT_GROUPS: &[ConstantGroup] = &[
    adapters::adapter::GROUP,
    adapters::functions::GROUP,
    commands::command::GROUP,
    commands::level::GROUP,
    commands::reserved::GROUP,
    counters::counter::GROUP,
    doorbells::doorbell::GROUP,
    queues::atomic::GROUP,
    queues::fault::GROUP,
    queues::kind::GROUP,
    queues::limit::GROUP,
    registers::bar::GROUP,
    registers::identity::GROUP,
    registers::register::GROUP,
    via::control::GROUP,
    via::descriptor::GROUP,
    via::status::GROUP,
    wire::ethernet::GROUP,
    wire::header::GROUP,
    wire::ipv4::GROUP,
    wire::opcode::GROUP,
    wire::roce::GROUP,
    wire::syndrome::GROUP,
];
