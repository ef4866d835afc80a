//! The Verilated Viaduct card, with models of its host and network.
//!
//! A [`Cluster`] is the hardware alone: cards, PCIe hosts and links under one time. [`Stepped`]
//! adds agents and programs, in one process and under one seed. [`FreeRunning`] adds agents, and
//! sockets that real processes attach to.
//! `docs/simulation.md` describes the models and the rules that they check.
//!
//! | Folder | Holds |
//! |---|---|
//! | `config` | What to simulate |
//! | `model` | The Verilated cards |
//! | `pcie`, `ethernet` | What lies on either side of a card |
//! | `cluster` | Those three under one time |
//! | `world` | A cluster with its agents |
//! | `stepped`, `free` | The two ways to run programs in a world |
//! | `outside`, `vfio_user` | How real networks and virtual machines join a free-running one |
//! | `debug`, `probes` | Recordings, and the time that a message spends in each stage |
//!
//! This crate is internal to Viaduct: its interface may change in any release.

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
mod stepped;
mod stream;
mod time;
mod vfio_user;
mod world;

pub use cluster::Cluster;
pub use config::{
    Adapter, AddressError, AddressPart, Config, Description, HostModel, NodeAddress, SharedCard,
    parse_window,
};
pub use error::{Error, Failure, Violation};
pub use ethernet::{Congestion, Faults, Frame, NetworkCounters};
pub use free::FreeRunning;
pub use memory::{Memory, ProcessMemory};
pub use model::boards;
pub use outside::{Outside, OutsideCounters, Surroundings};
pub use pcie::{INTERRUPT_WINDOW, Mapping, ReadFault};
pub use probes::{Exchange, Span, Untraced};
pub use stepped::{Channel, Context, Report, Stepped, Task};
pub use world::SimulatedDevice;
