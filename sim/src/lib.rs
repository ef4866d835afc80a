//! The Verilated Viaduct card, with models of its host and network.
//!
//! A [`Cluster`] is the hardware alone: cards, PCIe hosts and links under one time. [`Stepped`]
//! adds agents and programs, in one process and under one seed. [`FreeRunning`] adds agents, and
//! sockets that real processes attach to.
//! `docs/simulation.md` describes the models and the rules that they check.
//!
//! This crate is internal to Viaduct: its interface may change in any release.

mod addresses;
mod card;
mod clock;
mod cluster;
mod config;
mod debug;
mod error;
mod ethernet;
mod free;
mod memory;
mod model;
mod outside;
mod pcie;
mod probes;
mod profiles;
mod setup;
mod sharing;
mod stepped;
mod stream;
mod time;
mod vfio_user;
mod world;

pub use addresses::{AddressError, AddressPart, NodeAddress};
pub use cluster::Cluster;
pub use config::{Config, Description, HostModel, parse_window};
pub use error::{Error, Failure, Violation};
pub use ethernet::{Congestion, Faults, Frame, NetworkCounters};
pub use free::FreeRunning;
pub use memory::{Memory, ProcessMemory};
pub use model::boards;
pub use outside::{Outside, OutsideCounters, Surroundings};
pub use pcie::{INTERRUPT_WINDOW, Mapping, ReadFault};
pub use probes::{Exchange, Span, Untraced};
pub use sharing::{Adapter, SharedCard};
pub use stepped::{Channel, Context, Report, Stepped, Task};
pub use world::SimulatedDevice;
