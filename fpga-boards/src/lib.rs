//! The FPGA cards that Viaduct is built for. Each is a folder of `boards/`.
//!
//! This crate is internal to Viaduct: its interface may change in any release.

mod board;
mod card_top;
pub mod image;
pub mod project;

pub use board::{Board, Flash, Jtag, Part, Sources};
pub use card_top::{CardTop, TOP_MODULE};
pub use viaduct_hw::card::Sizes;

include!(concat!(env!("OUT_DIR"), "/boards.rs"));
