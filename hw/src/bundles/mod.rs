//! What passes between the card's blocks, and the sizes that they agree on. It holds no logic.

mod control;
mod dma;
pub mod formats;
mod holdups;
mod memory;
mod packets;
mod ports;
mod sharing;
mod sizes;
mod tables;

pub use control::*;
pub use dma::*;
pub use holdups::*;
pub use memory::*;
pub use packets::*;
pub use ports::*;
pub use sharing::*;
pub use sizes::*;
pub use tables::*;
