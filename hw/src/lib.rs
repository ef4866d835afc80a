//! The RTL of the Viaduct card, in rust-hdl, and its emission as Verilog.
//!
//! The folders are the block diagram of `docs/architecture.md`. [`card`] joins those of the core,
//! and [`shell`] fits that to a board with [`bridge`] and [`mac`]. All are made of [`prim`], and
//! talk in [`bundles`].
//!
//! This crate is internal to Viaduct: its interface may change in any release.

pub mod bridge;
pub mod bundles;
pub mod card;
pub mod completion;
pub mod control;
pub mod dma;
pub mod emit;
pub mod mac;
pub mod net;
pub mod pcie;
pub mod prim;
pub mod receive;
pub mod reset;
pub mod segments;
pub mod send;
pub mod shaper;
pub mod shell;
pub mod tpt;

/// What every block imports.
pub mod prelude {
    pub use crate::dff_setup;
    pub use crate::emit::ZERO;
    pub use crate::prim::*;
    pub use rust_hdl_core::prelude::*;
}
